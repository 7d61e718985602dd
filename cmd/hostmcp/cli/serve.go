package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/approvals"
	"github.com/hostmcp/hostmcp/internal/masklog"
)

const heapBallast = 4 << 20

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools to an agent, over HTTP or stdio",
		Long: `Serve the tools to an agent, over HTTP or stdio.

With no config, it shows the current directory's containers, read-only. On a
terminal, it asks about calls that need approval. It reloads the policy when you
trust a change, and on SIGHUP.`,
		Example: examples(`
  hostmcp serve
  hostmcp serve --allow 'shop-*' --allow-exec 'shop-api:npm test'
  hostmcp serve --workspace ~/src/shop --sync
  hostmcp serve --stdio --workspace ~/src/shop`),
		Args: takes(0, 0),
	}
	flags := addServeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), flags) }
	return cmd
}

// serving is one run of serve.
type serving struct {
	*app
	flags  *serveFlags
	server *hostmcp.Server
	// desk holds the calls that wait for a human. It is nil if it could not be opened.
	desk *approvals.Desk
	log  *slog.Logger
	// console is where a person reads: stdout, unless the protocol has that.
	console io.Writer
}

func (a *app) serve(ctx context.Context, flags *serveFlags) (err error) {
	outliveTerminal()
	// The heap is so small that it would be collected every few calls. This counts
	// as part of it, and is never touched, so it takes no memory itself.
	defer runtime.KeepAlive(make([]byte, heapBallast))
	c, err := a.configToServe(ctx, flags)
	if err != nil {
		return err
	}
	attached := isTerminal(a.stdin) && !signal.Ignored(syscall.SIGHUP) // nohup ignores it
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	s := &serving{app: a, flags: flags, console: a.stdout}
	if flags.stdio {
		s.console = a.stderr
	}
	logger, closeLog, err := flags.openLog(s.console, c)
	if err != nil {
		return err
	}
	defer closeLog()

	watch := &reloader{serving: s, inForce: c, accept: a.acceptTrusted(c), attached: attached}
	opts := hostmcp.Options{Logger: logger, Verbosity: min(flags.verbosity, maxVerbosity), Accept: watch.judge}
	if s.desk, err = openDesk(c); err != nil {
		a.warnf("calls that need approval will be refused: %v", err)
	} else {
		opts.Approver = s.desk
		defer s.desk.Close()
	}
	if s.server, err = a.newServer(c, opts); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.server.Close()) }()
	s.log = masklog.New(logger, s.server.Gate().Masker())

	var listeners []net.Listener
	if !flags.stdio {
		listeners, err = s.server.Listen(ctx)
		if _, refusedBySystem := errors.AsType[*net.OpError](err); refusedBySystem {
			return err
		} else if err != nil {
			return usageError{err}
		}
	}
	s.announce(c, listeners)

	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	helpers.Go(func() { s.reportContainers(ctx, c) })
	helpers.Go(func() { watch.run(ctx, hangUps); stop() })
	if flags.stdio {
		return s.server.ServeStdio(ctx, a.stdin, a.stdout)
	}
	helpers.Go(func() { s.prompt(ctx) })
	return s.server.Serve(ctx, listeners...)
}

// configToServe returns the trusted config with the flags applied, once any
// review of scripts is over.
func (a *app) configToServe(ctx context.Context, flags *serveFlags) (*config, error) {
	c, err := a.readConfig(forAgent)
	if err != nil {
		return nil, err
	}
	flagged := *c
	if err := flags.apply(&flagged.Config); err != nil {
		return nil, err
	}
	if err := a.requireTrust(ctx, c); err != nil {
		return nil, err
	}
	if flags.sync {
		err = a.syncScripts(ctx, c, false)
	}
	return &flagged, err
}

func openDesk(c *config) (*approvals.Desk, error) {
	dir, err := c.state.Subdir(desksDir)
	if err != nil {
		return nil, err
	}
	return approvals.Open(dir)
}

// prompt asks about approvals whenever serve has the terminal, which it can lose
// and regain through the shell's job control.
func (s *serving) prompt(ctx context.Context) {
	for ctx.Err() == nil && isTerminal(s.stdin) {
		if s.prompts() {
			approvals.Prompt{Source: s.desk, Lines: s.lines(ctx), Out: s.stderr, By: person()}.Run(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(minRest):
		}
	}
}

// prompts reports whether approvals are asked for in serve's own terminal.
func (s *serving) prompts() bool { return s.desk != nil && !s.flags.stdio && s.canAsk() }
