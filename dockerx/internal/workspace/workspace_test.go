//go:build unix

package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixture(t *testing.T) Workspace {
	w, err := New(t.TempDir())
	must(t, err)
	must(t, os.Mkdir(w.dir+"/real", 0o755))
	must(t, os.WriteFile(w.dir+"/real/f", []byte("old"), 0o600))
	must(t, syscall.Mkfifo(w.dir+"/fifo", 0o600))
	for name, target := range map[string]string{"in": "real", "f": "real/f", "out": t.TempDir(), "dangling": "../nothing"} {
		must(t, os.Symlink(target, filepath.Join(w.dir, name)))
	}
	return w
}

func TestLocateStaysInside(t *testing.T) {
	w := fixture(t)
	for _, path := range []string{"..", "../x", "out/x", "dangling", "/etc/passwd", w.dir + "-sibling"} {
		if _, err := w.Locate(path); !errors.Is(err, ErrOutside) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if got, err := w.Locate("in/new/x"); got != w.dir+"/real/new/x" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestNothingElseFollowsALink(t *testing.T) {
	w := fixture(t)
	for _, name := range []string{"in/f", "f", "out/f", "dangling", "fifo", "../f"} {
		path := filepath.Join(w.dir, name)
		_, opened := w.Open(path)
		_, created := w.Create(path, false)
		if opened == nil || created == nil || w.Mkdir(path) == nil {
			t.Errorf("%s: Open gave %v, Create %v", name, opened, created)
		}
	}
}

func TestADraftAppearsOnlyWhenCommitted(t *testing.T) {
	w := fixture(t)
	for _, want := range []string{"old", "new"} {
		draft, err := w.Create(w.dir+"/real/f", true)
		must(t, err)
		_, err = draft.WriteString("new")
		must(t, err)
		if want == "new" {
			must(t, draft.Commit())
		}
		draft.Discard()
		got, _ := os.ReadFile(w.dir + "/real/f")
		info, _ := w.Lstat(w.dir + "/real/f")
		if names, _ := w.List(w.dir + "/real"); string(got) != want || len(names) != 1 || info.Mode() != 0o600 {
			t.Errorf("got %q, mode %v, among %q; want %q", got, info.Mode(), names, want)
		}
	}
}
