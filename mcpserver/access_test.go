package mcpserver

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
)

func TestHostAndOriginOnEveryRoute(t *testing.T) {
	f := start(t, Options{})
	f.post(ping, "Host: host.docker.internal:18080").expect(t, http.StatusOK, `"result"`)
	f.sse("Host: host.docker.internal:18080").shakeHands()
	for _, route := range []string{"POST /mcp", "GET /mcp", "DELETE /mcp", "OPTIONS /mcp", "GET /sse", "POST /message", "GET /health", "GET /"} {
		method, path, _ := strings.Cut(route, " ")
		f.send(method, path, "", "Host: other.example").expect(t, http.StatusForbidden, "server.allowed_hosts")
		f.send(method, path, "", "Origin: https://other.example").expect(t, http.StatusForbidden, "server.allowed_origins")
		f.send(method, path, "", "Sec-Fetch-Site: cross-site").expect(t, http.StatusForbidden, "server.allowed_origins")
	}
	f.gate.Masker().Add("guessed-right")
	f.send(http.MethodGet, "/", "", "Host: guessed-right").expect(t, http.StatusForbidden, "guessed-right")
	preflight := f.send(http.MethodOptions, "/mcp", "", "Origin: http://localhost:6274").expect(t, http.StatusOK)
	contains(t, asJSON(preflight.header), `"Access-Control-Allow-Origin":["http://localhost:6274"]`, "Authorization")
}

func TestHostList(t *testing.T) {
	config := Config{Host: "Box.example", AllowedHosts: []string{"dev.example", "api.example:8443", "*.corp.example", "[2001:db8::1]"}}
	tcp, socket := &net.TCPAddr{IP: net.ParseIP("192.0.2.1")}, &net.UnixAddr{}
	for header, want := range map[string]bool{
		"localhost": true, "LOCALHOST.:1": true, "127.0.0.2:9": true, "[::1]:9": true, "[::1]": true, "192.0.2.1:9": true,
		"host.container.internal": true, "host.containers.internal:1": true, "box.example": true,
		"dev.example:1": true, "api.example:8443": true, "a.b.corp.example": true, "[2001:db8::1]:1": true,
		"": false, "api.example": false, "corp.example": false, "evilcorp.example": false, "192.0.2.2": false, "unix": false, "[::1%other.example]": false,
		"localhost.other.example": false, "127.0.0.1.other.example": false, "localhost:other.example": false, "other.example@localhost": false,
	} {
		if got := config.allowsHost(header, tcp); got != want {
			t.Errorf("Host %q allowed: %t", header, got)
		}
	}
	if !config.allowsHost("unix", socket) || config.allowsHost("other.example", socket) {
		t.Error("a socket takes any name without a dot, and no other")
	}
}

func TestOriginList(t *testing.T) {
	config := Config{AllowedOrigins: []string{"https://App.example:443/", "vscode-file://vscode-app"}}
	for header, want := range map[string]bool{
		"http://localhost:3000": true, "https://127.0.0.1": true, "http://[::1]:1": true, "https://app.example": true, "vscode-file://vscode-app": true,
		"": false, "null": false, "http://app.example": false, "https://app.example:444": false, "ftp://localhost": false,
		"http://localhost.other.example": false, "http://other.example@localhost": false, "http://localhost/path": false, "http://host.docker.internal": false,
	} {
		if got := config.allowsOrigin(header); got != want {
			t.Errorf("Origin %q allowed: %t", header, got)
		}
	}
}

func TestValidate(t *testing.T) {
	check(t, DefaultConfig().Validate())
	check(t, Config{Host: "::1", AllowedHosts: []string{"*.a.example:1", "[::2]:1"}}.Validate())
	err := Config{Host: "localhost:80", Port: 65536, ToolNames: "dots", AllowedHosts: []string{"ok", "*", "http://a"}, AllowedOrigins: []string{"a.example"}}.Validate()
	if err == nil {
		t.Fatal("no error")
	}
	contains(t, err.Error(), "server.host", "server.port", "server.tool_names", "allowed_hosts[1]", "allowed_hosts[2]", "allowed_origins[0]")
	lacks(t, err.Error(), "allowed_hosts[0]")
	if _, err := New(newFixture(t, Options{}).gate, Options{Config: Config{Auth: true}}); err == nil {
		t.Error("auth was accepted with no way to check a token")
	}
}

func TestRoutes(t *testing.T) {
	start(t, Options{}).send(http.MethodGet, "/health", "").expect(t, http.StatusOK, `{"status":"ok"}`)
	start(t, Options{Health: func(context.Context) EngineState { return EngineState{Up: true, Version: "28.5.2"} }}).
		send(http.MethodGet, "/health", "").expect(t, http.StatusOK, `{"status":"ok","engine":"up","engine_version":"28.5.2"}`)
	f := start(t, Options{Health: func(ctx context.Context) EngineState {
		<-ctx.Done()
		return EngineState{}
	}})
	f.send(http.MethodGet, "/health", "").expect(t, http.StatusOK, `{"status":"ok","engine":"down"}`)
	f.send(http.MethodGet, "/", "").expect(t, http.StatusNotFound, "/mcp")
	f.send(http.MethodGet, "/.well-known/oauth-protected-resource/mcp", "").expect(t, http.StatusNotFound)
	f.send(http.MethodPost, "/sse", ping).expect(t, http.StatusMethodNotAllowed, "/mcp")
	f.send(http.MethodGet, "/mcp", "").expect(t, http.StatusMethodNotAllowed)
	f.send(http.MethodOptions, "/anything", "").expect(t, http.StatusOK)
}

