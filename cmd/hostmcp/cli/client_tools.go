package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/remote"
	"github.com/hostmcp/hostmcp/hosttools"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

const (
	// engineGraceSeconds is how long Docker lets a container take to stop.
	engineGraceSeconds = 10
	maxGraceSeconds    = 3600
	// usualServerWait is how long a server lets a call run before it answers.
	usualServerWait = 45 * time.Second
	// maxArgumentBytes is the largest request that a server reads.
	maxArgumentBytes = 16 << 20
)

// onAnyContainer completes a command that is about one container, or all.
func (s commandSet) onAnyContainer(cmd *cobra.Command, run func(ctx context.Context, tools toolbox, args containerArgs) error) *cobra.Command {
	cmd.Use, cmd.Args, cmd.ValidArgsFunction = cmd.Use+" [CONTAINER]", takes(0, 1), completeFirst(s.containerNames)
	cmd.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
		return run(ctx, tools, whole(strings.Join(args, "")))
	})
	return cmd
}

type allowedCommands struct {
	Container           string              `json:"container"`
	Allowed             []string            `json:"allowed_commands"`
	Dangerous           []string            `json:"dangerous_commands"`
	Containers          map[string][]string `json:"containers"`
	DangerousContainers map[string][]string `json:"dangerous_containers"`
	Rules               []commandRule       `json:"rules"`
	Note                string              `json:"note"`
}

type commandRule struct {
	Effect                      string
	Containers, Commands, Paths []string
}

func (s commandSet) commandsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "commands",
		Short:   "List the commands that exec may run",
		Example: s.examples("commands", "commands api"),
	}
	asJSON := jsonFlag(cmd)
	return s.onAnyContainer(cmd, func(ctx context.Context, tools toolbox, args containerArgs) error {
		return show(ctx, s.app, tools, "get_allowed_commands", args, *asJSON, func(c allowedCommands) error {
			if c.Container != "" {
				c.Containers, c.DangerousContainers = map[string][]string{c.Container: c.Allowed}, map[string][]string{c.Container: c.Dangerous}
			}
			defer s.notef("%s", c.Note)
			return s.printTable([]string{"CONTAINER", "LIST", "COMMAND"},
				slices.Concat(commandRows("whitelist", c.Containers), commandRows("dangerous", c.DangerousContainers), ruleRows(c.Rules)))
		})
	})
}

func commandRows(list string, commands map[string][]string) (rows [][]string) {
	for _, container := range slices.Sorted(maps.Keys(commands)) {
		for _, command := range commands[container] {
			rows = append(rows, []string{container, list, command})
		}
	}
	return rows
}

func ruleRows(rules []commandRule) (rows [][]string) {
	for _, rule := range rules {
		for _, command := range rule.Commands {
			if len(rule.Paths) > 0 {
				command += " (on " + strings.Join(rule.Paths, ", ") + ")"
			}
			rows = append(rows, []string{strings.Join(rule.Containers, ", "), rule.Effect, command})
		}
	}
	return rows
}

type blockedPaths struct {
	Own []blockedPath `json:"blocked_paths"`
	All []blockedPath `json:"all_blocked_paths"`
}

type blockedPath struct{ Container, Pattern, Reason, Source string }

func (s commandSet) blockedPathsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "blocked-paths",
		Short:   "List the paths that cannot be read, and why",
		Example: s.examples("blocked-paths", "blocked-paths api"),
	}
	asJSON := jsonFlag(cmd)
	return s.onAnyContainer(cmd, func(ctx context.Context, tools toolbox, args containerArgs) error {
		return show(ctx, s.app, tools, "get_blocked_paths", args, *asJSON, func(paths blockedPaths) error {
			var rows [][]string
			for _, p := range append(paths.Own, paths.All...) {
				rows = append(rows, []string{p.Container, p.Pattern, p.Reason, p.Source})
			}
			return s.printTable([]string{"CONTAINER", "PATTERN", "REASON", "SOURCE"}, rows)
		})
	})
}

// lifecycleCommand makes start, stop or restart. On the last two, --timeout is the grace period.
func (c *client) lifecycleCommand(s commandSet, verb string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb,
		Short:   strings.ToUpper(verb[:1]) + verb[1:] + " a container, if permissions.lifecycle is on",
		Example: s.examples(verb + " api"),
	}
	var args struct {
		containerArgs
		Timeout *uint `json:"timeout,omitempty"`
	}
	if verb != "start" {
		cmd.Example = s.examples(verb+" api", verb+" api --timeout 60")
		grace := cmd.Flags().Uint("timeout", engineGraceSeconds, "`SECONDS` that it gets to stop before it is killed")
		cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
			if *grace > maxGraceSeconds {
				return fmt.Errorf("--timeout is at most %d seconds", maxGraceSeconds)
			}
			if c.slack = time.Duration(*grace) * time.Second; cmd.Flags().Changed("timeout") {
				args.Timeout = grace
			}
			return nil
		}
	}
	return s.onContainer(cmd, func(ctx context.Context, tools toolbox, container string) error {
		args.Container = container
		text, err := tools.Call(ctx, verb+"_container", args)
		if err == nil {
			outcome, _, _ := strings.Cut(text, "\n") // the rest names a tool, for a model
			s.printf("%s", outcome)
		}
		return err
	})
}

type scriptList struct{ Tools []hosttools.Script }

