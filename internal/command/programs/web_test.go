//go:build unix

package programs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// Every flag that we accept for curl and wget fetches with GET or HEAD, sends
// no file, and leaves no file.
func TestWebClientsOnlyFetch(t *testing.T) {
	const contents = "X-Holds: private"
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method != http.MethodGet && r.Method != http.MethodHead || r.ContentLength != 0 || r.Header.Get("X-Holds") != "" {
			t.Errorf("the server got %s with %v", r.Method, r.Header)
		}
		_, _ = io.WriteString(w, "hello")
	}))
	defer server.Close()

	for _, base := range [][]string{{"curl"}, {"wget", "-O-"}} {
		if _, err := exec.LookPath(base[0]); err != nil {
			testenv.Skip(t, "%s is not installed", base[0])
		}
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "private"), []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		requests.Store(0)
		for _, argv := range webCommands(base, server.URL) {
			cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			out, _ := cmd.CombinedOutput() // some values are nonsense, and are refused
			if left, _ := os.ReadDir(dir); len(left) != 1 || strings.Contains(string(out), contents) {
				t.Fatalf("%q left %v and printed %q", argv, left, out)
			}
		}
		if requests.Load() < 20 {
			t.Errorf("%s made only %d requests", base[0], requests.Load())
		}
	}
}

// webCommands returns the accepted uses of each flag. No value could be taken
// for the name of another host.
func webCommands(base []string, url string) (accepted [][]string) {
	p, _ := lookup(base[0])
	for _, flag := range p.allFlags() {
		uses := [][]string{{flag}}
		if p.takesValue(flag) {
			uses = [][]string{{flag, "@private"}, {flag, "./new:1"}, {flag, "-"}, {flag, "%output{new}:1"}}
		}
		for _, use := range uses {
			argv := append(append(append([]string{}, base...), use...), url)
			if _, err := Inspect(argv); err == nil {
				accepted = append(accepted, argv)
			}
		}
	}
	return accepted
}
