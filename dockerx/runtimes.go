package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
	"github.com/hostmcp/hostmcp/policy"
)

const (
	//doc:limit Requests | Wait for each engine or cluster, in a listing of several | It is left out, and the result names it
	listWait = 3 * time.Second
	//doc:limit Requests | Wait for a named engine or cluster to find or list containers | The call fails, and names it
	namedWait = 20 * time.Second
)

// A provider is one engine or cluster.
type provider struct {
	// name is empty for the default engine, and title is what messages call it.
	name, title string
	runtime     runtime.Runtime
}

// reachable returns the providers on which rules could allow a container, the
// default engine first. No other is ever contacted for a caller, or named to one.
func (b *Backend) reachable(rules *policy.Evaluator) []provider {
	cfg := rules.Config()
	var found []provider
	for _, name := range slices.Sorted(maps.Keys(b.providers)) {
		if fullname.Reached(cfg.AllowedContainers, name) || name == "" && cfg.WorkspaceContainers {
			found = append(found, b.providers[name])
		}
	}
	if len(found) == 0 {
		return []provider{b.providers[""]}
	}
	return found
}

// inspect routes ref to its provider. One that rules do not reach seems to have no containers.
func (b *Backend) inspect(ctx context.Context, rules *policy.Evaluator, ref string) (*runtime.Container, error) {
	name, rest := fullname.Split(ref)
	p, configured := b.providers[name]
	switch {
	case name == "" && (len(b.providers) == 1 || b.reachable(rules)[0].name == ""):
		return p.runtime.Inspect(ctx, ref)
	case !fullname.Reached(rules.Config().AllowedContainers, name):
		if !fullname.Valid(ref) {
			return nil, fmt.Errorf("%w %.80q: use a name from list_containers", runtime.ErrInvalidName, ref)
		}
		return nil, runtime.ErrNotFound
	case !configured:
		return nil, fmt.Errorf("no engine or cluster is called %s: the user can add it to %s or %s, and restart the server", name, keyEngines, keyClusters)
	}
	return within(ctx, p, namedWait, func(ctx context.Context) (*runtime.Container, error) { return p.runtime.Inspect(ctx, rest) })
}

// within gives a provider some time to answer. It returns then even if ask does
// not, as when a credential helper hangs.
func within[T any](ctx context.Context, p provider, wait time.Duration, ask func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		var a answer
		defer func() {
			if cause := recover(); cause != nil { // the gate cannot catch it on this goroutine
				a.err = fmt.Errorf("internal error in the request to %s: %v", p.title, cause)
			}
			answered <- a
		}()
		a.value, a.err = ask(limited)
	}()
	var none T
	select {
	case a := <-answered:
		if a.err == nil || limited.Err() == nil {
			return a.value, a.err
		}
	case <-limited.Done():
	}
	if ctx.Err() != nil {
		return none, runtime.NoAnswer(ctx, p.title)
	}
	return none, runtime.Unavailable(p.title, fmt.Errorf("it gave no answer in %s; the next call tries again", wait))
}

// A listing is the containers of some providers.
type listing struct {
	// containers are sorted newest first.
	containers []runtime.Summary
	gaps       []gap
}

// A gap says why a listing lacks some or all of a provider's containers.
type gap struct {
	provider string
	cause    error
}

// err returns the causes of the gaps, or nil.
func (l listing) err() error {
	var causes []error
	for _, gap := range l.gaps {
		causes = append(causes, gap.cause)
	}
	return errors.Join(causes...)
}

// A lister returns the containers of one runtime that a listing should hold.
type lister func(context.Context, runtime.Runtime) ([]runtime.Summary, error)

// gather asks the providers at once. It fails only if none of them gave an answer.
func gather(ctx context.Context, providers []provider, list lister) (listing, error) {
	parts, errs := make([][]runtime.Summary, len(providers)), make([]error, len(providers))
	inParallel(providers, func(i int, p provider) {
		ask := func(ctx context.Context) ([]runtime.Summary, error) { return list(ctx, p.runtime) }
		switch {
		case len(providers) > 1:
			parts[i], errs[i] = within(ctx, p, listWait, ask)
		case p.name != "":
			parts[i], errs[i] = within(ctx, p, namedWait, ask)
		default:
			parts[i], errs[i] = ask(ctx)
		}
		if errs[i] != nil && p.name != "" && !errors.Is(errs[i], ErrUnavailable) {
			errs[i] = fmt.Errorf("%s: %w", p.title, errs[i])
		}
	})
	l := listing{containers: slices.Concat(parts...)}
	for i, err := range errs {
		if err != nil {
			l.gaps = append(l.gaps, gap{providers[i].name, err})
		}
	}
	if len(l.gaps) == len(providers) && len(l.containers) == 0 {
		return listing{}, l.err()
	}
	slices.SortStableFunc(l.containers, func(a, b runtime.Summary) int { return cmp.Compare(b.Created, a.Created) })
	return l, nil
}

// inParallel calls use for all providers at once, and waits for it.
func inParallel(providers []provider, use func(int, provider)) {
	if len(providers) == 1 {
		use(0, providers[0])
		return
	}
	var work sync.WaitGroup
	for i, p := range providers {
		work.Go(func() { use(i, p) })
	}
	work.Wait()
}
