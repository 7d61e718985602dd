//go:build unix

package privatefile

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/hostmcp/hostmcp/internal/files/regular"
)

const openFlags = syscall.O_NOFOLLOW | regular.NoWait

// Owned reports whether a file belongs to the user who runs this process.
func Owned(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// Exposed reports whether a file's mode gives others any access.
func Exposed(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 != 0 }
