//go:build unix

package apicheck

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/gotool"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// release is the tag that the test's own repository gets.
const release = "v0.0.1-test"

// TestFromOutside uses the checkout's HEAD, without any uncommitted change, as a
// stranger would: through the go command and a git URL.
func TestFromOutside(t *testing.T) {
	checkout := gotool.InCheckout(t)
	repository := publish(t, checkout.Dir)
	stranger := strangerTo(t, checkout, repository)
	testenv.Home(t)

	t.Run("examples build", func(t *testing.T) {
		module := stranger
		module.Dir = t.TempDir()
		copyExamples(t, repository, module.Dir)
		module.Run(t, "mod", "init", "example.test/scratch")
		module.Run(t, "get", gotool.Module+"@"+release)
		module.Run(t, "get", "-t", "./...")
		if got := module.Run(t, "list", "-m", gotool.Module); got != gotool.Module+" "+release {
			t.Fatalf("the scratch module uses %s", got)
		}
		programs := t.TempDir()
		module.Run(t, "build", "-o", programs, "./...")
		if built, want := names(t, programs+"/*"), names(t, repository+"/examples/*/main.go"); len(built) != len(want) || len(built) == 0 {
			t.Errorf("built %q from %q", built, want)
		}
		if out := module.Run(t, "test", "-vet=off", "./policytests"); !strings.HasPrefix(out, "ok") {
			t.Errorf("the downstream policy test: %s", out)
		}
	})

	t.Run("the installed binary serves a container", func(t *testing.T) {
		bin := t.TempDir()
		stranger.With("GOBIN="+bin).Run(t, "install", gotool.Module+"/cmd/hostmcp@"+release)
		if version := output(t, bin, bin+"/hostmcp", "version"); string(version) != release+"\n" {
			t.Errorf("its version is %q", version)
		}
		container := enginetest.Start(t, enginetest.Options{Script: "echo ready password=" + testenv.Secret()})
		container.WaitForLog("ready")

		serve := exec.Command(bin+"/hostmcp", "serve", "--stdio", "--allow", container.Name)
		serve.Dir, serve.Stderr = t.TempDir(), t.Output()
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: serve}, nil)
		must(t, err)
		defer session.Close()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_logs", Arguments: map[string]string{"container": container.Name}})
		must(t, err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, "ready password=[MASKED]") {
			t.Errorf("get_logs answered: %s", text)
		}
	})
}

// publish makes a tagged repository of HEAD's files. Unlike a clone, that works
// the same from a shallow or detached checkout.
func publish(t *testing.T, checkout string) (repository string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(checkout, ".git")); err != nil {
		testenv.Skip(t, "needs a git checkout")
	}
	_, _ = os.ReadFile(filepath.Join(checkout, ".git", "logs", "HEAD")) // so that a commit outdates a cached result
	archive := output(t, checkout, "git", "archive", "--format=zip", "HEAD")
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	repository = t.TempDir()
	must(t, os.CopyFS(repository, files))

	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} { // set in a hook, they name the real checkout
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
	for _, command := range []string{
		"init --quiet", "add --force .",
		"-c user.name=test -c user.email=test@example.test -c gc.auto=0 commit --quiet --message=release", "tag " + release,
	} {
		output(t, repository, "git", strings.Fields(command)...)
	}
	return repository
}

// strangerTo returns a go command that takes this module from repository alone,
// into a cache of its own. Other modules come from the checkout's cache, or else
// from wherever the checkout gets them.
func strangerTo(t *testing.T, checkout gotool.Go, repository string) gotool.Go {
	t.Helper()
	stranger := checkout.With(
		"GOMODCACHE="+t.TempDir(), "GOFLAGS="+gotool.Flags+" -modcacherw",
		fmt.Sprintf("GOPROXY=file://%s/cache/download,%s", checkout.Run(t, "env", "GOMODCACHE"), checkout.Run(t, "env", "GOPROXY")),
		"GOPRIVATE=", "GONOPROXY="+path.Dir(gotool.Module), "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+gotool.Module,
	)
	stranger.Dir = t.TempDir()
	return stranger
}

// copyExamples copies what a reader would: the examples, without the tests that we run them with.
func copyExamples(t *testing.T, repository, to string) {
	t.Helper()
	must(t, os.CopyFS(to, os.DirFS(filepath.Join(repository, "examples"))))
	must(t, os.RemoveAll(filepath.Join(to, "internal")))
	must(t, filepath.WalkDir(to, func(file string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(file, "_test.go") && filepath.Base(filepath.Dir(file)) != "policytests" {
			return os.Remove(file)
		}
		return err
	}))
}

func names(t *testing.T, pattern string) []string {
	t.Helper()
	matches, err := filepath.Glob(pattern)
	must(t, err)
	return matches
}

func output(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
