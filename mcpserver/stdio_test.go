package mcpserver

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hostmcp/hostmcp/policy/gate"
)

func lines(messages ...string) io.Reader { return strings.NewReader(strings.Join(messages, "\n")) }

func TestStdioAnswersAfterItsInputEnds(t *testing.T) {
	f := newFixture(t, Options{})
	script := []string{initialize, initialized, callOf(1, "wait", "{}")}
	for id := range 3 * maxPending {
		script = append(script, callOf(id+2, "whoami", "{}"))
	}
	var out strings.Builder
	served := make(chan error)
	go func() {
		served <- f.ServeStdio(gate.WithCaller(t.Context(), gate.Caller{Name: "piped"}), lines(script...), &out)
	}()
	f.awaitWaiting(1)
	close(f.release)
	check(t, <-served)
	contains(t, out.String(), "released")
	if got := strings.Count(out.String(), "piped via by-hand"); got != 3*maxPending {
		t.Errorf("%d answers, want %d", got, 3*maxPending)
	}
}

func TestStdioOutlivesBadLines(t *testing.T) {
	var out strings.Builder
	in := io.MultiReader(lines(initialize+"\r", "", "nonsense", strings.Repeat("[", 99), ""), hundredMegabytes(),
		lines("", "["+callOf(1, "echo", `{"text":"a"}`)+","+initialized+","+callOf(2, "echo", `{"text":"a"}`)+"]", ping))
	check(t, newFixture(t, Options{}).ServeStdio(t.Context(), in, &out))
	contains(t, out.String(), "-32700", "64 levels", "16 MiB", `"text":"a"}]}},{"jsonrpc"`, "}]\n", `"id":"p","result":{}`)
	lacks(t, out.String(), `"id":null`)
	if got := strings.Count(out.String(), "\n"); got != 6 {
		t.Errorf("%d lines, want 6: %s", got, &out)
	}
}

func TestStdioEndsDespiteASubscriptionOrACancelledCall(t *testing.T) {
	listen := strings.NewReplacer("tools/call", methodListen, `"name":"x"`, `"notifications":{"toolsListChanged":true}`).Replace(statelessCall(1, "x"))
	var out strings.Builder
	check(t, newFixture(t, Options{}).ServeStdio(t.Context(), lines(listen, statelessCall(2, "wait"), cancelOf(2), statelessCall(3, "steps")), &out))
	contains(t, out.String(), `"id":3`)
	lacks(t, out.String(), `"id":2`, `"error"`)
}

func TestStdioStopsThoughItsClientNeverReads(t *testing.T) {
	f := newFixture(t, Options{})
	unread, out := io.Pipe()
	defer unread.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error)
	go func() { served <- f.ServeStdio(ctx, lines(initialize, callOf(1, "wait", "{}")), out) }()
	f.awaitWaiting(1)
	stop()
	check(t, <-served)
	if f.waiting.Load() != 0 {
		t.Error("a call outlived ServeStdio")
	}
}

func TestStdioReportsBrokenStreams(t *testing.T) {
	f, broken := newFixture(t, Options{}), errors.New("broken")
	if err := f.ServeStdio(t.Context(), iotest.ErrReader(broken), io.Discard); !errors.Is(err, broken) {
		t.Errorf("a failed read gave %v", err)
	}
	gone, out := io.Pipe()
	gone.CloseWithError(broken)
	if err := f.ServeStdio(t.Context(), lines(initialize), out); !errors.Is(err, broken) {
		t.Errorf("a failed write gave %v", err)
	}
}
