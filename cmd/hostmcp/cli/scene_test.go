//go:build linux

package cli

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/gotool"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// hostWithConfig returns a maker of hostmcp commands that run on a host with
// the test engine, in a workspace that has this config, trusted.
func hostWithConfig(t *testing.T, home, config string) func(args ...string) *exec.Cmd {
	workspace := t.TempDir()
	path := filepath.Join(workspace, configpath.Default)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command("hostmcp", args...)
		cmd.Dir, cmd.Env = workspace, append(isolated(home), "DOCKER_HOST="+enginetest.Host(t))
		return cmd
	}
	outputOf(t, command("trust", "--yes"))
	return command
}

func outputOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// TestSandboxWithNoNetwork plays the real scene: the static binary, as another
// user in a container with no network, reads a second container's log.
func TestSandboxWithNoNetwork(t *testing.T) {
	secret, home := testenv.Secret(), testenv.ShortDir(t)
	api := enginetest.Start(t, enginetest.Options{Name: "api", Env: []string{"DB_PASSWORD=" + secret}, Script: `echo "connecting with $DB_PASSWORD"; exec sleep 9999`})
	api.WaitForLog("connecting")
	binary := filepath.Join(home, "hostmcp")
	gotool.InCheckout(t).Run(t, "build", "-o", binary, "./cmd/hostmcp")

	host := hostWithConfig(t, home, "server: {port: 0, socket: ~/run/hostmcp.sock, auth: {enabled: true}}\n"+
		"audit: {enabled: true, file: ~/audit.log}\nsecurity: {allowed_containers: ["+api.Name+"]}\n")
	token := outputOf(t, host("token", "create", "sandbox"))
	serve := func() (stop func()) {
		server := host("serve")
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		stop = func() { _, _ = server.Process.Signal(os.Interrupt), server.Wait() }
		t.Cleanup(stop)
		testenv.Eventually(t, "the socket", func() bool { return fileExists(home + "/run/hostmcp.sock") })
		return stop
	}
	stop := serve()

	// The mount and the relay's command are those that connect prints.
	guide := outputOf(t, host("connect", "codex"))
	_, mount, _ := strings.Cut(guide, " -v ")
	mount, _, _ = strings.Cut(mount, "\n")
	relay := guide[strings.LastIndex(guide, " -- ")+len(" -- "):]
	sandbox := enginetest.Start(t, enginetest.Options{
		Name: "sandbox", User: "app", Binds: []string{mount, binary + ":/bin/hostmcp:ro"},
		Env: []string{"HOSTMCP_SERVER_URL=unix:///run/hostmcp/hostmcp.sock", "HOSTMCP_TOKEN=" + token},
	})
	expect := func(script string, status int, want string) {
		t.Helper()
		if out, code := sandbox.Exec("sh", "-c", script); code != status || !strings.Contains(out, want) || strings.Contains(out, secret) {
			t.Errorf("%s: status %d, want %d with %q:\n%s", script, code, status, want, out)
		}
	}
	logs := "hostmcp client logs " + api.Name
	expect(logs, 0, "connecting with [MASKED]\n")
	expect("hostmcp client stats "+api.Name, 0, `"memory_stats"`)
	expect("hostmcp client logs "+sandbox.Name, 1, "access denied to container")
	expect("HOSTMCP_TOKEN= "+logs, 1, "needs a token")
	expect("hostmcp doctor", 0, "1 allowed: "+api.Name)
	expect(`echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_logs","arguments":{"container":"`+api.Name+`"}}}' | `+relay,
		0, "connecting with [MASKED]")

	stop()
	expect(logs, 1, "there is no socket")
	serve()
	expect(logs, 0, "connecting with [MASKED]\n")
	outputOf(t, host("token", "revoke", "sandbox"))
	expect(logs, 1, "does not accept the token")
	if records := outputOf(t, host("audit", "show", "--json", "--caller", "sandbox", "--tool", "get_logs")); !strings.Contains(records, api.Name) {
		t.Errorf("the token's calls are not on the record:\n%s", records)
	}
}

func TestDirectCommandOnATerminal(t *testing.T) {
	api := enginetest.Start(t, enginetest.Options{Name: "api"})
	host := hostWithConfig(t, testenv.ShortDir(t), "security: {allowed_containers: ["+api.Name+"], unlisted: ask}\n")
	for answer, status := range map[string]int{"y\n": 0, "n\n": 1} {
		cmd := host("exec", "-c", api.Name, "printf", `\033]0;title\007\033[31mred`)
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = terminal.WriteString(answer)
		shown, _ := io.ReadAll(terminal) // it ends in an error when the command does
		_, _ = terminal.Close(), cmd.Wait()
		ran := strings.Contains(string(shown), `\x1b]0;title\a`+"\x1b[31mred")
		if code := cmd.ProcessState.ExitCode(); code != status || ran != (status == 0) || !strings.Contains(string(shown), "Run it? [y/N]") {
			t.Errorf("answer %q: status %d, and the terminal got %q", answer, code, shown)
		}
	}
}
