package confine_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestMain(m *testing.M) {
	hostexec.ConfineMain()
	if len(os.Args) == 2 && os.Args[1] == attemptsArg {
		makeAttempts()
		syscall.Exit(0) // os.Exit waits a second under the race detector
	}
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantIn checks for each part, or for its absence if it starts with "!".
func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, ok := strings.CutPrefix(part, "!"); ok == strings.Contains(text, absent) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

// A machine is a directory with a workspace, a home and a state directory, and an executor for them.
type machine struct {
	*hostexec.Executor
	t        testing.TB
	gate     *gate.Gate
	root, ws string
	// settings, policy and env may be changed before start.
	settings hostexec.Confine
	policy   policy.Config
	env      []string

	mu     sync.Mutex
	events []audit.Event
	log    bytes.Buffer
}

// newMachine makes one in /var/tmp. In /tmp, which a command has to itself, the
// files around the workspace would be out of its sight for that reason alone.
func newMachine(t testing.TB) *machine { return newMachineIn(t, "/var/tmp") }

func newMachineIn(t testing.TB, parent string) *machine {
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Skip(t, "%v", err)
	}
	root, err := os.MkdirTemp(parent, "hm")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	m := &machine{t: t, root: root, ws: root + "/ws", settings: hostexec.Confine{Enabled: true}, policy: policy.DefaultConfig()}
	for _, dir := range []string{"ws", "home", "state"} {
		must(t, os.Mkdir(filepath.Join(root, dir), 0o700))
	}
	m.policy.Workspace, m.policy.Home, m.policy.HostCommands.Enabled = m.ws, root+"/home", true
	m.policy.Rules = []policy.Rule{{Effect: policy.Allow, Actions: []policy.Action{policy.HostExec}}}
	m.policy.BlockedPaths.HostPaths = []string{root + "/state"}
	m.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.policy.Home, "LC_ALL=C"}
	return m
}

func (m *machine) tryStart() error {
	rules, err := policy.New(m.policy)
	must(m.t, err)
	m.gate, err = gate.New(gate.Options{Policy: rules, Audit: m})
	must(m.t, err)
	m.Executor, err = hostexec.New(m.gate, hostexec.Config{Confine: m.settings, Environ: m.env, Timeout: 10 * time.Minute, Logger: slog.New(slog.NewTextHandler(&m.log, nil))})
	if err != nil {
		return err
	}
	g, executor := m.gate, m.Executor
	m.t.Cleanup(func() {
		must(m.t, g.Close())
		must(m.t, executor.Close())
	})
	return m.gate.Register(m.Tools()...)
}

func (m *machine) start() *machine {
	m.t.Helper()
	must(m.t, m.tryStart())
	return m
}

func (m *machine) Record(_ context.Context, e audit.Event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, e)
	return nil
}

func (m *machine) recorded(kind audit.Type) []audit.Event {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.events), func(e audit.Event) bool { return e.Type != kind })
}

// files makes files, by their paths from the workspace. Content that starts with "->" makes a symlink.
func (m *machine) files(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(m.ws, name)
		must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			must(m.t, os.Symlink(target, path))
		} else {
			must(m.t, os.WriteFile(path, []byte(content), 0o700))
		}
	}
}

// script runs shell text from a file, where the command guard does not see it.
func (m *machine) script(text string) gate.JobOutput {
	m.t.Helper()
	m.files(map[string]string{"script.sh": text})
	out, err := m.Run(m.t.Context(), "sh", "script.sh")
	must(m.t, err)
	return out
}

// succeeds runs a script that must not fail, and returns its output.
func (m *machine) succeeds(text string) string {
	m.t.Helper()
	out := m.script("set -e\n" + text)
	if out.ExitCode != 0 {
		m.t.Fatalf("%s\nexited with %d:\n%s", text, out.ExitCode, out.Combined)
	}
	return out.Combined
}

// unconfined runs shell text in the workspace, as the user would.
func (m *machine) unconfined(text string) string {
	m.t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir, cmd.Env = m.ws, m.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return string(out)
}

const nobody = 65534

// asAnotherUser runs the tests that match pattern in a process of the user nobody.
func asAnotherUser(t *testing.T, pattern string) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "only root can run tests as another user")
	}
	self, err := os.Executable()
	must(t, err)
	dir := testenv.ShortDir(t)
	must(t, os.Chmod(dir, 0o755))
	must(t, exec.Command("cp", self, dir+"/test").Run())
	cmd := exec.Command(dir+"/test", "-test.v", "-test.run", pattern)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "CI=true", "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS")) {
		t.Fatalf("as nobody: %v\n%s", err, out)
	}
}
