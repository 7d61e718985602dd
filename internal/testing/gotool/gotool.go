// Package gotool runs the go command for the tests that look at this module
// from outside: at its imports, its exported API and its built programs.
package gotool

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Module is this module's path.
const Module = "github.com/hostmcp/hostmcp"

// Flags is the GOFLAGS of a [Go] from [InCheckout].
const Flags = "-trimpath -buildvcs=false"

// Go is the go command, set to build as a release is built. All that use it
// therefore share their entries in the build cache.
type Go struct {
	// Dir is where it runs.
	Dir string
	// Env holds NAME=VALUE entries that override the process's.
	Env []string
}

// InCheckout returns the go command at the module's root. Call it before the
// test changes HOME, which is where the go command finds its caches.
func InCheckout(t testing.TB) Go {
	t.Helper()
	names := []string{"GOCACHE", "GOMODCACHE", "GOPROXY"}
	values := strings.Split(Go{}.Run(t, append([]string{"env", "GOMOD"}, names...)...), "\n")
	g := Go{Dir: filepath.Dir(values[0]), Env: []string{"CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=" + Flags}}
	for i, name := range names {
		g.Env = append(g.Env, name+"="+values[i+1])
	}
	// `go test` reuses a result until something that the test itself read has
	// changed. It cannot see what a child process reads, so read the tree here.
	err := filepath.WalkDir(g.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != g.Dir && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// With returns g with further variables.
func (g Go) With(env ...string) Go {
	return Go{Dir: g.Dir, Env: append(g.Env[:len(g.Env):len(g.Env)], env...)}
}

// Run runs the go command, which must succeed, and returns its trimmed output.
func (g Go) Run(t testing.TB, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = g.Dir, append(os.Environ(), g.Env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
