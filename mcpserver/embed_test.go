package mcpserver

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func (f *fixture) serveWith(handler http.Handler) {
	server := httptest.NewServer(handler)
	f.url = server.URL
	f.t.Cleanup(server.Close)
}

func TestMountedBehindAnEmbeddersAuthentication(t *testing.T) {
	f := newFixture(t, Options{})
	signedIn := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.Handler().ServeHTTP(w, r.WithContext(gate.WithCaller(r.Context(), gate.Caller{Name: r.Header.Get("User")})))
	})
	mux := http.NewServeMux()
	mux.Handle("/kept/v1/", signedIn)
	mux.Handle("/mcp/", http.StripPrefix("/mcp", signedIn))
	mux.Handle("/teams/{team}/", signedIn)
	f.serveWith(mux)

	for _, prefix := range []string{"/kept/v1", "/mcp", "/teams/red"} {
		f.send(http.MethodPost, prefix+"/mcp", callOf(1, "whoami", "{}"), "User: u1").expect(t, http.StatusOK, "u1 via")
		f.send(http.MethodPost, prefix+"/more/mcp", ping).expect(t, http.StatusNotFound)
		events := f.get(prefix+"/sse", "User: u1")
		events.endpoint = events.next()
		contains(t, events.endpoint, prefix+"/message?sessionId=")
		contains(t, events.shakeHands().ask(callOf(1, "whoami", "{}")), "u1 via by-hand")
		f.send(http.MethodPost, events.endpoint, ping, "User: u2").expect(t, http.StatusForbidden)
	}
}

func TestCloseEndsAMountedHandlersWork(t *testing.T) {
	f := newFixture(t, Options{})
	f.serveWith(f.Handler())
	events, waiting := f.sse().shakeHands(), f.postLater(callOf(1, "wait", "{}"), f.session())
	f.awaitWaiting(1)
	check(t, f.Close())
	if f.waiting.Load() != 0 || len(f.recorded(audit.ClientDisconnect)) != 2 {
		t.Errorf("Close left work behind:\n%s", f.logged())
	}
	events.expectEnd()
	contains(t, (<-waiting).body, "shutting down")
	f.post(ping).expect(t, http.StatusServiceUnavailable)
}

func TestAddTools(t *testing.T) {
	f := newFixture(t, Options{})
	theirs := mcp.NewServer(&mcp.Implementation{Name: "platform"}, nil)
	mcp.AddTool(theirs, &mcp.Tool{Name: "own"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "theirs"}}}, nil, nil
	})
	AddTools(t.Context(), theirs, f.gate)
	verify := func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		return &auth.TokenInfo{UserID: token, Expiration: time.Now().Add(time.Hour)}, nil
	}
	guarded := auth.RequireBearerToken(verify, nil)(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return theirs }, &mcp.StreamableHTTPOptions{Stateless: true}))
	f.serveWith(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer u1")
		guarded.ServeHTTP(w, r)
	}))

	session := f.connect(transportHTTP, "", nil)
	if names := toolNames(t, session); !slices.Contains(names, "own") || !slices.Contains(names, "echo") || slices.Contains(names, "off") {
		t.Errorf("tools %q", names)
	}
	own, _ := callTool(t, session, "own", nil)
	who, _ := callTool(t, session, "whoami", nil)
	_, typed := callTool(t, session, "size_typed", testArgs{Text: "ab"})
	contains(t, own+who+asJSON(typed), "theirs", "u1 via sdk", `"structuredContent":{"bytes":2}`)
	if got := f.recorded(audit.ToolCall); len(got) != 2 || got[0].Caller != "u1" {
		t.Errorf("records: %+v", got)
	}
}
