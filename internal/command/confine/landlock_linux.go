package confine

import (
	"errors"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock's ABI that matter here.
const (
	minABI      = 2 // before it, no file can move to another directory
	abiTruncate = 3
	abiScopes   = 6
	abiSockets  = 9
)

// maxABI lets tests behave as on an older kernel.
var maxABI = math.MaxInt

// landlockABI returns the version that the kernel supports, or 0.
func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return min(int(version), maxABI)
}

// restrict applies Landlock to this thread. It closes what a read-only mount leaves
// open, which is named pipes and Unix sockets, and it forbids any change to the mounts.
func (l *layout) restrict(abi int) error {
	writeFile := uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	if abi >= abiTruncate {
		writeFile |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	writeDir := writeFile | unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	handled := unix.LandlockRulesetAttr{Handled_access_fs: writeDir}
	allowed := map[string]uint64{}
	for _, p := range l.Places {
		switch {
		case p.Access != writable && p.Access != scratch, p.Path == "/proc":
		case p.Dir:
			allowed[p.Path] = writeDir
		default:
			allowed[p.Path] = writeFile
		}
	}
	if abi >= abiScopes {
		handled.Scoped = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
	}
	if abi >= abiSockets { // the command can still reach the sockets that it makes itself
		handled.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		for _, path := range l.Sockets {
			allowed[path] |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
		}
	}

	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for path, rights := range allowed {
		if err := allow(ruleset, path, rights); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, rights uint64) error {
	fd, err := openPath(path)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil // the command cannot reach it either
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
