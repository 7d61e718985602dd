package cli

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/hosttools"
	"github.com/hostmcp/hostmcp/policy"
)

func (a *app) toolsCommand() *cobra.Command {
	return group("tools", "Review and approve the scripts that the agent may run on the host", `
  hostmcp tools sync
  hostmcp tools list
  hostmcp tools revoke build.sh`,
		a.toolsSyncCommand(), a.toolsListCommand(), a.toolsRevokeCommand())
}

func scriptApprover(p *hostmcp.Project) (*hosttools.Approver, error) {
	cfg, err := p.Config().Resolve()
	if err != nil {
		return nil, usageError{err}
	}
	// The policy's own tests are left out, so that a failing one cannot prevent a revocation.
	cfg.Policy.Tests = nil
	rules, err := asUsage(policy.New(cfg.Policy))
	if err != nil {
		return nil, err
	}
	cfg.HostTools.Blocker = rules.Blocker
	scripts, err := hosttools.NewApprover(cfg.HostTools)
	if err != nil {
		return nil, usagef("host_access.host_tools: %w", err)
	}
	return scripts, nil
}

func (a *app) trustedScripts(ctx context.Context) (*hostmcp.Project, *hosttools.Approver, error) {
	p, err := a.trustedProject(ctx, forAgent)
	if err != nil {
		return nil, nil, err
	}
	scripts, err := scriptApprover(p)
	return p, scripts, err
}

func (a *app) toolsSyncCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Show each new or changed script, and ask whether to approve it",
		Long: `Show each new script whole and each changed one as a difference, and ask whether to
approve it. Exactly the bytes shown are copied out of the agent's reach, and only
that copy runs. The files that a script names with @pin are shown and copied with it.
With no workspace flag, it first asks whether the workspace is right.`,
		Example: examples(`
  hostmcp tools sync --workspace .
  hostmcp tools sync --yes    # only for scripts that you wrote`),
		Args: takes(0, 0),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "answer yes to every question about the workspace and its scripts")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, err := a.trustedProject(cmd.Context(), forAgent)
		if err != nil {
			return err
		}
		if named := a.where.Workspace != "" || a.where.WorkspaceRoot != ""; !named && !*yes {
			a.notef("The workspace is %s.", p.Config().Policy.Workspace)
			if right, err := a.confirm(cmd.Context(), "Review its scripts?"); err != nil {
				return err
			} else if !right {
				a.notef("Nothing has changed. Name the workspace with --workspace DIR.")
				return nil
			}
		}
		return a.syncScripts(cmd.Context(), p, *yes)
	}
	return cmd
}

func (a *app) syncScripts(ctx context.Context, p *hostmcp.Project, yes bool) error {
	scripts, err := scriptApprover(p)
	if err != nil {
		return err
	}
	if !p.Config().Policy.HostTools {
		a.warnf("approved scripts will not run until host_access.host_tools.enabled is true")
	}
	var answers io.Reader = interruptible{ctx, a.stdin}
	if !isTerminal(a.stdin) {
		answers = io.TeeReader(answers, newlinesTo{a.stdout})
	}
	return scripts.Sync(answers, a.stdout, hosttools.SyncOptions{Yes: yes})
}

// newlinesTo passes on only newlines, to end a question's line as a terminal's echo would.
type newlinesTo struct{ out io.Writer }

func (w newlinesTo) Write(p []byte) (int, error) {
	_, err := w.out.Write(bytes.Repeat([]byte("\n"), bytes.Count(p, []byte("\n"))))
	return len(p), err
}

func (a *app) toolsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the scripts: approved, pending, changed or deleted",
		Example: "  hostmcp tools list --json",
		Args:    takes(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, scripts, err := a.trustedScripts(cmd.Context())
		if err != nil {
			return err
		}
		entries, err := scripts.Status()
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(append([]hosttools.Entry{}, entries...))
		}
		return a.printScripts(p, scripts, entries)
	}
	return cmd
}

func (a *app) printScripts(p *hostmcp.Project, scripts *hosttools.Approver, entries []hosttools.Entry) error {
	mode := "only reviewed copies run"
	if !p.Config().Policy.HostTools {
		mode = "off, until host_access.host_tools.enabled is true"
	}
	a.printf("Mode:        %s", mode)
	a.printf("Project ID:  %s", scripts.ProjectID())
	a.printf("Staging:     %s", strings.Join(scripts.StagingDirs(), ", "))
	a.printf("Copies:      %s", scripts.Dir())
	a.printf("")
	if len(entries) == 0 {
		a.printf("No scripts. Put one in the staging directory, and run `%s`.", a.where.Command("tools", "sync"))
		return nil
	}
	var rows [][]string
	for _, entry := range entries {
		status := string(entry.State)
		if entry.Common {
			status += " (common)"
		}
		rows = append(rows, []string{entry.Name, status, cmp.Or(entry.Problem, entry.Description)})
	}
	return a.printTable([]string{"NAME", "STATE", "DESCRIPTION"}, rows)
}

func (a *app) toolsRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME",
		Short:             "Withdraw a script's approval at once",
		Example:           "  hostmcp tools revoke build.sh",
		Args:              takes(1, 1),
		ValidArgsFunction: completeFirst(a.approvedScripts),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, scripts, err := a.trustedScripts(cmd.Context())
			if err != nil {
				return err
			}
			if err := scripts.Revoke(args[0]); err != nil {
				return err
			}
			a.printf("Withdrew %s.", args[0])
			return nil
		},
	}
}

// approvedScripts completes a name. It cannot ask for trust, so without it there are none.
func (a *app) approvedScripts(*cobra.Command) (names []string) {
	p, err := a.openProject(forAgent)
	if err != nil || p.CheckTrust() != nil {
		return nil
	}
	scripts, err := scriptApprover(p)
	if err != nil {
		return nil
	}
	approved, _ := scripts.Scripts()
	for _, script := range approved {
		names = append(names, script.Name)
	}
	return names
}
