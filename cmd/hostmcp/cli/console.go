package cli

import (
	"context"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/console"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/operator/state"
)

func (a *app) consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Oversee every running server from a web page",
		Long: `Serve a page on 127.0.0.1 with the waiting questions, the activity, the running jobs
and the changes to review, for every running server. Ctrl-C stops it.

The first line of output is a link that signs one browser tab in. Keep it from the
agent: whoever opens it can approve calls. Press Enter for another.`,
		Example: examples(`
  hostmcp console
  hostmcp console --no-open --port 18099   # for an SSH tunnel`),
		Args: takes(0, 0),
	}
	port := cmd.Flags().Int("port", 0, "listen on this `PORT` (default: a free one, which is safer)")
	noOpen := cmd.Flags().Bool("no-open", false, "print the link, and do not open a browser")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *port < 0 || *port > math.MaxUint16 {
			return usagef("--port must be from 0 to %d, not %d", math.MaxUint16, *port)
		}
		return a.console(cmd.Context(), *port, !*noOpen)
	}
	return cmd
}

func (a *app) console(ctx context.Context, port int, openBrowser bool) error {
	dir, err := stateDir()
	if err != nil {
		return err
	}
	servers, err := desks()
	if err != nil {
		return err
	}
	outliveTerminal()
	c, err := console.Listen(console.Options{
		Port: port, Servers: &control.Poller{Directory: servers}, State: state.At(dir), By: person(),
		SignedIn: func() { a.notef("A browser tab has signed in. If it is not yours, press Ctrl-C.") },
	})
	if err != nil {
		return err
	}
	link := c.NewLink()
	a.printf("%s", link)
	a.notef("The link works once, within %.0f minutes. Press Enter for a new one, or Ctrl-C to stop.", console.LinkLifetime.Minutes())
	if openBrowser {
		c.OpenBrowser(link, func(err error) { a.warnf("%v. Open the link yourself.", err) })
	}
	go a.printLinks(ctx, c)
	return c.Serve(ctx)
}

// printLinks prints a new link for each line of input. A terminal's input ends
// while the console is in the background, and resumes in the foreground.
func (a *app) printLinks(ctx context.Context, c *console.Console) {
	for ctx.Err() == nil {
		for range a.lines(ctx) {
			a.printf("%s", c.NewLink())
		}
		if !isTerminal(a.stdin) {
			return
		}
		time.Sleep(terminalPoll)
	}
}
