package remote

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/mcpserver"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a real server on a socket, which can be stopped and started again.
type fixture struct {
	t        *testing.T
	endpoint Endpoint
	server   *mcpserver.Server
	stop     func()
	// began and ended hear of each call of the tool "hang".
	began, ended chan struct{}
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, began: make(chan struct{}, 2*maxRelayedCalls), ended: make(chan struct{}, 2*maxRelayedCalls)}
	f.endpoint = must(ParseEndpoint("unix://" + filepath.Join(testenv.ShortDir(t), "s.sock")))
	f.endpoint.Timeout, f.endpoint.Token = time.Minute, testenv.Secret()
	return f
}

func tool(name string, run func(context.Context, *gate.Call) (string, error)) gate.Tool {
	return gate.NewTool(gate.ToolInfo{Name: name, Description: "For tests.", ReadOnly: true},
		func(_ context.Context, call *gate.Call, _ struct{}) (gate.Plan, error) {
			return gate.Plan{OwnState: true, Run: func(ctx context.Context) (gate.Result, error) {
				text, err := run(ctx, call)
				return gate.Result{Text: text, Advice: "Sessions drop this advice for a model."}, err
			}}, nil
		})
}

func (f *fixture) start() *fixture {
	g := must(gate.New(gate.Options{}))
	err := g.Register(
		tool("who", func(_ context.Context, call *gate.Call) (string, error) {
			return call.Caller().Name + " using " + call.Caller().Client, nil
		}),
		tool("refuse", func(context.Context, *gate.Call) (string, error) { return "", gate.Refuse("not today", "") }),
		tool("hang", func(ctx context.Context, _ *gate.Call) (string, error) {
			f.began <- struct{}{}
			<-ctx.Done()
			f.ended <- struct{}{}
			return "", ctx.Err()
		}),
		tool("slow", func(_ context.Context, call *gate.Call) (string, error) {
			call.Progress("working")
			time.Sleep(2500 * time.Millisecond)
			return "done", nil
		}),
	)
	if err != nil {
		f.t.Fatal(err)
	}
	token := f.endpoint.Token
	server := must(mcpserver.New(g, mcpserver.Options{
		Config:       mcpserver.Config{Auth: true},
		Authenticate: func(given string) (string, bool) { return "agent", given == token },
	}))
	listener := must(net.Listen("unix", f.endpoint.socket))
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx, listener) })
	f.server, f.stop = server, func() {
		cancel()
		_ = server.Close()
		serving.Wait()
		_ = g.Close()
	}
	f.t.Cleanup(f.stop)
	return f
}

