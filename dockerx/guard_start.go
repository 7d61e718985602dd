package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

func (b *Backend) start(ctx context.Context, control runtime.Lifecycle, t *target) error {
	if !t.survey.Plantable() {
		return control.Start(ctx, t.Container)
	}
	return b.startWatched(ctx, control, t, func(ctx context.Context) error { return control.Start(ctx, t.Container) })
}

func (b *Backend) restart(ctx context.Context, control runtime.Lifecycle, t *target, graceSeconds *int) error {
	restart := func(ctx context.Context) error { return control.Restart(ctx, t.Container, graceSeconds) }
	switch {
	case !t.survey.Plantable():
		return restart(ctx)
	case t.AutoRemove: // a stop would remove it
		return b.startWatched(ctx, control, t, restart)
	}
	// The grace period would leave plenty of time to plant a symlink, so the
	// sources are checked again after it.
	if err := control.Stop(ctx, t.Container, graceSeconds); err != nil {
		return err
	}
	return withOutcome(b.start(ctx, control, t), "the container was stopped, and is not running now")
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

// startWatched calls start while it watches t's sources. They cannot be locked,
// so a container that may have mounted anything else is killed at once.
func (b *Backend) startWatched(ctx context.Context, control runtime.Lifecycle, t *target, start func(context.Context) error) error {
	if t.survey.Missing() {
		// Any request of the archive API makes the engine create a missing source.
		// During the start, that would look like a swap.
		_, _ = t.StatPath(ctx, "/")
	}
	trust := b.logTrustOf(t.Key())
	trust.starting.Lock()
	defer trust.starting.Unlock()
	confirm, err := t.survey.Watch(ctx)
	if err != nil {
		return err
	}
	before, err := t.Reinspect(ctx)
	if err != nil {
		return err
	}

	// The engine finishes a start that was cancelled, so the check must finish too.
	ctx, cancel := withoutCancel(ctx)
	defer cancel()
	startErr := start(ctx)
	after, err := t.Reinspect(ctx)
	changed := confirm()
	switch {
	case errors.Is(err, runtime.ErrNotFound): // it has finished, and removed itself
		return cmp.Or(changed, startErr)
	case err == nil && after.Run() == before.Run() && after.PID != 0: // it was running already
		return startErr
	case err == nil && changed == nil:
		if startErr == nil {
			b.watchedRuns.Put(runKey(t.call.Policy(), after), struct{}{})
		}
		return startErr
	case changed == nil:
		return cmp.Or(startErr, err)
	case err == nil && startErr == nil && b.hasOwnSources(ctx, after, t.survey): // those were ordinary edits
		b.watchedRuns.Put(runKey(t.call.Policy(), after), struct{}{})
		return nil
	}
	// The engine's own error is dropped: it may describe what a symlink led to.
	stopCtx, cancelStop := context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
	defer cancelStop()
	stopErr := control.Stop(stopCtx, t.Container, new(0))
	// Its restart policy may have begun another run since the last inspection.
	if last, err := t.Reinspect(stopCtx); err != nil {
		trust.suspect(time.Now(), changed)
	} else if last.Run() != before.Run() {
		trust.suspect(startTime(last), changed)
	}
	if stopErr != nil && !errors.Is(stopErr, runtime.ErrNotFound) {
		return withOutcome(changed, "the container could not be killed, and the user should stop it: "+stopErr.Error())
	}
	return withOutcome(changed, "the start was undone")
}

// hasOwnSources reports whether c is shown to have mounted what it should.
func (b *Backend) hasOwnSources(ctx context.Context, c *runtime.Container, survey *mounts.Survey) bool {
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
