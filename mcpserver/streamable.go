package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

var errCancelled = errors.New("the client cancelled the call")

// sdkHandler is stateless for every revision. Each request is then served as
// its own caller, and a client whose session is forgotten loses nothing. What
// older revisions need of a session is kept here.
func (s *Server) sdkHandler(jsonReplies bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.sdk }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: jsonReplies, Logger: s.sdkLogger(),
		DisableLocalhostProtection: true, // it would refuse host.docker.internal; see checkSource
		MaxRequestBodyBytes:        -1,   // see readBody
	})
}

func (s *Server) postMCP(w *response, r *http.Request) *refusal {
	body, release, refused := s.readBody(w, r)
	if refused != nil {
		return refused
	}
	defer release()
	requests, batch, refused := decode(body)
	if refused != nil {
		return refused
	}
	from, refused := s.originOfPost(w, r, requests)
	if refused != nil {
		return refused
	}
	for _, req := range requests {
		if id, ok := req.cancelled(); ok {
			s.running.cancel(callKey{gate.CallerFrom(from.alive).Name, from.sessionID, id})
		}
	}
	if !slices.ContainsFunc(requests, request.IsCall) {
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	first := requests[0]
	if !batch && !isKnown(first.Method) && r.Header.Get(versionHeader) < statelessRevision {
		// The SDK would answer in plain text, which clients take for a broken connection.
		return refuse(http.StatusOK, "method not found: %s", s.clean(first.Method, maxNameBytes)).answering(first.ID, jsonrpc.CodeMethodNotFound)
	}
	if first.Method == methodListen {
		// A subscription has no end of its own for a shutdown to wait for.
		var cancel context.CancelCauseFunc
		from.alive, cancel = endingWith(from.alive, stopping(from.alive))
		defer cancel(nil)
	}

	handler := s.jsonReplies
	if accept := r.Header.Get("Accept"); slices.ContainsFunc(requests, wantsStream) && accept != "application/json" {
		handler = s.streamReplies
	}
	inner := r.Clone(from.context())
	inner.Body = io.NopCloser(bytes.NewReader(body))
	inner.Header.Set("Accept", "*/*")
	handler.ServeHTTP(w, inner)
	if first.Method == methodInitialize && from.session != nil {
		if _, greeted := from.session.peer(); !greeted {
			s.endSession(from.session, "refused")
		}
	}
	return nil
}

// originOfPost finds the request's session, or opens one for an initialize.
func (s *Server) originOfPost(w *response, r *http.Request, requests []request) (from origin, refused *refusal) {
	from = origin{alive: r.Context(), transport: transportHTTP, sessionID: r.Header.Get(sessionHeader)}
	if len(requests) > 0 && requests[0].Method == methodInitialize && requests[0].IsCall() {
		if from.session, refused = s.openSession(r.Context(), transportHTTP, nil); refused == nil {
			from.sessionID = from.session.id
			w.Header().Set(sessionHeader, from.sessionID)
		}
		return from, refused
	}
	if len(from.sessionID) > maxNameBytes {
		return from, overLimit(http.StatusBadRequest, "a session id is at most %d bytes", maxNameBytes)
	}
	from.session, refused = s.sessions.find(r.Context(), from.sessionID, transportHTTP)
	return from, refused
}

// isKnown reports whether the SDK's server has the method, be it only to list nothing.
func isKnown(method string) bool {
	switch method {
	case methodInitialize, methodDiscover, methodListen, methodPing, methodListTools, methodCallTool,
		"prompts/list", "resources/list", "resources/templates/list", "logging/setLevel":
		return true
	}
	return false
}

// wantsStream picks the requests that need more than a JSON body, which is
// cheaper: those with progress, and those that may be silent for minutes.
func wantsStream(req request) bool {
	return req.params.Meta.ProgressToken != nil || bytes.Contains(req.Params, []byte(`"client_timeout_seconds"`))
}

// streamMCP holds open the stream on which a client hears that the tools have changed.
func (s *Server) streamMCP(w *response, r *http.Request) *refusal {
	ctx, id := r.Context(), r.Header.Get(sessionHeader)
	if strings.TrimSpace(id) == "" {
		s.noteProbe("GET /mcp")
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "POST an initialize request first; legacy SSE is at /sse")
	}
	sess, refused := s.sessions.find(ctx, id, transportHTTP)
	if sess == nil && refused == nil {
		// A client that outlived the last server gives up if its stream is refused.
		if sess, refused = s.openSession(ctx, transportHTTP, nil); refused == nil {
			defer s.endSession(sess, "closed")
		}
	}
	if refused != nil {
		return refused
	}
	defer sess.use()()
	w.startEvents()
	quiet := time.NewTicker(s.limits.keepAlive)
	defer quiet.Stop()
	for err := w.keepAlive(); err == nil; {
		select {
		case <-sess.changed:
			err = w.event("message", []byte(toolsChangedMessage))
		case <-quiet.C:
			err = w.keepAlive()
		case <-sess.ended:
			return nil
		case <-stopping(ctx).Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (s *Server) deleteMCP(w *response, r *http.Request) *refusal {
	id := r.Header.Get(sessionHeader)
	if id == "" {
		return refuse(http.StatusBadRequest, "name the session to end in the %s header", sessionHeader)
	}
	sess, refused := s.sessions.find(r.Context(), id, transportHTTP)
	if refused != nil {
		return refused
	}
	if sess != nil {
		s.endSession(sess, "closed")
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// runningCalls lets a cancellation, which comes in a POST of its own, find its call.
type runningCalls struct {
	byKey sync.Map // callKey to *context.CancelCauseFunc
}

type callKey struct {
	caller, session string
	id              jsonrpc.ID
}

func (c *runningCalls) add(key callKey, cancel context.CancelCauseFunc) (remove func()) {
	c.byKey.Store(key, &cancel)
	return func() { c.byKey.CompareAndDelete(key, &cancel) }
}

func (c *runningCalls) cancel(key callKey) {
	if cancel, ok := c.byKey.Load(key); ok {
		(*cancel.(*context.CancelCauseFunc))(errCancelled)
	}
}
