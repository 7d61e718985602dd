//go:build unix

package confine

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

func TestTheProfileForMacOS(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"ws/api/.env", `ws/a") (allow default) \.key`, "ws/.git/config", "ws/.git/index", "ws/main.go", "home/.ssh/id", "db/socket"} {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600))
	}
	config := policy.DefaultConfig()
	config.Workspace = root + "/ws"
	rules, errRules := policy.New(config)
	if err := errors.Join(err, errRules); err != nil {
		t.Fatal(err)
	}
	c := New(Settings{Workspace: config.Workspace, Home: root + "/home", Offline: true, Sockets: []string{root + "/db"}})
	var launched *exec.Cmd
	var cache string
	wait, err := startWithSeatbelt("darwin", &exec.Cmd{Path: "/usr/bin/make", Args: []string{"make", "-p"}}, func(cmd *exec.Cmd) (func() (int, error), error) {
		launched = cmd
		return func() (int, error) { return 0, nil }, nil
	}, func() (*layout, error) {
		w, errWalk := walkWorkspace(t.Context(), c.settings, rules, nil)
		l, err := c.layOut(t.Context(), Request{Rules: rules}, w)
		if err = errors.Join(errWalk, err); err == nil {
			cache = l.Cache
			l.Places = slices.DeleteFunc(l.Places, func(p place) bool { return !inside(root, p.Path) }) // this machine's own sockets
		}
		return l, err
	})
	if err != nil {
		t.Fatal(err)
	}
	temp, _ := filepath.EvalSymlinks(Lookup(launched.Env, "TMPDIR"))
	launched.Args[2] = strings.NewReplacer(cache, "CACHE", root, "", temp, "TEMP").Replace(launched.Args[2])
	const tempRules = "(allow network-outbound (remote unix-socket (subpath \"TEMP\")))\n(allow file-read-data file-write* (subpath \"TEMP\"))\n"
	before, after, hasTemp := strings.Cut(launched.Args[2], tempRules) // its place in the order depends on its name
	launched.Args[2] = before + after
	want := []string{"sandbox-exec", "-p", seatbeltHead + `(deny file-read-data file-write* (subpath "/home/.cache/hostmcp"))
(allow file-read-data file-write* (subpath "CACHE"))
(deny file-read-data file-write* (subpath "/home/.ssh"))
(allow file-read-data file-write* (subpath "/ws"))
(deny file-write* (subpath "/ws/.git/config"))
(deny file-read-data file-write* (subpath "/ws/a\") (allow default) \\.key"))
(deny file-read-data file-write* (subpath "/ws/api/.env"))
(deny file-write-unlink (literal "/ws/.git"))
(deny file-write-unlink (literal "/ws/api"))
(allow network-outbound (remote unix-socket (subpath "/db")))
(deny network-outbound (remote ip) (remote unix-socket (subpath "/private/var/run/mDNSResponder")))
(deny network-inbound (local ip))
`, "/usr/bin/make", "-p"}
	if !hasTemp || !slices.Equal(launched.Args, want) || launched.Dir != config.Workspace {
		t.Errorf("got %s in %s", launched.Args, launched.Dir)
	}
	_, _ = wait()
	if _, err := os.Stat(temp); err == nil {
		t.Error("the temporary directory was left")
	}
}

func TestWindowsRefuses(t *testing.T) {
	if _, err := startWithSeatbelt("windows", nil, nil, nil); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "WSL") {
		t.Errorf("got %v", err)
	}
}
