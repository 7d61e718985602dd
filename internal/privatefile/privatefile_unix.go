//go:build unix

package privatefile

import (
	"io/fs"
	"os"
	"syscall"
)

// Without O_NONBLOCK, opening a FIFO would wait for its other end.
const openFlags = syscall.O_NOFOLLOW | syscall.O_NONBLOCK

// Owned reports whether a file belongs to the user who runs this process.
func Owned(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// Exposed reports whether a file's mode gives others any access.
func Exposed(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 != 0 }

func rename(from, to string) error { return os.Rename(from, to) }
