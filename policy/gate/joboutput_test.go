package gate_test

import (
	"context"
	"errors"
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

// ticks writes a line a second.
func ticks(seconds int) work {
	return func(ctx context.Context, stdout, _ io.Writer) (int, error) {
		for i := 0; i < seconds && ctx.Err() == nil; i++ {
			fmt.Fprintln(stdout, "tick")
			time.Sleep(time.Second)
		}
		return 3, nil
	}
}

func TestSeventySecondRunTakesTwoCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate(t, gate.Options{}, jobTool(ticks(70)))
		began := time.Now()
		id, first := start(t, g, gate.JobArgs{})
		next := poll{ID: id}
		_, note, _ := strings.Cut(first, id)
		if _, err := fmt.Sscanf(note, " cursor=%d. Follow it with host_exec_status and until=%q", &next.Cursor, &next.Until); err != nil {
			t.Fatalf("%q does not give the next call: %v", note, err)
		}
		last, rest := status(t, g, next)
		if last.State != gate.JobCompleted || *last.ExitCode != 3 || strings.Count(first+rest, "tick\n") != 70 || time.Since(began) != 70*time.Second {
			t.Errorf("after %s: %+v", time.Since(began), last)
		}
	})
}

func TestWaitForTheEndIsBounded(t *testing.T) {
	for _, c := range []struct {
		wait   time.Duration
		waitMS int
		want   time.Duration
	}{
		{want: 45 * time.Second},
		{wait: 5 * time.Minute, want: 5 * time.Minute},
		{waitMS: 2500, want: 2500 * time.Millisecond},
		{wait: time.Second, waitMS: 20_000, want: 20 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			g, _ := newGate(t, gate.Options{Wait: c.wait}, jobTool(ticks(1000)))
			id, _ := start(t, g, gate.JobArgs{})
			began := time.Now()
			if s, _ := status(t, g, poll{ID: id, Until: "end", WaitMS: c.waitMS}); s.State != gate.JobRunning || time.Since(began) != c.want {
				t.Errorf("%+v: %s after %s", c, s.State, time.Since(began))
			}
			if _, err := g.Call(t.Context(), "host_exec_status", poll{ID: id, Until: "done"}); !errors.Is(err, gate.ErrInvalid) {
				t.Errorf("an unknown until gave %v", err)
			}
		})
	}
}

func TestShutdownTellsAWaiterWhatBecameOfTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate(t, gate.Options{}, jobTool(hang))
		id, _ := start(t, g, gate.JobArgs{})
		time.AfterFunc(time.Second, func() { _ = g.Close() })
		s, text := status(t, g, poll{ID: id, Until: "end"})
		if s.State != gate.JobCancelled || s.Error != "the server is shutting down, so the command was stopped" || text != "so far\n" {
			t.Errorf("got %+v", s)
		}
	})
}
