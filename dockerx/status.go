package dockerx

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
)

// Status describes the engine in use.
type Status struct {
	// Host is its address.
	Host string
	// Source is what named that address, such as "DOCKER_HOST".
	Source string
	// Version is the engine's own, and APIVersion the one that is spoken to it.
	Version, APIVersion string
}

// Status checks that the default engine answers, cheaply enough for a health check.
// An error says what was tried.
func (b *Backend) Status(ctx context.Context) (Status, error) { return b.providers[""].status(ctx) }

// NamedStatus is the state of one engine or cluster.
type NamedStatus struct {
	// Name is empty for the default engine.
	Name string
	// Status is valid if Err is nil.
	Status Status
	// Err says why it did not answer.
	Err error
}

// Statuses checks, all at once, the engines and clusters on which rules could
// allow a container. No other is contacted. The result is sorted by name.
func (b *Backend) Statuses(ctx context.Context, rules *policy.Evaluator) []NamedStatus {
	providers := b.reachable(rules)
	statuses := make([]NamedStatus, len(providers))
	inParallel(providers, func(i int, p provider) {
		status, err := within(ctx, p, namedWait, p.status)
		statuses[i] = NamedStatus{p.name, status, err}
	})
	return statuses
}

func (p provider) status(ctx context.Context) (Status, error) {
	connection, err := runtime.As[runtime.Connection](p.runtime, "report its status")
	if err != nil {
		return Status{}, err
	}
	info, err := connection.Info(ctx)
	return Status(info), err
}

// Census says how a policy divides the containers, running or not.
type Census struct {
	// Shown holds the names of those that the policy allows, sorted.
	Shown []string
	// Hidden counts the others.
	Hidden int
}

// Census lists the containers that rules allows, and counts the others. It is for
// the person on the host: an agent is never told what is hidden. If some engine or
// cluster does not answer, it returns what the others have, with an error.
func (b *Backend) Census(ctx context.Context, rules *policy.Evaluator) (Census, error) {
	all, err := b.everything(ctx, rules)
	var census Census
	for _, c := range all {
		if rules.Visible(listRequest(c.Name, c.Labels, b.survey(rules, c.Binds, c.Labels))) {
			census.Shown = append(census.Shown, c.Ref())
		} else {
			census.Hidden++
		}
	}
	slices.Sort(census.Shown)
	return census, err
}

// everything lists the providers that rules reach. With an error, it returns what the others had.
func (b *Backend) everything(ctx context.Context, rules *policy.Evaluator) ([]runtime.Summary, error) {
	found, err := gather(ctx, b.reachable(rules), func(ctx context.Context, r runtime.Runtime) ([]runtime.Summary, error) { return r.List(ctx, true) })
	return found.containers, cmp.Or(err, found.err())
}

// MountProblem is a mount of a container that the Backend cannot verify.
type MountProblem struct {
	// Container is the container's name.
	Container string
	// Cause says which mount it is and what is wrong, and Remedy what to do.
	Cause, Remedy string
}

// CheckMounts examines the mounts of the containers that a policy allows. Like
// [Backend.Census], it is for the person on the host, and may return some with an error.
func (b *Backend) CheckMounts(ctx context.Context, rules *policy.Evaluator) ([]MountProblem, error) {
	all, unlisted := b.everything(ctx, rules)
	slices.SortFunc(all, func(a, b runtime.Summary) int { return strings.Compare(a.Name, b.Name) })
	var problems []MountProblem
	for _, listed := range all {
		survey := b.survey(rules, listed.Binds, listed.Labels)
		if len(listed.Binds) == 0 || !rules.Visible(listRequest(listed.Name, listed.Labels, survey)) {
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
	return problems, unlisted
}
