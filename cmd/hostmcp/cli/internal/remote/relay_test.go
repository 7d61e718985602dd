package remote

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const greeting = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"piped","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
`

func callLine(id int, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{}}}`+"\n", id, tool)
}

// startRelay returns the agent's ends of a relay, which ends with the test.
func startRelay(t *testing.T, e Endpoint) (from io.ReadCloser, to io.WriteCloser) {
	in, to := io.Pipe()
	from, out := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- e.Relay(ctx, in, out, func(err error) { t.Log(err) }) }()
	t.Cleanup(func() {
		cancel()
		_, _ = to.Close(), from.Close()
		_ = await(t, "the relay to end", done)
	})
	return from, to
}

func TestRelayOutlivesARestart(t *testing.T) {
	for _, version := range []string{"2024-11-05", "2025-06-18", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			f := newFixture(t).start()
			from, to := startRelay(t, f.endpoint)
			changed := make(chan struct{}, 1000)
			agent := must(mcp.NewClient(&mcp.Implementation{Name: "tester"}, &mcp.ClientOptions{
				ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			}).Connect(t.Context(), &mcp.IOTransport{Reader: from, Writer: to}, &mcp.ClientSessionOptions{ProtocolVersion: version}))
			defer agent.Close()
			who := func() string {
				result, err := agent.CallTool(t.Context(), &mcp.CallToolParams{Name: "who"})
				if err != nil {
					return err.Error()
				}
				return result.Content[0].(*mcp.TextContent).Text
			}
			if got := who(); got != "agent using tester" {
				t.Fatalf("who = %q", got)
			}

			hearsOfChanges := func() {
				testenv.Eventually(t, "the server's notifications", func() bool {
					f.server.ToolsChanged()
					return len(changed) > 0
				})
			}
			hearsOfChanges()

			ctx, cancel := context.WithCancel(t.Context())
			go func() { _, _ = agent.CallTool(ctx, &mcp.CallToolParams{Name: "hang"}) }()
			await(t, "the call", f.began)
			cancel()
			await(t, "its cancellation", f.ended)

			f.stop()
			answer := make(chan string)
			go func() { answer <- who() }()
			time.Sleep(2 * redialDelay) // so that the call most likely finds it down
			for len(changed) > 0 {
				<-changed
			}
			f.start()
			if got := await(t, "the answer", answer); !strings.HasPrefix(got, "agent using") {
				t.Errorf("across the restart, who = %q", got)
			}
			await(t, "word that the tools may have changed", changed)
			if got := who(); got != "agent using tester" {
				t.Errorf("after the restart, who = %q", got)
			}
			hearsOfChanges()
		})
	}
}

func TestRelayAnswersPipedInput(t *testing.T) {
	f := newFixture(t).start()
	var out strings.Builder
	in := greeting + "\nnot json\n" + `{"jsonrpc":"2.0","id":"x","method":"no/such"}` + "\n" + callLine(7, "who")
	if err := f.endpoint.Relay(t.Context(), strings.NewReader(in), &out, func(error) {}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"protocolVersion":"2025-06-18"`, `{"jsonrpc":"2.0","error":{"code":-32700`, `"id":"x","error":{"code":-32601`, "agent using piped"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %s in:\n%s", want, &out)
		}
	}
	if n := strings.Count(out.String(), "\n"); n != 4 {
		t.Errorf("%d lines, want 4:\n%s", n, &out)
	}
}

func TestRelayAnswersWithTheDiagnosis(t *testing.T) {
	down, locked := newFixture(t).endpoint, newFixture(t).start().endpoint
	down.Timeout, locked.Token = time.Second, ""
	for want, e := range map[string]Endpoint{"hostmcp serve": down, "hostmcp token create": locked} {
		var out strings.Builder
		reports := 0
		err := e.Relay(t.Context(), strings.NewReader(callLine(1, "who")), &out, func(error) { reports++ })
		if err != nil || reports != 1 || !strings.Contains(out.String(), `"id":1,"error"`) || !strings.Contains(out.String(), want) {
			t.Errorf("got %v, %d reports and %s; want an error with %q", err, reports, &out, want)
		}
	}
}

func TestRelayNeverRepeatsACall(t *testing.T) {
	f := newFixture(t).start()
	from, to := startRelay(t, f.endpoint)
	answers := bufio.NewReader(from)
	must(io.WriteString(to, callLine(1, "hang")))
	await(t, "the call", f.began)
	f.stop()
	f.start()
	if answer := must(answers.ReadString('\n')); !strings.Contains(answer, `"id":1`) || !strings.Contains(strings.ToLower(answer), "error") {
		t.Errorf("the call that was cut off gave %s", answer)
	}
	must(io.WriteString(to, callLine(2, "who")))
	if answer := must(answers.ReadString('\n')); !strings.Contains(answer, "agent using") || len(f.began) > 0 {
		t.Errorf("the next call gave %s, after %d repeats", answer, len(f.began))
	}
}

func TestRelayBoundsItsCalls(t *testing.T) {
	from, to := startRelay(t, newFixture(t).endpoint) // no server, so every call waits
	go func() {
		for id := range maxRelayedCalls + 1 {
			_, _ = io.WriteString(to, callLine(id, "who"))
		}
	}()
	answer := must(bufio.NewReader(from).ReadString('\n'))
	if !strings.Contains(answer, fmt.Sprintf(`"id":%d,"error"`, maxRelayedCalls)) {
		t.Errorf("the first answer is %s", answer)
	}
}
