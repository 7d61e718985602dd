package hostmcp

import (
	"cmp"
	"context"
	"errors"

	"github.com/hostmcp/hostmcp/audit"
)

// auditSinks names the project in each event and hands it to every sink. It adds
// a security_policy event for each call that asks about the policy.
type auditSinks struct {
	project string
	sinks   []audit.Sink
}

// project returns what the audit records of a resolved config name as their project.
func (c *Config) project() string { return cmp.Or(c.Policy.Workspace, c.startDir) }

// joinSinks returns nil if there are no sinks.
func joinSinks(project string, sinks []audit.Sink) audit.Sink {
	if len(sinks) == 0 {
		return nil
	}
	return auditSinks{project, sinks}
}

func (all auditSinks) Record(ctx context.Context, e audit.Event) error {
	e.Project = all.project
	var errs []error
	for _, sink := range all.sinks {
		errs = append(errs, sink.Record(ctx, e))
	}
	if e.Type == audit.ToolCall && (e.Tool == "get_security_policy" || e.Tool == "get_allowed_commands" || e.Tool == "get_blocked_paths") {
		e.Type = audit.SecurityPolicy
		errs = append(errs, all.Record(ctx, e))
	}
	return errors.Join(errs...)
}
