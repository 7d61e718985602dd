//go:build unix

package mounts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes directories and, for "NAME -> TARGET", symlinks.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, entry := range entries {
		if name, target, isLink := strings.Cut(entry, " -> "); isLink {
			must(t, os.Symlink(target, filepath.Join(root, name)))
		} else {
			must(t, os.MkdirAll(filepath.Join(root, name), 0o755))
		}
	}
	return root
}

func TestWhichSymlinksAreFollowed(t *testing.T) {
	root := tree(t, "ws/src", "ws/dir", "data", "other", "alias -> ws", "into -> ws/planted", "ws/planted -> ../other", "ws/listed -> ../data",
		"ws/moved -> ../other", "ws/chain -> planted", "ws/detour -> dir/../../other", "ws/loop -> loop")
	host := Host{Workspace: root + "/alias", Home: root, Links: []Link{
		{"listed", "~/data"}, {"moved", root + "/data"}, {"chain", "planted"}, {"detour", "dir"}, {"loop", "loop"},
	}}
	for _, c := range []struct {
		source, real string
		plantable    bool
		problem      string
	}{
		{"ws", "ws", false, ""},
		{"alias", "ws", false, ""},
		{"data", "data", false, ""},
		{"alias/src", "ws/src", true, ""},
		{"ws/absent/below", "ws/absent/below", true, ""},
		{"ws/listed/x", "data/x", true, ""},
		{"ws/dir/../../data", "data", true, ""},
		{"ws/planted/x", "ws/planted/x", true, `{path: "planted", to: "~/other"}`},
		{"into", "ws/planted", true, "symlink planted"},
		{"ws/moved", "ws/moved", true, "symlink moved"},
		{"ws/chain", "ws/chain", true, "symlink planted"},
		{"ws/detour", "ws/detour", true, "symlink detour"},
		{"ws/loop", "ws/loop", true, "cannot be followed"},
		{"ws/" + strings.Repeat("x", 300), "ws/" + strings.Repeat("x", 300), true, "cannot be checked"},
	} {
		s := host.Survey([]runtime.Bind{{Source: root + "/" + c.source, Target: "/t"}}, nil)
		err := s.Check()
		if s.Sources[0].Real != root+"/"+c.real || s.Plantable() != c.plantable || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: leads to %s, plantable %v, problem %v", c.source, s.Sources[0].Real, s.Plantable(), err)
		}
	}
}

func TestWatchTellsASwapFromAnEdit(t *testing.T) {
	ws := tree(t, "a/b")
	s := Host{Workspace: ws}.Survey([]runtime.Bind{{Source: ws + "/a/b", Target: "/t"}}, nil)
	for _, name := range []string{"/a", "/a/b"} {
		confirm, err := s.Watch(t.Context())
		must(t, err)
		must(t, os.WriteFile(ws+name+"/edit", nil, 0o644))
		must(t, confirm())

		before := time.Now()
		confirm, err = s.Watch(t.Context())
		must(t, err)
		must(t, os.Rename(ws+name, ws+"/aside"))
		must(t, os.Rename(ws+"/aside", ws+name))
		if confirm() == nil || s.host.Survey(s.binds, nil).OlderThan(before) {
			t.Errorf("the swap of %s went unnoticed", name)
		}
	}
	if !s.OlderThan(time.Now().Add(time.Minute)) {
		t.Error("the source is not older than the future")
	}
}

func TestWhichMountPointsAreGuarded(t *testing.T) {
	ws := tree(t, "dir", "link -> dir")
	for inner, refused := range map[runtime.Bind]bool{
		{Source: "/srv", Target: "/app/link"}:                        true,
		{Source: "/srv", Target: "/app/link/below"}:                  true,
		{Source: "/srv", Target: "/app/dir"}:                         false,
		{Source: "/srv", Target: "/app/absent"}:                      false,
		{Source: "/srv", Target: "/link"}:                            false,
		{Source: "/dev/null", Target: "/app/link"}:                   false,
		{Source: "/srv", Target: "/app/" + strings.Repeat("x", 300)}: false, // it cannot be looked at
	} {
		s := Host{Workspace: ws}.Survey([]runtime.Bind{{Source: ws, Target: "/app"}, inner}, nil)
		if _, err := s.WatchWithMountPoints(t.Context()); (err != nil) != refused {
			t.Errorf("%+v: got %v", inner, err)
		}
	}
}

