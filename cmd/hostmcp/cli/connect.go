package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/connect"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

func (a *app) connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect " + strings.Join(connect.Clients(), "|"),
		Short: "Print the steps that connect an agent, for this config and platform",
		Long: `Print the command or JSON that registers this server with an agent, and the mount,
host entry or token that its sandbox needs. It edits no client's settings.`,
		Example: examples(`
  hostmcp connect claude
  hostmcp connect codex --local
  hostmcp connect vscode --quiet > .vscode/mcp.json`),
		Args:      takes(1, 1),
		ValidArgs: connect.Clients(),
	}
	local := cmd.Flags().Bool("local", false, "the agent runs on this machine, not in a container")
	quiet := cmd.Flags().BoolP("quiet", "q", false, "print only the command or JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		setup, err := a.connectSetup(cmd.Context(), connect.Dials(args[0]))
		if err != nil {
			return err
		}
		setup.Local = *local
		guide, err := connect.Steps(args[0], setup)
		if err != nil {
			return usageError{err}
		}
		text := guide.String()
		if *quiet {
			text = guide.Entry + "\n"
		}
		_, err = fmt.Fprint(a.stdout, termsafe.Text(text))
		return err
	}
	return cmd
}

func (a *app) connectSetup(ctx context.Context, dials bool) (connect.Setup, error) {
	p, err := a.openProject(forAgent)
	if err != nil {
		return connect.Setup{}, err
	}
	cfg, err := p.Config().Resolve()
	if err != nil {
		return connect.Setup{}, usageError{err}
	}
	// An agent that edited the config could have a person mount any directory for it.
	if err := a.requireTrust(ctx, p); errors.Is(err, hostmcp.ErrUntrusted) {
		a.warnf("%v, before you follow these steps", err)
	} else if err != nil {
		return connect.Setup{}, err
	}
	for _, e := range p.Exposures() {
		a.warnf("%s", e)
	}
	neighbours := findNeighbours(ctx, registryOf(&cfg))
	if dials {
		if err := a.claimAddress(ctx, neighbours, &cfg); err != nil {
			return connect.Setup{}, err
		}
	}
	if cfg.Server.Port == 0 && cfg.Server.Socket == "" {
		a.warnf("server.port is 0, so each start picks another: set a fixed one")
	}
	program, err := os.Executable()
	if err != nil {
		return connect.Setup{}, fmt.Errorf("find this program: %w", err)
	}
	known, _ := neighbours.All() // claimAddress has reported any fault that matters
	known = append(known, neighbours.listening()...)
	setup := connect.Setup{
		OwnSocket:     neighbours.Socket(cfg.Policy.Workspace),
		OtherProjects: slices.ContainsFunc(known, func(p projects.Project) bool { return !projects.Same(p.Workspace, cfg.Policy.Workspace) }),

		OS: runtime.GOOS, Host: strings.Trim(cfg.Server.Host, "[]"), Port: cfg.Server.Port,
		Socket: cfg.Server.Socket, SocketHasCompany: configpath.BesideSocket(cfg.Server.Socket, cfg.StateDir) != "", Bridge: cfg.Server.Bridge, Auth: cfg.Server.Auth,
		Start: a.location().Command("serve"),
		Serve: append([]string{program, "serve", "--stdio"}, flagsFromAnywhere(a.location(), p)...), Env: environmentToCarry(&cfg),
	}
	return setup, nil
}

// claimAddress settles the port in cfg, and refuses an address at which an agent
// would reach another project's server.
func (a *app) claimAddress(ctx context.Context, n neighbours, cfg *hostmcp.Config) (err error) {
	if _, served := n.serverOf(cfg.Policy.Workspace); served || cfg.File != "" {
		err = n.useOwnPort(cfg)
	} else {
		cfg.Server.Port, err = n.Claim(ctx, addressOf(cfg), n.listening())
	}
	if err != nil {
		return err
	}
	a.noteOwnPort(cfg)
	clash, found := n.clash(addressOf(cfg))
	if clash.Status == hostmcp.GradeFail {
		return errors.New(clash.String())
	} else if found {
		a.warnf("%s", clash)
	}
	return nil
}

// environmentToCarry returns the variables that a server needs when something other
// than this shell starts it.
func environmentToCarry(cfg *hostmcp.Config) map[string]string {
	env := map[string]string{}
	if os.Getenv("HOSTMCP_HOME") != "" {
		env["HOSTMCP_HOME"] = cfg.StateDir
	}
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

// flagsFromAnywhere returns the flags that choose p whatever the current directory.
// It adds none that would exempt the file from trust.
func flagsFromAnywhere(f configpath.Location, p *hostmcp.Project) []string {
	workspace := p.Config().Policy.Workspace
	if f.Config == "" && p.HasFile() {
		f.Workspace = configpath.ProjectOf(p.Path())
	}
	if workspace != f.Workspace && (f.Config == "" || p.Exempt() || realpath.Through(workspace, p.Path())) {
		f.WorkspaceRoot = workspace
	}
	return f.Flags()
}
