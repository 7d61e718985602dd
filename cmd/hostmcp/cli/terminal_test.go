//go:build unix

package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
)

// A terminal is a process in a session of its own, and the keys to type into it.
type terminal struct {
	*process
	keys *os.File
}

func (p *project) onTerminal(cmd *exec.Cmd) terminal {
	p.Helper()
	master, tty, err := pty.Open()
	p.must(err)
	defer tty.Close()
	// Without this, Close would wait for the Read below.
	fd, err := syscall.Dup(int(master.Fd()))
	p.must(err)
	syscall.CloseOnExec(fd)
	p.must(errors.Join(master.Close(), syscall.SetNonblock(fd, true)))
	keys := os.NewFile(uintptr(fd), "terminal")
	p.Cleanup(func() { _ = keys.Close() })

	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	// Under nohup a child would inherit an ignored SIGHUP, but never a handled one.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	p.Cleanup(func() { signal.Stop(hangUps) })
	running := p.start(cmd)
	go func() { _, _ = io.Copy(running.transcript, keys) }()
	return terminal{running, keys}
}

func (term terminal) answer(t testing.TB, prompt, typed string) {
	t.Helper()
	term.await(t, prompt)
	fmt.Fprint(term.keys, typed)
}

func (term terminal) wantStatus(t testing.TB, want int) {
	t.Helper()
	if err := term.wait(); term.ProcessState.ExitCode() != want {
		t.Fatalf("it ended with %v, want status %d", err, want)
	}
}

func TestServeAsksInItsTerminal(t *testing.T) {
	p := newProject(t)
	p.write(configpath.Default, askingConfig)
	const trustIt, approveIt = `Trust this .*\[y/N\] `, `Approve\? .*: `

	for typed, status := range map[string]int{"n\n": statusFailure, "\x04": statusFailure, "\x03": statusInterrupted} {
		term := p.onTerminal(p.command("serve", "--port", "0"))
		term.answer(t, trustIt, typed)
		term.wantStatus(t, status)
	}

	term := p.onTerminal(p.command("serve", "--port", "0"))
	term.await(t, `New config.*\n(.*\n)*  \| host_access`)
	term.await(t, trustIt)
	p.write(configpath.Default, hostConfig("*")) // between the showing and the answer
	fmt.Fprint(term.keys, "y\n")
	agent := p.connect(term.await(t, servingOn), "")

	outcome := make(chan error)
	for _, typed := range []string{"n\n", "y\n"} {
		go func() {
			_, err := agent.exec("note \x1b[8mhidden")
			outcome <- err
		}()
		term.await(t, `command +note "\\x1b\[8mhidden"`)
		term.answer(t, approveIt, typed)
		if err := <-outcome; (err == nil) != (typed == "y\n") {
			t.Fatalf("after %q the call gave %v", typed, err)
		}
	}
	if p.wantRan("\x1b[8mhidden"); strings.Contains(term.transcript.String(), "\x1b[8m") {
		t.Error("the caller's escape sequence reached the terminal")
	}

	p.must(term.keys.Close()) // as when its window closes
	term.wantStatus(t, 0)
	if p.command("tools", "list").Run() == nil {
		t.Error("the bytes that were not shown are trusted")
	}
}

func TestConnectAsksForTrustOnATerminal(t *testing.T) {
	p := newProject(t)
	p.write(configpath.Default, "server: {socket: ~/.ssh/hostmcp.sock}\n")
	term := p.onTerminal(p.command("connect", "claude"))
	term.answer(t, `Trust this .*\[y/N\] `, "n\n")
	term.wantStatus(t, statusFailure)
	if text := term.transcript.String(); strings.Contains(text, "mcp add") {
		t.Errorf("the steps of a config that was not trusted are shown:\n%s", text)
	}
}

func TestWatchAnswersForAStdioServer(t *testing.T) {
	p := newProject(t)
	p.trust(askingConfig)
	agent := p.connectTo(&mcp.CommandTransport{Command: p.command("serve", "--stdio")})
	term := p.onTerminal(p.command("approvals", "--watch"))
	outcome := make(chan error)
	go func() {
		_, err := agent.exec("note a")
		outcome <- err
	}()
	term.answer(t, `Approve\? .*: `, "maybe\n")
	term.answer(t, `Approve\? .*: `, "5m\n")
	p.must(<-outcome)
	agent.wantRun(t, "note a")
	p.wantRan("a", "a")
	term.answer(t, "Approved", "\x03")
	term.wantStatus(t, 0)
}

func TestServeAsksOnlyWhileInTheForeground(t *testing.T) {
	p := newProject(t)
	p.trust(askingConfig + answerAtOnce)
	shell := exec.Command("sh", "-mc", `hostmcp serve --port 0 & echo "pid $!."; read -r go; fg; bg; read -r go; fg`)
	shell.Dir, shell.Env = p.dir, p.env
	term := p.onTerminal(shell)
	pid, err := strconv.Atoi(term.await(t, `pid (\d+)\.`))
	p.must(err)
	defer func() {
		if t.Failed() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}()
	term.seen = 0 // the server may have spoken first
	agent := p.connect(term.await(t, servingOn), "")
	for _, next := range []string{"\x1a", "\x03"} { // Ctrl-Z, then Ctrl-C
		id := agent.wantRefusal(t, "note a", approvalID) // it serves from the background
		if strings.Contains(term.transcript.String(), "Approval "+id) {
			t.Error("it asked on a terminal that it does not have")
		}
		fmt.Fprint(term.keys, "go\n")
		term.answer(t, `Approve\? .*: `, "y\n")
		term.await(t, "Approved")
		agent.wantRun(t, "note a")
		if fmt.Fprint(term.keys, next); next == "\x1a" {
			term.await(t, `\[1\].*hostmcp serve`)
		}
	}
	term.wantStatus(t, 0)
}

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	p := newProject(t)
	p.run("init")
	if piped := p.run("policy", "test"); strings.Contains(piped, "\x1b") {
		t.Errorf("a pipe got %q", piped)
	}
	for variable, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		cmd := p.command("policy", "test")
		cmd.Env = append(cmd.Environ(), variable)
		term := p.onTerminal(cmd)
		if term.await(t, "passed"); strings.Contains(term.transcript.String(), "\x1b[") != want {
			t.Errorf("with %s the terminal got %q", variable, term.transcript)
		}
	}
}
