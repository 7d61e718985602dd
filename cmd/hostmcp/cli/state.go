package cli

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/hostmcp/hostmcp/internal/state"
)

// stateDir returns $HOSTMCP_HOME, or ~/.hostmcp.
func stateDir() (state.Dir, error) {
	home, err := os.UserHomeDir()
	named := os.Getenv("HOSTMCP_HOME")
	if named == "" && err != nil {
		return state.Dir{}, usagef("no place for hostmcp's state: set HOME or HOSTMCP_HOME: %w", err)
	}
	path, err := filepath.Abs(cmp.Or(named, filepath.Join(home, ".hostmcp")))
	return state.At(path), err
}
