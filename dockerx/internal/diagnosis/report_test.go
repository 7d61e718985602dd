package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/dockerx/internal/summary"
)

var now = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

func caseOf(state string, c runtime.Condition) Case {
	c.FinishedAt = now.Add(-5 * time.Second)
	return Case{Name: "api", State: &State{Name: state, StartedAt: now.Add(-3 * time.Hour), Condition: c}}
}

func TestEachStateIsNamed(t *testing.T) {
	full := caseOf("running", runtime.Condition{MemoryLimit: 100 << 20})
	full.Memory = 93 << 20
	looping, recovered := caseOf("running", runtime.Condition{Restarts: 5}), caseOf("running", runtime.Condition{Restarts: 5, Health: "healthy"})
	looping.State.StartedAt, recovered.State.StartedAt = now, now
	for want, c := range map[string]Case{
		"FAILING, in a restart loop, up 0s, 5 restarts by its restart policy": looping,
		"up 0s, 5 restarts by its restart policy, healthy":                    recovered,
		"up 3h, a process was OOM-killed in this run or the last":             caseOf("running", runtime.Condition{OOMKilled: true}),
		"up 3h, healthy": caseOf("running", runtime.Condition{Health: "healthy"}),
		"up 3h, 2 restarts by its restart policy":           caseOf("running", runtime.Condition{Restarts: 2}),
		"exited 5s ago with code 0 (success)":               caseOf("exited", runtime.Condition{}),
		"created but never started":                         caseOf("created", runtime.Condition{}),
		"paused":                                            caseOf("paused", runtime.Condition{}),
		"up 3h, memory at 93% of its limit (93 of 100 MiB)": full,
		"FAILING, exited 5s ago with code 137 (SIGKILL)":    caseOf("exited", runtime.Condition{ExitCode: 137}),
		"FAILING, exited 5s ago with code 137 (SIGKILL), OOM-killed: it ran out of memory (limit 32 MiB)": caseOf("exited",
			runtime.Condition{ExitCode: 137, OOMKilled: true, MemoryLimit: 32 << 20}),
		"FAILING, in a restart loop, last exited 5s ago with code 127 (a command was not found), 9 restarts by its restart policy": caseOf("restarting",
			runtime.Condition{ExitCode: 127, Restarts: 9}),
		"FAILING, could not start\n  start error: port is already allocated": caseOf("created", runtime.Condition{StartError: "port is\nalready allocated"}),
	} {
		if _, got, _ := strings.Cut(Report([]Case{c}, now), "\napi - "); got != want+"\n" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAStateThatWasNotSeenDoesNotPassForAGoodOne(t *testing.T) {
	report := Report([]Case{caseOf("running", runtime.Condition{}), {Name: "db", Status: "Exited (1)"}}, now)
	if want := "2 containers, 0 failing, 1 not inspected. Worst first:\ndb - Exited (1)\napi - up 3h\n"; report != want {
		t.Error(report)
	}
}

func TestSixFailingContainersFitInFourKilobytes(t *testing.T) {
	var cases []Case
	for i := range 6 {
		c := caseOf("restarting", runtime.Condition{ExitCode: 137, Restarts: 30, OOMKilled: true, MemoryLimit: 1 << 30})
		c.Name, c.Log = fmt.Sprintf("project-service%d-1", i), &Log{Last: strings.Repeat("y", 900) + " last words"}
		for j := range 50 {
			headline := fmt.Sprintf("cause %d.%d ", i, j) + strings.Repeat("x", 180)
			c.Log.Groups = append(c.Log.Groups, summary.Group{
				Level: summary.Error, Count: 1, Last: now.Add(time.Duration(j-50) * time.Second), Headline: headline, Example: strings.Repeat(headline+"\n", 3),
			})
		}
		c.Log.Groups = append(c.Log.Groups, summary.Group{Count: 1, Last: now})
		cases = append(cases, c)
	}
	report := Report(cases, now)
	if len(report) > 4096 || strings.Count(report, ".49 x") != 6 || strings.Count(report, "last words") != 6 || strings.Count(report, "more kinds of error") != 6 {
		t.Errorf("%d bytes:\n%s", len(report), report)
	}
}
