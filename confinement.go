package hostmcp

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// confinement returns host_access.confine of a resolved config, with the files and
// sockets that the other blocks use. The state directory is a blocked path already.
func (c *Config) confinement() (hostexec.Confine, error) {
	settings := c.Host.Confine
	own := []string{c.Server.Socket, c.SSH.KeyDir, c.SSH.AgentSocket, strings.TrimPrefix(c.Docker.Host, "unix://")}
	for _, name := range slices.Sorted(maps.Keys(c.Docker.Engines)) {
		own = append(own, strings.TrimPrefix(c.Docker.Engines[name].Host, "unix://"))
	}
	if c.Audit.Enabled { // its rotated files, and its locks
		dir, name := filepath.Split(c.Audit.File)
		own = append(own, glob.Escape(c.Audit.File)+".[0-9]*", glob.Escape(dir+"."+name)+".*")
	}
	settings.Hide = slices.Concat(settings.Hide, slices.DeleteFunc(own, func(path string) bool { return !filepath.IsAbs(path) }))
	settings.ProtectedPaths = slices.Concat(settings.ProtectedPaths, c.Docker.ProtectedPaths)
	if c.Policy.HostTools && c.HostTools.Dev { // staged scripts then run unapproved
		settings.ProtectedPaths = slices.Concat(settings.ProtectedPaths, c.HostTools.StagingDirs, c.HostTools.Directories)
	}
	if c.File == "" {
		return settings, nil
	}
	file, err := filepath.Abs(c.File)
	settings.ProtectedPaths = append(settings.ProtectedPaths, file)
	return settings, err
}

// checkConfinement says what holds for host programs on this machine, if any may run.
func (d doctor) checkConfinement(ctx context.Context, c *Config) {
	const check = "confine"
	settings, runsCommands := c.Host.Confine, c.Policy.HostCommands.Enabled || c.Policy.Profile.Enabled
	if !settings.Enabled && !runsCommands {
		return
	}
	const exposed = "host commands are not confined, so one that runs the workspace's code, as make does, can do all that you can"
	switch err := confine.Probe(ctx); {
	case err != nil && settings.Enabled:
		d.fail(check, err, "Until that is mended, or host_access.confine.enabled is false, host commands are refused.")
	case err != nil:
		d.warn(check, exposed+", and "+err.Error(), "Mend that and set host_access.confine.enabled to true, or allow no such command.")
	case !settings.Enabled:
		d.warn(check, exposed, "Set host_access.confine.enabled to true: it works on this machine.")
	default:
		offline, network := settings.Network == "none", "the network, this machine's ports included, is open"
		if offline {
			network = "the network is cut"
		}
		d.okf(check, "with %s, a trial command could not read a blocked file or write outside its workspace; %s", confine.Mechanism(), network)
		for _, gap := range confine.Gaps(offline) {
			d.warn(check, gap, "List what matters in host_access.confine.hide, or upgrade the system.")
		}
		if len(settings.Except) > 0 {
			d.warn(check, "these commands run unconfined: "+strings.Join(settings.Except, ", "), "Keep only those that run none of the workspace's code.")
		}
	}
}
