package mcpserver

import (
	"context"
	"time"

	"github.com/hostmcp/hostmcp/internal/lifetime"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A shutdown ends one Serve or ServeStdio. It cancels calls apart from their
// connections, so that a cancelled call can still be answered.
type shutdown struct {
	begun context.Context
	calls *lifetime.Group
}

type shutdownKey struct{}

// withShutdown returns the context for requests, which has ctx's values but does not end with it.
func withShutdown(ctx context.Context) (context.Context, *shutdown) {
	down := &shutdown{begun: ctx, calls: lifetime.New()}
	return context.WithValue(context.WithoutCancel(ctx), shutdownKey{}, down), down
}

// shutdownContext returns a context that is cancelled when the request's server starts to shut
// down. Streams end at that point, so that they do not use up the grace period.
func shutdownContext(request context.Context) context.Context {
	if down, ok := request.Value(shutdownKey{}).(*shutdown); ok {
		return down.begun
	}
	return context.Background()
}

// enterCall counts a call until leave, and returns a context that a shutdown cancels
// after the grace period. After that it returns an error.
func enterCall(ctx context.Context) (_ context.Context, leave func(), _ error) {
	if down, ok := ctx.Value(shutdownKey{}).(*shutdown); ok {
		return down.calls.Enter(ctx)
	}
	return ctx, func() {}, nil // an embedder's HTTP server
}

// drain gives calls the grace period, cancels those that remain, and gives their
// replies time to be sent. It returns as soon as answered ends.
func (down *shutdown) drain(answered context.Context) {
	select {
	case <-answered.Done():
		return
	case <-time.After(shutdownWait):
	}
	down.calls.Close(gate.ErrClosed, closeWait)
	select {
	case <-answered.Done():
	case <-time.After(lastReplyWait):
	}
}
