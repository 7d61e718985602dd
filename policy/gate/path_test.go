package gate_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestZeroOptionsDeny(t *testing.T) {
	g, err := gate.New(gate.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	if result, err := g.Run(t.Context(), echo(), nil); !errors.Is(err, gate.ErrDenied) || !result.IsError {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestEveryExitIsMaskedAndLeavesOneEndRecord(t *testing.T) {
	secret := testenv.Secret()
	for name, exit := range map[string]func(context.Context, *gate.Call) (gate.Result, error){
		"text":  func(context.Context, *gate.Call) (gate.Result, error) { return gate.Result{Text: secret}, nil },
		"error": func(context.Context, *gate.Call) (gate.Result, error) { return gate.Result{}, errors.New(secret) },
		"panic": func(context.Context, *gate.Call) (gate.Result, error) { panic(secret) },
		"data": func(context.Context, *gate.Call) (gate.Result, error) {
			return gate.Result{Data: []string{secret}, Notes: map[string]string{"note": secret}}, nil
		},
		"refusal": func(context.Context, *gate.Call) (gate.Result, error) {
			return gate.Result{}, gate.Refuse(secret, secret)
		},
		"progress": func(_ context.Context, call *gate.Call) (gate.Result, error) {
			call.Progress(secret)
			return gate.Result{}, nil
		},
		"handle": func(context.Context, *gate.Call) (gate.Result, error) { return gate.Result{Handle: secret}, nil },
	} {
		t.Run(name, func(t *testing.T) {
			g, r := newGate(t, gate.Options{}, running("leaky", func(ctx context.Context, call *gate.Call, _ textArgs) (gate.Result, error) {
				return exit(ctx, call)
			}))
			g.Masker().Add(secret)
			var progress string
			ctx := gate.WithCaller(t.Context(), gate.Caller{Client: secret, Progress: func(s string) { progress += s }})
			result, err := g.Call(ctx, "leaky", textArgs{secret})
			if seen := fmt.Sprintf("%s %s %v %v %s %s", result.Text, result.Data, err, errors.Unwrap(err), progress, r.everything()); strings.Contains(seen, secret) {
				t.Errorf("the secret got out: %s", seen)
			}
			starts, ends := r.of(audit.ToolStart), r.of(audit.ToolCall, audit.AccessDenied)
			if len(starts) != 1 || len(ends) != 1 || starts[0].CallID != ends[0].CallID {
				t.Errorf("records: %s", r.everything())
			}
		})
	}
}

func TestCallsThatNeverRunAreRecordedToo(t *testing.T) {
	off := gate.NewTool(gate.ToolInfo{Name: "off", Action: policy.ContainerLifecycle}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		panic("prepared")
	})
	for _, tt := range []struct {
		tool, args, text string
		kind             error
	}{
		{"absent", `{}`, "tool not found: absent", gate.ErrUnknownTool},
		{"echo", `{"text":1}`, "text must be a string", gate.ErrInvalid},
		{"echo", `{"text":"` + strings.Repeat("x", 17<<20) + `"}`, "16 MiB", gate.ErrLimit},
		{"off", `{}`, "security.permissions.lifecycle", gate.ErrDenied},
	} {
		g, r := newGate(t, gate.Options{}, echo(), off)
		result, err := g.Call(t.Context(), tt.tool, json.RawMessage(tt.args))
		if !errors.Is(err, tt.kind) || !strings.Contains(result.Text, tt.text) || len(r.events) != 1 {
			t.Errorf("%s gave %v with %d records", tt.tool, err, len(r.events))
		}
		if listed := g.Tools(t.Context()); len(listed) != 1 {
			t.Errorf("%d tools are listed, want only echo", len(listed))
		}
	}
}

func TestFullDiskStopsChangesButNotReads(t *testing.T) {
	read := gate.NewTool(gate.ToolInfo{Name: "read", ReadOnly: true}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		return gate.Plan{Run: func(context.Context) (gate.Result, error) { return gate.Result{Text: "fine"}, nil }}, nil
	})
	g, r := newGate(t, gate.Options{}, read, running("change", func(context.Context, *gate.Call, textArgs) (gate.Result, error) {
		t.Error("ran with no start record")
		return gate.Result{}, nil
	}))
	r.full = true
	if _, err := g.Call(t.Context(), "change", nil); err == nil || !strings.Contains(err.Error(), "audit log") {
		t.Errorf("change gave %v", err)
	}
	if result, err := g.Call(t.Context(), "read", nil); err != nil || result.Text != "fine" || !strings.Contains(r.everything(), "level=WARN") {
		t.Errorf("read gave %+v, %v, and the log %s", result, err, r.everything())
	}
}

func TestResultsAreMaskedBeforeTheyAreCut(t *testing.T) {
	secret := testenv.Secret()
	g, _ := newGate(t, gate.Options{MaxResultBytes: 1000}, echo(), running("list", func(_ context.Context, _ *gate.Call, in textArgs) (gate.Result, error) {
		return gate.Result{Data: slices.Repeat([]textArgs{in}, 50)}, nil
	}))
	g.Masker().Add(secret)
	for shift := range 40 {
		in := textArgs{strings.Repeat("é", shift) + strings.Repeat(secret+" 日", 200)}
		for _, tool := range []string{"echo", "list"} {
			result, err := g.Call(t.Context(), tool, in)
			text := result.Text
			if err != nil || len(text) > 1000 || !utf8.ValidString(text) || !strings.Contains(text, "cut") ||
				strings.Contains(text, secret[:6]) || strings.Contains(text, secret[len(secret)-6:]) || tool == "list" && !json.Valid([]byte(text)) {
				t.Fatalf("%s gave %q, %v", tool, text, err)
			}
		}
	}
}

func TestBlockedPathIsShownAsJSON(t *testing.T) {
	cfg, err := policy.Parse("hostmcp.yaml", []byte("security:\n  blocked_paths:\n    manual:\n      api: [/app/private]\n"))
	if err != nil {
		t.Fatal(err)
	}
	evaluator, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	g, _ := newGate(t, gate.Options{Policy: evaluator}, gate.NewTool(gate.ToolInfo{Name: "read"}, func(_ context.Context, call *gate.Call, _ struct{}) (gate.Plan, error) {
		return gate.Plan{}, call.Check(policy.Request{Action: policy.FileRead, Target: "api", Path: "/app/private/a"})
	}))
	result, _ := g.Call(t.Context(), "read", nil)
	var got struct {
		Blocked                                         bool
		Error, Container, Reason, Pattern, Source, Hint string
		Details                                         struct{ Pattern string }
	}
	body := strings.TrimSuffix(strings.TrimPrefix(result.Text, "⚠️ Access Blocked:\n\n```json\n"), "```")
	if err := json.Unmarshal([]byte(body), &got); err != nil || !got.Blocked || got.Container != "api" || got.Reason != "manual_block" ||
		got.Source != "hostmcp.yaml:4" || got.Details.Pattern != "/app/private" || got.Hint == "" || !strings.Contains(got.Error, "path is blocked: /app/private/a") {
		t.Errorf("got %s, %v", result.Text, err)
	}
}

func TestRunEndsAtItsDeadline(t *testing.T) {
	g, _ := newGate(t, gate.Options{}, gate.NewTool(gate.ToolInfo{Name: "slow"}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		return gate.Plan{Timeout: time.Millisecond, Run: func(ctx context.Context) (gate.Result, error) {
			<-ctx.Done()
			return gate.Result{}, ctx.Err()
		}}, nil
	}))
	if _, err := g.Call(t.Context(), "slow", nil); !errors.Is(err, gate.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestEachCallerHasItsOwnPolicyAndRate(t *testing.T) {
	nothing := rules(t)
	g, _ := newGate(t, gate.Options{CallsPerSecond: 1, PolicyFor: func(caller string) *policy.Evaluator {
		return map[string]*policy.Evaluator{"guest": nothing}[caller]
	}}, echo())
	testenv.Eventually(t, "the rate limit", func() bool {
		_, err := g.Call(as(t, "busy"), "echo", nil)
		return errors.Is(err, gate.ErrLimit)
	})
	if _, err := g.Call(as(t, "calm"), "echo", nil); err != nil {
		t.Errorf("another caller got %v", err)
	}
	if _, err := g.Call(as(t, "guest"), "echo", nil); !errors.Is(err, gate.ErrDenied) {
		t.Errorf("the guest got %v", err)
	}
}

func TestRegisterIsAllOrNothing(t *testing.T) {
	g, _ := newGate(t, gate.Options{}, echo())
	for _, bad := range []gate.Tool{echo(), running("with space", nil), running("host_exec_status", nil), {}} {
		if err := g.Register(running("good", nil), bad); err == nil || len(g.Tools(t.Context())) != 1 {
			t.Errorf("%q gave %v", bad.Info().Name, err)
		}
	}
}
