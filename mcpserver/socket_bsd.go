//go:build unix && !linux

package mcpserver

import "golang.org/x/sys/unix"

// shareSocket follows no link: the sandbox can write to the directory, and
// could swap the socket for a link to a file that it wants opened up.
func shareSocket(path string) error {
	return unix.Fchmodat(unix.AT_FDCWD, path, socketMode, unix.AT_SYMLINK_NOFOLLOW)
}
