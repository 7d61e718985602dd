package dockerx_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// changingRuntime has one container, which change sets up anew for each inspection.
type changingRuntime struct {
	minimalRuntime
	change func(*runtime.Container)
}

func (r *changingRuntime) Inspect(ctx context.Context, ref string) (*runtime.Container, error) {
	c, err := r.minimalRuntime.Inspect(ctx, ref)
	if err == nil {
		c.Runtime = r
		r.change(c)
	}
	return c, err
}

// Logs takes each line's first word for its timestamp.
func (r *changingRuntime) Logs(_ context.Context, _ *runtime.Container, q runtime.LogQuery) (runtime.Log, error) {
	since := q.Since.UTC().Format(time.RFC3339Nano)
	return stampedLog{&fixedLog{slices.DeleteFunc(slices.Clone(r.log), func(line string) bool { return line < since })}}, nil
}

type stampedLog struct{ *fixedLog }

func (l stampedLog) Next() (runtime.Line, error) {
	line, err := l.fixedLog.Next()
	stamp, text, _ := strings.Cut(string(line.Text), " ")
	return runtime.Line{Stamp: []byte(stamp), Text: []byte(text)}, err
}

func TestWaitCountsALineStampedJustBeforeTheStart(t *testing.T) {
	t.Parallel()
	started := time.Date(2020, 1, 2, 3, 4, 5, 555555555, time.UTC)
	at := func(ms time.Duration) string { return started.Add(ms * time.Millisecond).Format(time.RFC3339Nano) }
	log := []string{at(-1100) + " old run", at(-295) + " goodbye", at(-5) + " new run"}
	for state, finished := range map[string]time.Duration{"running": -300 * time.Millisecond, "exited": time.Second} {
		a := setup{policy: allowed, runtime: &changingRuntime{minimalRuntime{"test-a", state, log}, func(c *runtime.Container) {
			c.StartedAt, c.Condition.FinishedAt = at(0), started.Add(finished)
		}}}.start(t)
		pattern := map[string]string{"running": "run|goodbye", "exited": "run"}[state]
		contains(t, a.ok("wait_for", args{"container": "test-a", "until": "log", "pattern": pattern, "regex": true, "timeout_seconds": 5}), "new run")
	}
}

func TestWaitSeesAnExitBetweenTwoLooks(t *testing.T) {
	t.Parallel()
	finished := time.Now()
	a := setup{policy: allowed, runtime: &changingRuntime{minimalRuntime{name: "test-a", state: "running"}, func(c *runtime.Container) {
		finished = finished.Add(time.Second)
		c.Condition.FinishedAt = finished
	}}}.start(t)
	contains(t, a.ok("wait_for", args{"container": "test-a", "until": "exited", "timeout_seconds": 5}), "has exited and been started again")
}

func TestWaitGivesTheCodeOfAContainerThatRemovesItself(t *testing.T) {
	t.Parallel()
	a := setup{policy: allowed, runtime: &changingRuntime{minimalRuntime{name: "test-a", state: "removing"}, func(c *runtime.Container) {
		c.Condition.ExitCode = 5
	}}}.start(t)
	contains(t, a.ok("wait_for", args{"container": "test-a", "until": "exited", "timeout_seconds": 5}), "with code 5")
}

func TestWaitExaminesEachNewRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	c := enginetest.Start(t, enginetest.Options{Binds: []string{p.path("src") + ":/data"}, Script: printsItsFile, NoStart: true})
	a := setup{workspace: p.workspace, policy: mountPolicy, gate: gate.Options{Wait: time.Millisecond}}.start(t)
	waiting := a.ok("wait_for", args{"container": c.Name, "until": "log", "pattern": "outside"})
	p.plant("src", p.outside)
	c.Start()
	job := gate.Snapshot{ExecutionID: regexp.MustCompile(`exec_\w{22}`).FindString(waiting), State: gate.JobRunning}
	lacks(t, a.drain(&job, ""), canary)
	contains(t, job.Error, "the log is withheld")
}
