package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

const runsHelp = `
Give the command as one quoted argument, or as words, with -- before them if any starts with a dash.
There is no shell. Output streams, Ctrl-C stops the command, and its exit status becomes this one's.`

// execFlags are the flags of a command that runs another.
type execFlags struct{ dangerously, quiet bool }

func addExecFlags(cmd *cobra.Command) *execFlags {
	f := new(execFlags)
	cmd.Flags().BoolVar(&f.dangerously, "dangerously", false, "judge it by the dangerous list in place of the whitelist")
	quietFlag(cmd, &f.quiet)
	return f
}

func quietFlag(cmd *cobra.Command, quiet *bool) {
	cmd.Flags().BoolVarP(quiet, "quiet", "q", false, "print only the command's output, with no Exit Code line")
}

// runCommand has a tool run words, in a container unless that is "".
func (a *app) runCommand(ctx context.Context, tools toolbox, tool, container string, words []string, flags *execFlags) error {
	// The first word may be a command line. The user's shell has split the rest already.
	command := words[0]
	if len(words) > 1 {
		command += " " + shell.Join(words[1:])
	}
	return a.runJob(ctx, tools, tool, struct {
		containerArgs
		streamed
		Command     string `json:"command"`
		Dangerously bool   `json:"dangerously,omitempty"`
	}{containerArgs: containerArgs{Container: container}, Command: command, Dangerously: flags.dangerously}, !flags.quiet)
}

// execCommand takes its container from a flag where there can be a current one,
// and otherwise from its first argument.
func (s commandSet) execCommand() *cobra.Command {
	cmd := &cobra.Command{Short: "Run an allowed command in a container"}
	cmd.Long = cmd.Short + ".\n" + runsHelp
	flags := addExecFlags(cmd)
	if s.current == nil {
		cmd.Use, cmd.Args, cmd.ValidArgsFunction = "exec CONTAINER COMMAND...", takes(2, -1), completeFirst(s.containerNames)
		cmd.Example = s.examples(`exec api "npm test"`, "exec api --dangerously -- tail -n 20 /var/log/app.log")
		cmd.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
			return s.runCommand(ctx, tools, "exec_command", args[0], args[1:], flags)
		})
		return cmd
	}
	cmd.Use, cmd.Args, cmd.ValidArgsFunction = "exec COMMAND...", takes(1, -1), cobra.NoFileCompletions
	cmd.Example = s.examples("exec -c api npm test", "exec -c api --dangerously -- tail -n 20 /var/log/app.log")
	container := cmd.Flags().StringP("container", "c", "", "the `CONTAINER` (default: the one chosen with use)")
	_ = cmd.RegisterFlagCompletionFunc("container", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return s.containerNames(cmd), cobra.ShellCompDirectiveNoFileComp
	})
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) (err error) {
		if *container == "" {
			if *container, err = s.current(); err != nil {
				return err
			}
		}
		return s.runCommand(ctx, tools, "exec_command", *container, args, flags)
	})
	return cmd
}

func (s commandSet) hostExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "host-exec COMMAND...",
		Short:   "Run an allowed command on the host",
		Example: s.examples(`host-exec "df -h"`, "host-exec -- git status --short"),
		Args:    takes(1, -1),
	}
	cmd.Long = cmd.Short + ".\n" + runsHelp
	flags := addExecFlags(cmd)
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
		return s.runCommand(ctx, tools, "exec_host_command", "", args, flags)
	})
	return cmd
}
