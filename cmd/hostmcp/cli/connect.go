package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/connect"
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
		setup, err := a.connectSetup(cmd.Context())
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

func (a *app) connectSetup(ctx context.Context) (connect.Setup, error) {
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
	if cfg.Server.Port == 0 && cfg.Server.Socket == "" {
		a.warnf("server.port is 0, so each start picks another: set a fixed one")
	}
	program, err := os.Executable()
	if err != nil {
		return connect.Setup{}, fmt.Errorf("find this program: %w", err)
	}
	setup := connect.Setup{
		OS: runtime.GOOS, Host: strings.Trim(cfg.Server.Host, "[]"), Port: cfg.Server.Port,
		Socket: cfg.Server.Socket, SocketHasCompany: configpath.BesideSocket(cfg.Server.Socket, cfg.StateDir) != "", Bridge: cfg.Server.Bridge, Auth: cfg.Server.Auth,
		Start: a.where.Command("serve"),
		Serve: append([]string{program, "serve", "--stdio"}, flagsFromAnywhere(a.where, p)...), Env: map[string]string{},
	}
	// A desktop program does not inherit the shell's variables.
	if os.Getenv("HOSTMCP_HOME") != "" {
		setup.Env["HOSTMCP_HOME"] = cfg.StateDir
	}
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY"} {
		if value := os.Getenv(name); value != "" {
			setup.Env[name] = value
		}
	}
	return setup, nil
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
