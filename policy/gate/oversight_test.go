package gate_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestDenialCarriesItsReasonMaskedAndCut(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		password := "hunter" + strings.Repeat("2x", 8)
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 0)
		s.answer(gate.Answer{Reason: "use staging, password=" + password + " " + strings.Repeat("and so on ", 1000)})
		result, err := s.Call(as(t, "ci"), "deploy", textArgs{"v1"})
		if !errors.Is(err, gate.ErrDenied) || errors.Is(err, gate.ErrNoAnswer) {
			t.Errorf("got %v", err)
		}
		for _, text := range []string{result.Text, s.records.of(audit.Approval)[0].Error} {
			if !strings.Contains(text, "use staging") || strings.Contains(text, password) || len(text) > 2500 {
				t.Errorf("got %d bytes: %.200s", len(text), text)
			}
		}
	})
}

type approverFunc func(context.Context) (gate.Answer, error)

func (f approverFunc) Approve(ctx context.Context, _ gate.Question) (gate.Answer, error) {
	return f(ctx)
}

func TestEveryRecordOfACallNamesAllItsContainers(t *testing.T) {
	both := gate.NewTool(gate.ToolInfo{Name: "both"}, func(context.Context, *gate.Call, textArgs) (gate.Plan, error) {
		return gate.Plan{
			Requests: []policy.Request{{Action: policy.ContainerStats, Target: "api"}, {Action: policy.ContainerStats, Target: "db"}},
			Run: func(context.Context) (gate.Result, error) {
				return gate.Result{Notes: map[string]string{"own": "x"}}, nil
			},
		}, nil
	})
	asking, err := policy.New(policy.Config{AllowedContainers: []string{"*"}, Permissions: policy.Permissions{Stats: true}, Rules: []policy.Rule{everything(policy.Ask)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, granted := range []bool{true, false} {
		g, log := newGate(t, gate.Options{
			Policy:   asking,
			Approver: approverFunc(func(context.Context) (gate.Answer, error) { return gate.Answer{Granted: granted, By: "ann"}, nil }),
		}, both)
		if _, err := g.Call(t.Context(), "both", nil); (err == nil) != granted {
			t.Fatal(err)
		}
		events := log.of(audit.Approval, audit.ToolStart, audit.ToolCall, audit.AccessDenied)
		if len(events) < 2 || events[0].Details.Notes["by"] != "ann" || granted && events[len(events)-1].Details.Notes["own"] != "x" {
			t.Fatal(log.everything())
		}
		for _, e := range events {
			if !(audit.Filter{Container: "db"}).Matches(audit.Record{Event: e}) {
				t.Errorf("the filter misses %+v", e)
			}
		}
	}
}

func TestFailedApproverIsNotADenial(t *testing.T) {
	for name, delay := range map[string]time.Duration{"while the call waits": 0, "after it returned": time.Minute} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				asked := 0
				g, log := newGate(t, gate.Options{
					Policy: rules(t, everything(policy.Ask)),
					Approver: approverFunc(func(context.Context) (gate.Answer, error) {
						time.Sleep(delay)
						asked++
						return gate.Answer{Granted: true}, errors.New("chat.internal is down")
					}),
				}, echo())
				for round := 1; round <= 2; round++ {
					result, err := g.Call(t.Context(), "echo", nil)
					if errors.Is(err, gate.ErrApprovalPending) {
						time.Sleep(delay)
						result, err = g.Call(t.Context(), "echo", nil)
					}
					if !errors.Is(err, gate.ErrNoAnswer) || !errors.Is(err, gate.ErrDenied) || asked != round ||
						!strings.Contains(result.Text, "nobody refused") || strings.Contains(result.Text, "chat.internal") {
						t.Fatalf("after %d questions, got %v", asked, err)
					}
				}
				if strings.Count(log.everything(), "chat.internal is down") != 4 {
					t.Errorf("the log and the audit log should each have the cause twice:\n%s", log.everything())
				}
			})
		})
	}
}

