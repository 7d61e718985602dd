// Package remote is the client's side of a hostmcp server: it calls tools, relays
// an agent's stdio, and says what to do when the server cannot be reached.
//
// Start with [ParseEndpoint].
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// connectTimeout tells dropped packets apart from a slow answer.
	connectTimeout = 10 * time.Second
	// maxNoticeBytes bounds what is read of a body that is not an MCP message.
	maxNoticeBytes = 4 << 10
)

// Endpoint says where a server is, and how to speak to it.
type Endpoint struct {
	// Token is sent as a bearer token, unless it is empty.
	Token string
	// Timeout bounds the wait for one answer.
	Timeout time.Duration
	// Dial, if set, replaces the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	base   url.URL
	socket string
}

// ParseEndpoint reads http://HOST:PORT, https://HOST[:PORT][/PREFIX] or unix://PATH.
// A final /mcp or /sse, as in an agent's own settings, is dropped.
func ParseEndpoint(address string) (Endpoint, error) {
	if path, ok := strings.CutPrefix(address, "unix://"); ok && path != "" {
		return Endpoint{base: url.URL{Scheme: "http", Host: "localhost"}, socket: path}, nil
	}
	base, err := url.Parse(address)
	switch {
	case err != nil, base.Scheme != "http" && base.Scheme != "https", base.Hostname() == "":
		return Endpoint{}, errors.New("a server's URL is http://HOST:PORT, https://HOST or unix:///PATH/TO/SOCKET")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return Endpoint{}, errors.New("a server's URL holds no user, query or fragment: give a token with HOSTMCP_TOKEN or --token")
	}
	path := strings.TrimRight(base.Path, "/")
	path = strings.TrimSuffix(strings.TrimSuffix(path, "/mcp"), "/sse")
	return Endpoint{base: url.URL{Scheme: base.Scheme, Host: base.Host, Path: path}}, nil
}

// String returns the server's URL.
func (e Endpoint) String() string {
	if e.socket != "" {
		return "unix://" + e.socket
	}
	return e.base.String()
}

func (e Endpoint) route(path string) string { return e.base.String() + path }

// Health is a server's answer at /health.
type Health struct {
	// Status is "ok".
	Status string `json:"status"`
	// Engine is "up" or "down", or empty if the server has no container tools.
	Engine string `json:"engine"`
}

// Health asks whether a hostmcp server is there. Its error is a [*Problem].
func (e Endpoint) Health(ctx context.Context) (Health, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.Timeout, e.silence())
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.route("/health"), nil)
	if err != nil {
		return Health{}, err
	}
	resp, err := e.transport(false).RoundTrip(req)
	if err != nil {
		return Health{}, explain(ctx, err)
	}
	defer resp.Body.Close()
	var health Health
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxNoticeBytes)).Decode(&health); err != nil || health.Status == "" {
		return Health{}, e.stranger(resp.Status)
	}
	return health, nil
}

// transport adds the token, and turns each failure into a [*Problem]. That
// includes redirects, so the token goes nowhere else.
type transport struct {
	endpoint Endpoint
	*http.Transport
}

func (e Endpoint) transport(keepAlive bool) transport {
	dial := e.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	t := &http.Transport{DialContext: dial, DisableKeepAlives: !keepAlive, TLSHandshakeTimeout: connectTimeout}
	if e.socket != "" {
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, "unix", e.socket) }
	} else if e.Dial == nil {
		t.Proxy = http.ProxyFromEnvironment
	}
	return transport{e, t}
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.endpoint.Token != "" {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+t.endpoint.Token)
	}
	var problem *Problem
	resp, err := t.Transport.RoundTrip(req)
	switch {
	case err != nil && req.Context().Err() != nil:
		return nil, err
	case err != nil:
		problem = t.endpoint.unreachable(err)
	default:
		if problem = t.endpoint.rejection(resp); problem == nil {
			return resp, nil
		}
		_ = resp.Body.Close()
	}
	if t.Proxy != nil {
		if proxy, _ := t.Proxy(req); proxy != nil {
			problem.Remedy = fmt.Sprintf("The request went to the proxy at %s: to go direct, add %s to NO_PROXY.\n%s", proxy.Host, req.URL.Hostname(), problem.Remedy)
		}
	}
	return nil, problem
}
