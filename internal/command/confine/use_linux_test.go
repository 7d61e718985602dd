package confine_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestOrdinaryWorkIsPossible(t *testing.T) {
	for _, parent := range []string{"/var/tmp", "/tmp"} {
		m := newMachineIn(t, parent)
		m.settings.Writable = []string{"~/out", "../one-file", "~/missing"}
		m.files(map[string]string{
			"api/.env": "", "api/a": "", ".vscode/tasks.json": "tasks", "node_modules/ca/ca.pem": "bundle",
			"../home/out/old": "", "../one-file": "", "../home/.gitconfig": "settings", "../home/ca.pem": "system",
		})
		private := "/tmp/" + filepath.Base(m.root) + "-private"
		wantIn(t, m.start().succeeds(`
			cat .vscode/tasks.json node_modules/ca/ca.pem ~/.gitconfig ~/ca.pem
			mkdir web; ln api/a web/b # this fails across mounts
			echo a >~/out/new; echo b >../one-file; echo c >/dev/null; echo d >/dev/shm/d; echo e >/dev/stderr
			echo new >made.key; cat made.key
			echo kept >$XDG_CACHE_HOME/f; echo gone >`+private), "tasksbundlesettingssystem", "new\n")
		wantIn(t, m.succeeds("cat $XDG_CACHE_HOME/f; test ! -e "+private), "kept")
		wantIn(t, m.unconfined("cat ~/out/new ../one-file; ls -A . ~; test ! -e "+private), "a\nb\n", "!missing", "!.envrc", "!.ssh")
	}
}

// connectScript prints which of its arguments, each a socket's path or a port, it can reach.
const connectScript = `
import socket, sys
for address in sys.argv[1:]:
    s = socket.socket() if address.isdigit() else socket.socket(socket.AF_UNIX)
    print(address, "closed" if s.connect_ex(("127.0.0.1", int(address)) if address.isdigit() else address) else "open")
own = socket.create_server(("127.0.0.1", 0))
socket.create_connection(own.getsockname())
own = socket.create_server("/tmp/own.sock", family=socket.AF_UNIX)
socket.socket(socket.AF_UNIX).connect("/tmp/own.sock")
`

