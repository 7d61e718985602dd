// Package privatefile opens, replaces and locks files that only their owner may
// access. On Windows they inherit the permissions of their directory.
package privatefile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/hostmcp/hostmcp/internal/files/atomicfile"
	"github.com/hostmcp/hostmcp/internal/files/regular"
)

// The modes of what this package creates.
const (
	DirMode  fs.FileMode = 0o700
	FileMode fs.FileMode = 0o600
)

// LockWait is how long to wait for a lock that another process holds.
const LockWait = 10 * time.Second

const lockRetry = time.Millisecond

// Open is like [os.OpenFile], but refuses a symbolic link, anything else that
// is not a regular file, and another user's file. With [os.O_CREATE] it also
// makes missing directories.
func Open(path string, flag int) (*os.File, fs.FileInfo, error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, notRegular(path)
	}
	file, err := os.OpenFile(path, flag|openFlags, FileMode)
	if errors.Is(err, fs.ErrNotExist) && flag&os.O_CREATE != 0 {
		if err = os.MkdirAll(filepath.Dir(path), DirMode); err == nil {
			file, err = os.OpenFile(path, flag|openFlags, FileMode)
		}
	}
	file, info, err := regular.Confirm(file, err)
	if errors.Is(err, regular.ErrOtherKind) {
		return nil, nil, notRegular(path)
	}
	if err == nil && !Owned(info) {
		file.Close()
		return nil, nil, fmt.Errorf("%s belongs to another user: change its owner, or use another path", path)
	}
	return file, info, err
}

func notRegular(path string) error {
	return fmt.Errorf("%s is a link or is not a regular file: remove it, or use another path", path)
}

// Replace gives path new content, durably and all at once: a reader, or a
// crash, finds either the old content or the new.
func Replace(path string, data []byte) error {
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return atomicfile.Write(dir, filepath.Base(path), bytes.NewReader(data), FileMode)
}

// A Lock is an advisory lock between processes, freed when its holder dies.
// Goroutines exclude each other only if each has a Lock of its own.
type Lock struct{ flock *flock.Flock }

// NewLock returns a lock on the file at path, which is created when needed.
func NewLock(path string) Lock {
	return Lock{flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDONLY|openFlags), flock.SetPermissions(FileMode))}
}

// ExistingLock is like [NewLock] but creates nothing. Taking it fails with
// [fs.ErrNotExist] if there is no such file.
func ExistingLock(path string) Lock {
	return Lock{flock.New(path, flock.SetFlag(os.O_RDONLY|openFlags))}
}

// Exclusive takes the lock alone. It tries at least once, and until deadline,
// after which the error is [os.ErrDeadlineExceeded].
func (l Lock) Exclusive(deadline time.Time) error { return l.take(l.flock.TryLock, deadline) }

// Shared is like [Lock.Exclusive], but admits other shared holders.
func (l Lock) Shared(deadline time.Time) error { return l.take(l.flock.TryRLock, deadline) }

// Release frees the lock, if it is held.
func (l Lock) Release() {
	_ = l.flock.Unlock() // fails only for a descriptor that is not open
}

func (l Lock) take(try func() (bool, error), deadline time.Time) error {
	for {
		if ok, err := try(); ok || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("another process, perhaps a suspended one, holds %s: %w", l.flock.Path(), os.ErrDeadlineExceeded)
		}
		time.Sleep(lockRetry)
	}
}
