package hosttools

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/hostmcp/hostmcp/internal/config/keyerr"
	"github.com/hostmcp/hostmcp/policy"
)

// Config says where scripts are kept and how they run. Its keys are those below
// host_access.host_tools. Workspace and ApprovedDir are required; any other
// field left at zero takes its value from [DefaultConfig], except where noted.
type Config struct {
	// Workspace is the directory that the agent can write to, and where scripts run.
	Workspace string
	// Dev runs staged scripts without approval, which lets the agent run
	// anything on the host.
	Dev bool
	// Blocker returns the blocked paths, which no script may pin. Without it, a
	// script that pins files cannot be approved. A run uses its gate's instead.
	Blocker func() *policy.PathBlocker

	// ApprovedDir holds the approved copies of scripts. It must be outside the workspace.
	ApprovedDir string `config:"approved_dir"`
	// StagingDirs are where scripts wait for approval, relative to the workspace.
	StagingDirs []string `config:"staging_dirs"`
	// Directories is used when staging_dirs is empty.
	Directories []string `config:"directories"`
	// NoCommon controls whether the scripts in the approved directory's _common
	// folder, which all projects share, are offered too.
	NoCommon bool `config:"!common"`
	// AllowedExtensions are the kinds of script that may run: any of .sh, .go and .py.
	AllowedExtensions []string `config:"allowed_extensions"`
	// Timeout ends a host command, or a script that has no @timeout line.
	Timeout time.Duration `config:"timeout"`
	// MaxTimeout caps a script's @timeout line. Zero means no cap.
	MaxTimeout time.Duration `config:"max_tool_timeout"`
	// MaxOutputBytes is the size above which a script's output is saved to a
	// file in the workspace. Zero means never.
	MaxOutputBytes int `config:"max_output_bytes"`
	// LargeOutputDir is where large output is saved, relative to the workspace.
	LargeOutputDir string `config:"large_output_dir"`
}

// DefaultConfig returns the values of absent keys.
func DefaultConfig() Config {
	return Config{
		Directories:       []string{".sandbox/host-tools"},
		AllowedExtensions: []string{".sh", ".go", ".py"},
		Timeout:           time.Minute,
		MaxTimeout:        30 * time.Minute,
		MaxOutputBytes:    100 << 10,
		LargeOutputDir:    ".sandbox/tmp",
	}
}

// complete returns a copy with defaults filled in and paths made absolute.
func (c Config) complete() (Config, error) {
	defaults := DefaultConfig()
	if len(c.StagingDirs) == 0 {
		c.StagingDirs = c.Directories
	}
	if len(c.StagingDirs) == 0 {
		c.StagingDirs = defaults.Directories
	}
	if c.AllowedExtensions == nil {
		c.AllowedExtensions = defaults.AllowedExtensions
	}
	c.Timeout = cmp.Or(c.Timeout, defaults.Timeout)
	c.LargeOutputDir = cmp.Or(c.LargeOutputDir, defaults.LargeOutputDir)
	if err := c.validate(); err != nil {
		return c, err
	}

	var errWorkspace, errApproved error
	c.Workspace, errWorkspace = filepath.Abs(c.Workspace)
	c.ApprovedDir, errApproved = filepath.Abs(c.ApprovedDir)
	c.AllowedExtensions, c.StagingDirs = slices.Clone(c.AllowedExtensions), slices.Clone(c.StagingDirs)
	for i, dir := range c.StagingDirs {
		c.StagingDirs[i] = c.fromWorkspace(dir)
	}
	c.LargeOutputDir = c.fromWorkspace(c.LargeOutputDir)
	return c, errors.Join(errWorkspace, errApproved)
}

func (c Config) validate() error {
	const section = "host_access.host_tools."
	switch {
	case c.Workspace == "":
		return errors.New("host tools need a workspace: pass --workspace or set host_access.workspace_root")
	case c.ApprovedDir == "" || c.ApprovedDir[0] == '~':
		return keyerr.New(section+"approved_dir", " is ", "%q: give the full path of a directory outside the workspace", c.ApprovedDir)
	case c.Timeout < 0:
		return keyerr.New(section+"timeout", " ", "must be above 0")
	case c.MaxTimeout != 0 && c.MaxTimeout < c.Timeout:
		return keyerr.New(section+"max_tool_timeout", " ", "must be 0, or at least timeout (%v)", c.Timeout)
	case c.MaxOutputBytes < 0:
		return keyerr.New(section+"max_output_bytes", " ", "must be 0 or more")
	}
	known := DefaultConfig().AllowedExtensions
	for _, ext := range c.AllowedExtensions {
		if !slices.Contains(known, ext) {
			return keyerr.New(section+"allowed_extensions", ": ", "cannot run %q files: choose from %v", ext, known)
		}
	}
	return nil
}

func (c Config) fromWorkspace(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Workspace, path)
}
