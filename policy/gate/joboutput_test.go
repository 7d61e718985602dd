package gate_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// renderedJob is a tool whose job ends at once.
func renderedJob(write func(stdout, stderr io.Writer), render func(gate.JobOutput) gate.Result) gate.Tool {
	return gate.NewTool(gate.ToolInfo{Name: "build", StartsJobs: true}, func(context.Context, *gate.Call, gate.JobArgs) (gate.Plan, error) {
		return gate.Plan{Job: &gate.Job{Render: render, Start: func(_ context.Context, stdout, stderr io.Writer) (func() (int, error), error) {
			return func() (int, error) { write(stdout, stderr); return 0, nil }, nil
		}}}, nil
	})
}

func TestJobIsKeptWhenOnlyItsJSONIsTooLong(t *testing.T) {
	output := strings.Repeat("\n", 30_000) // twice as long once escaped
	g, _ := newGate(t, gate.Options{}, renderedJob(
		func(stdout, _ io.Writer) { fmt.Fprint(stdout, output) },
		func(out gate.JobOutput) gate.Result { return gate.Result{Data: textArgs{out.Stdout}} }))
	id, _ := start(t, g, gate.JobArgs{})
	if _, text := status(t, g, poll{ID: id}); text != output {
		t.Errorf("got %d bytes", len(text))
	}
}

func TestOnlyAStreamThatLostOutputSaysSo(t *testing.T) {
	flood := strings.Repeat("line\n", 200_000)
	for name, errorIsLost := range map[string]bool{"error last": false, "error in the middle": true} {
		var got gate.JobOutput
		g, _ := newGate(t, gate.Options{}, renderedJob(func(stdout, stderr io.Writer) {
			fmt.Fprint(stdout, flood, flood)
			if fmt.Fprintln(stderr, "the error"); errorIsLost {
				fmt.Fprint(stdout, flood)
			}
		}, func(out gate.JobOutput) gate.Result { got = out; return gate.Result{} }))
		start(t, g, gate.JobArgs{})
		if !strings.Contains(got.Stdout, "dropped") || strings.Contains(got.Stderr, "dropped") != errorIsLost {
			t.Errorf("%s: stderr is %q", name, got.Stderr)
		}
	}
}

func TestStatusWaitsAsLongAsItIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate(t, gate.Options{Wait: time.Second}, jobTool(hang))
		id, _ := start(t, g, gate.JobArgs{})
		for ms, want := range map[int]time.Duration{10_000: 10 * time.Second, 99_000: 30 * time.Second} {
			began := time.Now()
			if status(t, g, poll{ID: id, Cursor: 1, WaitMS: ms}); time.Since(began) != want {
				t.Errorf("wait_ms=%d took %s", ms, time.Since(began))
			}
		}
	})
}
