package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// connect joins the SDK's client to the server.
func (f *fixture) connect(transport, revision string, opts *mcp.ClientOptions) *mcp.ClientSession {
	f.t.Helper()
	var via mcp.Transport
	switch transport {
	case transportHTTP:
		via = &mcp.StreamableClientTransport{Endpoint: f.url + "/mcp", HTTPClient: f.http}
	case transportSSE:
		via = &mcp.SSEClientTransport{Endpoint: f.url + "/sse", HTTPClient: f.http}
	case transportStdio:
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		go func() { serverOut.CloseWithError(f.ServeStdio(context.Background(), serverIn, serverOut)) }()
		via = &mcp.IOTransport{Reader: clientIn, Writer: clientOut}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, opts)
	session, err := client.Connect(context.Background(), via, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	check(f.t, err)
	f.t.Cleanup(func() { _ = session.Close() })
	return session
}

func everyProtocol(t *testing.T, test func(t *testing.T, transport, revision string)) {
	for _, transport := range []string{transportHTTP, transportSSE, transportStdio} {
		for _, revision := range mcp.SupportedProtocolVersions() {
			if transport != transportSSE || revision < statelessRevision {
				t.Run(transport+"/"+revision, func(t *testing.T) { test(t, transport, revision) })
			}
		}
	}
}

func callTool(t testing.TB, session *mcp.ClientSession, name string, args any) (text string, result *mcp.CallToolResult) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
	check(t, err)
	return result.Content[0].(*mcp.TextContent).Text, result
}

func toolNames(t testing.TB, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		check(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func TestListAndCall(t *testing.T) {
	everyProtocol(t, func(t *testing.T, transport, revision string) {
		secret := testenv.Secret()
		f := start(t, Options{Version: "1.2.3", Instructions: func(ctx context.Context) string {
			return "Hello " + gate.CallerFrom(ctx).Name + ", " + secret
		}})
		f.gate.Masker().Add(secret)
		session := f.connect(transport, revision, nil)
		contains(t, asJSON(session.InitializeResult()), `"protocolVersion":"`+revision, `"name":"hostmcp"`, `"1.2.3"`, "Hello local, [MASKED]")

		if got, want := toolNames(t, session), []string{"echo", "picture", "size_plain", "size_typed", "steps", "wait", "whoami"}; !slices.Equal(got, want) {
			t.Errorf("tools %q, want %q", got, want)
		}
		for _, c := range []struct {
			tool, text, want, structured string
			fails                        bool
		}{
			{tool: "echo", text: "<é>\n\"" + secret, want: "<é>\n\"[MASKED]"},
			{tool: "whoami", want: "local via sdk"},
			{tool: "size_plain", text: "abc", want: `"bytes": 3`},
			{tool: "size_typed", text: "abc", want: `"bytes": 3`, structured: `{"bytes":3}`},
			{tool: "size.typed", text: "abc", want: `"bytes": 3`, structured: `{"bytes":3}`},
			{tool: "size_typed", want: `"bytes": 0`, fails: true},
			{tool: "off", want: "docker.control_tool", fails: true},
			{tool: "absent", want: "tool not found: absent", fails: true},
		} {
			text, result := callTool(t, session, c.tool, testArgs{Text: c.text})
			contains(t, text, c.want)
			if got := asJSON(result.StructuredContent); result.IsError != c.fails || got != c.structured && got+c.structured != "null" {
				t.Errorf("%s gave %s", c.tool, asJSON(result))
			}
		}
		_, picture := callTool(t, session, "picture", nil)
		contains(t, asJSON(picture), `"type":"image"`, `"mimeType":"image/png"`, `"data":"iVA="`)

		if got := f.recorded(audit.ClientConnect); len(got) != 1 || got[0].Client != "sdk" || got[0].Details.Notes["transport"] != transport {
			t.Errorf("connect records: %+v", got)
		}
		check(t, session.Close())
		if transport != transportHTTP || revision < statelessRevision {
			testenv.Eventually(t, "a disconnect record", func() bool { return len(f.recorded(audit.ClientDisconnect)) == 1 })
			if id := f.recorded(audit.ToolCall)[0].Session; id == "" || id != f.recorded(audit.ClientDisconnect)[0].Session {
				t.Errorf("a call was recorded in session %q", id)
			}
		}
	})
}

func TestProgressCancellationAndChanges(t *testing.T) {
	everyProtocol(t, func(t *testing.T, transport, revision string) {
		f := start(t, Options{})
		var changes atomic.Int32
		progress := make(chan string, 8)
		session := f.connect(transport, revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
			ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
				progress <- fmt.Sprintln(req.Params.ProgressToken, req.Params.Progress, req.Params.Message)
			},
		})

		callTool(t, session, "steps", nil) // no token, so no progress
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "steps", Meta: mcp.Meta{"progressToken": "mine"}})
		check(t, err)
		testenv.Eventually(t, "progress", func() bool { return len(progress) == 2 })
		contains(t, <-progress+<-progress, "mine 1 first\nmine 2 second\n")

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _, _ = session.CallTool(ctx, &mcp.CallToolParams{Name: "wait"}) }()
		f.awaitWaiting(1)
		cancel()
		f.awaitWaiting(0)

		check(t, f.gate.Register(gate.NewTool(gate.ToolInfo{Name: "added"}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
			return gate.Plan{}, nil
		})))
		testenv.Eventually(t, "news of the change", func() bool {
			f.ToolsChanged()
			return changes.Load() > 0
		})
		if names := toolNames(t, session); names[0] != "added" {
			t.Errorf("tools after the change: %q", names)
		}
	})
}

