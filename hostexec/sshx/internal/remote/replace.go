package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"time"
)

const maxBackupClashes = 100 // backups of one file in one second

// Change replaces one file in steps, each of which leaves the file whole: Stage,
// Commit, perhaps Undo, and always Finish. Undo and Finish may be repeated, and
// given another connection's [Files].
type Change struct {
	// Path is the file's resolved path.
	Path string
	// Old is the whole file as it was seen, or nil if there was none.
	Old *File
	// Content and Mode are what it becomes.
	Content []byte
	Mode    uint32
	// KeepBackup leaves a copy of Old beside the file.
	KeepBackup bool
	// Undoable must be set for Undo to be used.
	Undoable bool

	// Backup is the path of the copy, while there is one.
	Backup string
	// Result holds the attributes of the new file, after Stage.
	Result *File
	// Warnings name what could not be kept.
	Warnings []string

	prefix string // of the hidden files beside Path
}

// The suffixes of the temporary files. They do not match a server's "include
// *.conf", and the names have a fixed length, however long the target's name is.
const (
	stagedFile = ".new"
	undoFile   = ".old"
	backupFile = ".bak"
)

// Stage writes all that the change needs beside the file, and leaves the file
// itself alone. So a full disk fails here, and not in the middle of an Undo.
func (c *Change) Stage(ctx context.Context, f *Files) error {
	c.prefix = path.Join(path.Dir(c.Path), ".hostmcp-"+rand.Text())
	return f.do(ctx, func() (err error) {
		if _, ok := f.sftp.HasExtension("posix-rename@openssh.com"); !ok && c.Old != nil {
			return errors.New("the SFTP server cannot replace a file atomically (it lacks posix-rename)")
		}
		if c.Result, err = f.create(c.prefix+stagedFile, c.Content, c.Mode, c.Old); err != nil || c.Old == nil {
			return err
		}
		if c.Result.UID != c.Old.UID || c.Result.GID != c.Old.GID {
			c.Warnings = append(c.Warnings, fmt.Sprintf("could not keep the owner %d:%d: the file now belongs to %d:%d, with mode %#o",
				c.Old.UID, c.Old.GID, c.Result.UID, c.Result.GID, c.Result.Mode))
		}
		// A hard link keeps the old file exactly, with its ACL and its label.
		if c.Undoable && f.sftp.Link(c.Path, c.prefix+undoFile) != nil {
			if _, err := f.create(c.prefix+undoFile, c.Old.Content, c.Old.Mode, c.Old); err != nil {
				return err
			}
		}
		if c.KeepBackup {
			return c.backUp(f)
		}
		return nil
	})
}

func (c *Change) backUp(f *Files) error {
	// An old set-ID program must not stay runnable as one.
	if _, err := f.create(c.prefix+backupFile, c.Old.Content, c.Old.Mode&0o777, c.Old); err != nil {
		return err
	}
	base := c.Path + ".bak_" + time.Now().UTC().Format("20060102-150405")
	for n, name := 1, base; n <= maxBackupClashes; n, name = n+1, base+"-"+strconv.Itoa(n) {
		_, err := f.sftp.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			if err = f.sftp.Rename(c.prefix+backupFile, name); err == nil {
				c.Backup = name
				return nil
			}
		}
		if err != nil {
			return fmt.Errorf("making the backup %s: %w", name, err)
		}
	}
	return fmt.Errorf("no free name for the backup %s", base)
}

