package servetest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

const (
	sessionHeader = "Mcp-Session-Id"
	revision      = "2025-06-18"
	initialize    = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision +
		`","capabilities":{},"clientInfo":{"name":"servetest","version":"1"}}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// Transport is a way to reach a server.
type Transport int

// The transports.
const (
	Streamable Transport = iota
	SSE
)

// Args are a tool's arguments.
type Args map[string]any

// Answer is a tool's result.
type Answer struct {
	Text    string
	IsError bool
}

// Client is one MCP session, on connections of its own. It is written by hand
// so that a benchmark measures the server, and so that it can hang up at any
// moment. It sends no progress token. Make one call at a time.
type Client struct {
	server   *Server
	http     http.Client
	endpoint string
	session  string
	lastID   atomic.Int64

	stream io.Closer // of SSE
	events *bufio.Reader
}

// Connect opens a session. Close it.
func (s *Server) Connect(transport Transport) (*Client, error) {
	c := &Client{server: s, endpoint: s.URL + "/mcp", http: http.Client{Transport: &http.Transport{DisableCompression: true}}}
	var err error
	if transport == SSE {
		err = c.openStream()
	}
	if err == nil {
		_, err = c.Exchange(context.Background(), []byte(initialize))
	}
	if err == nil {
		_, err = c.post(context.Background(), []byte(initialized))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Client is [Server.Connect] for a streamable session that lasts as long as the test.
func (s *Server) Client() *Client {
	s.t.Helper()
	c, err := s.Connect(Streamable)
	must(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func (c *Client) openStream() error {
	reply, err := c.send(context.Background(), http.MethodGet, c.server.URL+"/sse", nil) //nolint:bodyclose // Close does
	if err != nil {
		return err
	}
	c.stream, c.events = reply.Body, bufio.NewReader(reply.Body)
	endpoint, err := c.nextEvent()
	c.endpoint = c.server.URL + strings.TrimPrefix(string(endpoint), c.server.URL)
	return err
}

func (c *Client) nextEvent() ([]byte, error) {
	for {
		line, err := c.events.ReadBytes('\n')
		if data, found := bytes.CutPrefix(line, []byte("data: ")); found || err != nil {
			return bytes.TrimSpace(data), err
		}
	}
}

// Close hangs up without a word, as most clients do.
func (c *Client) Close() {
	if c.stream != nil {
		_ = c.stream.Close()
	}
	c.http.CloseIdleConnections()
}

// Message returns the session's next request, which calls a tool.
func (c *Client) Message(tool string, args Args) []byte {
	encoded, _ := json.Marshal(args) // tests pass only plain values
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, c.lastID.Add(1), tool, encoded)
}

// Call calls a tool. If ctx ends first it hangs up, which ends an SSE session.
func (c *Client) Call(ctx context.Context, tool string, args Args) (Answer, error) {
	data, err := c.Exchange(ctx, c.Message(tool, args))
	if err != nil {
		return Answer{}, err
	}
	var reply struct {
		ID     int64
		Error  *struct{ Message string }
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	switch err := json.Unmarshal(data, &reply); {
	case err == nil && reply.ID == c.lastID.Load() && reply.Error != nil:
		return Answer{}, errors.New(reply.Error.Message)
	case err != nil || reply.ID != c.lastID.Load() || len(reply.Result.Content) == 0:
		return Answer{}, fmt.Errorf("not a reply to request %d: %.300s", c.lastID.Load(), data)
	}
	return Answer{reply.Result.Content[0].Text, reply.Result.IsError}, nil
}

// Canceller returns a function that tells the server to cancel the next call.
// Another goroutine may run it.
func (c *Client) Canceller() func() {
	notice := fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, c.lastID.Load()+1)
	return func() { _, _ = c.post(context.Background(), notice) } // the call shows what came of it
}

// Exchange sends a request, and returns the reply as it came.
func (c *Client) Exchange(ctx context.Context, message []byte) ([]byte, error) {
	reply, err := c.post(ctx, message)
	if err != nil || c.stream == nil {
		return reply, err
	}
	defer context.AfterFunc(ctx, c.Close)()
	return c.nextEvent()
}

func (c *Client) post(ctx context.Context, message []byte) ([]byte, error) {
	reply, err := c.send(ctx, http.MethodPost, c.endpoint, message)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if session := reply.Header.Get(sessionHeader); session != "" && c.session == "" {
		c.session = session
	}
	body := bytes.NewBuffer(make([]byte, 0, max(reply.ContentLength, 0)+bytes.MinRead))
	_, err = body.ReadFrom(reply.Body)
	return body.Bytes(), err
}

// Request returns an HTTP request with the session's headers.
func (c *Client) Request(ctx context.Context, method, url string, body []byte) *http.Request {
	request, _ := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body)) // the URL is the server's own
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if c.session != "" {
		request.Header.Set(sessionHeader, c.session)
		request.Header.Set("Mcp-Protocol-Version", revision)
	}
	if c.server.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.server.token)
	}
	return request
}

func (c *Client) send(ctx context.Context, method, url string, body []byte) (*http.Response, error) {
	reply, err := c.http.Do(c.Request(ctx, method, url, body))
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return reply, err
	}
	defer reply.Body.Close()
	refusal, _ := io.ReadAll(reply.Body) // the status is the news
	return nil, fmt.Errorf("%s: %s", reply.Status, refusal)
}
