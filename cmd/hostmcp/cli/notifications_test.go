//go:build unix

package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// recordDesktop stands in for the desktop, and returns a wait for a notification of the open question.
func (p *project) recordDesktop(t *testing.T) (await func(text string)) {
	for _, name := range []string{"notify-send", "osascript"} {
		p.write(p.home+"/bin/"+name, "#!/bin/sh\necho \"$*\" >> ~/shown\n")
		p.must(os.Chmod(p.home+"/bin/"+name, 0o700))
	}
	return func(text string) {
		id := p.pending()[0].ID
		testenv.Eventually(t, "a desktop notification", func() bool {
			shown, _ := os.ReadFile(p.home + "/shown")
			return strings.Contains(string(shown), id) && strings.Contains(string(shown), text)
		})
	}
}

func TestAQuestionReachesTheDesktopAndEachTerminal(t *testing.T) {
	p := newProject(t)
	awaitShown := p.recordDesktop(t)
	p.trust(askingConfig + answerAtOnce)
	server, watch := p.onTerminal(p.command("serve", "--port", "0")), p.onTerminal(p.command("approvals", "--watch"))
	if _, err := p.connect(server.await(t, servingOn), "").exec("note a"); err == nil {
		t.Fatal("the call ran with no approval")
	}
	server.await(t, "\a")
	watch.await(t, "\a")
	awaitShown("note a")
}

func TestAStdioServerTellsTheDesktopAndRingsIntoNoPipe(t *testing.T) {
	p := newProject(t)
	awaitShown := p.recordDesktop(t)
	p.trust(askingConfig + answerAtOnce)
	var out transcript
	serve, watch := p.command("serve", "--stdio"), p.command("approvals", "--watch")
	serve.Stderr, watch.Stdout, watch.Stderr = &out, &out, &out
	input, err := watch.StdinPipe()
	p.must(err)
	p.must(watch.Start())
	if _, err := p.connectTo(&mcp.CommandTransport{Command: serve}).exec("note a"); err == nil {
		t.Error("the call ran with no approval")
	}
	out.await(t, `Approve\?`)
	awaitShown("note a")
	p.must(input.Close())
	p.must(watch.Wait())
	if strings.Contains(out.String(), "\a") {
		t.Errorf("a bell is in %q", out.String())
	}
}

func TestAPlantedNotifyCommandIsRefusedAndExplained(t *testing.T) {
	p := newProject(t)
	p.write(configpath.Default, "approvals: {notify_command: [sh, ./notify.sh]}\n")
	for _, args := range [][]string{{"trust", "--yes"}, {"serve", "--stdio"}, {"doctor"}} {
		out, err := p.command(args...).CombinedOutput()
		if (err == nil) != (args[0] == "trust") || !strings.Contains(string(out), "notify_command") || !strings.Contains(string(out), "./notify.sh is relative") {
			t.Errorf("hostmcp %s: %v\n%s", args[0], err, out)
		}
	}
	// A direct command notifies nobody, so it gets as far as the engine.
	if out, _ := p.command("list").CombinedOutput(); !strings.Contains(string(out), "no-engine.sock") {
		t.Errorf("hostmcp list: %s", out)
	}
}

func TestAFileInTheWorkspaceCannotStopTheStart(t *testing.T) {
	p := newProject(t)
	p.trust("approvals: {notify_command: [echo, publish]}\n")
	p.write("publish", "")
	if out, err := p.command("serve", "--stdio").CombinedOutput(); err != nil || !strings.Contains(string(out), "will not find publish") {
		t.Errorf("got %v: %s", err, out)
	}
}
