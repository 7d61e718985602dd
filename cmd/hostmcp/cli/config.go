package cli

import (
	"context"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/dockerx/kubernetes"
)

// audience says who makes the calls, which decides the policy when there is no config.
type audience bool

const (
	forAgent  audience = false // the workspace's own containers, read-only
	forPerson audience = true  // every container, and no workspace
)

func (a *app) projectOptions(who audience) hostmcp.ProjectOptions {
	opts := hostmcp.ProjectOptions{Config: a.where.Config, Workspace: a.where.Workspace, WorkspaceRoot: a.where.WorkspaceRoot, ForPerson: bool(who)}
	if who == forPerson {
		opts.Override = func(cfg *hostmcp.Config) error { cfg.Limits.MaxResultBytes = wholeBytes; return nil }
	}
	return opts
}

// openProject opens the project that the flags name, trusted or not. A command
// that acts on its config must use [app.trustedProject].
func (a *app) openProject(who audience) (*hostmcp.Project, error) {
	return asUsage(hostmcp.OpenProject(a.projectOptions(who)))
}

// trustedProject returns the project that a command may act on.
func (a *app) trustedProject(ctx context.Context, who audience) (*hostmcp.Project, error) {
	p, err := a.openProject(who)
	if err != nil {
		return nil, err
	}
	return p, a.requireTrust(ctx, p)
}

// serverOptions returns the options that every server of this program has.
func (a *app) serverOptions() hostmcp.Options {
	return hostmcp.Options{Plugins: a.plugins, Version: buildVersion(), ClusterDriver: kubernetes.Driver()}
}

// stateDir returns $HOSTMCP_HOME, or ~/.hostmcp.
func stateDir() (string, error) {
	var cfg hostmcp.Config
	err := cfg.UseEnvironment()
	return asUsage(cfg.StateDir, err)
}