func TestToolDescriptions(t *testing.T) {
	list := `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	plain := start(t, Options{}).post(list).expect(t, http.StatusOK,
		`"annotations":{"destructiveHint":false,"idempotentHint":true,"readOnlyHint":true},"description":"The echo tool."`,
		`"_meta":{"example/flag":true},"annotations":{"destructiveHint":true,"idempotentHint":false,"readOnlyHint":false}`,
		`"name":"size_typed","outputSchema":{`, `"cacheScope":"private"`)
	lacks(t, plain.body, "size.typed", `"outputSchema":null`)
	dotted := start(t, Options{Config: Config{ToolNames: Dotted}}).post(list).expect(t, http.StatusOK, `"name":"size.typed"`, `"name":"size_plain"`)
	lacks(t, dotted.body, `"name":"size_typed"`)
}

func TestNewestClientFallsBackOnSSE(t *testing.T) {
	session := start(t, Options{}).connect(transportSSE, "", nil)
	text, _ := callTool(t, session, "whoami", nil)
	contains(t, text, "local via sdk")
}

func TestStatelessResultSaysItIsComplete(t *testing.T) {
	start(t, Options{}).post(statelessCall(1, "echo"), versionHeader+": "+statelessRevision, "Mcp-Method: tools/call", "Mcp-Name: echo").
		expect(t, http.StatusOK, `"resultType":"complete"`, `"io.modelcontextprotocol/serverInfo"`)
}

func statelessCall(id int, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"_meta":{`+
		`"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, id, tool, statelessRevision)
}

func TestFiftyClientsGetTheirOwnAnswers(t *testing.T) {
	f := start(t, Options{})
	var clients sync.WaitGroup
	for i := range 50 {
		session := f.connect([]string{transportHTTP, transportSSE, transportStdio}[i%3], []string{"", "2025-06-18"}[i%2], nil)
		clients.Go(func() {
			defer session.Close()
			for j := range 10 {
				want := fmt.Sprint(i, "/", j)
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: testArgs{Text: want}})
				if err != nil || result.Content[0].(*mcp.TextContent).Text != want {
					t.Errorf("call %s gave %s, %v", want, asJSON(result), err)
				}
			}
		})
	}
	clients.Wait()
	f.awaitSessions(0)
	if got := len(f.recorded(audit.ToolCall)); got != 500 {
		t.Errorf("%d calls on record, want 500", got)
	}
}

func TestPanicInAnOptionIsContained(t *testing.T) {
	f := start(t, Options{Instructions: func(context.Context) string { panic("boom") }})
	lacks(t, f.post(initialize).expect(t, http.StatusOK, "internal error").body, "boom")
	contains(t, f.logged(), "boom")
	f.awaitSessions(0)
	f.post(ping).expect(t, http.StatusOK, `"result":{}`)
}

func TestOurResultEncodesAsTheSDKsDoes(t *testing.T) {
	for _, answer := range []gate.Result{
		{},
		{Text: "<a>\n", IsError: true},
		{Text: "{}", Data: json.RawMessage(`{"a":1}`), Images: []gate.Image{{MIMEType: "image/png", Data: []byte{1}}}},
	} {
		if got, want := asJSON(newToolResult(answer, oldestRevision)), asJSON(sdkResult(answer)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Gemini CLI rejects a result whose text is JSON other than an object, unless it has structured content.
func TestBareJSONGetsStructuredContent(t *testing.T) {
	f := start(t, Options{})
	check(t, f.gate.Register(gate.NewTool(gate.ToolInfo{Name: "sizes"}, func(_ context.Context, _ *gate.Call, in testArgs) (gate.Plan, error) {
		return gate.Plan{Run: func(context.Context) (gate.Result, error) {
			return gate.Result{Data: make([]size, in.Repeat), IsError: in.Text == "fail"}, nil
		}}, nil
	})))
	session := f.connect(transportHTTP, "2025-06-18", nil)
	for _, c := range []struct {
		tool       string
		args       testArgs
		structured string
	}{
		{"sizes", testArgs{Repeat: 1}, `{"result":[{"bytes":0}]}`},
		{"sizes", testArgs{}, `{"result":[]}`},
		{"sizes", testArgs{Text: "fail"}, `{"result":[]}`},
		{"echo", testArgs{Text: " [1,\n 2.0]\n"}, `{"result":" [1,\n 2.0]\n"}`},
		{"echo", testArgs{Text: "42\n"}, `{"result":"42\n"}`},
		{"echo", testArgs{Text: `"a"`}, `{"result":"\"a\""}`},
		{"echo", testArgs{Text: "null"}, `{"result":"null"}`},
		{"echo", testArgs{Text: "\n{}"}, "null"},
		{"echo", testArgs{Text: "[INFO] 42"}, "null"},
		{"echo", testArgs{}, "null"},
	} {
		want, _ := f.gate.Call(t.Context(), c.tool, c.args)
		if text, result := callTool(t, session, c.tool, c.args); text != want.Text || asJSON(result.StructuredContent) != c.structured {
			t.Errorf("%s of %+v gave %s", c.tool, c.args, asJSON(result))
		}
	}
}

func TestAdviceIsSentApartFromTheText(t *testing.T) {
	f := start(t, Options{})
	check(t, f.gate.Register(gate.NewTool(gate.ToolInfo{Name: "sizes"}, func(context.Context, *gate.Call, testArgs) (gate.Plan, error) {
		return gate.Plan{Run: func(context.Context) (gate.Result, error) {
			return gate.Result{Data: []size{}, Advice: "None, with password=" + testenv.Secret()}, nil
		}}, nil
	})))
	_, result := callTool(t, f.connect(transportHTTP, "2025-06-18", nil), "sizes", testArgs{})
	const advice = `"None, with password=[MASKED]"`
	if asJSON(result.Content) != `[{"type":"text","text":"[]"},{"type":"text","text":`+advice+`}]` ||
		asJSON(result.StructuredContent) != `{"advice":`+advice+`,"result":[]}` {
		t.Error(asJSON(result))
	}
}
