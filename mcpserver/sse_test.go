package mcpserver

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestOldSSEClient(t *testing.T) {
	f := newFixture(t, Options{})
	f.limits.keepAlive = time.Millisecond
	old := f.serve().sse()
	if !regexp.MustCompile(`^/message\?sessionId=\w+$`).MatchString(old.endpoint) {
		t.Errorf("endpoint %q", old.endpoint)
	}
	contains(t, old.ask(callOf(9, "echo", "{}")), `"id":9`, "-32000")
	contains(t, old.ask(oldInitialize), `"protocolVersion":"2024-11-05"`, `"name":"hostmcp"`, `"tools":{`)

	// A client that finished the handshake hears of a change, and is kept alive.
	current := f.sse().shakeHands()
	f.ToolsChanged()
	contains(t, current.next(), "tools/list_changed")
	for current.lines.Scan() && current.lines.Text() != ":" {
	}
	check(t, current.lines.Err())

	old.tell(callOf(2, "steps", "{}"))
	var lines []string
	for range 3 {
		old.lines.Scan()
		lines = append(lines, old.lines.Text())
	}
	if got, want := strings.Join(lines, "\n"), "\nevent: message\n"+`data: {"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"done"}]}}`; got != want {
		t.Errorf("the old client was sent %q, want %q", got, want)
	}
	// Each of these characters takes six bytes on the wire.
	contains(t, old.ask(callOf(3, "echo", `{"text":"\u0001","repeat":30000}`)), `"id":3`, "64 KiB")
}

func TestBadPostsToAnSSESession(t *testing.T) {
	f := start(t, Options{})
	events := f.sse().shakeHands()
	f.send(http.MethodPost, "/message?sessionId=gone", ping).expect(t, http.StatusOK, "-32600", "/sse")
	f.send(http.MethodPost, "/message?sessionId="+strings.TrimPrefix(f.session(), sessionHeader+": "), ping).expect(t, http.StatusOK, "-32600")
	events.post("{").expect(t, http.StatusOK, "-32700")
	contains(t, events.ask(`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":[]}`), `"id":4`, "-32602")
	contains(t, events.ask(`{"jsonrpc":"2.0","id":5,"method":"x/y"}`), `"id":5`, "-32601")

	events.tell(callOf(6, "wait", "{}"))
	events.post(callOf(6, "echo", "{}")).expect(t, http.StatusBadRequest, "still under way")
	close(f.release)
	contains(t, events.next(), `"id":6`, "released")
	contains(t, events.ask(callOf(6, "echo", `{"text":"again"}`)), "again")
}
