package cli

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// desksDir is where, in the state directory, each server has its approval socket.
const desksDir = "approvals"

func desks() (control.Directory, error) {
	dir, err := stateDir()
	return control.Directory(filepath.Join(dir, desksDir)), err
}

// person names whoever answers, for the audit log.
func person() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "unknown"
}

func (a *app) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "Show the calls that wait for a human, on every running server",
		Example: examples(`
  hostmcp approvals
  hostmcp approvals --watch
  hostmcp approvals --json | jq -r '.[].id'`),
		Args: takes(0, 0),
	}
	asJSON := jsonFlag(cmd)
	watch := cmd.Flags().Bool("watch", false, "ask about each call as it comes, until Ctrl-C")
	cmd.MarkFlagsMutuallyExclusive("json", "watch")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		servers, err := desks()
		if err != nil {
			return err
		}
		if !*watch {
			return a.listApprovals(ctx, servers, *asJSON)
		}
		a.notef("Waiting for calls that need approval. Ctrl-C stops.")
		var source control.Source = servers
		if isTerminal(a.stdout) {
			source = control.WithBell(servers, a.stdout)
		}
		control.Prompt{Source: source, Lines: a.lines(ctx), Out: a.stdout, By: person()}.Run(ctx)
		if ctx.Err() == nil {
			a.notef("The input has ended. With no terminal, use `hostmcp approvals` and `hostmcp approve ID`.")
		}
		return nil
	}
	return cmd
}

// listApprovals prints what it could get even if a server did not answer, and then fails.
func (a *app) listApprovals(ctx context.Context, servers control.Directory, asJSON bool) error {
	questions, err := servers.Pending(ctx)
	if asJSON {
		return errors.Join(a.printJSON(questions), err)
	}
	for _, question := range questions {
		fmt.Fprintln(a.stdout, control.Describe(question))
	}
	if len(questions) > 0 {
		a.printf("Answer with `hostmcp approve ID` or `hostmcp deny ID`.")
	} else if err == nil {
		a.printf("No approvals are pending.")
	}
	return err
}

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let a waiting call run",
		Long: `Let a waiting call run: once, or with --for as often as it is repeated in that time.
The grant holds only for that caller and those exact arguments.

--always also adds the narrowest rule that allows the call to the config, and shows it.`,
		Example: examples(`
  hostmcp approve ID
  hostmcp approve ID --for 15m
  hostmcp approve ID --always`),
		Args:              takes(1, 1),
		ValidArgsFunction: completeFirst(pendingIDs),
	}
	period := cmd.Flags().Duration("for", 0, "allow repeats of the call for this `TIME`, at most 24h")
	always := cmd.Flags().Bool("always", false, "add a rule for this call to the config")
	cmd.MarkFlagsMutuallyExclusive("for", "always")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *always {
			return a.approveAlways(cmd.Context(), args[0])
		}
		if cmd.Flags().Changed("for") && (*period <= 0 || *period > control.MaxGrant) {
			return usagef("--for must be above 0 and at most 24h, not %s", *period)
		}
		outcome := "Approved for one run."
		if *period > 0 {
			outcome = fmt.Sprintf("Approved for %s.", *period)
		}
		return a.answer(cmd.Context(), args[0], gate.Answer{Granted: true, For: *period}, outcome)
	}
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deny ID",
		Short: "Refuse a waiting call",
		Example: examples(`
  hostmcp deny ID
  hostmcp deny ID --reason 'use the staging database'`),
		Args:              takes(1, 1),
		ValidArgsFunction: completeFirst(pendingIDs),
	}
	reason := cmd.Flags().String("reason", "", "tell the agent why, in `TEXT`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.answer(cmd.Context(), args[0], gate.Answer{Reason: *reason}, "Denied.")
	}
	return cmd
}

func (a *app) answer(ctx context.Context, id string, answer gate.Answer, outcome string) error {
	answer.By = person()
	return a.settle(ctx, id, func(servers control.Directory) (string, error) {
		return outcome, servers.Answer(ctx, id, answer)
	})
}

func (a *app) approveAlways(ctx context.Context, id string) error {
	return a.settle(ctx, id, func(servers control.Directory) (string, error) {
		rule, err := servers.Always(ctx, id)
		if err != nil {
			return "", err
		}
		if rule.Problem != "" {
			return "", fmt.Errorf("--always is not offered: %s\nThe call still waits: approve it without --always, or deny it", rule.Problem)
		}
		return paintReview(a.stdout, rule.Text) + "Approved, and the rule is added.", servers.Accept(ctx, rule.ID, person())
	})
}

// settle answers a question with send, and prints the outcome that send returns. It
// shows the question too, since the id may have come from the agent with a story of its own.
func (a *app) settle(ctx context.Context, id string, send func(control.Directory) (outcome string, err error)) error {
	servers, err := desks()
	if err != nil {
		return err
	}
	var outcome string
	question, err := servers.Question(ctx, id)
	if err == nil {
		outcome, err = send(servers)
	}
	if errors.Is(err, control.ErrNotPending) {
		return fmt.Errorf("%.80q: %w\nIt may have been answered, or have expired: see `hostmcp approvals`", id, err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, control.Describe(question)+outcome)
	return nil
}

func pendingIDs(cmd *cobra.Command) (ids []string) {
	servers, err := desks()
	if err != nil {
		return nil
	}
	questions, _ := servers.Pending(cmd.Context())
	for _, question := range questions {
		ids = append(ids, cobra.CompletionWithDesc(question.ID, question.Tool+" by "+question.Caller))
	}
	return ids
}
