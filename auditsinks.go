package hostmcp

import (
	"context"
	"errors"

	"github.com/hostmcp/hostmcp/audit"
)

// auditSinks hands each event to every sink, and adds a security_policy event
// for each call that asks about the policy.
type auditSinks []audit.Sink

func (sinks auditSinks) orNil() audit.Sink {
	if len(sinks) == 0 {
		return nil
	}
	return sinks
}

func (sinks auditSinks) Record(ctx context.Context, e audit.Event) error {
	var errs []error
	for _, sink := range sinks {
		errs = append(errs, sink.Record(ctx, e))
	}
	if e.Type == audit.ToolCall && (e.Tool == "get_security_policy" || e.Tool == "get_allowed_commands" || e.Tool == "get_blocked_paths") {
		e.Type = audit.SecurityPolicy
		errs = append(errs, sinks.Record(ctx, e))
	}
	return errors.Join(errs...)
}
