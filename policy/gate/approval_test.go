package gate_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// scene is a gate that asks about everything, with a human and a tool that counts its runs.
type scene struct {
	*gate.Gate
	records *recorder
	answers chan gate.Answer
	asked   atomic.Int32
	runs    atomic.Int32
	content atomic.Int32
}

func (s *scene) Approve(ctx context.Context, _ gate.Question) (gate.Answer, error) {
	s.asked.Add(1)
	select {
	case answer := <-s.answers:
		return answer, nil
	case <-ctx.Done():
		return gate.Answer{Granted: true}, ctx.Err()
	}
}

func (s *scene) answer(answer gate.Answer) {
	s.answers <- answer
	synctest.Wait()
}

func (s *scene) expect(t *testing.T, caller, text string, want error, runs int32) {
	t.Helper()
	if _, err := s.Call(as(t, caller), "deploy", textArgs{text}); !errors.Is(err, want) || s.runs.Load() != runs {
		t.Fatalf("%s calling %q got %v after %d runs; want %v after %d", caller, text, err, s.runs.Load(), want, runs)
	}
}

func play(t *testing.T, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{answers: make(chan gate.Answer)}
		deploy := gate.NewTool(gate.ToolInfo{Name: "deploy"}, func(context.Context, *gate.Call, textArgs) (gate.Plan, error) {
			return gate.Plan{Preview: strconv.Itoa(int(s.content.Load())), Run: func(context.Context) (gate.Result, error) {
				s.runs.Add(1)
				return gate.Result{}, nil
			}}, nil
		})
		s.Gate, s.records = newGate(t, gate.Options{Policy: rules(t, everything(policy.Ask)), Approver: s, Wait: time.Second}, deploy)
		test(t, s)
	})
}

func TestAskWithNoApproverIsDeny(t *testing.T) {
	g, _ := newGate(t, gate.Options{Policy: rules(t, everything(policy.Ask))}, echo())
	if _, err := g.Call(t.Context(), "echo", nil); !errors.Is(err, gate.ErrDenied) {
		t.Errorf("got %v", err)
	}
}

func TestGrantIsForOneRunOfThatCallByThatCaller(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		result, err := s.Call(as(t, "ci"), "deploy", textArgs{"v1"})
		pending, _ := errors.AsType[*gate.Error](err)
		if !strings.Contains(result.Text, "approval_id="+pending.ApprovalID) || pending.ApprovalID == "" {
			t.Fatalf("got %q", result.Text)
		}
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 0)
		if s.asked.Load() != 1 {
			t.Errorf("a repeat asked again")
		}
		s.answer(gate.Answer{Granted: true, By: "root"})
		s.expect(t, "other", "v1", gate.ErrApprovalPending, 0)
		s.expect(t, "ci", "v2", gate.ErrApprovalPending, 0)
		s.expect(t, "ci", "v1", nil, 1)
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 1)
		if got := s.records.of(audit.Approval); len(got) != 1 || got[0].Details.ApprovalID != pending.ApprovalID || got[0].Result != audit.Success {
			t.Errorf("approval records: %+v", got)
		}
	})
}

func TestRacingRepeatsShareOneRun(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() { _, _ = s.Call(t.Context(), "deploy", nil) })
		}
		synctest.Wait()
		s.answer(gate.Answer{Granted: true})
		calls.Wait()
		if s.runs.Load() != 1 {
			t.Errorf("ran %d times", s.runs.Load())
		}
	})
}

func TestWhatChangesWhileTheHumanThinksIsNotApproved(t *testing.T) {
	for want, change := range map[error]func(*testing.T, *scene){
		gate.ErrApprovalPending: func(_ *testing.T, s *scene) { s.content.Add(1) },
		gate.ErrDenied:          func(t *testing.T, s *scene) { s.SetPolicy(rules(t)) },
	} {
		play(t, func(t *testing.T, s *scene) {
			go func() {
				time.Sleep(time.Millisecond)
				change(t, s)
				s.answers <- gate.Answer{Granted: true}
			}()
			s.expect(t, "ci", "v1", want, 0)
		})
	}
}

func TestGrantsAndQuestionsExpire(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 0)
		s.answer(gate.Answer{Granted: true, For: 15 * time.Minute})
		s.expect(t, "ci", "v1", nil, 1)
		time.Sleep(14 * time.Minute)
		s.expect(t, "ci", "v1", nil, 2)
		time.Sleep(2 * time.Minute)
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 2)

		s.answer(gate.Answer{Granted: true})
		time.Sleep(11 * time.Minute) // the grant lapses unused
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 2)
		time.Sleep(11 * time.Minute) // the approver fails at the deadline
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 2)
	})
}

func TestDenialReachesTheRepeat(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.expect(t, "ci", "v1", gate.ErrApprovalPending, 0)
		s.answer(gate.Answer{})
		s.expect(t, "ci", "v1", gate.ErrDenied, 0)
	})
}

func TestQueueIsBounded(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		for i := range 16 {
			s.expect(t, "ci", strconv.Itoa(i), gate.ErrApprovalPending, 0)
		}
		s.expect(t, "ci", "one more", gate.ErrLimit, 0)
		s.expect(t, "other", "v1", gate.ErrApprovalPending, 0)
	})
}

type yes struct{}

func (yes) Approve(context.Context, gate.Question) (gate.Answer, error) {
	return gate.Answer{Granted: true}, nil
}

func TestNeedsFoundOnTheWayStayWithinTheGrant(t *testing.T) {
	tool := running("copy", func(_ context.Context, call *gate.Call, in textArgs) (gate.Result, error) {
		return gate.Result{}, call.Check(policy.Request{Action: "copy", Target: in.Text})
	})
	g, _ := newGate(t, gate.Options{Policy: rules(t, everything(policy.Ask)), Approver: yes{}}, tool)
	for target, want := range map[string]error{"": nil, "elsewhere": gate.ErrDenied} {
		if _, err := g.Call(t.Context(), "copy", textArgs{target}); !errors.Is(err, want) {
			t.Errorf("target %q gave %v", target, err)
		}
	}
}

func TestGrantOfAPathDoesNotFollowLinks(t *testing.T) {
	tool := gate.NewTool(gate.ToolInfo{Name: "read"}, func(_ context.Context, call *gate.Call, in textArgs) (gate.Plan, error) {
		return gate.Plan{
			Requests: []policy.Request{{Action: "read", Dir: "/app", Path: "docs"}},
			Run: func(context.Context) (gate.Result, error) {
				return gate.Result{}, call.Check(policy.Request{Action: "read", Dir: "/app", Path: in.Text})
			},
		}, nil
	})
	g, _ := newGate(t, gate.Options{Policy: rules(t, everything(policy.Ask)), Approver: yes{}}, tool)
	for found, want := range map[string]error{
		"/app/docs": nil, "/app/docs/a/b": nil,
		"/app/docs2": gate.ErrDenied, "/app": gate.ErrDenied, "/app/docs/../prod.yml": gate.ErrDenied,
	} {
		if _, err := g.Call(t.Context(), "read", textArgs{found}); !errors.Is(err, want) {
			t.Errorf("%s gave %v", found, err)
		}
	}
}
