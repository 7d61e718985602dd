package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

// stackArgs are the arguments of a tool that looks at several containers.
type stackArgs struct {
	Containers []string `json:"containers,omitempty"`
	Since      string   `json:"since,omitempty"`
	Until      string   `json:"until,omitempty"`
	MaxBytes   int      `json:"max_bytes,omitempty"`
}

func (s commandSet) diagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "diagnose [CONTAINER...]",
		Short:   "Say what is wrong with each container, worst first",
		Example: s.examples("diagnose", "diagnose api db --since 1h"),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return s.containerNames(cmd), cobra.ShellCompDirectiveNoFileComp
		},
	}
	since := cmd.Flags().String("since", "", "read the logs from a `TIME`, or an age such as 15m (default the last 10,000 lines)")
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, containers []string) error {
		return s.printReport(ctx, tools, "diagnose", stackArgs{Containers: containers, Since: *since})
	})
	return cmd
}

// printReport prints a tool's text, which quotes what containers have logged.
func (a *app) printReport(ctx context.Context, tools toolbox, tool string, args any) error {
	text, err := tools.Call(ctx, tool, args)
	if err == nil {
		fmt.Fprintln(a.stdout, termsafe.Text(strings.TrimSpace(text)))
	}
	return err
}

// withSummary gives the logs command its --summary flag, with which it takes any number of containers.
func (s commandSet) withSummary(cmd *cobra.Command, since, until *string) *cobra.Command {
	const summaryBytes = 64 << 10
	summary := cmd.Flags().Bool("summary", false, "group the lines of the named containers, or of all, by kind")
	cmd.MarkFlagsMutuallyExclusive("summary", "follow")
	cmd.MarkFlagsMutuallyExclusive("summary", "tail")
	checkOne, printLog := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *summary {
			return nil
		}
		return checkOne(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*summary {
			return printLog(cmd, args)
		}
		return s.with(func(ctx context.Context, tools toolbox, containers []string) error {
			return s.printReport(ctx, tools, "summarize_logs", stackArgs{containers, *since, *until, summaryBytes})
		})(cmd, args)
	}
	return cmd
}

func (s commandSet) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait",
		Short:   "Wait until a container is running, healthy or exited, or has logged a line",
		Example: s.examples("wait db --until healthy", "wait api --until log --pattern 'listening on'"),
	}
	var args struct {
		containerArgs
		streamed
		Until   string `json:"until"`
		Pattern string `json:"pattern,omitempty"`
		Regex   bool   `json:"regex,omitempty"`
		Since   string `json:"since,omitempty"`
		Timeout uint   `json:"timeout_seconds"`
	}
	flags := cmd.Flags()
	flags.StringVar(&args.Until, "until", "running", "the `CONDITION`: running, healthy, exited or log")
	flags.StringVar(&args.Pattern, "pattern", "", "for log, the `TEXT` to wait for, in any case")
	flags.BoolVar(&args.Regex, "regex", false, "read the pattern as a Go regular expression")
	flags.StringVar(&args.Since, "since", "", "for log, count lines from a `TIME` or age (default the last start)")
	flags.UintVar(&args.Timeout, "timeout", 120, "`SECONDS` to wait, at most 3600")
	return s.onContainer(cmd, func(ctx context.Context, tools toolbox, container string) error {
		args.Container = container
		return s.runJob(ctx, tools, "wait_for", args, false)
	})
}
