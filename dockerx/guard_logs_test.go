package dockerx

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
)

func TestASubstituteTooLargeToSearchIsSuspect(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "a", "b"), 0o700); err != nil {
		t.Fatal(err)
	}
	rules, err := policy.New(policy.Config{})
	if err != nil {
		t.Fatal(err)
	}
	survey := &mounts.Survey{Sources: []mounts.Source{{Real: filepath.Join(dir, "configured")}}}
	mounted := []runtime.Bind{{Source: dir, Target: "/data"}}
	if err := checkSubstitutes(rules, survey, mounted, 3); err != nil {
		t.Errorf("within the limit: %v", err)
	}
	if err := checkSubstitutes(rules, survey, mounted, 2); err == nil || !strings.Contains(err.Error(), "too many files") {
		t.Errorf("beyond the limit: %v", err)
	}
}
