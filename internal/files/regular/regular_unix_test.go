//go:build unix

package regular

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	root, err := os.OpenRoot(dir)
	if err = errors.Join(err, os.WriteFile(at("file"), []byte("abcdef"), 0o600), os.Symlink("file", at("link")), syscall.Mkfifo(at("fifo"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	if data, _, err := Read(at("link"), 3); err != nil || string(data) != "abcd" {
		t.Errorf("read %q, %v", data, err)
	}
	for _, name := range []string{"link", "fifo", "."} {
		if _, _, err := OpenIn(root, name); !errors.Is(err, ErrOtherKind) {
			t.Errorf("%s: %v", name, err)
		}
	}
	// The FIFO stands for one that was swapped in after the first look.
	if _, _, err := Confirm(os.OpenFile(at("fifo"), os.O_RDONLY|NoWait, 0)); !errors.Is(err, ErrOtherKind) {
		t.Errorf("the FIFO gave %v", err)
	}
}
