package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/realpath"
	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/policy"
)

var errDeclined = errors.New("not trusted: nothing has changed")

// trustedConfig returns the config that a command may act on.
func (a *app) trustedConfig(ctx context.Context, who audience) (*config, error) {
	c, err := a.readConfig(who)
	if err != nil {
		return nil, err
	}
	return c, a.requireTrust(ctx, c)
}

// requireTrust asks about an untrusted config on a terminal, and otherwise refuses it.
func (a *app) requireTrust(ctx context.Context, c *config) error {
	r, err := c.verdict()
	switch {
	case err != nil || r.Status == state.Trusted:
		return err
	case !a.canAsk():
		return a.untrusted(c, r.Verdict)
	}
	return a.askTrust(ctx, a.stderr, c, r, false)
}

// review is a config with the rules that it imports now, and how they differ
// from what was trusted.
type review struct {
	state.Verdict
	snapshot state.Snapshot
}

// verdict imports the workspace's deny rules, and compares them and the file
// with what was trusted.
func (c *config) verdict() (review, error) {
	imported, err := c.imported()
	if err != nil {
		return review{}, err
	}
	return c.compare(imported)
}

func (c *config) imported() ([]string, error) {
	paths := c.Policy.BlockedPaths
	paths.Workspace, paths.Home = c.Policy.Workspace, c.Policy.Home
	blocker, err := policy.NewPathBlocker(paths)
	if err != nil {
		return nil, usageError{err}
	}
	return blocker.Imported(), nil
}

func (c *config) compare(imported []string) (r review, err error) {
	if err := c.checkStateIsPrivate(); err != nil {
		return r, err
	}
	r.snapshot = state.Snapshot{
		Path: c.path, Workspace: c.Policy.Workspace, Config: c.data,
		Imported: imported, Absent: c.absent, Exempt: c.exempt,
	}
	r.Verdict, err = c.state.CheckTrust(r.snapshot)
	return r, err
}

// checkStateIsPrivate refuses records that the agent could have written. The
// project that holds the file counts too, whatever workspace the file names.
func (c *config) checkStateIsPrivate() error {
	workspaces := []string{c.Policy.Workspace}
	if !c.absent {
		workspaces = append(workspaces, projectOf(c.path))
	}
	for _, workspace := range workspaces {
		if _, err := directory(workspace); err == nil && realpath.Through(workspace, c.StateDir) {
			return usagef("the workspace %s contains the state directory %s, which the agent could then change: use a project's directory as the workspace, or set HOSTMCP_HOME to a place outside it", workspace, c.StateDir)
		}
	}
	return nil
}

// acceptTrusted checks the very rules that are about to come into force, since
// the workspace may have changed after the person was asked.
func (a *app) acceptTrusted(c *config) func(*policy.Evaluator) error {
	return func(rules *policy.Evaluator) error {
		served := *c
		served.Policy.Workspace = rules.Config().Workspace // which a reload does not change
		r, err := served.compare(rules.Blocker().Imported())
		if err == nil && r.Status != state.Trusted {
			err = a.untrusted(c, r.Verdict)
		}
		return err
	}
}

func (a *app) untrusted(c *config, v state.Verdict) error {
	return usagef("%s: review and trust that with `%s`", c.difference(v), a.where.command("trust"))
}

// difference says in one line why a config is not trusted.
func (c *config) difference(v state.Verdict) string {
	switch {
	case v.Status == state.New:
		return fmt.Sprintf("the config %s is new, and not trusted yet", c.path)
	case v.Status == state.Changed && c.absent:
		return fmt.Sprintf("the trusted config %s is gone, and the built-in default would apply", c.path)
	case v.Status == state.Changed:
		return fmt.Sprintf("the config %s has changed since it was trusted", c.path)
	}
	return fmt.Sprintf("the workspace has lost %s (%.300s)", count(len(v.Lost), "imported deny rule"), strings.Join(v.Lost, "; "))
}

// askTrust shows what is new on out, and records it if the person agrees.
func (a *app) askTrust(ctx context.Context, out io.Writer, c *config, r review, yes bool) error {
	rules, err := c.compile()
	if err != nil {
		return err
	}
	text := describeReview(c, r.Verdict, rules.Warnings(), func(shade colour, line string) string { return paint(out, shade, line) })
	if _, err := io.WriteString(out, text); err != nil {
		return fmt.Errorf("show the config: %w", err) // what was not shown must not be trusted
	}
	if !yes {
		// The question gives the length, in case the start has scrolled out of sight.
		if yes, err = a.confirm(ctx, fmt.Sprintf("Trust this (%s shown)?", count(strings.Count(text, "\n"), "line"))); err != nil {
			return err
		}
	}
	if !yes {
		return errDeclined
	}
	return c.state.Trust(r.snapshot)
}

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review a new or changed config, and let it apply",
		Long: `Show a new config whole, or a changed one as a difference, with any imported deny
rule that has gone, and ask whether to trust it. Running servers then reload it.

The agent can write to the workspace, so a config there counts only as init wrote
it or as you trusted it.`,
		Example: examples(`
  hostmcp trust
  hostmcp trust --workspace ~/src/shop
  hostmcp trust --yes    # in a script, for a file that the script wrote`),
		Args: takes(0, 0),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.trust(cmd.Context(), *yes) }
	return cmd
}

func (a *app) trust(ctx context.Context, yes bool) error {
	c, err := a.readConfig(forAgent)
	if err != nil {
		return err
	}
	r, err := c.verdict()
	switch {
	case err != nil:
		return err
	case r.Status != state.Trusted:
		err = a.askTrust(ctx, a.stdout, c, r, yes)
		if errors.Is(err, errDeclined) && !isTerminal(a.stdin) {
			return fmt.Errorf("%w; with no terminal, pipe in \"y\" or pass --yes", err)
		} else if err == nil {
			a.printf("Trusted. Running servers reload it by themselves.")
		}
		return err
	case c.absent:
		a.printf("There is no config at %s, and the built-in default needs no trust.", c.path)
	case c.exempt:
		if _, err := c.compile(); err != nil {
			return err
		}
		a.printf("%s is out of the agent's reach, and needs no trust. Running servers reload it now.", c.path)
		return c.state.Trust(r.snapshot) // which is how they know that the edit is finished
	default:
		a.printf("%s is trusted already.", c.path)
	}
	return nil
}
