package gate_test

import (
	"context"
	"errors"
	"regexp"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func revocable(t *testing.T) (context.Context, *atomic.Bool) {
	var revoked atomic.Bool
	return gate.WithCaller(t.Context(), gate.Caller{Revoked: revoked.Load}), &revoked
}

func TestRevocationCancelsTheCallersJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := newGate(t, gate.Options{}, jobTool(hang))
		ctx, revoked := revocable(t)
		result, _ := g.Call(ctx, "build", nil)
		id := regexp.MustCompile(`exec_\w{22}`).FindString(result.Text)
		other, _ := start(t, g, gate.JobArgs{})
		if s, _ := status(t, g, poll{ID: id}); s.State != gate.JobRunning {
			t.Fatalf("before the revocation: %+v", s)
		}
		revoked.Store(true)
		time.Sleep(2 * time.Second)
		for id, want := range map[string]gate.JobState{id: gate.JobCancelled, other: gate.JobRunning} {
			if s, _ := status(t, g, poll{ID: id}); s.State != want {
				t.Errorf("got %+v, want %s", s, want)
			}
		}
	})
}

func TestRevocationVoidsQuestionsAndGrants(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		ctx, revoked := revocable(t)
		_, _ = s.Call(ctx, "deploy", textArgs{"granted"})
		s.answer(gate.Answer{Granted: true, For: time.Hour})
		if _, err := s.Call(ctx, "deploy", textArgs{"granted"}); err != nil {
			t.Fatal(err)
		}
		_, _ = s.Call(ctx, "deploy", textArgs{"open"})
		revoked.Store(true)
		time.Sleep(time.Second)
		if answers := s.records.of(audit.Approval); len(answers) != 2 || answers[1].Result != audit.Failed {
			t.Errorf("the open question was not withdrawn: %+v", answers)
		}
		s.expect(t, policy.LocalCaller, "granted", gate.ErrApprovalPending, 1) // a new credential of the same name
	})
}

func TestPanicInPolicyForListsAndRunsNothing(t *testing.T) {
	g, _ := newGate(t, gate.Options{PolicyFor: func(string) *policy.Evaluator { panic("no such tenant") }}, echo())
	if tools := g.Tools(t.Context()); len(tools) > 0 {
		t.Errorf("%d tools are listed", len(tools))
	}
	if _, err := g.Call(t.Context(), "echo", nil); err == nil || errors.Is(err, gate.ErrUnknownTool) {
		t.Errorf("got %v", err)
	}
}
