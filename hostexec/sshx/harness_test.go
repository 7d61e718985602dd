//go:build unix

package sshx_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/hostexec/sshx"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, file, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func read(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// listing returns the names in dir, hidden ones included.
func listing(dir string) string {
	var names []string
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

type args = map[string]any

// rig is a gate with the SSH tools, and a real server behind a link that can be cut.
type rig struct {
	t      testing.TB
	server *sshtest.Server
	link   *sshtest.Link
	home   string // the local one
	gate   *gate.Gate

	// A test may change these before start.
	cfg     sshx.Config
	options gate.Options
	approve func(gate.Question) bool

	mu     sync.Mutex
	events []audit.Event
}

func newRig(t testing.TB, opts sshtest.Options) *rig {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	r := &rig{t: t, server: sshtest.Start(t, opts), home: t.TempDir(), cfg: sshx.DefaultConfig()}
	r.link = sshtest.NewLink(t, r.server)
	r.cfg.Home, r.cfg.SSHConfig, r.cfg.PinFile = r.home, "~/.ssh/config", "~/.hostmcp/pins"
	r.local(".ssh/known_hosts", r.link.KnownHosts()+r.server.KnownHosts())
	return r
}

// start loads a policy in which "web" is the server, with "writes: confirmed".
// more continues it, below ssh.hosts.
func (r *rig) start(more string) *rig {
	return r.startWith("ssh:\n  enabled: true\n  hosts:\n    web: {" + r.entry() + ", writes: confirmed}\n" + more)
}

func started(t testing.TB, more string) *rig { return newRig(t, sshtest.Options{}).start(more) }

func (r *rig) entry() string {
	return fmt.Sprintf("host: %s, port: %d, user: %s, key: %s", sshtest.Host, r.link.Port, r.server.User, r.server.KeyFile)
}

func (r *rig) startWith(config string) *rig {
	r.options.Policy = must(policy.New(must(policy.Parse("test.yaml", []byte(config)))))
	r.options.Audit, r.options.Approver = r, r
	backend := sshx.New(r.cfg)
	g := must(gate.New(r.options))
	check(r.t, g.Register(backend.Tools()...))
	r.t.Cleanup(func() {
		check(r.t, g.Close())
		check(r.t, backend.Close())
	})
	r.gate = g
	return r
}

func (r *rig) Record(_ context.Context, e audit.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
	return nil
}

func (r *rig) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	return gate.Answer{Granted: r.approve != nil && r.approve(q)}, nil
}

func (r *rig) auditLog() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(must(json.Marshal(r.events)))
}

func (r *rig) local(name, text string) string { return write(r.t, filepath.Join(r.home, name), text) }
func (r *rig) path(name string) string        { return filepath.Join(r.server.Home, name) }
func (r *rig) file(name, text string) string  { return write(r.t, r.path(name), text) }

func (r *rig) symlink(target, name string) string {
	check(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	check(r.t, os.Symlink(target, r.path(name)))
	return r.path(name)
}

// reply is a tool's JSON answer.
type reply struct {
	t    testing.TB
	text string
	doc  map[string]any
}

func (r *rig) call(tool string, a args) reply { return r.callWith(r.t.Context(), tool, a) }

func (r *rig) callWith(ctx context.Context, tool string, a args) reply {
	r.t.Helper()
	if _, given := a["host"]; !given && tool != "ssh_sessions" && !strings.HasPrefix(tool, "host_") {
		a["host"] = "web"
	}
	result, _ := r.gate.Call(ctx, tool, a)
	answer := reply{t: r.t, text: result.Text}
	if err := json.Unmarshal([]byte(result.Text), &answer.doc); err != nil {
		r.t.Errorf("%s answered %q, which is not JSON", tool, result.Text)
	}
	return answer
}

func (r *rig) exec(command string) reply { return r.call("ssh_exec", args{"command": command}) }

// get returns the member at a dotted path, as text.
func (r reply) get(path string) string {
	var value any = r.doc
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		var found bool
		if value, found = object[key]; !found {
			return "<absent>"
		}
	}
	if number, ok := value.(float64); ok {
		return fmt.Sprint(int64(number))
	}
	return fmt.Sprint(value)
}

// want takes pairs of a path and its value. A value after "~" need only be in it.
func (r reply) want(pairs ...any) reply {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got, want := r.get(pairs[i].(string)), fmt.Sprint(pairs[i+1])
		if part, loose := strings.CutPrefix(want, "~"); loose && !strings.Contains(got, part) || !loose && got != want {
			r.t.Errorf("%s: want %q in\n%.2000s", pairs[i], want, r.text)
		}
	}
	return r
}

func (r reply) refused(why string) {
	r.t.Helper()
	r.want("outcome", "refused", "error", "~"+why)
}

func (r reply) lacks(secret string) reply {
	r.t.Helper()
	if strings.Contains(r.text, secret) {
		r.t.Errorf("%q is in\n%.2000s", secret, r.text)
	}
	return r
}
