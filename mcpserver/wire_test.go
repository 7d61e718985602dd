package mcpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// These helpers speak the protocol by hand, for what no client library would send or show.

const (
	initialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"by-hand","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	ping        = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
	// oldInitialize is all the handshake that HostMCP's client makes.
	oldInitialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"clientInfo":{"name":"hostmcp-go-client","version":"1"}}}`
)

func callOf(id int, tool, args string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, args)
}

func cancelOf(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) expect(t testing.TB, status int, wants ...string) answer {
	t.Helper()
	if a.status != status {
		t.Errorf("status %d, want %d: %.500s", a.status, status, a.body)
	}
	contains(t, a.body, wants...)
	lacks(t, a.body, `"id":null`)
	return a
}

// request makes a request with headers of the form "Name: value".
func (f *fixture) request(ctx context.Context, method, path string, body io.Reader, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, f.url+path, body)
	if err != nil {
		panic(err)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	return r
}

// do gives a failure as status 0, so that goroutines can use it.
func (f *fixture) do(r *http.Request) answer {
	reply, err := f.http.Do(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return answer{reply.StatusCode, reply.Header, string(body)}
}

func (f *fixture) send(method, path, body string, headers ...string) answer {
	return f.do(f.request(f.t.Context(), method, path, strings.NewReader(body), headers...))
}

func (f *fixture) post(body string, headers ...string) answer {
	return f.send(http.MethodPost, "/mcp", body, headers...)
}

func (f *fixture) postLater(body string, headers ...string) <-chan answer {
	later := make(chan answer, 1)
	go func() { later <- f.post(body, headers...) }()
	return later
}

// session initializes on /mcp, and returns the header that names the session.
func (f *fixture) session(headers ...string) string {
	f.t.Helper()
	return sessionHeader + ": " + f.post(initialize, headers...).expect(f.t, http.StatusOK).header.Get(sessionHeader)
}

// stream is an open GET.
type stream struct {
	f        *fixture
	lines    *bufio.Scanner
	close    context.CancelFunc
	endpoint string
	headers  []string
}

func (f *fixture) get(path string, headers ...string) *stream {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	reply, err := f.http.Do(f.request(ctx, http.MethodGet, path, nil, headers...))
	f.t.Cleanup(cancel)
	check(f.t, err)
	f.t.Cleanup(func() { reply.Body.Close() })
	if reply.StatusCode != http.StatusOK {
		f.t.Fatalf("GET %s: %s", path, reply.Status)
	}
	// Like HostMCP's client, a Scanner fails on a line over 64 KiB.
	return &stream{f: f, lines: bufio.NewScanner(reply.Body), close: cancel, headers: headers}
}

func (f *fixture) sse(headers ...string) *stream {
	f.t.Helper()
	s := f.get("/sse", headers...)
	s.endpoint = s.next()
	return s
}

// next returns the next data line.
func (s *stream) next() string {
	s.f.t.Helper()
	for s.lines.Scan() {
		if data, ok := strings.CutPrefix(s.lines.Text(), "data: "); ok {
			return data
		}
	}
	s.f.t.Fatalf("the stream ended: %v", s.lines.Err())
	return ""
}

// expectEnd reads to the end, which must come from the server, with no more data.
func (s *stream) expectEnd() {
	s.f.t.Helper()
	for s.lines.Scan() {
		lacks(s.f.t, s.lines.Text(), "data:")
	}
	check(s.f.t, s.lines.Err())
}

func (s *stream) post(body string) answer {
	return s.f.send(http.MethodPost, s.endpoint, body, s.headers...)
}

func (s *stream) tell(body string) {
	s.f.t.Helper()
	s.post(body).expect(s.f.t, http.StatusAccepted, `{"status":"accepted"}`)
}

func (s *stream) ask(body string) string {
	s.f.t.Helper()
	s.tell(body)
	return s.next()
}

func (s *stream) shakeHands() *stream {
	s.f.t.Helper()
	s.ask(initialize)
	s.tell(initialized)
	return s
}