type scriptArgs struct {
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`
}

func (s commandSet) hostToolsCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the approved scripts", Example: s.examples("host-tools list"), Args: takes(0, 0)}
	listJSON := jsonFlag(list)
	list.RunE = s.with(func(ctx context.Context, tools toolbox, _ []string) error {
		return show(ctx, s.app, tools, "list_host_tools", whole(""), *listJSON, func(scripts scriptList) error {
			var rows [][]string
			for _, script := range scripts.Tools {
				rows = append(rows, []string{script.Name, script.Description})
			}
			return s.printTable([]string{"NAME", "DESCRIPTION"}, rows)
		})
	})

	info := &cobra.Command{Use: "info NAME", Short: "Show a script's usage", Example: s.examples("host-tools info build.sh"), Args: takes(1, 1)}
	infoJSON := jsonFlag(info)
	info.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
		return show(ctx, s.app, tools, "get_host_tool_info", scriptArgs{Name: args[0]}, *infoJSON, s.printScript)
	})

	run := &cobra.Command{
		Use:     "run NAME [ARGUMENT...]",
		Short:   "Run a script on the host, and exit with its status",
		Example: s.examples("host-tools run build.sh", "host-tools run build.sh -- --release"),
		Args:    takes(1, -1),
	}
	var quiet bool
	quietFlag(run, &quiet)
	run.RunE = s.with(func(ctx context.Context, tools toolbox, args []string) error {
		return s.runJob(ctx, tools, "run_host_tool", struct {
			scriptArgs
			streamed
		}{scriptArgs: scriptArgs{args[0], args[1:]}}, !quiet)
	})

	info.ValidArgsFunction, run.ValidArgsFunction = completeFirst(s.scriptNames), completeFirst(s.scriptNames)
	return group("host-tools", "List and run the scripts that are approved on the host", s.examples("host-tools list", "host-tools run build.sh"), list, info, run)
}

func (a *app) printScript(script hosttools.Script) error {
	a.printField("Name", script.Name)
	a.printField("Description", script.Description)
	if script.Usage != "" {
		a.printField("Usage", strings.Split(script.Usage, "\n")...)
	}
	if len(script.Examples) > 0 {
		a.printField("Examples", script.Examples...)
	}
	if len(script.Pinned) > 0 {
		a.printField("Pinned", script.Pinned...)
	}
	if script.TimeoutSeconds > 0 {
		a.printField("Timeout", phrase.Count(script.TimeoutSeconds, "second"))
	}
	return nil
}

func (s commandSet) scriptNames(cmd *cobra.Command) (names []string) {
	for _, script := range completions[scriptList](cmd, s, "list_host_tools").Tools {
		names = append(names, cobra.CompletionWithDesc(termsafe.Line(script.Name), termsafe.Line(script.Description)))
	}
	return names
}

// serverTools lists the tools that the server offers.
func (c *client) serverTools(ctx context.Context) ([]remote.Tool, error) {
	session, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.Tools(ctx)
}

func (c *client) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the server's tools, for call",
		Example: examples(`
  hostmcp client tools
  hostmcp client tools --json | jq '.[] | select(.name == "read_file").inputSchema'`),
		Args: takes(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tools, err := c.serverTools(cmd.Context())
		if err != nil {
			return err
		} else if *asJSON {
			return c.printJSON(tools)
		}
		var rows [][]string
		for _, tool := range tools {
			rows = append(rows, []string{tool.Name, tool.Description})
		}
		return c.printTable([]string{"NAME", "DESCRIPTION"}, rows)
	}
	return cmd
}

func (c *client) toolNames(cmd *cobra.Command) (names []string) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	tools, _ := c.serverTools(ctx)
	for _, tool := range tools {
		names = append(names, termsafe.Line(tool.Name))
	}
	return names
}

func (c *client) callCommand(s commandSet) *cobra.Command {
	return &cobra.Command{
		Use:   "call TOOL [JSON|-]",
		Short: "Call any tool, and print its answer as an agent gets it",
		Example: s.examples(`call read_file '{"container": "api", "path": "/etc/hostname"}'`,
			"call get_security_policy", "call docker_write_file - < arguments.json"),
		Args:              takes(1, 2),
		ValidArgsFunction: completeFirst(c.toolNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := c.readArguments(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			if c.givenTimeout() == "" {
				c.slack = usualServerWait
			}
			return s.with(func(ctx context.Context, tools toolbox, _ []string) error {
				text, err := tools.Call(ctx, args[0], arguments)
				if refusal, ok := errors.AsType[remote.ToolError](err); ok {
					return errors.Join(printText(c.stderr, string(refusal)), exitStatus(statusFailure))
				} else if err != nil {
					return err
				}
				return printText(c.stdout, text)
			})(cmd, args)
		},
	}
}

// readArguments returns the JSON object in args, which "-" takes from stdin.
func (a *app) readArguments(ctx context.Context, args []string) (_ json.RawMessage, err error) {
	if len(args) == 0 {
		return json.RawMessage("{}"), nil
	}
	text := []byte(args[0])
	if args[0] == "-" {
		if text, err = io.ReadAll(io.LimitReader(interruptible{ctx, a.stdin}, maxArgumentBytes+1)); err != nil {
			return nil, err
		}
	}
	if len(text) > maxArgumentBytes {
		return nil, usagef("the arguments are longer than %d MiB", maxArgumentBytes>>20)
	}
	if !json.Valid(text) || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, usagef(`the arguments must be one JSON object, such as '{"container": "api"}'`)
	}
	return text, nil
}

// printText writes a tool's text, ending in a newline.
func printText(out io.Writer, text string) error {
	to := newScreen(out)
	defer to.finish()
	return to.write(strings.TrimSuffix(text, "\n") + "\n")
}
