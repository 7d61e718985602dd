package hostmcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// tenant is a server that counts its records, and grants and counts its questions.
type tenant struct {
	*hostmcp.Server
	records, questions atomic.Int64
}

func (n *tenant) Record(context.Context, audit.Event) error {
	n.records.Add(1)
	return nil
}

func (n *tenant) Approve(context.Context, gate.Question) (gate.Answer, error) {
	n.questions.Add(1)
	return gate.Answer{Granted: true, For: time.Hour}, nil
}

// twoTenants returns two servers made from one Config and one Plugin value.
func twoTenants(t *testing.T, effect policy.Effect) (a, b *tenant, cfg hostmcp.Config) {
	t.Helper()
	idle := gate.NewTool(gate.ToolInfo{Name: "idle", StartsJobs: true}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		return gate.Plan{Job: &gate.Job{Background: true, Start: func(ctx context.Context, _, _ io.Writer) (func() (int, error), error) {
			return func() (int, error) { <-ctx.Done(); return -1, ctx.Err() }, nil
		}}}, nil
	})
	plugin := hostmcp.Plugin{Name: "shared", Setup: func(*hostmcp.PluginEnv) ([]gate.Tool, error) { return []gate.Tool{whoami(), idle}, nil }}
	cfg.Policy.Rules = []policy.Rule{{Effect: effect, Actions: []policy.Action{"whoami", "idle"}}}
	a, b = &tenant{}, &tenant{}
	for _, n := range []*tenant{a, b} {
		n.Server = newServer(t, cfg, hostmcp.Options{Plugins: []hostmcp.Plugin{plugin}, Audit: n, Approver: n})
	}
	return a, b, cfg
}

func (n *tenant) expect(t *testing.T, tool string, args any, want error) gate.Result {
	t.Helper()
	result, err := n.Call(t.Context(), tool, args)
	if !errors.Is(err, want) {
		t.Fatalf("%s: got %v, want %v", tool, err, want)
	}
	return result
}

func TestTwoServersShareNothing(t *testing.T) {
	t.Run("tools", func(t *testing.T) {
		a, b, _ := twoTenants(t, policy.Allow)
		extra := gate.NewTool(gate.ToolInfo{Name: "extra"}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
			return gate.Plan{}, gate.ErrLimit
		})
		if err := a.Register(extra); err != nil {
			t.Fatal(err)
		}
		a.expect(t, "extra", nil, gate.ErrLimit)
		b.expect(t, "extra", nil, gate.ErrUnknownTool)
	})
	t.Run("policy and masking", func(t *testing.T) {
		a, b, cfg := twoTenants(t, policy.Allow)
		cfg.Policy.Rules, cfg.Masking.Patterns = nil, []string{policy.LocalCaller}
		if _, err := a.Reload(cfg); err != nil {
			t.Fatal(err)
		}
		a.expect(t, "whoami", nil, gate.ErrDenied)
		if got := b.expect(t, "whoami", nil, nil).Text; got != policy.LocalCaller {
			t.Errorf("the other server answers %q", got)
		}
	})
	t.Run("known secrets", func(t *testing.T) {
		a, b, _ := twoTenants(t, policy.Allow)
		secret := testenv.Secret()
		a.Gate().Masker().Add(secret)
		if a.Gate().Masker().String(secret) == secret || b.Gate().Masker().String(secret) != secret {
			t.Error("only the server that was told of a secret may know it")
		}
	})
	t.Run("grants and records", func(t *testing.T) {
		a, b, _ := twoTenants(t, policy.Ask)
		a.expect(t, "whoami", nil, nil)
		a.expect(t, "whoami", nil, nil)
		if a.records.Load() == 0 || b.records.Load() != 0 {
			t.Errorf("%d and %d records, want some and none", a.records.Load(), b.records.Load())
		}
		b.expect(t, "whoami", nil, nil)
		if a.questions.Load() != 1 || b.questions.Load() != 1 {
			t.Errorf("%d and %d questions, want one each", a.questions.Load(), b.questions.Load())
		}
	})
	t.Run("jobs and shutdown", func(t *testing.T) {
		a, b, _ := twoTenants(t, policy.Allow)
		var job gate.Snapshot
		decode := func(result gate.Result) {
			if err := json.Unmarshal([]byte(result.Text), &job); err != nil {
				t.Fatal(err)
			}
		}
		decode(a.expect(t, "idle", nil, nil))
		id := map[string]string{"execution_id": job.ExecutionID}
		if _, err := b.Call(t.Context(), "host_exec_cancel", id); err == nil {
			t.Error("the other server knows the job")
		}
		if err := b.Close(); err != nil {
			t.Fatal(err)
		}
		b.expect(t, "whoami", nil, gate.ErrClosed)
		if decode(a.expect(t, "host_exec_status", id, nil)); job.State != gate.JobRunning {
			t.Errorf("the job is %s after the other server closed", job.State)
		}
	})
}
