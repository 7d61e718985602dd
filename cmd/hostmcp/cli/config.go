package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/configfile"
	"github.com/hostmcp/hostmcp/internal/realpath"
	"github.com/hostmcp/hostmcp/internal/shell"
	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/policy"
)

// defaultConfigPath is where a workspace keeps its config.
const defaultConfigPath = ".sandbox/config/hostmcp.yaml"

// audience chooses the built-in default that stands in for a missing config.
type audience int

const (
	forAgent  audience = iota // the workspace's own containers, read-only
	forPerson                 // every container, and no workspace
)

// source is a config file as it was at one moment. These bytes, read once, are
// what is shown, trusted and loaded.
type source struct {
	path string // absolute, with its links unresolved
	data []byte
	// absent says that there is no file, so the built-in default applies.
	absent bool
}

// config is a source, parsed.
type config struct {
	hostmcp.Config
	source
	state state.Dir
	// exempt says that the file is out of the agent's reach, and needs no trust.
	exempt bool
}

// readConfig finds, reads and parses the config. It does not ask whether it is
// trusted: a command that acts on it must use [app.trustedConfig].
func (a *app) readConfig(who audience) (*config, error) {
	src, err := a.where.read()
	if err != nil {
		return nil, err
	}
	return a.where.parse(src, who)
}

func (f configFlags) path() (string, error) {
	return filepath.Abs(cmp.Or(f.config, filepath.Join(f.workspace, defaultConfigPath)))
}

// projectOf returns the directory that has path as its default config, or "".
func projectOf(path string) string {
	if project, ok := strings.CutSuffix(path, filepath.FromSlash("/"+defaultConfigPath)); ok {
		return filepath.Clean(project + string(filepath.Separator))
	}
	return ""
}

func (f configFlags) read() (source, error) {
	path, err := f.path()
	if err != nil {
		return source{}, fmt.Errorf("find the config: %w", err)
	}
	data, err := readRegular(path)
	switch {
	case err == nil:
		return source{path: path, data: data}, nil
	case !errors.Is(err, fs.ErrNotExist):
		return source{}, usagef("read the config: %w", err)
	case f.config == "" && f.workspace == "":
		return source{path: path, absent: true}, nil
	}
	return source{}, usagef("there is no config at %s: check the path, or write one with `%s`", path, f.command("init"))
}

// readRegular reads one byte past the size limit, so that the parser refuses
// the file. It waits for no FIFO or device.
func readRegular(path string) ([]byte, error) {
	notRegular := fmt.Errorf("%s is not a regular file", path)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, notRegular // merely opening a device can have effects
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, notRegular)
	}
	return io.ReadAll(io.LimitReader(file, configfile.MaxBytes+1))
}

func (f configFlags) parse(src source, who audience) (*config, error) {
	c := &config{source: src}
	var err error
	if src.absent {
		c.Config, err = builtInConfig(who)
	} else {
		c.Config, err = hostmcp.ParseConfig(src.path, src.data)
	}
	if err != nil {
		return nil, usageError{err}
	}
	if named := cmp.Or(f.workspaceRoot, f.workspace); named != "" {
		if c.Policy.Workspace, err = directory(named); err != nil {
			return nil, err
		}
	} else if !c.usesWorkspace() && realpath.Through(c.Policy.Workspace, c.StateDir) && (who == forPerson || f.config != "" && !src.namesWorkspace()) {
		c.Policy.Workspace = "" // so that the command works from the home directory
	}
	c.state = state.At(c.StateDir)
	c.exempt = !src.absent && f.exempts(c)
	return c, nil
}

func (c *config) usesWorkspace() bool {
	p := c.Policy
	return p.BlockedPaths.Import.Enabled || p.HostTools || p.HostCommands.Enabled || p.Profile.Enabled
}

// namesWorkspace reports whether the file sets its workspace, rather than leave it to the current directory.
func (s source) namesWorkspace() bool {
	written, err := policy.Parse(s.path, s.data)
	return err != nil || written.Workspace != "" || written.BlockedPaths.Import.WorkspaceRoot != "."
}

// compile returns the policy that a server would have, without starting one.
func (c *config) compile() (*policy.Evaluator, error) {
	cfg, err := c.Resolve()
	if err != nil {
		return nil, usageError{err}
	}
	rules, err := policy.New(cfg.Policy)
	if err != nil {
		return nil, usageError{err}
	}
	return rules, nil
}

func builtInConfig(who audience) (cfg hostmcp.Config, err error) {
	cfg = hostmcp.DefaultConfig()
	if err := cfg.UseEnvironment(); err != nil {
		return cfg, err
	}
	cfg.Audit.Enabled, cfg.Audit.File = true, filepath.Join(cfg.StateDir, "audit.log")
	if who == forPerson {
		cfg.Policy.AllowedContainers, cfg.Policy.Workspace = []string{"*"}, ""
		return cfg, nil
	}
	imports := &cfg.Policy.BlockedPaths.Import
	imports.Enabled, imports.Claude.MaxDepth, imports.Gemini.MaxDepth = true, 1, 1
	cfg.Policy.WorkspaceContainers = true
	cfg.Policy.Workspace, err = os.Getwd()
	return cfg, err
}

// directory returns the absolute path of a workspace that a flag names.
func directory(named string) (string, error) {
	if info, err := os.Stat(named); err != nil || !info.IsDir() {
		return "", usagef("the workspace %s is not a directory: check the path", named)
	}
	return filepath.Abs(named)
}

// exempts reports whether the agent cannot have chosen the file: a person named
// it, and it is in the state directory or outside the workspaces that the person
// named. What the file says of its workspace can only count against it.
func (f configFlags) exempts(c *config) bool {
	if f.config == "" || c.Policy.Workspace != "" && realpath.Through(c.Policy.Workspace, c.path) {
		return false
	}
	if f.workspace != "" || f.workspaceRoot != "" {
		return f.workspace == "" || !realpath.Through(f.workspace, c.path)
	}
	realState, stateErr := realpath.Resolve(c.StateDir)
	realFile, fileErr := realpath.Resolve(c.path)
	return stateErr == nil && fileErr == nil && realpath.Inside(c.StateDir, c.path) && realpath.Inside(realState, realFile)
}

// command returns a command line that acts on the same config, to tell a person.
func (f configFlags) command(name ...string) string {
	return shell.Join(slices.Concat([]string{"hostmcp"}, name, f.words()))
}

// words returns the flags that are set, with their paths made absolute.
func (f configFlags) words() (words []string) {
	for _, flag := range [][2]string{{"--config", f.config}, {"--workspace", f.workspace}, {"--workspace-root", f.workspaceRoot}} {
		if path, err := filepath.Abs(flag[1]); flag[1] != "" && err == nil {
			words = append(words, flag[0], path)
		}
	}
	return words
}

// newServer builds the server of a trusted config, with this program's plugins.
func (a *app) newServer(c *config, opts hostmcp.Options) (*hostmcp.Server, error) {
	opts.Plugins, opts.Version = a.plugins, buildVersion()
	if opts.Accept == nil {
		opts.Accept = a.acceptTrusted(c)
	}
	server, err := hostmcp.New(c.Config, opts)
	if err != nil {
		return nil, usageError{err}
	}
	return server, nil
}
