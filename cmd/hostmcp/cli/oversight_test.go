//go:build unix

package cli

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestDenyWithAReasonAndWithdrawAGrant(t *testing.T) {
	p := newProject(t)
	p.trust(askingConfig + answerAtOnce)
	_, url := p.serve()
	agent := p.connect(url, "")

	id := agent.wantRefusal(t, "note a", approvalID)
	if out, err := p.command("deny", id, "--reason", strings.Repeat("x", 2001)).CombinedOutput(); err == nil || !strings.Contains(string(out), "shorten") {
		t.Errorf("a long reason gave %v: %s", err, out)
	}
	p.run("deny", id, "--reason", "use the staging database")
	agent.wantRefusal(t, "note a", "who said: use the staging database")

	id = agent.wantRefusal(t, "note a", approvalID)
	p.run("approve", id, "--for", "1h")
	agent.wantRun(t, "note a")
	if listed := p.run("grants"); !regexp.MustCompile(id + ` .* local .* host note a`).MatchString(listed) {
		t.Errorf("got:\n%s", listed)
	}
	p.run("grants", "revoke", id)
	agent.wantRefusal(t, "note a", approvalID)
	if listed := p.run("grants", "--json"); listed != "[]" || p.command("grants", "revoke", id).Run() == nil {
		t.Errorf("the grant is still there:\n%s", listed)
	}
	p.awaitRan("a")
}

func TestListAndCancelJobs(t *testing.T) {
	p := newProject(t)
	p.trust(`
security: {allowed_containers: [none], rules: [{effect: allow, action: host.exec, command: "sh *"}]}
host_access: {host_commands: {enabled: true}}
` + answerAtOnce)
	_, url := p.serve()
	agent, password := p.connect(url, ""), rand.Text()
	id := regexp.MustCompile(`exec_\w{22}`).FindString(agent.wantRun(t, "sh -c 'sleep 600' password="+password))
	if listed := p.run("jobs"); !strings.Contains(listed, id) || !strings.Contains(listed, "sleep 600") || strings.Contains(listed, password) {
		t.Fatalf("got:\n%s", listed)
	}
	p.run("jobs", "cancel", id)
	testenv.Eventually(t, "the job's end", func() bool { return p.run("jobs") == "No jobs are running." })
	if text, _ := agent.call("host_exec_status", map[string]any{"execution_id": id}); !strings.Contains(text, "by the person on the host") {
		t.Errorf("the agent sees %s", text)
	}
}

func TestASuspendedServerDelaysNoAnswer(t *testing.T) {
	p := newProject(t)
	p.trust(askingConfig + answerAtOnce)
	suspended, _ := p.serve()
	_, url := p.serve()
	id := p.connect(url, "").wantRefusal(t, "note a", approvalID)
	p.must(suspended.Process.Signal(syscall.SIGSTOP))
	defer func() { p.must(suspended.Process.Signal(syscall.SIGCONT)) }()
	start := time.Now()
	if p.run("approve", id); time.Since(start) >= 5*time.Second {
		t.Error("approve waited for the suspended server")
	}
}

func TestOnlyTheChangeThatWasShownIsAccepted(t *testing.T) {
	const config = "security: {allowed_containers: [none]}\nhost_access: {host_tools: {enabled: true}}\n"
	p := newProject(t)
	p.trust(config)
	p.serve()
	p.serve()
	servers := control.Directory(filepath.Join(p.home, ".hostmcp", desksDir))
	only := func(kind, text string) control.Change {
		t.Helper()
		changes, err := servers.Changes(t.Context())
		if err != nil || len(changes) != 1 || changes[0].Kind != kind || !strings.Contains(changes[0].Text+changes[0].Problem, text) {
			t.Fatalf("got %+v, %v", changes, err)
		}
		return changes[0]
	}
	for _, c := range []struct{ kind, file, text string }{
		{control.ConfigChange, ".sandbox/config/hostmcp.yaml", config},
		{control.ScriptChange, ".sandbox/host-tools/hello.sh", "#!/bin/sh\n"},
	} {
		p.write(c.file, c.text+"# harmless\n")
		shown := only(c.kind, "# harmless")
		p.write(c.file, c.text+"# swapped\n")
		if err := servers.Accept(t.Context(), shown.ID, "root"); !errors.Is(err, control.ErrChanged) {
			t.Errorf("%s: accepting what has changed gave %v", c.kind, err)
		}
		p.must(servers.Accept(t.Context(), only(c.kind, "# swapped").ID, "root"))
		if changes, err := servers.Changes(t.Context()); len(changes) > 0 || err != nil {
			t.Fatalf("%s: left are %+v, %v", c.kind, changes, err)
		}
	}
	if listed := p.run("tools", "list"); !strings.Contains(listed, "approved") {
		t.Errorf("got:\n%s", listed)
	}

	p.must(os.Remove(filepath.Join(p.dir, ".sandbox/host-tools/hello.sh")))
	p.must(servers.Accept(t.Context(), only(control.ScriptChange, "withdraws its approval").ID, "root"))
	p.write(".sandbox/config/hostmcp.yaml", "securty: {}")
	if err := servers.Accept(t.Context(), only(control.ConfigChange, "securty").ID, "root"); err == nil || !strings.Contains(err.Error(), "securty") {
		t.Errorf("accepting a broken config gave %v", err)
	}
}
