package realpath

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ErrNotDir means that something else is where [OpenDir] needs a directory.
var ErrNotDir = errors.New("is a symbolic link or a file: replace it with a real directory")

// OpenDir opens the directory that names lead to from base, one name at a time,
// and follows no symlink on the way. An [os.Root] alone would follow one that stays
// inside it. With create, it makes the directories that are missing.
func OpenDir(base string, names []string, create bool) (*os.Root, error) {
	dir, err := os.OpenRoot(base)
	for i := 0; i < len(names) && err == nil; i++ {
		parent := dir
		dir, err = OpenChild(parent, names[i], create)
		_ = parent.Close()
	}
	return dir, err
}

// OpenChild is one step of [OpenDir].
func OpenChild(parent *os.Root, name string, create bool) (*os.Root, error) {
	if create {
		// The sandbox may run as another user, and has to get in.
		if err := parent.Mkdir(name, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	seen, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, fmt.Errorf("%s %w", name, ErrNotDir)
	}
	// With "/." the open fails, instead of blocking, if a FIFO has just taken its place.
	dir, err := parent.OpenRoot(name + "/.")
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(seen, opened) {
		_ = dir.Close()
		return nil, fmt.Errorf("%s %w", name, ErrNotDir)
	}
	return dir, nil
}

// Names returns the names in dir, in no order. It reads one past limit, so that
// the caller can tell a directory that holds too many.
func Names(dir *os.Root, limit int) ([]string, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(limit + 1)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return names, err
}
