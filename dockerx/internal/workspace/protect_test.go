//go:build unix

package workspace

import (
	"testing"

	"github.com/hostmcp/hostmcp/internal/files/hostpath"
	"github.com/hostmcp/hostmcp/policy"
)

func TestProtectionKnowsDockerDesktopsSpellings(t *testing.T) {
	const source = "/run/desktop/mnt/host/c/proj"
	p := NewProtection(policy.Config{Workspace: "/mnt/c/proj"}, nil)
	for _, dir := range []string{source, hostpath.Local(source, "linux"), hostpath.Local(source, "windows")} {
		if !p.DecidesPolicy(dir+"/.sandbox/config/hostmcp.yaml") || p.DecidesPolicy(dir+"/main.go") {
			t.Errorf("the config, and only the config, must be protected below %s", dir)
		}
	}
}
