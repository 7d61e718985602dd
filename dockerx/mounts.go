package dockerx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxKnownRuns bounds how many runs' mounts are remembered.
const maxKnownRuns = 1024

// mountTableScript needs no program but the shell.
const mountTableScript process.Script = `while IFS= read -r _line; do printf '%s\n' "$_line"; done </proc/self/mountinfo`

// LinkedSource is a symlink that the engine may follow to the source of a bind
// mount, although the agent could have made it.
type LinkedSource struct {
	// Path is the symlink. A relative path starts at the workspace.
	Path string `config:"path"`
	// To is the only place that it may lead to. A relative path starts at the workspace.
	To string `config:"to"`
}

func (b *Backend) survey(rules *policy.Evaluator, binds []runtime.Bind, labels map[string]string) *mounts.Survey {
	if len(binds) == 0 {
		return &mounts.Survey{}
	}
	cfg := rules.Config()
	return mounts.Host{Workspace: cfg.Workspace, Home: cfg.Home, Links: b.links}.Survey(binds, labels)
}

// policyMounts gives each source under every name that it has on this host.
func policyMounts(sources ...mounts.Source) []policy.Mount {
	var all []policy.Mount
	for _, source := range sources {
		all = append(all, policy.Mount{Source: source.Path, Target: source.Target})
		if source.Real != source.Path {
			all = append(all, policy.Mount{Source: source.Real, Target: source.Target})
		}
	}
	return all
}

// refuseMount turns a problem with a mount into a refusal.
func refuseMount(err error) error {
	if problem, ok := errors.AsType[*mounts.Problem](err); ok {
		return gate.Refuse(problem.Cause, problem.Remedy)
	}
	return err
}

// withGuard returns c such that the engine follows no planted symlink for it.
func withGuard(c *runtime.Container, survey *mounts.Survey) *runtime.Container {
	if !survey.Plantable() && !survey.Movable() {
		return c
	}
	guarded := *c
	guarded.Guard = func(ctx context.Context) (func() error, error) {
		confirm, err := survey.WatchWithMountPoints(ctx)
		if err != nil {
			return nil, refuseMount(err)
		}
		return func() error { return refuseMount(confirm()) }, nil
	}
	return &guarded
}

// runMemory keeps something about each run of a container. The zero value is ready for use.
type runMemory[T any] struct {
	mu    sync.Mutex
	known map[string]T
}

func (m *runMemory[T]) get(key string) (value T, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found = m.known[key]
	return value, found
}

func (m *runMemory[T]) put(key string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil || len(m.known) >= maxKnownRuns {
		m.known = map[string]T{}
	}
	m.known[key] = value
}

// runKey includes the workspace, because callers may have policies of their own.
func runKey(rules *policy.Evaluator, c *runtime.Container) string {
	return c.Run() + " " + rules.Config().Workspace
}

// realMounts returns the host's files that a container has mounted, whatever
// their sources are called now. It looks once for each run. Unless forCommand is
// set, the caller only uses files.
func (b *Backend) realMounts(ctx context.Context, rules *policy.Evaluator, c *runtime.Container, survey *mounts.Survey, forCommand bool) ([]runtime.Bind, error) {
	if !survey.Plantable() || !c.Running() && c.State != "paused" {
		return nil, nil
	}
	key := runKey(rules, c)
	if binds, known := b.verifiedRuns.get(key); known {
		return binds, nil
	}
	table, err := b.mountTable(ctx, c)
	if err != nil {
		return nil, err
	}
	var binds []runtime.Bind
	if table != nil {
		binds, err = survey.Verify(c, table)
	} else {
		err = &mounts.Problem{
			Cause:  "the container's mounts cannot be seen from here, and a source may have changed since it started",
			Remedy: "Restart it with restart_container, which watches the sources meanwhile.",
		}
	}
	if err != nil && (table == nil || !table.Local) {
		// Without our own kernel's word, the history of the sources can still vouch for them.
		if _, watched := b.watchedRuns.get(key); watched || survey.OlderThan(c.LastDown) {
			err = nil
		} else if table == nil && !forCommand && c.ArchiveRemounts {
			return nil, nil // only the archive API is left, which mounts the sources afresh
		}
	}
	if err == nil {
		b.verifiedRuns.put(key, binds)
	}
	return binds, err
}

