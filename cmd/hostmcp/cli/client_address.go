package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/mcpserver"
)

// sandboxWorkspace is where a sandbox usually has the project.
const sandboxWorkspace = "/workspace"

// defaultURL returns the address of this project's server: on the host the one
// that it reports, and in a sandbox the one that its config gives.
func (c *client) defaultURL(ctx context.Context) (string, error) {
	if registry, ok := userRegistry(); ok {
		if url, err := c.localURL(findNeighbours(ctx, registry)); url != "" || err != nil {
			return url, err
		}
	}
	port, err := asUsage(c.configuredPort())
	return "http://host.docker.internal:" + strconv.Itoa(port), err
}

// localURL returns "" and no error if nothing shows that this machine is the host.
// It never picks the server of another project.
func (c *client) localURL(n neighbours) (string, error) {
	config, workspaces := c.projectMeant(n.Registry)
	for _, workspace := range workspaces {
		if s, found := n.serverOf(workspace); found {
			return s.url, nil
		}
	}
	// By name, because the agent could make its config a link to another project's.
	if s, found := n.find(func(s localServer) bool { return config != "" && s.config == config }); found {
		return s.url, nil
	}
	reserved, _ := n.State.Ports() // without them, the rest decides
	isKnown := config != "" && n.State.Knows(config) || slices.ContainsFunc(workspaces, func(dir string) bool { return reserved[dir] != 0 })
	if len(n.running) == 0 && (!isKnown || inSandbox(fileExists)) {
		return "", nil
	}
	lines := []string{fmt.Sprintf("no server of this project is listening: start one with `%s`", c.location().Command("serve"))}
	for _, s := range n.running {
		lines = append(lines, termsafe.Line(fmt.Sprintf("For %s, pass --url %s", s, shell.Quote(s.url))))
	}
	return "", errors.New(strings.Join(lines, "\n"))
}

// projectMeant returns the path of this project's config, if one is named or found,
// and the directories that may be its workspace, best first.
func (c *client) projectMeant(registry projects.Registry) (config string, workspaces []string) {
	where := c.where
	if dir, err := os.Getwd(); err == nil && where == (configpath.Location{}) {
		config, workspaces = registry.ConfigFor(dir), registry.Upwards(dir)
		if config != "" { // a project around this one is another project
			return config, workspaces[:slices.Index(workspaces, configpath.ProjectOf(config))+1]
		}
		if where.Workspace = os.Getenv("WORKSPACE"); where.Workspace == "" {
			return "", workspaces
		}
	}
	if named := cmp.Or(where.WorkspaceRoot, where.Workspace); named != "" {
		workspaces = append(workspaces, named)
	}
	if where.WorkspaceRoot == "" {
		config, _ = where.Path() // with no current directory there is none
	}
	return config, workspaces
}

// sandboxConfig returns where the project's config is, as seen from a sandbox.
func (c *client) sandboxConfig() string {
	if named := cmp.Or(c.where.Workspace, os.Getenv("WORKSPACE")); named != "" || c.where.Config != "" {
		return cmp.Or(c.where.Config, filepath.Join(named, configpath.Default))
	}
	dir, _ := os.Getwd() // without one, only the usual place is tried
	for _, dir := range append([]string{sandboxWorkspace}, projects.Registry{}.Upwards(dir)...) {
		if path := filepath.Join(dir, configpath.Default); fileExists(path) {
			return path
		}
	}
	return filepath.Join(sandboxWorkspace, configpath.Default)
}

// configuredPort reads server.port alone: the rest of the config matters only
// to the host, and may be for a newer version.
func (c *client) configuredPort() (int, error) {
	var config struct{ Server struct{ Port int } }
	path := c.sandboxConfig()
	data, err := configpath.Read(path)
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	if port := config.Server.Port; err == nil && (port < 0 || port > 65535) {
		err = fmt.Errorf("%d is not a port", port)
	}
	if err != nil && (c.where.Config != "" || !errors.Is(err, fs.ErrNotExist)) {
		return 0, fmt.Errorf("cannot take server.port from %s: %w\nMend that file, or give --url", path, err)
	}
	return cmp.Or(config.Server.Port, mcpserver.DefaultConfig().Port), nil
}
