package hostmcp_test

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// newWorkspace gives the test an empty home, and a workspace beside it.
func newWorkspace(t *testing.T) string {
	t.Helper()
	testenv.Home(t)
	t.Setenv("SSH_AUTH_SOCK", "")
	return testenv.ShortDir(t)
}

func parse(workspace, yaml string) (hostmcp.Config, error) {
	cfg, err := hostmcp.ParseConfig(filepath.Join(workspace, ".sandbox", "config", "hostmcp.yaml"), []byte(yaml))
	cfg.Docker.Sockets = []string{} // only the engine that DOCKER_HOST names
	return cfg, err
}

func mustParse(t *testing.T, workspace, yaml string) hostmcp.Config {
	t.Helper()
	cfg, err := parse(workspace, yaml)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func newServer(t *testing.T, cfg hostmcp.Config, opts hostmcp.Options) *hostmcp.Server {
	t.Helper()
	server, err := hostmcp.New(cfg, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