func TestTokens(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	token, bearer := f.token("ci")
	for _, route := range []string{"POST /mcp", "GET /mcp", "DELETE /mcp", "GET /sse", "POST /message", "GET /"} {
		method, path, _ := strings.Cut(route, " ")
		for _, header := range []string{"X: y", "Authorization: Bearer guessing", "Authorization: Basic " + token, "Authorization: Bearer"} {
			got := f.send(method, path, "", header).expect(t, http.StatusUnauthorized, "hostmcp token create")
			contains(t, got.header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	f.send(http.MethodGet, "/health", "").expect(t, http.StatusOK)
	f.post(callOf(1, "whoami", "{}"), bearer).expect(t, http.StatusOK, "ci via")
	f.post(callOf(1, "echo", `{"text":"guessing `+token+`"}`), "Authorization: bearer "+token).expect(t, http.StatusOK, "guessing [MASKED]")
	lacks(t, f.logged()+asJSON(f.recorded(audit.ToolCall))+asJSON(f.recorded(audit.AuthFailure)), token)
}

func TestFailedAttemptsAreRecordedAtABoundedRate(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	const attempts = 200
	for range attempts {
		f.post(ping).expect(t, http.StatusUnauthorized)
	}
	check(t, f.stop())
	records, counted := f.recorded(audit.AuthFailure), -1 // the last record is only a sum
	for _, e := range records {
		unrecorded, _ := strconv.Atoi(e.Details.Notes["unrecorded"])
		counted += 1 + unrecorded
	}
	if len(records) > 2*failureBurst || counted != attempts {
		t.Errorf("%d records account for %d of %d attempts", len(records), counted, attempts)
	}
}

func TestSessionsBelongToTheirCaller(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	_, owner := f.token("owner")
	_, other := f.token("other")
	session, events := f.session(owner), f.sse(owner).shakeHands()
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		f.send(method, "/mcp", ping, session, other).expect(t, http.StatusForbidden, "another caller")
	}
	f.send(http.MethodPost, events.endpoint, ping, other).expect(t, http.StatusForbidden, "another caller")
	contains(t, events.ask(callOf(1, "whoami", "{}")), "owner via by-hand")
	f.post(callOf(1, "whoami", "{}"), session, owner).expect(t, http.StatusOK, "owner via by-hand")
}

func TestRevocationEndsStreamsAndCalls(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	token, bearer := f.token("ci")
	_, other := f.token("other")
	events, changes, kept := f.sse(bearer).shakeHands(), f.get("/mcp", bearer, f.session(bearer)), f.sse(other).shakeHands()
	events.tell(callOf(1, "wait", "{}"))
	waiting := f.postLater(callOf(1, "wait", "{}"), bearer)
	f.awaitWaiting(2)

	f.tokens.Delete(token)
	events.expectEnd()
	changes.expectEnd()
	(<-waiting).expect(t, http.StatusUnauthorized, "revoked")
	f.awaitWaiting(0)
	contains(t, kept.ask(ping), `"result"`)
}

func TestNothingIsSentAfterARevocation(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	token, bearer := f.token("ci")
	events := f.sse(bearer).shakeHands()
	events.tell(callOf(1, "wait", "{}"))
	waiting := f.postLater(callOf(1, "wait", "{}"), bearer)
	f.awaitWaiting(2)
	f.tokens.Delete(token)
	close(f.release)
	events.expectEnd()
	lacks(t, (<-waiting).expect(t, http.StatusUnauthorized).body, "released")
}

func TestOAuthRoutesAreNotFoundEvenWithoutAToken(t *testing.T) {
	f := start(t, Options{Config: Config{Auth: true}})
	for _, route := range []string{
		"GET /.well-known/oauth-protected-resource", "GET /.well-known/oauth-protected-resource/mcp", "GET /.well-known/oauth-authorization-server",
		"GET /.well-known/openid-configuration", "GET /mcp/.well-known/openid-configuration", "POST /register", "GET /authorize", "POST /token",
	} {
		method, path, _ := strings.Cut(route, " ")
		if got := f.send(method, path, "").expect(t, http.StatusNotFound, "hostmcp token create"); got.header.Get("WWW-Authenticate") != "" {
			t.Errorf("%s invites a login", route)
		}
	}
	if failures := f.recorded(audit.AuthFailure); len(failures) > 0 {
		t.Errorf("recorded as failed authentication: %+v", failures)
	}
}
