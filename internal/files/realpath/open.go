package realpath

import (
	"errors"
	"os"
	"runtime"
	"strconv"

	"github.com/hostmcp/hostmcp/internal/files/regular"
)

// darwinNoFollowAny is O_NOFOLLOW_ANY, which refuses a symlink anywhere in a path.
const darwinNoFollowAny = 0x20000000

// Open opens for reading a path that [Resolve] returned, and fails if a symlink
// has since taken the place of any part of it. A FIFO does not block it.
func Open(real string) (*os.File, error) {
	flags := os.O_RDONLY | regular.NoWait
	if runtime.GOOS == "darwin" {
		flags |= darwinNoFollowAny
	}
	file, err := os.OpenFile(real, flags, 0)
	if err != nil {
		return nil, err
	}
	opened, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(file.Fd())))
	if err != nil {
		opened, _ = Resolve(real)
	}
	if opened != real {
		_ = file.Close()
		return nil, &os.PathError{Op: "open", Path: real, Err: errors.New("it moved while being opened: try again")}
	}
	return file, nil
}
