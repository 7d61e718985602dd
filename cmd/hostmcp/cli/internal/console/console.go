// Package console serves the web page from which a person oversees every running server.
//
// It is a client of the servers' private sockets and a reader of their audit logs, and
// decides nothing itself. A sandbox can reach its port, so everything but the static
// files needs a secret, for which a browser trades the one-time code in a link.
package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	maxHeaderBytes = 64 << 10 // the browser sends the cookies of every other local port
	readTimeout    = 10 * time.Second
	writeTimeout   = time.Minute
)

// Servers is what the console needs of a [control.Poller].
type Servers interface {
	Servers(ctx context.Context) ([]control.Status, error)
	Answer(ctx context.Context, id string, answer gate.Answer) error
	RevokeGrant(ctx context.Context, id, by string) error
	CancelJob(ctx context.Context, id, by string) error
	Changes(ctx context.Context) ([]control.Change, error)
	Always(ctx context.Context, questionID string) (control.Change, error)
	Accept(ctx context.Context, changeID, by string) error
}

// Options describe a [Console]. All but Port are required.
type Options struct {
	// Port is the port on 127.0.0.1. Zero picks a free one.
	Port int
	// Servers reaches the running servers.
	Servers Servers
	// State is the state directory, which has the default audit log.
	State state.Dir
	// By names the person, for the audit log.
	By string
	// SignedIn is called each time that a link is used.
	SignedIn func()
}

// A Console is the page's server.
type Console struct {
	opts     Options
	listener net.Listener
	keys     *keys
	history  *history
	watcher  *watcher
	launcher launcher
}

// Listen opens the console's port. Call [Console.Serve] next.
func Listen(opts Options) (*Console, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(opts.Port))
	if err != nil {
		return nil, fmt.Errorf("%w; leave out --port to get a free one", err)
	}
	h := newHistory(maxHistoryBytes)
	return &Console{
		opts: opts, listener: listener, keys: newKeys(), history: h,
		watcher:  newWatcher(opts.Servers, h, opts.State.Path("audit.log")),
		launcher: launcher{state: opts.State},
	}, nil
}

// NewLink returns a link that signs one tab in, and withdraws any earlier one.
// Its code is in the fragment, which a browser never sends and a proxy never logs.
func (c *Console) NewLink() string {
	return "http://" + c.listener.Addr().String() + "/#code=" + c.keys.newCode()
}

// Serve serves the page until ctx ends, which is not an error.
func (c *Console) Serve(ctx context.Context) error {
	var work sync.WaitGroup
	defer work.Wait()
	defer c.launcher.removePage()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work.Go(func() { c.watcher.run(ctx) })

	server := &http.Server{
		Handler: c.handler(), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(c.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the console: %w", err)
	}
	return nil
}
