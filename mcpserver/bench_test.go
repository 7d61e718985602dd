package mcpserver

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// BenchmarkCall returns 100 log lines by each route. What the server adds is a
// transport's time less that of "gate" and, over HTTP, of "bare-http".
func BenchmarkCall(b *testing.B) {
	const line = "2026-01-02T03:04:05.678Z INFO request served path=\"/api/items\" status=200 took=12ms\n"
	args := json.RawMessage(asJSON(testArgs{Text: line, Repeat: 100}))
	message := callOf(1, "echo", string(args))
	unrecorded := func(b *testing.B) *fixture {
		f := newFixture(b, Options{})
		g, err := gate.New(gate.Options{Policy: allowAll(b), CallsPerSecond: 1e9})
		check(b, err)
		check(b, g.Register(f.tools()...))
		f.gate = g
		b.ReportAllocs()
		return f
	}
	answered := func(b *testing.B, reply string) {
		if len(reply) < 100*len(line) {
			b.Fatalf("reply: %s", reply)
		}
	}

	b.Run("gate", func(b *testing.B) {
		for f := unrecorded(b); b.Loop(); {
			result, _ := f.gate.Call(b.Context(), "echo", args)
			answered(b, result.Text)
		}
	})
	b.Run("bare-http", func(b *testing.B) {
		f, reply := unrecorded(b), []byte(strings.Repeat(line, 100))
		f.serveWith(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(reply) }))
		for b.Loop() {
			answered(b, f.post(message).body)
		}
	})
	b.Run(transportHTTP, func(b *testing.B) {
		f := unrecorded(b).serve()
		for session := f.session(); b.Loop(); {
			answered(b, f.post(message, session).body)
		}
	})
	b.Run(transportSSE, func(b *testing.B) {
		for events := unrecorded(b).serve().sse().shakeHands(); b.Loop(); {
			answered(b, events.ask(message))
		}
	})
	b.Run(transportStdio, func(b *testing.B) {
		f := unrecorded(b)
		in, requests := io.Pipe()
		replies, out := io.Pipe()
		defer requests.Close()
		go func() { out.CloseWithError(f.ServeStdio(b.Context(), in, out)) }()
		lines := bufio.NewScanner(replies)
		ask := func(message string) string {
			_, _ = io.WriteString(requests, message+"\n")
			lines.Scan()
			return lines.Text()
		}
		for ask(initialize); b.Loop(); {
			answered(b, ask(message))
		}
	})
}
