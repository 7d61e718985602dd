package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/servetest"
)

// BenchmarkConfinement reports what confinement adds to a host command, in a workspace of
// 100,000 files: 95,000 in node_modules, and 5,000 in 500 directories. Run it with -benchtime 1x.
func BenchmarkConfinement(b *testing.B) {
	workspace := b.TempDir()
	names := []string{".env", "api/config/tls.key", "secrets/db", ".git/config", ".git/hooks/pre-commit", ".vscode/tasks.json"}
	for i := len(names); i < 100_000; i++ {
		if i < 5000 {
			names = append(names, fmt.Sprintf("src/p%d/d%d/f%d.js", i/200, i/10, i))
		} else {
			names = append(names, fmt.Sprintf("node_modules/p%d/f%d.js", i/50, i))
		}
	}
	for _, name := range names {
		path := filepath.Join(workspace, name)
		must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		must(b, os.WriteFile(path, nil, 0o600))
	}
	client := servetest.Start(b, servetest.Options{Binary: *binary, Workspace: workspace, Config: `
security: {allowed_containers: [none]}
host_access:
  host_commands: {enabled: true, whitelist: {echo: [confined, plain]}}
  confine: {enabled: true, except: [echo plain]}
`}).Client()
	run := func(command string) func() {
		return calling(b, client, "exec_host_command", args{"command": command}, "Exit Code: 0")
	}
	confined, plain := medians(200, run("echo confined"), run("echo plain"))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(plain.Seconds()*1000, "plain-ms")
	b.ReportMetric((confined-plain).Seconds()*1000, "added-ms")
}
