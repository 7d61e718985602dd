package dockerx

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

func TestOnlyALocalSourceIsReadHere(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, local := range []bool{true, false} {
		survey := mounts.Host{}.Survey([]runtime.Bind{{Source: file, Target: "/run/secrets/db", Local: local}}, nil)
		if read := readBoundSecrets(t.Context(), survey); (len(read) > 0) != local {
			t.Errorf("with Local set to %v, read %q", local, read)
		}
	}
}
