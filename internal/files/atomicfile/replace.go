package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/hostmcp/hostmcp/internal/files/regular"
)

// CheckHolds returns the permissions of name in dir. It fails unless that is a
// regular file that holds content, and that its owner may write.
func CheckHolds(dir *os.Root, name string, content []byte) (fs.FileMode, error) {
	file, info, err := regular.OpenIn(dir, name)
	if errors.Is(err, regular.ErrOtherKind) {
		return 0, errors.New("it is a symlink or a special file: put a regular file in its place")
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	held, err := io.ReadAll(io.LimitReader(file, int64(len(content))+1))
	switch {
	case err != nil:
		return 0, err
	case !bytes.Equal(held, content):
		return 0, errors.New("it has changed meanwhile, and was left as it is: try again")
	case info.Mode()&0o200 == 0:
		return 0, errors.New("it is read-only: make it writable")
	}
	return info.Mode().Perm(), nil
}

// Replace changes the content of name in dir from old to content, and keeps its permissions.
// No system can compare and rename in one step, so it compares as late as it can.
func Replace(dir *os.Root, name string, old, content []byte) error {
	d, err := Create(dir, name, 0o600)
	if err != nil {
		return err
	}
	defer d.Discard()
	if _, err := d.Write(content); err != nil {
		return err
	}
	if err := d.Sync(); err != nil {
		return err
	}
	mode, err := CheckHolds(d.dir, d.name, old)
	if err != nil {
		return err
	}
	if err := d.Chmod(mode); err != nil {
		return err
	}
	return d.rename()
}
