package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// needsCanary is false because the helper reports any step that fails.
const needsCanary = false

const (
	tempDir = "/tmp"

	namespaceRemedy = "allow unprivileged user namespaces: on Ubuntu 24.04 and later with an AppArmor profile that grants this program `userns`, " +
		"elsewhere with the sysctl user.max_user_namespaces; Docker's default seccomp profile forbids them"
)

// start runs the helper in new namespaces, and hands it the layout and the command.
func start(cmd *exec.Cmd, launch Launcher, layOut func() (*layout, error)) (wait func() (int, error), err error) {
	if !mainCalled.Load() {
		return nil, fmt.Errorf("%w: this program must call hostexec.ConfineMain first in its main function", ErrUnavailable)
	}
	abi := landlockABI()
	if abi < minABI {
		return nil, fmt.Errorf("%w: it needs Linux 5.19 or later, with landlock in the kernel's lsm= list", ErrUnavailable)
	}
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "helper"), os.NewFile(uintptr(fds[1]), "server")
	helperEnded, err := launch(helperCommand(theirs))
	_ = theirs.Close()
	if err != nil {
		_ = ours.Close()
		if _, fromKernel := errors.AsType[syscall.Errno](err); fromKernel {
			err = fmt.Errorf("%w: creating namespaces: %w; %s", ErrUnavailable, err, namespaceRemedy)
		}
		return nil, err
	}

	reports := gob.NewDecoder(ours)
	l, err := layOut() // while the helper starts up
	if err == nil {
		err = l.finishForLinux(cmd, abi)
	}
	if err == nil {
		err = gob.NewEncoder(ours).Encode(order{Layout: *l, ABI: abi, Path: cmd.Path, Args: cmd.Args, Env: environment(cmd.Env, tempDir, l.Cache)})
	}
	if err == nil {
		err = awaitStart(reports)
	}
	if err != nil {
		_ = ours.Close()
		_, _ = helperEnded()
		return nil, err
	}
	return func() (int, error) {
		defer ours.Close()
		_, err := helperEnded()
		var end report
		if err != nil || reports.Decode(&end) != nil {
			return -1, err
		}
		return end.Code, nil
	}, nil
}

func helperCommand(server *os.File) *exec.Cmd {
	uid, gid := os.Geteuid(), os.Getegid()
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{os.Args[0], helperArg}, Dir: "/", ExtraFiles: []*os.File{server},
		Env: []string{"GOMAXPROCS=1", "GOGC=off"}, // it starts faster so, and allocates little
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_RESOURCE, unix.CAP_NET_ADMIN},
		},
	}
}

func awaitStart(reports *gob.Decoder) error {
	var started report
	switch err := reports.Decode(&started); {
	case err != nil:
		return fmt.Errorf("the process that confines the command ended early: %w", err)
	case started.Unavailable:
		return fmt.Errorf("%w: %s; %s", ErrUnavailable, started.Failure, namespaceRemedy)
	case started.Failure != "":
		return errors.New(started.Failure)
	}
	return nil
}

// finishForLinux gives the command a /tmp, /dev and /proc of its own. The real /dev
// has the disks, which root can read, and the terminal at which approvals are answered.
func (l *layout) finishForLinux(cmd *exec.Cmd, abi int) error {
	if abi < abiSockets {
		bound, err := boundSockets()
		if err != nil {
			return err
		}
		l.add(hidden, slices.DeleteFunc(bound, l.keepsSocket)...)
	}
	// A program, or a home directory, that happens to be in /tmp stays there.
	for _, path := range append(filepath.SplitList(Lookup(cmd.Env, "PATH")), cmd.Path, l.Home) {
		if strings.HasPrefix(path, tempDir+"/") && !l.isIn(writable, path) {
			if real, _ := realpath.Resolve(path); real == path && !l.isIn(hidden, path) {
				l.Places = append(l.Places, place{Path: path, Access: readable, Dir: path != cmd.Path})
			}
		}
	}
	for _, path := range []string{tempDir, "/dev", "/dev/shm", "/dev/pts", "/proc"} {
		l.Places = append(l.Places, place{Path: path, Access: scratch, Dir: true})
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		l.Places = append(l.Places, place{Path: "/dev/" + name, Access: readable})
	}
	return l.finish()
}

func (l *layout) keepsSocket(path string) bool {
	real, _ := realpath.Resolve(path)
	return slices.ContainsFunc(l.Sockets, func(kept string) bool { return inside(kept, real) })
}

// boundSockets returns the paths of the Unix sockets in this network namespace.
func boundSockets() ([]string, error) {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, fmt.Errorf("listing the sockets to hide: %w", err)
	}
	var paths []string
	for line := range strings.Lines(string(table)) {
		if _, name, ok := strings.Cut(line, " /"); ok {
			paths = append(paths, "/"+strings.TrimSuffix(name, "\n"))
		}
	}
	slices.Sort(paths)
	// Any process can bind a socket, and then put something else at its path.
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode()&os.ModeSocket == 0
	}), nil
}

// Gaps says what this kernel cannot keep from a confined command.
func Gaps(offline bool) (gaps []string) {
	abi := landlockABI()
	if abi < abiSockets {
		gaps = append(gaps, "a Unix socket that is made after the command starts, or by a container, stays reachable unless it is hidden")
	}
	if abi < abiScopes && !offline {
		gaps = append(gaps, "abstract Unix sockets, such as an X server's, stay reachable")
	}
	return gaps
}

// Mechanism names what confines commands here.
func Mechanism() string { return fmt.Sprintf("namespaces and Landlock ABI %d", landlockABI()) }