const desktopTable = `1 0 0:900 / / rw - overlay overlay rw
2 1 0:901 / /proc rw - proc proc rw
3 1 0:902 / /dev rw - tmpfs tmpfs rw
4 1 0:903 / /sys ro - sysfs sysfs ro
5 1 999:1 /docker/containers/abc/hosts /etc/hosts rw - ext4 /dev/vda1 rw
`

func TestTableOfAVirtualMachine(t *testing.T) {
	ws := tree(t, "me/my shop/src") + "/me/my shop"
	s := Host{Workspace: ws}.Survey([]runtime.Bind{{Source: "/host_mnt" + ws + "/src", Target: "/data", Writable: true}}, nil)
	for line, want := range map[string]string{
		`/me/my\040shop/src /data rw - fakeowner /run/host_mark/Users rw`: ws + "/src",
		`/my\040shop/src//deleted /data rw shared:1 - virtiofs mount0 rw`: ws + "/src",
		`/me/my\040shop/private /data rw - 9p C:\134 rw`:                  ws + "/private",
		`/me/.ssh /data rw - virtiofs mount0 rw`:                          "",
		`/src /data rw - virtiofs mount0 rw`:                              "",
		`/ /data rw - virtiofs mount0 rw`:                                 "",
		`/ /data rw - tmpfs tmpfs rw`:                                     "",
		`/me /dev/x rw - virtiofs mount0 rw`:                              "",
		`/me/.netrc /etc/hosts rw - virtiofs mount0 rw`:                   "",
	} {
		binds, err := s.Verify(&runtime.Container{}, ParseTable(desktopTable+"6 1 0:904 "+line+"\n"))
		if (err != nil) != (want == "") || err == nil && !slices.Equal(binds, []runtime.Bind{{Source: want, Target: "/data"}}) {
			t.Errorf("%s: got %v, %v", line, binds, err)
		}
	}
	if ParseTable("1 0 8:1 /x / rw - ext4 /dev/sda rw\n") != nil {
		t.Error("the table of a chroot was taken for a whole one")
	}
}

func TestLabelsAreMatchedToTheirBinds(t *testing.T) {
	const proxy = "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/Ubuntu/"
	s := Host{}.Survey([]runtime.Bind{{Source: proxy + "1", Target: "/app"}, {Source: proxy + "2", Target: "/data"}, {Source: "/", Target: "/host"}}, map[string]string{
		"desktop.docker.io/binds/0/Source": "/", "desktop.docker.io/binds/0/Target": "/app",
		"desktop.docker.io/binds/1/Source": "/forged", "desktop.docker.io/binds/1/Target": "/host",
	})
	if app, host := s.Sources[0], s.Sources[2]; app.Path != "/" || !app.Labelled || host.Path != "/" || host.Labelled {
		t.Errorf("got %+v", s.Sources)
	}
	if doubts := s.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Cause, "/data") {
		t.Errorf("got the doubts %v", doubts)
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add(desktopTable, "/a b\\040\n")
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	s := Host{Workspace: f.TempDir()}.Survey([]runtime.Bind{{Source: "/srv", Target: "/srv"}}, nil)
	f.Fuzz(func(t *testing.T, text, name string) {
		if table := ParseTable(text); table != nil {
			_, _ = s.Verify(&runtime.Container{}, table)
		}
		name = filepath.Clean("/" + name)
		got := parseMounts("1 0 8:1 " + escape.Replace(name) + " " + escape.Replace(name) + " ro - ext4 /dev/sda rw\n")
		if !slices.Equal(got, mountList{{device: "8:1", root: name, point: name, fsType: "ext4"}}) {
			t.Errorf("%q was read as %+v", name, got)
		}
	})
}
