package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/realpath"
)

// An exposure is a path in the config that gives the agent more than it seems to.
type exposure struct{ topic, problem, remedy string }

func (e exposure) String() string { return e.problem + ". " + e.remedy }

// exposures lists them, or none for a config that does not resolve.
func (c *config) exposures() (found []exposure) {
	cfg, err := c.Resolve()
	if err != nil {
		return nil
	}
	if beside := besideSocket(cfg); beside != "" {
		problem := fmt.Sprintf("a sandbox that mounts %s also gets %s", filepath.Dir(cfg.Server.Socket), beside)
		found = append(found, exposure{"socket", problem, "Give server.socket a directory of its own."})
	}
	inWorkspace := func(topic, key, path, harm string) {
		if workspace := cfg.Policy.Workspace; workspace != "" && path != "" && realpath.Through(workspace, path) {
			problem := fmt.Sprintf("%s is in the workspace, so the agent can %s", path, harm)
			found = append(found, exposure{topic, problem, "Move " + key + " outside it."})
		}
	}
	inWorkspace("socket", "server.socket", cfg.Server.Socket, "take the server's place, or turn a mount of that directory into a mount of any other")
	if cfg.Policy.SSH.Enabled {
		inWorkspace("ssh", "ssh.known_hosts", cfg.SSH.KnownHosts, "vouch for any host key")
		inWorkspace("ssh", "ssh.key_dir", cfg.SSH.KeyDir, "read and replace the keys")
	}
	return found
}

// besideSocket says what else a mount of the socket's directory would expose, if anything.
func besideSocket(cfg hostmcp.Config) string {
	if cfg.Server.Socket == "" {
		return ""
	}
	dir, name := filepath.Split(cfg.Server.Socket)
	if realpath.Inside(dir, cfg.StateDir) { // which may not have been made yet
		return "hostmcp's state, and with it the power to approve its own calls"
	}
	entries, _ := os.ReadDir(dir) // a missing one exposes nothing
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return some(slices.DeleteFunc(names, func(other string) bool { return other == name }))
}
