// Package engine is the one adapter over Docker's client library. It finds an
// engine, connects on first use and again after a failure, and speaks in types
// of its own. It knows nothing of policy.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/client"
	"golang.org/x/sync/singleflight"
)

// connectTimeout bounds the first exchange with each endpoint.
const connectTimeout = 15 * time.Second

var (
	// ErrUnavailable means that no engine answered. The next call tries again.
	ErrUnavailable = errors.New("the Docker engine is not reachable")
	// ErrNotFound means that the engine knows no such container or path.
	ErrNotFound = errors.New("not found")

	errClosed = fmt.Errorf("%w: the server is shutting down", ErrUnavailable)
)

// Engine is a connection to a container engine. It is safe for concurrent use.
type Engine struct {
	discovery   Discovery
	connects    singleflight.Group
	inspections batcher
	devices     volumeDevices
	lifetime    context.Context
	end         context.CancelFunc

	mu      sync.Mutex
	current *connection
}

type connection struct {
	*client.Client
	endpoint  endpoint
	transport *http.Transport
	baseURL   string
	version   atomic.Pointer[string]
	podman    atomic.Bool
}

// New returns an Engine that has not yet looked for anything.
func New(discovery Discovery) *Engine {
	lifetime, end := context.WithCancel(context.Background())
	return &Engine{discovery: discovery, lifetime: lifetime, end: end}
}

// Close drops idle connections and refuses further calls. Open streams stay
// their owners' to close.
func (e *Engine) Close() {
	e.end()
	e.replace(nil)
}

// Info describes a connected engine.
type Info struct {
	Host       string
	Source     string
	Version    string
	APIVersion string
}

// Info checks that the engine answers, and says what it is. The version is asked
// once for each connection, since the engine runs programs to answer that.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	return query(ctx, e, func(c *connection) (Info, error) {
		if _, err := c.Ping(ctx); err != nil {
			return Info{}, err
		}
		if c.version.Load() == nil {
			server, err := c.ServerVersion(ctx)
			if err != nil {
				return Info{}, err
			}
			c.version.Store(&server.Version)
		}
		return Info{c.endpoint.host, c.endpoint.source, *c.version.Load(), c.ClientVersion()}, nil
	})
}

// query runs a request that is safe to repeat. If the connection turns out to
// be from before a restart or an upgrade, it is tried once more on a new one.
func query[T any](ctx context.Context, e *Engine, request func(*connection) (T, error)) (T, error) {
	established := e.established() != nil
	result, err := call(ctx, e, request)
	if established && errors.Is(err, ErrUnavailable) {
		return call(ctx, e, request)
	}
	return result, err
}

// call runs a request once, and translates its error.
func call[T any](ctx context.Context, e *Engine, request func(*connection) (T, error)) (T, error) {
	var none T
	c, err := e.connect(ctx)
	if err != nil {
		return none, err
	}
	result, err := request(c)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return none, context.Cause(ctx)
	case errdefs.IsNotFound(err):
		return none, fmt.Errorf("%w: %w", ErrNotFound, err)
	case isDisconnection(err):
		e.forget(c)
		return none, unavailable(c.endpoint.blame(err))
	default:
		return none, err
	}
}

// do is call for a request with no result.
func do(ctx context.Context, e *Engine, request func(*connection) error) error {
	_, err := call(ctx, e, func(c *connection) (struct{}, error) { return struct{}{}, request(c) })
	return err
}

// isDisconnection reports whether err calls for finding the engine afresh. The
// engine has no error code for an API version that it does not speak.
func isDisconnection(err error) bool {
	var network *net.OpError
	return client.IsErrConnectionFailed(err) || errors.As(err, &network) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errdefs.IsInvalidArgument(err) && strings.Contains(err.Error(), "client version")
}

func unavailable(cause error) error {
	return fmt.Errorf("%w: %w. Start it, or set docker.host or DOCKER_HOST; the next call tries again", ErrUnavailable, cause)
}

func (e endpoint) blame(err error) error {
	return fmt.Errorf("%s (from %s)", strings.TrimSuffix(err.Error(), "."), e.source)
}

func (e *Engine) established() *connection {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.current
}

// connect returns the current connection, or makes one. Callers that arrive
// together share one attempt, which none of them can cancel for the others.
func (e *Engine) connect(ctx context.Context) (*connection, error) {
	if c := e.established(); c != nil {
		return c, nil
	}
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("no answer from the Docker engine: %w", context.Cause(ctx))
	case attempt := <-e.connects.DoChan("", func() (any, error) { return e.find() }):
		return attempt.Val.(*connection), attempt.Err
	}
}

func (e *Engine) find() (*connection, error) {
	if e.lifetime.Err() != nil {
		return nil, errClosed
	}
	endpoints, err := e.discovery.endpoints()
	if err != nil {
		return nil, unavailable(err)
	}
	var failures []error
	for _, endpoint := range endpoints {
		c, err := e.negotiate(endpoint)
		if err == nil {
			e.replace(c)
			return c, nil
		}
		failures = append(failures, endpoint.blame(err))
	}
	return nil, unavailable(errors.Join(failures...))
}

func (e *Engine) negotiate(endpoint endpoint) (*connection, error) {
	api, err := endpoint.connect(e.discovery.env("DOCKER_API_VERSION"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(e.lifetime, connectTimeout)
	defer cancel()
	ping, err := api.Ping(ctx)
	if err != nil {
		_ = api.Close()
		return nil, err
	}
	api.NegotiateAPIVersionPing(ping)
	return api, nil
}

func (e *Engine) replace(c *connection) {
	e.mu.Lock()
	old := e.current
	if e.current = c; e.lifetime.Err() != nil {
		e.current = nil
		defer c.close()
	}
	e.mu.Unlock()
	old.close()
}

func (e *Engine) forget(c *connection) {
	e.mu.Lock()
	if e.current == c {
		e.current = nil
	}
	e.mu.Unlock()
	c.close()
}

func (c *connection) close() {
	if c != nil {
		_ = c.Close() // only closes idle connections, and cannot fail
	}
}
