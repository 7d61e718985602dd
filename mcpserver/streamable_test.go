package mcpserver

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
)

func TestOldSessionOutlivesARestart(t *testing.T) {
	before := start(t, Options{})
	session := before.session()
	check(t, before.stop())

	f := start(t, Options{})
	f.post(callOf(1, "echo", `{"text":"still here"}`), session).expect(t, http.StatusOK, "still here")

	events := f.get("/mcp", session)
	f.ToolsChanged()
	contains(t, events.next(), "tools/list_changed")

	waiting := f.postLater(callOf(2, "wait", "{}"), session)
	f.awaitWaiting(1)
	f.post(cancelOf(2), session).expect(t, http.StatusAccepted)
	(<-waiting).expect(t, http.StatusOK, "cancelled")
	f.send(http.MethodDelete, "/mcp", "", session).expect(t, http.StatusNoContent)
}

func TestCancellationReachesOnlyItsOwnCall(t *testing.T) {
	f := start(t, Options{})
	mine, theirs := f.session(), f.session()
	cancelled, kept := f.postLater(callOf(7, "wait", "{}"), mine), f.postLater(callOf(7, "wait", "{}"), theirs)
	sessionless := f.postLater(callOf(7, "wait", "{}"))
	f.awaitWaiting(3)
	f.post(cancelOf(7)).expect(t, http.StatusAccepted)
	f.post(cancelOf(7), mine).expect(t, http.StatusAccepted)
	(<-cancelled).expect(t, http.StatusOK, `"isError":true`)
	close(f.release)
	(<-kept).expect(t, http.StatusOK, "released")
	(<-sessionless).expect(t, http.StatusOK, "released")
}

func TestDisconnectCancelsTheCall(t *testing.T) {
	f := start(t, Options{})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go f.do(f.request(ctx, http.MethodPost, "/mcp", strings.NewReader(callOf(1, "wait", "{}")), f.session()))
	events := f.sse().shakeHands()
	events.tell(callOf(1, "wait", "{}"))
	f.awaitWaiting(2)
	hangUp()
	f.awaitWaiting(1)
	events.close()
	f.awaitWaiting(0)
}

func TestDeleteEndsTheStream(t *testing.T) {
	f := start(t, Options{})
	session := f.session()
	events := f.get("/mcp", session)
	f.send(http.MethodDelete, "/mcp", "", session).expect(t, http.StatusNoContent)
	events.expectEnd()
	f.awaitSessions(0)
}

func TestRepliesToPosts(t *testing.T) {
	f := start(t, Options{})
	withProgress := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"steps","_meta":{"progressToken":5}}}`
	for name, c := range map[string]struct {
		body, header string
		status       int
		want         string
	}{
		"no Accept":            {ping, "Accept: ", 200, `{"jsonrpc":"2.0","id":"p","result":{}}`},
		"progress":             {withProgress, "", 200, `data: {"jsonrpc":"2.0","method":"notifications/progress"`},
		"progress, JSON only":  {withProgress, "Accept: application/json", 200, `"text":"done"`},
		"long wait":            {callOf(1, "echo", `{"client_timeout_seconds":600}`), "", 200, "event: message"},
		"batch":                {"[" + ping + "," + initialized + "]", "", 200, `[{"jsonrpc":"2.0","id":"p","result":{}}]`},
		"unknown method":       {`{"jsonrpc":"2.0","id":3,"method":"x/y"}`, "", 200, `"id":3,"error":{"code":-32601`},
		"unknown notification": {`{"jsonrpc":"2.0","method":"x/y"}`, "", 202, ""},
		"response":             {`{"jsonrpc":"2.0","id":3,"result":{}}`, "", 202, ""},
		"not JSON":             {`{"jsonrpc"`, "", 400, `{"jsonrpc":"2.0","error":{"code":-32700`},
		"id 0":                 {`{"jsonrpc":"2.0","id":0,"method":"x/y"}`, "", 200, `"id":0,"error"`},
		"empty":                {"", "", 400, "-32700"},
		"not JSON-RPC":         {`{"id":1,"method":"ping"}`, "", 400, "-32600"},
		"bad params":           {`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":["quoted"]}}`, "", 400, `"id":4,"error":{"code":-32602`},
		"form":                 {ping, "Content-Type: text/plain", 415, "application/json"},
		"unknown revision":     {ping, versionHeader + ": 2020-01-01", 400, "2025-11-25"},
		"long session id":      {ping, sessionHeader + ": " + strings.Repeat("x", 129), 400, "128 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			headers := []string{c.header}
			if c.header == "" {
				headers = nil
			}
			lacks(t, f.post(c.body, headers...).expect(t, c.status, c.want).body, "quoted")
		})
	}
}

func TestPlainCallsAreAnsweredAsTheSDKWould(t *testing.T) {
	f := start(t, Options{})
	for _, message := range []string{
		callOf(1, "echo", `{"text":"<a & \"é\">\n"}`), callOf(2, "echo", `{"unknown":1}`), callOf(3, "echo", "null"), callOf(4, "absent", "{}"),
		`{"jsonrpc":"2.0","id":"five","method":"tools/call","params":{"name":"steps","_meta":{"trace":"x"}}}`,
	} {
		direct, bySDK := f.post(message).expect(t, 200), f.post(message, "Content-Type: application/json; charset=utf-8").expect(t, 200)
		if direct.body != bySDK.body {
			t.Errorf("%s gave\n%s\nand through the SDK\n%s", message, direct.body, bySDK.body)
		}
	}
}

// encoding/json matches keys in any case and lets the last one win. A proxy in
// front of the server would then see one call while the gate ran another.
func TestKeysInAnotherCaseDoNotChangeACall(t *testing.T) {
	const message = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` +
		`{"name":"echo","NAME":"whoami","arguments":{"text":"exact"},"ARGUMENTS":{"text":"folded"}}}`
	f := start(t, Options{})
	for _, contentType := range []string{"application/json", "application/json; charset=utf-8", "Application/JSON"} {
		f.post(message, "Content-Type: "+contentType).expect(t, http.StatusOK, `"text":"exact"`)
	}
	f.post("["+message+"]").expect(t, http.StatusOK, `"text":"exact"`)
	contains(t, f.sse().shakeHands().ask(message), `"text":"exact"`)
}

func TestEveryCallPassesTheSDKsHeaderChecks(t *testing.T) {
	f := start(t, Options{})
	f.post(callOf(1, "echo", "{}"), "Last-Event-ID: 1").expect(t, http.StatusBadRequest, "Last-Event-ID")
	if calls := f.recorded(audit.ToolCall); len(calls) > 0 {
		t.Errorf("the refused call ran: %+v", calls)
	}
}
