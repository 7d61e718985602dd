package hosttools

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
)

func TestAScriptMarkedConfineIsConfined(t *testing.T) {
	if err := confine.Probe(t.Context()); err != nil {
		testenv.Skip(t, "%v", err)
	}
	t.Setenv("GOCACHE", goCache(t))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s := serve(t, newProject(t), 0)
	rules, err := policy.New(policy.Config{Workspace: s.workspace, HostTools: true, BlockedPaths: policy.BlockerConfig{
		Global: []string{".env"}, HostPaths: []string{s.config.ApprovedDir},
	}})
	must(t, err)
	s.gate.SetPolicy(rules)
	write(t, filepath.Join(s.workspace, ".env"), "canary")

	const body = "touch \"$0\" && echo changed itself; cat .env\n"
	wantIn(t, s.approveAndRun("free.sh", "# Mentions @confine\n# @confined is another word\n"+body), "canary", "changed itself")
	for _, header := range []string{"# @confine\n", "\ufeff#@Confine: yes\r\n", "#!/bin/bash\n\nset -u\n  # @confine\n"} {
		wantIn(t, s.approveAndRun("a.sh", header+body), "Permission denied", "was confined", "!canary", "!changed itself")
	}
	write(t, filepath.Join(s.workspace, "plan.txt"), "pinned text")
	wantIn(t, s.approveAndRun("b.sh", "# @confine\n# @pin: plan.txt\ncat \"$HOSTMCP_PINNED/plan.txt\" .env"), "pinned text", "Permission denied")
	wantIn(t, s.approveAndRun("a.go", "// @confine\n// Reads it\npackage main\nimport \"os\"\nfunc main() { _, err := os.ReadFile(\".env\"); println(err.Error()) }"),
		"Exit Code: 0", "permission denied")
	wantIn(t, s.call("get_host_tool_info", map[string]any{"name": "a.go"}), `"description": "Reads it"`)
}

// goCache returns the build cache, which would otherwise move with XDG_CACHE_HOME and be cold.
func goCache(t *testing.T) string {
	out, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	return strings.TrimSpace(string(out))
}
