package cli

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/internal/operator/state"
)

func TestConnectMovesAProjectWithNoConfigOffAnothersServer(t *testing.T) {
	cfg := hostmcp.DefaultConfig()
	cfg.Policy.Workspace = t.TempDir()
	usual := cfg.Server.Port
	n := neighbours{
		Registry: projects.Registry{State: state.At(filepath.Join(t.TempDir(), "state"))},
		running:  []localServer{{Project: projects.Project{Workspace: t.TempDir(), Port: usual}}},
	}
	if err := (&app{stderr: io.Discard}).claimAddress(t.Context(), n, &cfg); err != nil {
		t.Fatal(err)
	}
	if kept, err := n.Port(cfg.Policy.Workspace, usual); err != nil || kept == usual || kept != cfg.Server.Port {
		t.Errorf("connect gave port %d, and %d is kept: %v", cfg.Server.Port, kept, err)
	}
}
