package mcpserver

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Failed attempts are audited one by one up to this rate. Beyond it they are only
// counted, so that a flood cannot rotate away the audit history.
const (
	failureBurst    = 10
	failureInterval = 6 * time.Second
)

const tokenAdvice = "send one from `hostmcp token create NAME` as a bearer token in the Authorization header"

var errRevoked = errors.New("the token was revoked")

// authenticate returns ctx with the token's caller, and a function that reports
// whether the token is still valid for that caller.
func (s *Server) authenticate(ctx context.Context, r *http.Request) (_ context.Context, valid func() bool, _ *refusal) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, nil, s.unauthorized(r, "a token is required")
	}
	name, ok := s.opts.Authenticate(token)
	if !ok || name == "" {
		return nil, nil, s.unauthorized(r, "the token is unknown or revoked")
	}
	// Only a valid token is added: otherwise anyone could choose what is masked.
	s.gate.Masker().Add(token)
	caller := gate.CallerFrom(ctx)
	valid = func() bool {
		defer func() { _ = recover() }() // a timer calls it too, where a panic would end the process
		now, ok := s.opts.Authenticate(token)
		return ok && now == name
	}
	caller.Name, caller.Revoked = name, func() bool { return !valid() }
	return gate.WithCaller(ctx, caller), valid, nil
}

// watchToken cancels a request once its token is no longer valid. It uses a timer,
// so that a short request starts no goroutine.
func watchToken(ctx context.Context, valid func() bool, cancel context.CancelCauseFunc) (stop func() bool) {
	return time.AfterFunc(tokenRecheck, func() {
		for ctx.Err() == nil && valid() {
			select {
			case <-ctx.Done():
			case <-time.After(tokenRecheck):
			}
		}
		cancel(errRevoked)
	}).Stop
}

func (s *Server) unauthorized(r *http.Request, reason string) *refusal {
	if allowed := s.failureRate.Allow(); allowed {
		notes := map[string]string{"remote": r.RemoteAddr}
		if skipped := s.skippedFailures.Swap(0); skipped > 0 {
			notes["unrecorded"] = strconv.FormatInt(skipped, 10)
		}
		s.opts.Logger.Warn("authentication failed", "reason", reason, "remote", r.RemoteAddr)
		s.recordFailure(reason, notes)
	} else {
		s.skippedFailures.Add(1)
	}
	return refuse(http.StatusUnauthorized, "%s; %s", reason, tokenAdvice)
}

func (s *Server) recordSkippedFailures() {
	if skipped := s.skippedFailures.Swap(0); skipped > 0 {
		s.recordFailure("further attempts failed", map[string]string{"unrecorded": strconv.FormatInt(skipped, 10)})
	}
}

func (s *Server) recordFailure(reason string, notes map[string]string) {
	// Record logs its own failure.
	_ = s.gate.Record(s.work.Context, audit.Event{Type: audit.AuthFailure, Result: audit.Denied, Error: reason, Details: audit.Details{Notes: notes}})
}
