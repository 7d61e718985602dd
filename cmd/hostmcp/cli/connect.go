package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/connect"
	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/internal/termsafe"
)

func (a *app) connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect " + strings.Join(connect.Clients(), "|"),
		Short: "Print the steps that connect an agent, for this config and platform",
		Long: `Print the command or JSON that registers this server with an agent, and the mount,
host entry or token that its sandbox needs. Nothing is changed.`,
		Example: examples(`
  hostmcp connect claude
  hostmcp connect codex --local
  hostmcp connect vscode --quiet > .vscode/mcp.json`),
		Args:      takes(1, 1),
		ValidArgs: connect.Clients(),
	}
	local := cmd.Flags().Bool("local", false, "the agent runs on this machine, not in a container")
	quiet := cmd.Flags().BoolP("quiet", "q", false, "print only the command or JSON")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		setup, err := a.connectSetup()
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

func (a *app) connectSetup() (connect.Setup, error) {
	c, err := a.readConfig(forAgent)
	if err != nil {
		return connect.Setup{}, err
	}
	cfg, err := c.Resolve()
	if err != nil {
		return connect.Setup{}, usageError{err}
	}
	// An agent that edited the config could have a person mount any directory for it.
	if r, err := c.verdict(); err != nil {
		return connect.Setup{}, err
	} else if r.Status != state.Trusted {
		a.warnf("%v, before you follow these steps", a.untrusted(c, r.Verdict))
	}
	if exposed := besideSocket(cfg.Server.Socket); exposed != "" {
		a.warnf("%s. %s", exposed, ownDirectory)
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
		Socket: cfg.Server.Socket, Bridge: cfg.Server.Bridge, Auth: cfg.Server.Auth,
		Serve: append([]string{program, "serve", "--stdio"}, a.where.fromAnywhere(c)...), Env: map[string]string{},
	}
	// A desktop program does not inherit the shell's variables.
	if os.Getenv("HOSTMCP_HOME") != "" {
		setup.Env["HOSTMCP_HOME"] = cfg.StateDir
	}
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"} {
		if value := os.Getenv(name); value != "" {
			setup.Env[name] = value
		}
	}
	return setup, nil
}

// fromAnywhere returns the flags that choose c whatever the current directory.
func (f configFlags) fromAnywhere(c *config) []string {
	root := []string{"--workspace-root", c.Policy.Workspace}
	switch {
	case c.absent:
		return root
	case c.path == filepath.Join(c.Policy.Workspace, defaultConfigPath):
		return []string{"--workspace", c.Policy.Workspace}
	}
	return append([]string{"--config", c.path}, root...)
}
