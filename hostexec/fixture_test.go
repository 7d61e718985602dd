//go:build unix

package hostexec_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantIn checks for each part, or for its absence if it starts with "!".
func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, ok := strings.CutPrefix(part, "!"); ok == strings.Contains(text, absent) {
			t.Errorf("want %q in:\n%.2000s", part, text)
		}
	}
}

// host is an executor behind a gate. Its workspace is root/ws.
type host struct {
	*hostexec.Executor
	t        testing.TB
	gate     *gate.Gate
	root, ws string

	mu        sync.Mutex
	records   strings.Builder
	questions int
	preview   string // of the last question
}

type setup struct {
	yaml   string // ROOT stands for the directory above the workspace
	config hostexec.Config
	wait   time.Duration
}

func newHost(t testing.TB, s setup) *host {
	t.Helper()
	h, err := tryHost(t, s)
	must(t, err)
	return h
}

func tryHost(t testing.TB, s setup) (*host, error) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	h := &host{t: t, root: strings.TrimPrefix(root, "/private"), ws: root + "/ws"}
	must(t, os.Mkdir(h.ws, 0o700))
	h.gate, err = gate.New(gate.Options{Policy: h.policy(s.yaml), Audit: h, Approver: h, Wait: s.wait})
	must(t, err)
	if s.config.Environ == nil {
		s.config.Environ = os.Environ()
	}
	if h.Executor, err = hostexec.New(h.gate, s.config); err != nil {
		return nil, err
	}
	must(t, h.gate.Register(h.Tools()...))
	t.Cleanup(h.shutDown)
	return h, nil
}

func (h *host) policy(yaml string) *policy.Evaluator {
	config, err := policy.Parse("hostmcp.yaml", []byte(strings.ReplaceAll(yaml, "ROOT", h.root)))
	must(h.t, err)
	if config.Workspace == "" {
		config.Workspace = h.ws
	}
	rules, err := policy.New(config)
	must(h.t, err)
	return rules
}

func (h *host) shutDown() {
	must(h.t, h.gate.Close())
	must(h.t, h.Close())
}

func (h *host) Record(_ context.Context, e audit.Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return json.NewEncoder(&h.records).Encode(e)
}

// Approve says no.
func (h *host) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.questions++
	h.preview = q.Preview
	return gate.Answer{}, nil
}

// files makes files below the workspace. Content that starts with "->" makes a link.
func (h *host) files(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(h.ws, name)
		must(h.t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			must(h.t, os.Symlink(target, path))
		} else {
			must(h.t, os.WriteFile(path, []byte(content), 0o700))
		}
	}
}

type args = map[string]any

func (h *host) call(tool string, in args) (string, error) {
	result, err := h.gate.Call(h.t.Context(), tool, in)
	return result.Text, err
}

func (h *host) command(command string) (string, error) {
	return h.call("exec_host_command", args{"command": command})
}

func decode[T any](h *host, tool string, in args) (value T) {
	h.t.Helper()
	text, err := h.call(tool, in)
	must(h.t, err)
	must(h.t, json.Unmarshal([]byte(text), &value))
	return value
}

// follow polls a job to its end, and returns all its output.
func (h *host) follow(id string) (last gate.Snapshot, output string) {
	for last.State == "" || last.State == gate.JobRunning {
		last = decode[gate.Snapshot](h, "host.exec_status", args{"execution_id": id, "cursor": last.NextCursor, "wait_ms": 10000})
		for _, chunk := range last.Chunks {
			output += chunk.Text
		}
	}
	return last, output
}
