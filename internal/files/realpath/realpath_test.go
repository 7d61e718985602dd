//go:build unix

package realpath

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tree(t *testing.T) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.MkdirAll(root+"/ws/sub", 0o700))
	must(t, os.MkdirAll(root+"/out/deep", 0o700))
	for link, target := range map[string]string{
		"ws/away": "../out/deep", "ws/dangling": root + "/out/new", "ws/loop": "loop",
		"out/in": "../ws/sub", "out/via": "../ws/away",
	} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	return root
}

func TestResolveAndThrough(t *testing.T) {
	root := tree(t)
	long := strings.Repeat("m", 2000)
	for _, c := range []struct {
		path, want string
		through    bool
	}{
		{"ws", "ws", true},
		{"ws/away/../x", "out/x", true},
		{"ws/dangling", "out/new", true},
		{"ws/none/../away", "out/deep", true},
		{"ws/" + long, "ws/" + long, true},
		{"out/in/f", "ws/sub/f", true},
		{"out/via", "out/deep", true},
		{"out/deep/a/b", "out/deep/a/b", false},
		{"ws2", "ws2", false},
	} {
		got, err := Resolve(root + "/" + c.path)
		if err != nil || got != root+"/"+c.want {
			t.Errorf("Resolve(%.40s) = %.80s, %v; want %.40s", c.path, got, err, c.want)
		}
		if got := Through(root+"/ws", root+"/"+c.path); got != c.through {
			t.Errorf("Through(%.40s) = %v", c.path, got)
		}
	}
}

func TestWhatCannotBeResolvedIsAnError(t *testing.T) {
	root := tree(t)
	// Each short link adds a long name to the real path, until no system call accepts it.
	deep, long := root+"/out", strings.Repeat("d", 200)
	for range 25 {
		must(t, os.Mkdir(deep+"/"+long, 0o700))
		must(t, os.Symlink(long, deep+"/s"))
		deep += "/s"
		if runtime.GOOS != "linux" && strings.Count(deep, "/s") > 5 {
			break
		}
	}
	paths := []string{"relative", root + "/ws/loop", deep}
	if runtime.GOOS == "linux" {
		paths = append(paths, "/proc/self/cwd/x", "/proc/4194305/cwd/x", "/proc/1/task/4194305/root/x")
	}
	for _, path := range paths {
		if got, err := Resolve(path); err == nil {
			t.Errorf("Resolve(%s) = %.80s, want an error", path, got)
		}
		if !Through(root+"/ws", path) {
			t.Errorf("Through(%s) = false", path)
		}
	}
}

func TestResolveAgreesWithTheSystem(t *testing.T) {
	root, random := tree(t), rand.New(rand.NewPCG(1, 2))
	names := []string{"..", "..", ".", "ws", "out", "sub", "deep", "away", "in", "via"}
	compared := 0
	for range 5000 {
		path := root + "/ws"
		for range 1 + random.IntN(5) {
			path = fmt.Sprintf("%s/%s", path, names[random.IntN(len(names))])
		}
		if want, err := filepath.EvalSymlinks(path); err == nil {
			compared++
			if got, err := Resolve(path); got != want {
				t.Fatalf("Resolve(%s) = %s, %v; want %s", path, got, err, want)
			}
		}
	}
	if compared < 500 {
		t.Fatalf("only %d paths existed", compared)
	}
}

func TestOpenFollowsNoLink(t *testing.T) {
	root := tree(t)
	must(t, os.WriteFile(root+"/out/deep/f", nil, 0o600))
	file, err := Open(root + "/out/deep/f")
	must(t, err)
	must(t, file.Close())
	if _, err := Open(root + "/ws/away/f"); err == nil {
		t.Error("opened through a link")
	}
}