// create writes a new file with the same owner as like. The file is private until it is complete.
func (f *Files) create(name string, content []byte, mode uint32, like *File) (*File, error) {
	handle, err := f.sftp.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, fmt.Errorf("cannot create a file in %s: %w", path.Dir(name), err)
	}
	_, err = handle.Write(content)
	if err == nil && like != nil && handle.Chown(int(like.UID), int(like.GID)) != nil {
		mode &^= 0o6000 // set-ID bits would grant this account's privileges
		if handle.Chown(-1, int(like.GID)) != nil {
			mode &^= 0o070 &^ (mode << 3) // the wrong group gets no more access than others
		}
	}
	if err == nil {
		err = handle.Chmod(fs.FileMode(mode)) // the library passes the set-ID bits on
	}
	if _, ok := f.sftp.HasExtension("fsync@openssh.com"); ok && err == nil {
		err = handle.Sync()
	}
	if err := errors.Join(err, handle.Close()); err != nil {
		return nil, fmt.Errorf("writing in %s (is the disk full?): %w", path.Dir(name), err)
	}
	file, err := f.stat(name)
	if err == nil && file.Size != int64(len(content)) {
		return nil, fmt.Errorf("%d of %d bytes were stored in %s", file.Size, len(content), path.Dir(name))
	}
	return file, err
}

// Commit puts the staged file in place, unless the file is no longer Old. After
// any other error, only [Change.Committed] knows whether it did.
func (c *Change) Commit(ctx context.Context, f *Files) error {
	return f.do(ctx, func() error {
		if dir, err := f.sftp.RealPath(path.Dir(c.Path)); err != nil || dir != path.Dir(c.Path) {
			return errors.Join(ErrChanged, err)
		}
		if c.Old == nil {
			if _, err := f.sftp.Lstat(c.Path); err == nil {
				return ErrChanged
			}
			return f.sftp.Rename(c.prefix+stagedFile, c.Path) // which replaces nothing
		}
		now, err := f.read(c.Path, len(c.Old.Content)+1)
		if err != nil {
			return err
		}
		if !bytes.Equal(now.Content, c.Old.Content) || now.Mode != c.Old.Mode || now.UID != c.Old.UID || now.GID != c.Old.GID {
			return ErrChanged
		}
		return f.sftp.PosixRename(c.prefix+stagedFile, c.Path)
	})
}

// Committed reports whether a Commit that returned an error took effect. It removes
// the staged file, so that a rename that is still in flight can no longer succeed.
func (c *Change) Committed(ctx context.Context, f *Files) (committed bool, err error) {
	err = f.do(ctx, func() error {
		err := f.sftp.Remove(c.prefix + stagedFile)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// It was renamed, or else removed by an earlier try at this.
		now, err := f.read(c.Path, len(c.Content)+1)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		committed = err == nil && bytes.Equal(now.Content, c.Content) && now.Mode == c.Result.Mode
		return err
	})
	return committed, err
}

// Undo takes back a commit.
func (c *Change) Undo(ctx context.Context, f *Files) error {
	return f.do(ctx, func() error {
		if c.Old == nil {
			return f.remove(c.Path)
		}
		err := f.sftp.PosixRename(c.prefix+undoFile, c.Path)
		if errors.Is(err, fs.ErrNotExist) { // done before the link broke?
			if now, readErr := f.read(c.Path, len(c.Old.Content)+1); readErr == nil && bytes.Equal(now.Content, c.Old.Content) {
				return nil
			}
		}
		return err
	})
}

// UndoCopy returns where the old file is kept until Finish, or "".
func (c *Change) UndoCopy() string {
	if c.Old == nil || !c.Undoable {
		return ""
	}
	return c.prefix + undoFile
}

// Finish removes the temporary files. It also removes the backup, unless the change was committed.
func (c *Change) Finish(ctx context.Context, f *Files, committed bool) error {
	if c.prefix == "" {
		return nil // nothing was staged
	}
	var names []string
	if undo := c.UndoCopy(); undo != "" {
		names = append(names, undo)
	}
	if !committed {
		names = append(names, c.prefix+stagedFile, c.prefix+backupFile)
		if c.Backup != "" {
			names = append(names, c.Backup)
		}
	}
	return f.do(ctx, func() error {
		for _, name := range names {
			if err := f.remove(name); err != nil {
				return fmt.Errorf("removing %s: %w", name, err)
			}
		}
		if !committed {
			c.Backup = ""
		}
		return nil
	})
}

func (f *Files) remove(name string) error {
	if err := f.sftp.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
