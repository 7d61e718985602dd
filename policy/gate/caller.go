package gate

import (
	"cmp"
	"context"

	"github.com/hostmcp/hostmcp/policy"
)

// Caller is who makes a call, and how they want to be answered.
type Caller struct {
	// Name is the authenticated identity, which rules match and which owns jobs
	// and grants. Empty means [policy.LocalCaller].
	Name string
	// Client is what the client program calls itself. It is for display only.
	Client string
	// Session is the transport's session, for the record only.
	Session string
	// ShowHostPaths leaves the host's home directories unmasked, for a person on the host.
	ShowHostPaths bool
	// Progress, if set, receives masked news of a call while it is under way.
	Progress func(message string)
}

type callerKey struct{}

// WithCaller returns a context whose calls are made as caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns the caller that ctx carries, or else the local one.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	caller.Name = cmp.Or(caller.Name, policy.LocalCaller)
	return caller
}
