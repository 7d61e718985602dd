package cli

import (
	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/state"
)

// stateDir returns $HOSTMCP_HOME, or ~/.hostmcp.
func stateDir() (state.Dir, error) {
	var cfg hostmcp.Config
	if err := cfg.UseEnvironment(); err != nil {
		return state.Dir{}, usageError{err}
	}
	return state.At(cfg.StateDir), nil
}
