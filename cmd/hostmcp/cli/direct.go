package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/approvals"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// directName is the client of direct commands, in the audit log.
const directName = "hostmcp-cli"

// direct is the toolbox of a gate in this process.
type direct struct{ *hostmcp.Server }

func (d direct) Call(ctx context.Context, tool string, args any) (string, error) {
	result, err := d.Server.Call(gate.WithCaller(ctx, gate.Caller{Client: directName, ShowHostPaths: true}), tool, args)
	if err == nil && result.IsError {
		err = errors.New(result.Text)
	}
	return result.Text, err
}

// directCommands are those that use containers from the host, with no server.
func (a *app) directCommands() []*cobra.Command {
	// The config is read once, so the toolbox and the current container agree on it.
	var c *config
	s := side{app: a, prefix: "hostmcp", current: func() (string, error) { return currentContainer(c) }}
	s.open = func(ctx context.Context, attended bool) (_ toolbox, err error) {
		if c, err = a.readConfig(forPerson); err != nil {
			return nil, err
		}
		return a.openDirect(ctx, c, attended)
	}
	return []*cobra.Command{s.listCommand(), s.logsCommand(), s.statsCommand(), s.inspectCommand(), s.execCommand(), s.useCommand()}
}

func (a *app) openDirect(ctx context.Context, c *config, attended bool) (toolbox, error) {
	var opts hostmcp.Options
	if attended { // otherwise newServer refuses what is not trusted
		if err := a.requireTrust(ctx, c); err != nil {
			return nil, err
		}
		if a.canAsk() {
			opts.Approver = terminalApprover{a}
		}
	}
	c.Limits.MaxResultBytes = wholeBytes
	server, err := a.newServer(c, opts)
	if err != nil {
		return nil, err
	}
	return direct{server}, nil
}

// terminalApprover asks the person who typed the command.
type terminalApprover struct{ *app }

func (t terminalApprover) Approve(ctx context.Context, q gate.Question) (gate.Answer, error) {
	fmt.Fprint(t.stderr, approvals.Describe(q))
	granted, err := t.confirm(ctx, "Run it?")
	return gate.Answer{Granted: granted, By: person()}, err
}

const currentIsOff = "cli.current_container.enabled is false"

func currentContainer(c *config) (string, error) {
	if c.NoCurrentContainer {
		return "", usagef("name a container: there is no current one, as %s", currentIsOff)
	}
	name, err := c.state.Current()
	if err == nil && name == "" {
		err = usagef("name a container, or choose a current one with `hostmcp use CONTAINER`")
	}
	return name, err
}

func (s side) useCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "use [CONTAINER]",
		Short:             "Choose the container that logs, stats, inspect and exec default to",
		Example:           s.examples("use api", "use          # show it", "use --clear"),
		Args:              takes(0, 1),
		ValidArgsFunction: completeFirst(s.containerNames),
	}
	forget := cmd.Flags().Bool("clear", false, "have no current container")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := s.readConfig(forPerson)
		switch {
		case err != nil:
			return err
		case *forget && len(args) > 0:
			return usagef("give a container or --clear, not both")
		case *forget:
			return s.setCurrent(c, "")
		case c.NoCurrentContainer:
			return fmt.Errorf("the current container is disabled: %s in %s", currentIsOff, c.path)
		case len(args) > 0:
			return s.use(cmd.Context(), c, args[0])
		}
		name, err := c.state.Current()
		if err == nil {
			s.printCurrent(name)
		}
		return err
	}
	return cmd
}

// use stores the real name of a container that exists and is allowed.
func (a *app) use(ctx context.Context, c *config, name string) error {
	tools, err := a.openDirect(ctx, c, true)
	if err != nil {
		return err
	}
	defer tools.Close()
	found, _, err := fetch[inspection](ctx, tools, "inspect_container", about{Container: name})
	switch {
	case errors.Is(err, dockerx.ErrUnavailable):
		a.warnf("the engine does not answer, so %s may not exist", name)
	case err != nil:
		return err
	default:
		name = strings.TrimPrefix(found.Name, "/")
	}
	return a.setCurrent(c, name)
}

func (a *app) setCurrent(c *config, name string) error {
	err := c.state.SetCurrent(name)
	if err == nil {
		a.printCurrent(name)
	}
	return err
}

func (a *app) printCurrent(name string) {
	if name == "" {
		a.printf("No current container is set.")
	} else {
		a.printf("Current container: %s", name)
	}
}
