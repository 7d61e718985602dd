package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const sealed = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NODEV

var errNoProc = errors.New("mounting /proc, which a container may forbid")

// mount makes the whole file system read-only, and then mounts each place on it.
// Landlock alone would not do: it cannot deny one file of a directory, or stop a chmod.
func (l *layout) mount() error {
	// Copies are taken first, while the originals are still visible and writable.
	copies := make([]int, len(l.Places))
	for i, p := range l.Places {
		var err error
		copies[i], err = p.copyOriginal()
		if p.matters(err) {
			return p.failure(err)
		}
	}
	// The kernel refuses to rename or remove a mount point, even one that lies under another
	// mount. The writable copies will cover these, so files still move between directories.
	for _, path := range l.Pinned {
		if err := pin(path); err != nil {
			return place{Path: path}.failure(err)
		}
	}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: sealed}); err != nil {
		return fmt.Errorf("making the file system read-only: %w", err)
	}
	for i, p := range l.Places {
		if err := l.mountPlace(p, copies[i]); p.matters(err) {
			return p.failure(err)
		}
	}
	for _, p := range l.Places {
		if p.Access == hidden && l.Entered[p.Path] { // its mount points have been made now
			if err := unix.MountSetattr(unix.AT_FDCWD, p.Path, 0, &unix.MountAttr{Attr_set: sealed}); p.matters(err) {
				return p.failure(err)
			}
		}
	}
	return nil
}

// matters reports whether err should stop the command. A place that the helper
// cannot reach is out of the command's reach too, unless someone has moved it
// within a writable place.
func (p place) matters(err error) bool {
	unreachable := errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES)
	return err != nil && (!unreachable || p.Outer == writable || p.Outer == protected || p.Access == scratch)
}

func (p place) failure(err error) error {
	if p.Path == "/proc" {
		return fmt.Errorf("%w: %w", errNoProc, err)
	}
	return fmt.Errorf("confining %q: %w; if it has just changed, try again", p.Path, err)
}

// copyOriginal returns a detached mount of what the command will see at p, or -1 if that is a new file system.
func (p place) copyOriginal() (int, error) {
	switch {
	case p.Access == writable:
		return copyTree(p.Path, 0)
	case p.Access == readable && inside("/dev", p.Path):
		return copyTree(p.Path, unix.MOUNT_ATTR_RDONLY) // a device can be written all the same
	case p.Access == readable, p.Access == protected:
		return copyTree(p.Path, sealed)
	case p.Access == hidden && !p.Dir:
		// A device that cannot be opened. Git would take an empty file for an edit, and stage it.
		return copyTree(os.DevNull, sealed)
	}
	return -1, nil
}

// mountPlace mounts p, for which copyOriginal returned tree.
func (l *layout) mountPlace(p place, tree int) error {
	if p.Outer == scratch || p.Outer == hidden {
		if err := p.makeMountPoint(); err != nil {
			return err
		}
	}
	switch {
	case tree >= 0:
		return attach(tree, p.Path)
	case p.Access == hidden && p.Dir && !l.Entered[p.Path]:
		// Without search permission, git does not take the files for deleted. With
		// read permission, `go build ./...` and other walks do not fail.
		return mountNew("tmpfs", p.Path, unix.MS_RDONLY, "mode=0444")
	case p.Access != scratch && p.Access != hidden, !p.Dir:
		return unix.ENOENT // its original was out of reach
	case p.Path == "/proc":
		return mountNew("proc", p.Path, unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, "")
	case p.Path == "/dev/pts":
		return mountNew("devpts", p.Path, unix.MS_NOEXEC, "ptmxmode=0666")
	}
	err := mountNew("tmpfs", p.Path, unix.MS_NODEV, "mode=0700")
	if err == nil && p.Path == "/dev" {
		return linkDevices()
	}
	return err
}

func (p place) makeMountPoint() error {
	if p.Dir {
		return os.MkdirAll(p.Path, 0o700)
	}
	if _, err := os.Lstat(p.Path); err == nil { // a hidden socket that the settings give back
		return nil
	}
	return errors.Join(os.MkdirAll(filepath.Dir(p.Path), 0o700), os.WriteFile(p.Path, nil, 0o600))
}

func linkDevices() (err error) {
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}

func pin(path string) error {
	tree, err := copyTree(path, 0)
	if err != nil {
		return err
	}
	return attach(tree, path)
}

// openPath opens a real path. It follows no symlink, since the agent may have just put one there.
func openPath(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// copyTree returns a detached copy of the mounts at and below path, with the attributes set, or -1.
func copyTree(path string, attributes uint64) (int, error) {
	source, err := openPath(path)
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return -1, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// attach mounts a detached tree at path, and closes it.
func attach(tree int, path string) error {
	defer unix.Close(tree)
	target, err := openPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// mountNew mounts a new file system at path.
func mountNew(kind, path string, flags uintptr, options string) error {
	target, err := openPath(path)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.Mount(kind, "/proc/self/fd/"+strconv.Itoa(target), kind, flags|unix.MS_NOSUID, options)
}
