package hostmcp_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestACopyNeverReplacesTheConfiguration(t *testing.T) {
	c, workspace := enginetest.Start(t, enginetest.Options{}), newWorkspace(t)
	cfg := mustParse(t, workspace, "docker: {agent_tools: true}\nsecurity: {allowed_containers: [test-*], permissions: {write: true}}\n")
	cfg.File, cfg.Docker.Host = filepath.Join(workspace, "own.yaml"), enginetest.Host(t)
	server := newServer(t, cfg, hostmcp.Options{})
	for local, protected := range map[string]bool{"own.yaml": true, "other.yaml": false} {
		result, err := server.Call(t.Context(), "docker_cp_from", map[string]string{"container": c.Name, "remote_path": "/etc/group", "local_path": local})
		if refused := errors.Is(err, gate.ErrDenied) && strings.Contains(result.Text, "protected"); refused != protected || !protected && err != nil {
			t.Errorf("a copy to %s gave: %s", local, result.Text)
		}
	}
}
