package gate_test

import (
	"context"
	"slices"
	"testing"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// A job keeps its call's context, and may call other tools with it long after
// the transport has let go of the listener.
func TestANestedCallReportsOnlyUntilTheOuterOneAnswers(t *testing.T) {
	var g *gate.Gate
	var kept context.Context
	g, _ = newGate(t, gate.Options{},
		running("inner", func(_ context.Context, call *gate.Call, in textArgs) (gate.Result, error) {
			call.Progress(in.Text)
			return gate.Result{}, nil
		}),
		running("outer", func(ctx context.Context, _ *gate.Call, _ textArgs) (gate.Result, error) {
			kept = context.WithoutCancel(ctx)
			return g.Call(ctx, "inner", textArgs{"during"})
		}))

	var heard []string
	ctx := gate.WithCaller(t.Context(), gate.Caller{Progress: func(message string) { heard = append(heard, message) }})
	if _, err := g.Call(ctx, "outer", nil); err != nil {
		t.Fatal(err)
	}
	if _, err := g.Call(kept, "inner", textArgs{"after"}); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(heard, []string{"during"}) {
		t.Errorf("heard %q, want only what was said during the call", heard)
	}
}