// mountTable returns nil if neither this machine nor a shell in c can tell.
func (b *Backend) mountTable(ctx context.Context, c *runtime.Container) (*mounts.Table, error) {
	if table := mounts.LocalTable(c); table != nil || !c.Running() {
		return table, nil
	}
	var table *mounts.Table
	err := b.files.UseLive(ctx, c, func(live *containerfs.Live) error {
		out := &process.Buffer{Limit: mounts.MaxTableBytes}
		if _, err := live.Shell().Run(ctx, out, mountTableScript); err != nil {
			return err
		}
		if table = mounts.ParseTable(string(out.Bytes)); table == nil || out.Overflowed {
			return errors.New("its /proc/self/mountinfo is incomplete")
		}
		return nil
	})
	if err != nil && !errors.Is(err, process.ErrNoShell) {
		return nil, fmt.Errorf("cannot check the mounts of container %s: %w", c.Name, err)
	}
	return table, nil
}

// verifyMounts adds what is really mounted to a need that reaches t's files,
// and notes whether t's log can be trusted.
func (b *Backend) verifyMounts(ctx context.Context, t *target) error {
	reachesFiles := slices.Contains([]policy.Action{policy.ContainerExec, policy.FileRead, policy.FileList, policy.FileWrite, policy.FileDelete}, t.need.Action)
	if reachesFiles || t.need.Action == policy.ContainerLogs || t.need.Action == policy.ContainerLifecycle {
		b.examineRun(ctx, t)
	}
	if !reachesFiles {
		return nil
	}
	forCommand := t.need.Action == policy.ContainerExec
	binds, err := b.realMounts(ctx, t.call.Policy(), t.Container, t.survey, forCommand)
	if err != nil && !forCommand && t.ArchiveRemounts && ctx.Err() == nil {
		// The files of a container that keeps crashing can be read as those of a stopped one.
		now, inspectErr := t.Reinspect(ctx)
		if inspectErr == nil && (now.PID == 0 || now.Run() != t.Run()) {
			stopped := *t.Container
			stopped.State, t.Container, err = "restarting", &stopped, nil
		}
	}
	if err != nil {
		return refuseMount(err)
	}
	declared := len(t.need.Mounts)
	for _, bind := range binds {
		if m := (policy.Mount{Source: bind.Source, Target: bind.Target}); !slices.Contains(t.need.Mounts, m) {
			t.need.Mounts = append(t.need.Mounts, m)
		}
	}
	if len(t.need.Mounts) > declared {
		t.decision, err = t.call.Decide(t.need)
	}
	return err
}

// MountProblem is a mount of a container that the Backend cannot vouch for.
type MountProblem struct {
	// Container is the container's name.
	Container string
	// Cause says which mount it is and what is wrong, and Remedy what to do.
	Cause, Remedy string
}

// CheckMounts examines the mounts of the containers that a policy allows. Like
// [Backend.Census], it is for the person on the host.
func (b *Backend) CheckMounts(ctx context.Context, rules *policy.Evaluator) ([]MountProblem, error) {
	all, err := b.runtime.List(ctx, true)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b runtime.Summary) int { return strings.Compare(a.Name, b.Name) })
	var problems []MountProblem
	for _, listed := range all {
		survey := b.survey(rules, listed.Binds, listed.Labels)
		if len(listed.Binds) == 0 || !rules.Visible(describe(listed.Name, listed.Labels, survey)) {
			continue
		}
		doubts := survey.Doubts()
		c, err := listed.Runtime.Inspect(ctx, listed.ID)
		if err == nil {
			_, err = b.realMounts(ctx, rules, withGuard(c, survey), survey, true)
		}
		if problem, ok := errors.AsType[*mounts.Problem](err); ok {
			doubts = append(doubts, problem)
		} else if err != nil && !errors.Is(err, runtime.ErrNotFound) {
			doubts = append(doubts, &mounts.Problem{Cause: err.Error(), Remedy: "Check again once the container is running steadily."})
		}
		for _, doubt := range doubts {
			problems = append(problems, MountProblem{listed.Name, doubt.Cause, doubt.Remedy})
		}
	}
	return problems, nil
}
