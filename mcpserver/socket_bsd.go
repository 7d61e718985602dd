//go:build unix && !linux

package mcpserver

import "golang.org/x/sys/unix"

// shareSocket does not follow symlinks. The sandbox can write to the directory,
// and could replace the socket with a symlink to make another file world-writable.
func shareSocket(path string) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, socketMode, unix.AT_SYMLINK_NOFOLLOW)
}
