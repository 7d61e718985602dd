package mcpserver

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// shareSocket does not follow symlinks. The sandbox can write to the directory,
// and could replace the socket with a symlink to make another file world-writable.
func shareSocket(path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return errors.New("it was replaced by something else")
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), socketMode)
}
