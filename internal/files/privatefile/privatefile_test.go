package privatefile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

func TestReplace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	for _, content := range []string{"a long one", "short"} {
		if err := privatefile.Replace(path, []byte(content)); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != content {
			t.Errorf("got %q, want %q", got, content)
		}
	}
	occupied := filepath.Join(dir, "directory")
	if err := os.MkdirAll(filepath.Join(occupied, "child"), 0o700); err != nil {
		t.Fatal(err)
	}
	if privatefile.Replace(occupied, nil) == nil {
		t.Error("a directory was replaced")
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("temporary files were left: %v", entries)
	}
}

func TestLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	a, b := privatefile.NewLock(path), privatefile.ExistingLock(path)
	expect := func(got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
	expect(b.Shared(time.Time{}), fs.ErrNotExist)
	expect(a.Exclusive(time.Time{}), nil)
	expect(b.Shared(time.Now().Add(5*time.Millisecond)), os.ErrDeadlineExceeded)
	a.Release()
	expect(b.Shared(time.Time{}), nil)
	expect(a.Exclusive(time.Time{}), os.ErrDeadlineExceeded)
	expect(a.Shared(time.Time{}), nil)
	a.Release()
	b.Release()
}
