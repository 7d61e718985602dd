package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

var errDeclined = errors.New("not trusted: nothing has changed")

// requireTrust asks about an untrusted config on a terminal, and otherwise refuses it.
func (a *app) requireTrust(ctx context.Context, p *hostmcp.Project) error {
	err := p.CheckTrust()
	if errors.Is(err, hostmcp.ErrUntrusted) && a.canAsk() {
		return a.askTrust(ctx, a.stderr, p, false)
	}
	return err
}

// askTrust shows what is new on out, and records it if the person agrees.
func (a *app) askTrust(ctx context.Context, out io.Writer, p *hostmcp.Project, yes bool) error {
	review, err := asUsage(p.Review())
	if err != nil {
		return err
	}
	text := paintReview(out, review.String()+nestingWarning(p))
	if _, err := io.WriteString(out, text); err != nil {
		return fmt.Errorf("show the config: %w", err) // what was not shown must not be trusted
	}
	if !yes {
		// The question gives the length, in case the start has scrolled out of sight.
		if yes, err = a.confirm(ctx, fmt.Sprintf("Trust this (%s shown)?", phrase.Count(strings.Count(text, "\n"), "line"))); err != nil {
			return err
		}
	}
	if !yes {
		return errDeclined
	}
	return review.Trust()
}

// nestingWarning tells of a new config inside another project, where it may have been planted.
func nestingWarning(p *hostmcp.Project) string {
	cfg := p.Config()
	registry, dir := registryOf(&cfg), configpath.ProjectOf(p.Path())
	if dir == "" || !p.HasFile() || registry.State.Knows(p.Path()) {
		return ""
	}
	if outer := registry.Around(dir); outer != "" {
		return termsafe.Line("Warning: this config is inside the project "+outer+", whose agent may have written it") + "\n"
	}
	return ""
}

// paintReview colours a review's headings, warnings and changed lines.
func paintReview(out io.Writer, review string) string {
	lines := strings.Split(review, "\n")
	for i, line := range lines {
		switch quoted, _ := strings.CutPrefix(line, "  | "); {
		case strings.HasPrefix(quoted, "+"):
			lines[i] = "  | " + paint(out, green, quoted)
		case strings.HasPrefix(quoted, "-"):
			lines[i] = "  | " + paint(out, red, quoted)
		case strings.HasPrefix(line, "Warning:"):
			lines[i] = paint(out, yellow, "Warning:") + strings.TrimPrefix(line, "Warning:")
		case line != "" && line[0] != ' ' && !strings.HasPrefix(line, "Workspace:"):
			lines[i] = paint(out, bold, line)
		}
	}
	return strings.Join(lines, "\n")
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
	p, err := a.openProject(forAgent)
	if err != nil {
		return err
	}
	if err := a.trustProject(ctx, p, yes); err != nil {
		return err
	}
	if p.HasFile() {
		a.warnIfUnservable(ctx, p)
	}
	return nil
}

func (a *app) trustProject(ctx context.Context, p *hostmcp.Project, yes bool) error {
	switch err := p.CheckTrust(); {
	case errors.Is(err, hostmcp.ErrUntrusted):
		err = a.askTrust(ctx, a.stdout, p, yes)
		if errors.Is(err, errDeclined) && !isTerminal(a.stdin) {
			return fmt.Errorf("%w; with no terminal, pipe in \"y\" or pass --yes", err)
		} else if err == nil {
			a.printf("Trusted. Running servers reload it by themselves.")
		}
		return err
	case err != nil:
		return err
	case !p.HasFile():
		a.printf("There is no config at %s, and the built-in default needs no trust.", p.Path())
	case p.Exempt():
		if _, err := asUsage(p.Review()); err != nil {
			return err
		}
		a.printf("%s is out of the agent's reach, and needs no trust. Running servers reload it now.", p.Path())
		return p.TrustFile() // which tells them that the edit is finished
	default:
		a.printf("%s is trusted already.", p.Path())
	}
	return nil
}
