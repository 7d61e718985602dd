package enginetest

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// Second starts another engine with the project's script, and returns its address.
// It is removed when the test ends. It takes seconds, so share it among subtests.
func Second(t testing.TB) string {
	t.Helper()
	Host(t)
	if _, err := exec.LookPath("dockerd"); err != nil || os.Geteuid() != 0 {
		testenv.Skip(t, "needs root and dockerd, to start a second engine")
	}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	must(t, "find the repository", err)
	script := filepath.Join(strings.TrimSpace(string(root)), ".ci", "with-engine")
	// The engine lasts until stdin closes, so it ends even if the test is killed.
	engine := exec.Command(script, "sh", "-c", `echo "$DOCKER_HOST"; cat`)
	engine.Stderr = os.Stderr
	stdin, err := engine.StdinPipe()
	must(t, "open the script's stdin", err)
	stdout, err := engine.StdoutPipe()
	must(t, "open the script's stdout", err)
	must(t, "start a second engine", engine.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		must(t, "stop the second engine", engine.Wait())
	})
	host, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, "wait for the second engine", err)
	return strings.TrimSpace(host)
}

// StartOn is [Start] on the engine at host. The test must not be parallel.
func StartOn(t testing.TB, host string, opts Options) *Container {
	t.Helper()
	defer t.Setenv("DOCKER_HOST", Host(t))
	t.Setenv("DOCKER_HOST", host)
	return Start(t, opts)
}