func await[T any](t *testing.T, what string, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(30 * time.Second):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func TestParseEndpoint(t *testing.T) {
	for given, want := range map[string]string{
		"http://host.docker.internal:18080": "http://host.docker.internal:18080",
		"http://127.0.0.1:1/sse":            "http://127.0.0.1:1",
		"https://example.test/team/mcp/":    "https://example.test/team",
		"http://[::1]:9/":                   "http://[::1]:9",
		"unix:///run/a b/%s.sock":           "unix:///run/a b/%s.sock",
		"":                                  "", "unix://": "", "localhost:18080": "", "ftp://x": "", "http://:80": "",
		"http://me:pw@x": "", "http://x?token=1": "",
	} {
		e, err := ParseEndpoint(given)
		if (err != nil) != (want == "") || err == nil && e.String() != want {
			t.Errorf("ParseEndpoint(%q) = %s, %v; want %q", given, e, err, want)
		}
	}
}

func FuzzParseEndpoint(f *testing.F) {
	f.Add("http://[::1]:80/a/mcp")
	f.Add("unix:///run/s")
	f.Fuzz(func(t *testing.T, address string) {
		e, err := ParseEndpoint(address)
		if err != nil {
			return
		}
		if again, err := ParseEndpoint(e.String()); err != nil || again.base.Host != e.base.Host || again.socket != e.socket {
			t.Errorf("%q is shown as %s, which is read as %s, %v", address, e, again, err)
		}
	})
}

func TestDiagnoses(t *testing.T) {
	running := newFixture(t).start().endpoint
	// No case looks a name up or leaves this machine: each dials its own server, or nothing.
	failing := func(address string, cause error) Endpoint {
		e := must(ParseEndpoint(address))
		e.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: cause}
		}
		return e
	}
	answering := func(handler http.HandlerFunc) Endpoint {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return must(ParseEndpoint(server.URL))
	}
	withToken := func(token string) Endpoint {
		e := running
		e.Token = token
		return e
	}
	misnamed := must(ParseEndpoint("http://other.example:18080"))
	misnamed.Dial = func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", running.socket) }
	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	defer closed.Close()
	stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(testenv.ShortDir(t), "stale")}))
	stale.SetUnlinkOnClose(false)
	_ = stale.Close()
	elsewhere := answering(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })

	type diagnosis struct {
		name     string
		endpoint Endpoint
		kind     Kind
		want     string
	}
	cases := []diagnosis{
		{"no host alias", failing("http://host.docker.internal:18080", &net.DNSError{IsNotFound: true}), NoName, "--add-host=host.docker.internal:host-gateway"},
		{"another name", failing("http://typo.example", &net.DNSError{IsTimeout: true}), NoName, "HOSTMCP_SERVER_URL"},
		{"no network", failing("http://192.0.2.1", syscall.ENETUNREACH), NoRoute, "unix://"},
		{"socket's mode", failing("unix:///run/hostmcp/s", os.ErrPermission), NoAccess, "chmod 755"},
		{"no token", withToken(""), Unauthorized, "needs a token (401"},
		{"wrong token", withToken("wrong"), Unauthorized, "hostmcp token list"},
		{"foreign name", misnamed, Forbidden, "add other.example to server.allowed_hosts"},
		{"another program", answering(http.NotFound), Stranger, "404"},
		{"redirect", answering(http.RedirectHandler(elsewhere.String(), http.StatusTemporaryRedirect).ServeHTTP), Stranger, "307"},
		{"hang-up", answering(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), Broken, "read its log"},
		{"refused", must(ParseEndpoint("http://" + closed.Addr().String())), Refused, "server.bridge"},
		{"stale socket", must(ParseEndpoint("unix://" + stale.Addr().String())), Refused, "directory, not the file"},
	}
	if runtime.GOOS != "windows" { // where it reads as refused
		cases = append(cases, diagnosis{"no socket", newFixture(t).endpoint, NoSocket, "server.socket"})
	}
	_ = closed.Close()
	for _, c := range cases {
		c.endpoint.Timeout = time.Minute
		_, err := c.endpoint.Connect(t.Context(), Client{Name: "test"})
		if problem, ok := errors.AsType[*Problem](err); !ok || problem.Kind != c.kind || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %#v, want kind %d with %q", c.name, err, c.kind, c.want)
		}
	}
}

func TestHealthTellsAStranger(t *testing.T) {
	if health, err := newFixture(t).start().endpoint.Health(t.Context()); err != nil || health.Status != "ok" {
		t.Errorf("a real server gave %v, %v", health, err)
	}
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) }))
	defer page.Close()
	e := must(ParseEndpoint(page.URL))
	e.Timeout = time.Minute
	_, err := e.Health(t.Context())
	if problem, ok := errors.AsType[*Problem](err); !ok || problem.Kind != Stranger {
		t.Errorf("a web page gave %v", err)
	}
}

func TestSession(t *testing.T) {
	f := newFixture(t).start()
	news := make(chan string, 1)
	s := must(f.endpoint.Connect(t.Context(), Client{Name: "tester", Progress: func(message string) { news <- message }}))
	defer s.Close()

	if text, err := s.Call(t.Context(), "who", struct{}{}); text != "agent using tester" || err != nil {
		t.Errorf("who = %q, %v", text, err)
	}
	if _, err := s.Call(t.Context(), "refuse", struct{}{}); !errors.Is(err, ToolError("not today")) {
		t.Errorf("a refusal gave %#v", err)
	}
	if _, err := s.Call(t.Context(), "nothing", struct{}{}); err == nil || !strings.HasPrefix(err.Error(), "tool not found") {
		t.Errorf("an unknown tool gave %v", err)
	}

	s.endpoint.Timeout = 2 * time.Second
	if text, err := s.Call(t.Context(), "slow", struct{}{}); text != "done" || await(t, "progress", news) != "working" {
		t.Errorf("a call that reported progress gave %q, %v", text, err)
	}
	_, err := s.Call(t.Context(), "hang", struct{}{})
	if problem, ok := errors.AsType[*Problem](err); !ok || problem.Kind != Silent {
		t.Errorf("a silent call gave %v", err)
	}
	await(t, "the abandoned call to end on the server", f.ended)
}
