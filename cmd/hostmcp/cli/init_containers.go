package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/compose"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/policy"
)

const (
	// maxInitContainers keeps what init trusts short enough to read.
	maxInitContainers = 100
	initCensusTimeout = 5 * time.Second
)

// ownContainers returns the containers that serve shows with no config, and those
// that the workspace's Compose file will make.
func (a *app) ownContainers(ctx context.Context, cfg *hostmcp.Config) (found []compose.Container) {
	planned, err := compose.Containers(cfg.Policy.Workspace, os.Getenv(compose.ProjectVariable))
	if err != nil {
		a.warnf("no container is taken from the Compose file: %v", err)
	}
	own, all, err := listContainers(ctx, cfg)
	if err != nil && len(planned) > 0 {
		a.warnf("Docker does not answer, so check that the names from the Compose file are not another project's")
	}
	for _, c := range planned {
		// The agent may have written the file, to name a container that it should not reach.
		if i := slices.IndexFunc(all, func(name string) bool { return glob.Name(c.Pattern).Match(name) && !slices.Contains(own, name) }); i >= 0 {
			a.warnf("%s is not allowed: the Compose file names it, but it was not made from this workspace", all[i])
			continue
		}
		if i := slices.IndexFunc(own, glob.Name(c.Pattern).Match); i >= 0 {
			c.Name = own[i]
		}
		found = append(found, c)
	}
	for _, name := range own {
		if !slices.ContainsFunc(found, func(c compose.Container) bool { return glob.Name(c.Pattern).Match(name) }) {
			found = append(found, compose.Container{Name: name, Pattern: name})
		}
	}
	if len(found) > maxInitContainers {
		a.warnf("only the first %d of %d containers are allowed: add a glob for the others", maxInitContainers, len(found))
	}
	return found[:min(len(found), maxInitContainers)]
}

// listContainers returns the names of the workspace's containers, and of all.
func listContainers(ctx context.Context, cfg *hostmcp.Config) (own, all []string, err error) {
	backend, err := dockerx.New(cfg.Docker)
	if err != nil {
		return nil, nil, err
	}
	defer backend.Close()
	ctx, cancel := context.WithTimeout(ctx, initCensusTimeout)
	defer cancel()
	shownBy := func(cfg policy.Config) ([]string, error) {
		rules, err := policy.New(cfg)
		if err != nil {
			return nil, err
		}
		census, err := backend.Census(ctx, rules)
		return census.Shown, err
	}
	if own, err = shownBy(policy.Config{Workspace: cfg.Policy.Workspace, WorkspaceContainers: true}); err == nil {
		all, err = shownBy(policy.Config{AllowedContainers: []string{"*"}})
	}
	return own, all, err
}

// containerValues returns the pairs of placeholder and text that put the containers
// into a preset. A real container is given no command that runs the project's code.
func (p preset) containerValues() []string {
	allowed, hint, first, ifExample, tests := `"myapp-*"`, "put your containers' names here", "myapp-api", "", ""
	if len(p.containers) > 0 {
		var patterns []string
		for _, c := range p.containers {
			patterns = append(patterns, strconv.Quote(c.Pattern))
			tests += fmt.Sprintf("\n    - {action: container.logs, target: %q, expect: allow}", c.Name)
		}
		allowed, hint, first, ifExample = strings.Join(patterns, ", "), "this project's containers", strconv.Quote(p.containers[0].Name), "# "
	}
	return []string{"{{Containers}}", allowed, "{{ContainersHint}}", hint, "{{Container}}", first, "{{IfExample}}", ifExample, "{{ContainerTests}}", tests}
}

// firstStep says what a person must fill in or check.
func (p preset) firstStep() string {
	if len(p.containers) == 0 {
		return cmp.Or(p.firstEdit, "name your containers in security.allowed_containers")
	}
	var names []string
	for _, c := range p.containers {
		names = append(names, c.Name)
	}
	return cmp.Or(p.firstEdit, "say what the agent may do") + ". It allows the containers " + phrase.List(names)
}
