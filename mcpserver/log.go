package mcpserver

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/fit"
	"github.com/hostmcp/hostmcp/internal/termsafe"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// What each step of [Options.Verbosity] adds.
const (
	logMessages = iota + 1
	logSDK
	logProbes
	logHeaders
)

// clean makes a client's text fit for a log or a record. It masks before it cuts.
func (s *Server) clean(text string, limit int) string {
	return termsafe.Line(fit.Start(s.gate.Masker().String(text), limit))
}

// trace logs requests and replies.
func (s *Server) trace(next mcp.MethodHandler) mcp.MethodHandler {
	if s.opts.Verbosity < logMessages {
		return next
	}
	var count atomic.Uint64
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		logger := s.opts.Logger.With("message", count.Add(1), "client", gate.CallerFrom(ctx).Client, "method", method)
		params, whole := s.loggedParams(ctx, req)
		logger.Info("request", "params", s.loggedJSON(params))
		result, err := next(ctx, method, req)
		switch {
		case err != nil:
			logger.Info("reply", "error", s.clean(err.Error(), maxLoggedBytes))
		case !whole:
			logger.Info("reply", "result", "not logged, since it may repeat arguments that are off the record")
		case result != nil:
			logger.Info("reply", "result", s.loggedJSON(result))
		}
		return result, err
	}
}

// loggedParams returns what may be logged of a request, and whether that is
// all. Arguments are left out unless a tool says which of them are harmless.
func (s *Server) loggedParams(ctx context.Context, req mcp.Request) (params any, whole bool) {
	call, ok := req.(*mcp.CallToolRequest)
	if !ok {
		return req.GetParams(), true
	}
	logged := mcp.CallToolParamsRaw{Name: call.Params.Name}
	logged.Arguments, whole = findTool(ctx, s.gate, call.Params.Name).RecordedArgs(call.Params.Arguments)
	// The refusal of an unknown tool or of invalid arguments repeats no value.
	return logged, whole || logged.Arguments == nil
}

func (s *Server) loggedJSON(v any) string {
	doc, err := fit.Marshal(v)
	if err == nil {
		doc, err = s.gate.Masker().JSON(doc)
	}
	if err != nil {
		return "not logged, since it cannot be masked"
	}
	if len(doc) > maxLoggedBytes {
		return fmt.Sprintf("%s... (%d bytes)", termsafe.Line(fit.Start(string(doc), maxLoggedBytes)), len(doc))
	}
	return termsafe.Line(string(doc))
}

// logRequest shows the values of well-known headers only: any other may hold an
// embedder's credential, in a form that no masking rule knows.
func (s *Server) logRequest(r *http.Request) {
	if s.opts.Verbosity < logHeaders {
		return
	}
	lines := []string{"Host: " + r.Host}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		value := s.gate.Masker().Marker()
		switch name {
		case "Accept", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length", "Content-Type",
			"Expect", "Last-Event-Id", "Mcp-Method", "Mcp-Name", versionHeader, sessionHeader, "Origin", "User-Agent":
			value = strings.Join(r.Header[name], ", ")
		}
		lines = append(lines, name+": "+value)
	}
	for i, line := range lines {
		lines[i] = s.clean(line, maxLoggedBytes)
	}
	s.opts.Logger.Debug("http request", "method", s.clean(r.Method, maxNameBytes), "path", s.clean(r.URL.Path, maxNameBytes),
		"remote", r.RemoteAddr, "headers", fit.Start(strings.Join(lines, " | "), maxLoggedBytes))
}

// noteProbe counts a visit that led to no MCP session. Clients make many while they look for a server.
func (s *Server) noteProbe(what string) {
	s.probes.Add(1)
	if s.opts.Verbosity >= logProbes {
		s.opts.Logger.Debug("a connection did not initialize", "via", s.clean(what, maxNameBytes))
	}
}

// summarize reports what has been kept out of the log and the record.
func (s *Server) summarize() {
	s.recordSkippedFailures()
	if count := s.probes.Swap(0); count > 0 {
		s.opts.Logger.Info("connections that never initialized", "count", count)
	}
}

// sdkLogger passes on the SDK's warnings. The rest of what it says repeats for every request.
func (s *Server) sdkLogger() *slog.Logger {
	if s.opts.Verbosity < logSDK {
		return nil
	}
	return slog.New(libraryLog{s, slog.LevelDebug})
}

// libraryLog is a [slog.Handler] that masks a library's warnings and logs them at one level.
type libraryLog struct {
	server *Server
	level  slog.Level
}

func (libraryLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l libraryLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l libraryLog) WithGroup(string) slog.Handler                  { return l }

func (l libraryLog) Handle(ctx context.Context, record slog.Record) error {
	var attrs []slog.Attr
	for attr := range record.Attrs {
		attrs = append(attrs, slog.String(attr.Key, l.server.clean(attr.Value.String(), maxLoggedBytes)))
	}
	l.server.opts.Logger.LogAttrs(ctx, l.level, l.server.clean(record.Message, maxLoggedBytes), attrs...)
	return nil
}
