package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
)

// A Grant is an approval that can still be used. Like a [Question], it is not
// masked, and must be escaped for display.
type Grant struct {
	// ID, Caller, Tool and Requests are those of the [Question].
	ID       string           `json:"id"`
	Caller   string           `json:"caller"`
	Tool     string           `json:"tool"`
	Requests []policy.Request `json:"requests"`
	// By names who gave it.
	By string `json:"by,omitempty"`
	// Once says that the first use ends it.
	Once bool `json:"once,omitempty"`
	// Expires is when it ends by itself.
	Expires time.Time `json:"expires"`
}

// Grants returns the grants of every caller, the first to expire first.
func (g *Gate) Grants() []Grant {
	var grants []Grant
	for _, q := range g.approvals.granted() {
		if !g.revoked(q.asker) {
			grants = append(grants, Grant{
				ID: q.id, Caller: q.asker.Name, Tool: q.tool, Requests: slices.Clone(q.requests),
				By: q.answer.By, Once: q.answer.For == 0, Expires: q.until,
			})
		}
	}
	slices.SortFunc(grants, func(a, b Grant) int { return a.Expires.Compare(b.Expires) })
	return grants
}

// RevokeGrant withdraws a grant, so that a repeat of its call asks again, and
// reports whether there was one. A call that has started goes on. by names
// the person, for the audit log.
func (g *Gate) RevokeGrant(ctx context.Context, id, by string) bool {
	for _, q := range g.approvals.granted() {
		if q.id == id {
			g.approvals.forget(q)
			_ = g.Record(ctx, audit.Event{ // a full disk must not keep a grant alive, and Record has warned
				Type: audit.GrantRevoked, Tool: q.tool, Caller: q.asker.Name,
				Details: audit.Details{ApprovalID: id, Notes: map[string]string{"by": by}},
			})
			return true
		}
	}
	return false
}

// granted returns the questions whose grant can still be used. Their verdicts no longer change.
func (a *approvals) granted() (all []*question) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, q := range a.byCall {
		if q.answer.Granted && time.Now().Before(q.until) {
			all = append(all, q)
		}
	}
	return all
}

// JobInfo describes a running [Job]. It is masked, but holds the caller's text:
// escape it for display.
type JobInfo struct {
	// ID is the job's execution_id.
	ID string `json:"id"`
	// Caller owns the job, and started it with Tool.
	Caller string `json:"caller"`
	Tool   string `json:"tool"`
	// Target and Command are as in the audit log.
	Target  string `json:"target,omitempty"`
	Command string `json:"command,omitempty"`
	// Started is when the job began.
	Started time.Time `json:"started"`
}

// Jobs returns the running jobs of every caller, oldest first.
func (g *Gate) Jobs() []JobInfo {
	var all []JobInfo
	for _, e := range g.jobs.running() {
		info := *e.info.Load()
		info.Target, info.Command = g.opts.Masker.String(info.Target), g.opts.Masker.String(info.Command)
		all = append(all, info)
	}
	return all
}

// CancelJob starts to stop any caller's job, and reports whether it was running.
// The job is listed until its work is gone. Its caller learns that the person on
// the host cancelled it, and by names that person for the audit log.
func (g *Gate) CancelJob(id, by string) bool {
	for _, e := range g.jobs.running() {
		if e.id == id {
			e.stop(hostCancel{by})
			return true
		}
	}
	return false
}

func (t *jobs) running() []*Execution {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.all), func(e *Execution) bool { return e.ended() || e.info.Load() == nil })
}

var errCancelledOnHost = fmt.Errorf("%w by the person on the host", cancelled{})

// hostCancel is the context cause of a job that [Gate.CancelJob] stopped.
type hostCancel struct{ by string }

func (hostCancel) Error() string { return errCancelledOnHost.Error() }
func (hostCancel) Unwrap() error { return errCancelledOnHost }