func TestNetworkAndSockets(t *testing.T) {
	for _, c := range []struct {
		abi           int
		network, want string
	}{{99, "host", "open"}, {4, "", "open"}, {99, "none", "closed"}, {4, "none", "closed"}} {
		confine.LimitABI(t, c.abi)
		m := newMachine(t)
		m.files(map[string]string{"connect.py": connectScript, "../run/keep": "", "../db/keep": ""})
		var addresses []string
		for _, address := range []string{"127.0.0.1:0", m.root + "/agent", m.root + "/run/kept", m.root + "/db/s", m.root + "/run/other"} {
			network := "unix"
			if address[0] != '/' {
				network = "tcp"
			}
			listener, err := net.Listen(network, address)
			must(t, err)
			defer listener.Close()
			addresses = append(addresses, strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:"))
		}
		m.env = append(m.env, "SSH_AUTH_SOCK="+addresses[1], "XDG_RUNTIME_DIR="+m.root+"/run")
		m.settings.Network, m.settings.Sockets = c.network, []string{addresses[1], addresses[2], m.root + "/db"}
		wantIn(t, m.start().succeeds("PATH=/usr/bin:$PATH python3 connect.py "+strings.Join(addresses, " ")),
			addresses[0]+" "+c.want, "agent open", "kept open", "db/s open", "other closed")
	}
}

func TestResultAndRecordSayWhetherItWasConfined(t *testing.T) {
	m := newMachine(t)
	m.settings.Except = []string{"sh read.sh free*", "reader read.sh free"}
	m.policy.Profile = policy.Profile{Enabled: true, Allow: []policy.ProfileCommand{{Name: "reader", Executable: "/bin/sh", Arguments: []string{policy.AnyArguments}}}}
	m.files(map[string]string{".env": "canary", "read.sh": "cat .env"})
	m.start()
	type args = map[string]any
	for i, c := range []struct {
		tool     string
		in       args
		confined bool
	}{
		{"exec_host_command", args{"command": "sh read.sh"}, true},
		{"exec_host_command", args{"command": "sh read.sh not free"}, true},
		{"exec_host_command", args{"command": "sh read.sh freely and more"}, false},
		{"host_exec", args{"version": 1, "command": "reader", "args": []string{"read.sh", "free", "more"}}, true},
		{"host_exec", args{"version": 1, "command": "reader", "args": []string{"read.sh", "free"}}, false},
	} {
		result, err := m.gate.Call(t.Context(), c.tool, c.in)
		must(t, err)
		testenv.Eventually(t, "the job's end", func() bool { return len(m.recorded(audit.JobEnd)) > i })
		start, end := m.recorded(audit.ToolStart)[i], m.recorded(audit.JobEnd)[i]
		if start.Details.Confined != c.confined || end.Details.Confined != c.confined || (*end.Details.ExitCode != 0) != c.confined {
			t.Errorf("%v: want confined = %v, and got %+v", c.in, c.confined, end)
		}
		if c.tool == "exec_host_command" && c.confined {
			wantIn(t, result.Text, "Exit Code: 1", "was confined", "host_access.confine.writable", "host_access.confine.except", "!canary")
		}
	}
	wantIn(t, m.succeeds("echo fine"), "fine", "!confined")
}

func TestExitStatuses(t *testing.T) {
	m := newMachine(t).start()
	for script, want := range map[string]int{"exit 7": 7, "kill -9 $$": -1, "trap '' TERM; kill 0; exit 3": 3} {
		if out := m.script(script); out.ExitCode != want {
			t.Errorf("%s: got %d, want %d", script, out.ExitCode, want)
		}
	}
	m.files(map[string]string{"garbage": "\x00"})
	if _, err := m.Run(t.Context(), "./garbage"); !errors.Is(err, gate.ErrStart) || !strings.Contains(err.Error(), "exec format error") {
		t.Errorf("a file that is no program gave %v", err)
	}
}

func TestNewProtectedFilesAreReported(t *testing.T) {
	m := newMachine(t).start()
	m.files(map[string]string{".git/HEAD": "", ".envrc": ""})
	out := m.succeeds(`mkdir -p web/.vscode .git/hooks; touch .mcp.json .git/commondir .git/index plain; ln -s web .sandbox; mkdir "$(printf 'a\033b')"; cd a?b; touch .envrc`)
	const want = `created .git/commondir, .git/hooks, .mcp.json, .sandbox, a\x1bb/.envrc, web/.vscode, which`
	wantIn(t, out, want)
	wantIn(t, m.log.String(), "level=WARN", "web/.vscode")
	wantIn(t, m.succeeds("touch more"), "!created")
	if events := m.recorded(audit.ProtectedFile); len(events) != 1 || !strings.Contains(events[0].Error, want) {
		t.Errorf("recorded %+v", events)
	}
}

func TestAProtectedFileIsReportedHoweverItComesToExist(t *testing.T) {
	m := newMachine(t)
	m.policy.BlockedPaths.Manual = map[string][]string{"*": {".env*"}}
	m.files(map[string]string{".git/hooks/pre-push": "->../../later", ".mcp.json": "->never"})
	wantIn(t, m.start().succeeds("mkdir secrets; touch .envrc .env secrets/.envrc later"), "created .envrc, .git/hooks/pre-push, secrets, which")
	wantIn(t, m.succeeds("true"), "!created")
}

func TestTheHooksOfAWritableRepositoryStayReadOnly(t *testing.T) {
	m := newMachine(t)
	m.settings.Writable = []string{"../main/.git"}
	m.files(map[string]string{"../main/.git/hooks/keep": ""})
	wantIn(t, m.start().script("touch ../main/.git/index && echo wrote; touch ../main/.git/hooks/pre-commit").Combined, "wrote", "Read-only file system")
}

// daemonScript leaves a process that has left its session and its parent, ignores SIGTERM, and holds a lock.
const daemonScript = `(setsid sh -c 'trap "" TERM; flock 9; touch ready; sleep 600' 9>lock &); until [ -e ready ]; do sleep 0.01; done; `

func (m *machine) daemonIsGone() bool {
	lock, err := os.Open(m.ws + "/lock")
	must(m.t, err)
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func TestNoProcessOutlivesTheCommand(t *testing.T) {
	m := newMachine(t).start()
	if m.succeeds(daemonScript); !m.daemonIsGone() {
		t.Error("the daemon is still running")
	}
}

func TestCancellingEndsTheWholeTree(t *testing.T) {
	m := newMachine(t).start()
	m.files(map[string]string{"script.sh": "trap 'touch .envrc; exit' TERM; " + daemonScript + "touch waiting; sleep 600 & wait"})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := m.Run(ctx, "sh", "script.sh")
		ended <- err
	}()
	testenv.Eventually(t, "the daemon", func() bool { _, err := os.Stat(m.ws + "/waiting"); return err == nil })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	testenv.Eventually(t, "the daemon's end", m.daemonIsGone)
	testenv.Eventually(t, "a report of what the trap made", func() bool { return len(m.recorded(audit.ProtectedFile)) == 1 })
}

func TestItNeverFallsBack(t *testing.T) {
	for remedy, breakIt := range map[string]func(testing.TB){
		"hostexec.ConfineMain": confine.ForgetMain,
		"Linux 5.19":           func(t testing.TB) { confine.LimitABI(t, 1) },
	} {
		t.Run(remedy, func(t *testing.T) {
			m := newMachine(t).start()
			breakIt(t)
			_, err := m.Run(t.Context(), "touch", "ran")
			if _, missing := os.Stat(m.ws + "/ran"); !errors.Is(err, gate.ErrDenied) || missing == nil {
				t.Errorf("got %v, and the file: %v", err, missing)
			}
			wantIn(t, fmt.Sprint(err), remedy, "host_access.confine.enabled")
			wantIn(t, fmt.Sprint(confine.Probe(t.Context())), remedy)
		})
	}
}

// A confined command may make no namespaces, as on a machine that forbids them.
func TestWithoutNamespacesTheProbeNamesTheRemedy(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	m := newMachine(t)
	m.env = append(m.env, "CI=true")
	out, err := m.start().Run(t.Context(), self, "-test.run", "TestExitStatuses")
	must(t, err)
	wantIn(t, out.Stdout, "confinement is unavailable: creating namespaces", "AppArmor")
}

func TestManyBlockedFiles(t *testing.T) {
	m := newMachine(t).start()
	m.unconfined("mkdir keys; cd keys; seq -f %g.key 900 | xargs touch")
	wantIn(t, m.succeeds("for f in keys/*; do test -c $f; done; echo $f"), "keys/99.key")
	m.unconfined("cd keys; seq -f %g.key 10001 | xargs touch")
	_, err := m.Run(t.Context(), "true")
	wantIn(t, fmt.Sprint(err), "such as "+m.ws+"/keys/", "the limit is 10000")
}

func TestBadSettings(t *testing.T) {
	for want, settings := range map[string]hostexec.Confine{
		`network is "off": use host or none`: {Network: "off"},
		`writable[1] is "/"`:                 {Writable: []string{"a", "/"}},
		`sockets[0] is "$SSH_AUTH_SOCK"`:     {Sockets: []string{"$SSH_AUTH_SOCK"}},
		`hide[0] is ""`:                      {Hide: []string{""}},
		`except[0] is "a | b"`:               {Except: []string{"a | b"}},
		`except[0] is " "`:                   {Except: []string{" "}},
	} {
		m := newMachine(t)
		m.settings = settings
		wantIn(t, fmt.Sprint(m.tryStart()), "host_access.confine."+want)
	}
	m := newMachine(t)
	m.settings.Writable = []string{"../state"}
	_, err := m.start().Run(t.Context(), "true")
	wantIn(t, fmt.Sprint(err), "state is a blocked path")
}

func TestImportedRulesAgainstChangesHold(t *testing.T) {
	m := newMachine(t)
	m.policy.BlockedPaths.Import.Enabled, m.settings.Writable = true, []string{"~/out"}
	m.files(map[string]string{
		".claude/settings.json": `{"permissions": {"deny": ["Edit(go.mod)", "Edit(db/**)", "Edit(~/out/kept/**)"]}}`,
		"compose.yaml":          `services: {app: {volumes: [".:/app", "/dev/null:/app/hidden.txt"]}}`,
		"go.mod":                "module a", "db/a": "", "../home/out/kept/a": "",
	})
	wantIn(t, m.start().script("cat go.mod; for f in go.mod db/a db/new ~/out/kept/a ~/out/kept/new compose.yaml go.sum ~/out/b; do touch $f && echo ${f##*/}; done").Stdout,
		"module ago.sum\nb\n")
}