func TestGrantsAreListedUntilTheyEnd(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		for _, step := range []struct {
			text   string
			answer gate.Answer
		}{{"timed", gate.Answer{Granted: true, For: time.Hour, By: "root"}}, {"once", gate.Answer{Granted: true}}, {"denied", gate.Answer{}}} {
			s.expect(t, "ci", step.text, gate.ErrApprovalPending, 0)
			s.answer(step.answer)
		}
		ctx, revoked := revocable(t)
		_, _ = s.Call(ctx, "deploy", nil)
		s.answer(gate.Answer{Granted: true, For: time.Hour})
		revoked.Store(true)
		s.expect(t, "ci", "open", gate.ErrApprovalPending, 0)

		grants := s.Grants()
		if len(grants) != 2 || !grants[0].Once || grants[1].Once || grants[1].By != "root" ||
			grants[1].Caller != "ci" || grants[1].Tool != "deploy" || len(grants[1].Requests) != 1 {
			t.Fatalf("got %+v", grants)
		}
		time.Sleep(11 * time.Minute)
		if left := s.Grants(); len(left) != 1 || s.RevokeGrant(t.Context(), grants[0].ID, "root") {
			t.Fatalf("the unused grant has not lapsed: %+v", left)
		}

		s.expect(t, "ci", "timed", nil, 1)
		if !s.RevokeGrant(t.Context(), grants[1].ID, "root") || s.RevokeGrant(t.Context(), grants[1].ID, "root") {
			t.Error("a grant can be withdrawn exactly once")
		}
		s.expect(t, "ci", "timed", gate.ErrApprovalPending, 1)
		if got := s.records.of(audit.GrantRevoked); len(got) != 1 || got[0].Details.ApprovalID != grants[1].ID || got[0].Details.Notes["by"] != "root" {
			t.Errorf("records: %+v", got)
		}
	})
}

func TestThePersonCancelsAnyCallersJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, records := newGate(t, gate.Options{}, jobTool(hang))
		first, _ := start(t, g, gate.JobArgs{})
		second, _ := start(t, g, gate.JobArgs{})
		if jobs := g.Jobs(); len(jobs) != 2 || jobs[0].ID != first || jobs[0].Tool != "build" || jobs[0].Caller != policy.LocalCaller {
			t.Fatalf("got %+v", jobs)
		}
		if !g.CancelJob(first, "root") || g.CancelJob("exec_invented", "root") {
			t.Error("only a running job can be cancelled")
		}
		time.Sleep(5 * time.Second) // the work takes a moment to stop
		if jobs := g.Jobs(); len(jobs) != 1 || jobs[0].ID != second || g.CancelJob(first, "root") {
			t.Errorf("got %+v", jobs)
		}
		if s, _ := status(t, g, poll{ID: first}); s.State != gate.JobCancelled || s.Error != "cancelled by the person on the host" {
			t.Errorf("its caller sees %+v", s)
		}
		if got := records.of(audit.JobEnd); len(got) != 1 || got[0].Details.Notes["cancelled_by"] != "root" {
			t.Errorf("records: %+v", got)
		}
	})
}

func TestSupervisedWorkIsListedAndStoppedLikeAJob(t *testing.T) {
	for _, end := range []string{"itself", "person on the host", "revoked", "shutting down"} {
		t.Run(end, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				work, stop := context.WithCancelCause(t.Context())
				g, records := newGate(t, gate.Options{}, gate.NewTool(gate.ToolInfo{Name: "open"}, func(_ context.Context, call *gate.Call, _ struct{}) (gate.Plan, error) {
					return gate.Plan{OwnState: true, Run: func(ctx context.Context) (gate.Result, error) {
						call.Supervise(ctx, "tty", work.Done(), stop)
						return gate.Result{}, nil
					}}, nil
				}))
				ctx, revoked := revocable(t)
				_, err := g.Call(ctx, "open", nil)
				time.Sleep(time.Minute)
				if jobs := g.Jobs(); err != nil || work.Err() != nil || len(jobs) != 1 || jobs[0].ID != "tty" || jobs[0].Tool != "open" {
					t.Fatalf("got %+v, %v", jobs, err)
				}
				wantRecords := 1
				switch end {
				case "itself":
					stop(errors.New(end))
					wantRecords = 0
				case "person on the host":
					g.CancelJob("tty", "root")
				case "revoked":
					revoked.Store(true)
				default:
					_ = g.Close()
				}
				time.Sleep(time.Second)
				if cause := context.Cause(work); cause == nil || !strings.Contains(cause.Error(), end) || len(g.Jobs()) > 0 || len(records.of(audit.JobEnd)) != wantRecords {
					t.Errorf("it ended by %v, leaving %+v and the records %+v", cause, g.Jobs(), records.of(audit.JobEnd))
				}
			})
		})
	}
}
