package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
)

func (b *Backend) start(ctx context.Context, t *target) error {
	if !t.survey.Plantable() {
		return b.engine.Start(ctx, t.ID)
	}
	return b.startWatched(ctx, t, func(ctx context.Context) error { return b.engine.Start(ctx, t.ID) })
}

func (b *Backend) restart(ctx context.Context, t *target, graceSeconds *int) error {
	restart := func(ctx context.Context) error { return b.engine.Restart(ctx, t.ID, graceSeconds) }
	switch {
	case !t.survey.Plantable():
		return restart(ctx)
	case t.AutoRemove: // a stop would remove it
		return b.startWatched(ctx, t, restart)
	}
	// The grace period would leave plenty of time to plant a symlink, so the
	// sources are checked again after it.
	if err := b.engine.Stop(ctx, t.ID, graceSeconds); err != nil {
		return err
	}
	return withOutcome(b.start(ctx, t), "the container was stopped, and is not running now")
}

// withOutcome adds what became of the container to the error of a start. A
// refusal shows only its own cause, so wrapping one would not do.
func withOutcome(err error, outcome string) error {
	if problem, ok := errors.AsType[*mounts.Problem](err); ok {
		return &mounts.Problem{Cause: problem.Cause + "; " + outcome, Remedy: problem.Remedy}
	} else if err != nil {
		return fmt.Errorf("%w; %s", err, outcome)
	}
	return nil
}

// startWatched calls start while it watches t's sources. Nothing can keep them
// still, so a container that may have got anything else is killed at once.
func (b *Backend) startWatched(ctx context.Context, t *target, start func(context.Context) error) error {
	if t.survey.Missing() {
		// Any request of the archive API makes the engine create a missing source.
		// During the start, that would look like a swap.
		_, _ = b.engine.StatPath(ctx, t.Container, "/")
	}
	trust := b.logTrustOf(t.ID)
	trust.starting.Lock()
	defer trust.starting.Unlock()
	confirm, err := t.survey.Watch(ctx)
	if err != nil {
		return err
	}
	before, err := b.engine.Inspect(ctx, t.ID)
	if err != nil {
		return err
	}

	// The engine finishes a start that was cancelled, so the check must finish too.
	ctx, cancel := withoutCancel(ctx)
	defer cancel()
	startErr := start(ctx)
	after, err := b.engine.Inspect(ctx, t.ID)
	changed := confirm()
	switch {
	case errors.Is(err, engine.ErrNotFound): // it has finished, and removed itself
		return cmp.Or(changed, startErr)
	case err == nil && after.Run() == before.Run() && after.PID != 0: // it was running already
		return startErr
	case err == nil && changed == nil:
		if startErr == nil {
			b.watchedRuns.put(runKey(t.call.Policy(), after), struct{}{})
		}
		return startErr
	case changed == nil:
		return cmp.Or(startErr, err)
	case err == nil && startErr == nil && b.hasOwnSources(ctx, after, t.survey): // those were ordinary edits
		b.watchedRuns.put(runKey(t.call.Policy(), after), struct{}{})
		return nil
	}
	// The engine's own error is dropped: it may describe what a symlink led to.
	stopCtx, cancelStop := context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
	defer cancelStop()
	stopErr := b.engine.Stop(stopCtx, t.ID, new(0))
	// Its restart policy may have begun another run since the last inspection.
	if last, err := b.engine.Inspect(stopCtx, t.ID); err != nil {
		trust.suspect(time.Now(), changed)
	} else if last.Run() != before.Run() {
		trust.suspect(startTime(last), changed)
	}
	if stopErr != nil && !errors.Is(stopErr, engine.ErrNotFound) {
		return withOutcome(changed, "the container could not be killed, and the user should stop it: "+stopErr.Error())
	}
	return withOutcome(changed, "the start was undone")
}

// hasOwnSources reports whether c is shown to have mounted what it should.
func (b *Backend) hasOwnSources(ctx context.Context, c *engine.Container, survey *mounts.Survey) bool {
	table, err := b.mountTable(ctx, withGuard(c, survey))
	return err == nil && table != nil && survey.Matches(table)
}

// withoutCancel returns a context that only the deadline of ctx ends.
func withoutCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, set := ctx.Deadline(); set {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
}
