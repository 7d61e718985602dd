package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/service"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

const (
	systemd = "systemd"
	launchd = "launchd"
)

func (a *app) serviceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Print a systemd user unit or launchd file that keeps this project served",
		Long: `Print a systemd user unit, or on macOS a launchd file, that keeps this project's
server running. The steps to install it go to stderr. It installs nothing itself.`,
		Example: examples(`
  hostmcp service
  hostmcp service --workspace ~/src/shop > ~/.config/systemd/user/hostmcp-shop.service`),
		Args: takes(0, 0),
	}
	usual := map[string]string{"linux": systemd, "darwin": launchd}[runtime.GOOS]
	format := cmd.Flags().String("format", usual, "write for this `MANAGER`: systemd or launchd")
	completeFlag(cmd, "format", systemd, launchd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *format != systemd && *format != launchd {
			return usagef("--format %q: there are service files only for systemd (Linux) and launchd (macOS)", *format)
		}
		return a.printService(cmd.Context(), *format)
	}
	return cmd
}

func (a *app) printService(ctx context.Context, format string) error {
	p, err := a.trustedProject(ctx, forAgent)
	if err != nil {
		return err
	}
	s, err := a.describeService(p)
	if err != nil {
		return err
	}
	write := service.Systemd
	if format == launchd {
		write = service.Launchd
		delete(s.Env, "SSH_AUTH_SOCK") // launchd sets it, to a new path at each login
	}
	file, err := asUsage(write(s))
	if err != nil {
		return err
	}
	if s.Env["SSH_AUTH_SOCK"] != "" {
		a.warnf("SSH_AUTH_SOCK is copied from this shell. If its path changes at each login, give the agent a fixed one")
	}
	a.warnIfUnservable(ctx, p)
	if _, err := io.WriteString(a.stdout, file.Text); err != nil {
		return err
	}
	a.notef("To install it, stop any server of this project, and run:")
	for _, step := range append([]string{"mkdir -p " + path.Dir(file.Path), a.where.Command("service", "--format", format) + " > " + file.Path}, file.Start...) {
		a.notef("  %s", step)
	}
	a.notef("It has no terminal, so answer its questions with `hostmcp approvals --watch`. Its log: %s", file.Log)
	a.notef("It does not start with a config that is not trusted. After `%s`, run: %s", a.where.Command("trust"), file.Restart)
	return nil
}

// describeService returns what serves p as it would be served from this shell.
func (a *app) describeService(p *hostmcp.Project) (s service.Service, err error) {
	cfg := p.Config()
	program, err := os.Executable()
	if err != nil {
		return s, fmt.Errorf("find this program: %w", err)
	}
	agentCanWrite := func(path string) bool {
		return cfg.Policy.Workspace != "" && realpath.Through(cfg.Policy.Workspace, path)
	}
	if agentCanWrite(program) {
		return s, usagef("%s is in the workspace, so the agent could replace it: install hostmcp outside, and run that one", program)
	}
	if strings.Contains(program, string(filepath.Separator)+"go-build") {
		a.warnf("%s is a temporary build: install hostmcp, and run that one", program)
	}
	s = service.Service{
		Name: projects.ShortName(cmp.Or(cfg.Policy.Workspace, p.Path())), Dir: configpath.ProjectOf(p.Path()), Home: cfg.Policy.Home, Env: environmentToCarry(&cfg),
		Command: append([]string{program, "serve"}, flagsFromAnywhere(a.location(), p)...),
	}
	if s.Dir == "" { // the relative paths in such a config start from the current directory
		if s.Dir, err = os.Getwd(); err != nil {
			return s, err
		}
	}
	s.Env["PATH"] = strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		unsafe := !filepath.IsAbs(dir) || agentCanWrite(dir)
		if unsafe {
			a.warnf("%q is left out of PATH, because the agent could put programs there", dir)
		}
		return unsafe
	}), string(filepath.ListSeparator))
	if s.Env["PATH"] == "" {
		delete(s.Env, "PATH") // an empty one means the current directory
	}
	usesSSH := cfg.Policy.SSH.Enabled || strings.HasPrefix(cmp.Or(cfg.Docker.Host, s.Env["DOCKER_HOST"]), "ssh://")
	if usesSSH && cfg.SSH.AgentSocket != "" {
		s.Env["SSH_AUTH_SOCK"] = cfg.SSH.AgentSocket
	}
	return s, nil
}
