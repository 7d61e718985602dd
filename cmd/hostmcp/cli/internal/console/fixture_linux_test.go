package console_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli"
	"github.com/hostmcp/hostmcp/internal/testing/browsertest"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestMain(m *testing.M) { servetest.Main(m, func() int { return cli.Main() }) }

const config = `server: {wait_seconds: 300} # so that a slow test does not outlast a call
security:
  rules:
    - {effect: ask, action: host.exec, command: "echo *", reason: "it prints"}
    - {effect: allow, action: host.exec, command: "sleep *"}
    - {effect: allow, action: host.exec, command: "pwd"}
  unlisted: ask
host_access:
  host_commands: {enabled: true}
  host_tools: {enabled: true}
`

// A machine is a state directory, which its servers and consoles share.
type machine struct {
	t     *testing.T
	state string
}

func newMachine(t *testing.T) machine { return machine{t, testenv.ShortDir(t)} }

// serve starts a server for a project with that name.
func (m machine) serve(project string) *servetest.Server {
	workspace := filepath.Join(testenv.ShortDir(m.t), project)
	must(m.t, os.Mkdir(workspace, 0o755))
	return servetest.Start(m.t, servetest.Options{Config: config, StateDir: m.state, Workspace: workspace, ConfigInWorkspace: true})
}

// A process is a running `hostmcp console`.
type process struct {
	t      *testing.T
	link   string
	pid    int
	stdin  io.Writer
	stdout *bufio.Reader
	stop   func()
}

func (m machine) command(args ...string) *exec.Cmd {
	return servetest.Prepare(m.t, servetest.Options{StateDir: m.state}).Command(append([]string{"console"}, args...)...)
}

func (m machine) console(args ...string) *process {
	return start(m.t, m.command(append(args, "--no-open")...))
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	must(t, cmd.Start())
	p := &process{t: t, pid: cmd.Process.Pid, stdin: stdin, stdout: bufio.NewReader(stdout), stop: sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		if err := cmd.Wait(); err != nil {
			t.Errorf("the console ended with %v:\n%s", err, &stderr)
		}
	})}
	t.Cleanup(p.stop)
	p.link = p.readLink()
	return p
}

func (p *process) readLink() string {
	link, err := p.stdout.ReadString('\n')
	must(p.t, err)
	return strings.TrimSpace(link)
}

// newLink presses Enter.
func (p *process) newLink() string {
	_, err := io.WriteString(p.stdin, "\n")
	must(p.t, err)
	return p.readLink()
}

// run has an agent run a host command. The function that it returns waits for the answer.
func run(t *testing.T, server *servetest.Server, command string) func() servetest.Answer {
	return call(t, server, "exec_host_command", servetest.Args{"command": command})
}

func call(t *testing.T, server *servetest.Server, tool string, args servetest.Args) func() servetest.Answer {
	client, done := server.Client(), make(chan servetest.Answer, 1)
	go func() {
		answer, err := client.Call(t.Context(), tool, args)
		if err != nil {
			answer = servetest.Answer{Text: err.Error(), IsError: true}
		}
		done <- answer
	}()
	return func() servetest.Answer {
		t.Helper()
		select {
		case answer := <-done:
			return answer
		case <-time.After(time.Minute):
			t.Fatalf("%s got no answer", tool)
			return servetest.Answer{}
		}
	}
}

func waitTitle(t *testing.T, tab *browsertest.Tab, title string) {
	t.Helper()
	tab.Wait("document.title === '" + title + "'")
}

// toastAfterClick has the page keep the next toast, which may have gone by the time that a busy machine looks.
func toastAfterClick(tab *browsertest.Tab, selector string) (text string) {
	tab.Eval("void new MutationObserver(() => window.said ||= toast.innerText).observe(toast, {childList: true})", nil)
	tab.Click(selector)
	tab.Wait("window.said")
	tab.Eval("said", &text)
	return text
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	draft := filepath.Join(testenv.ShortDir(t), "draft") // beside a script, it could be listed for review
	must(t, os.WriteFile(draft, []byte(text), 0o755))
	must(t, os.Rename(draft, path))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
