package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// helperArg is the only argument of the copy of this program that confines a command.
	helperArg = "--hostmcp-confine-helper"
	// serverFD is the helper's socket to the server.
	serverFD = 3
	// exitGrace is how long a command's children may outlive it, to finish their
	// output. After SIGTERM they have termGrace, as those of any command do.
	exitGrace = 200 * time.Millisecond
	termGrace = 2 * time.Second
)

// mainCalled says that a copy of this program will act as the helper, and not start over.
var mainCalled atomic.Bool

// An order is what the server sends to the helper. It travels as gob, because
// JSON would change a file name that is not UTF-8.
type order struct {
	Layout    layout
	ABI       int
	Path      string
	Args, Env []string
}

// A report is what the helper sends when the command has started, and again when it has ended.
type report struct {
	Failure     string
	Unavailable bool // the failure is the machine's, and not this command's
	Code        int
}

// Main does the helper's work and exits, if this process is the helper. Otherwise it returns at once.
//
// The helper is process 1 of the command's PID namespace. So the command can see
// and signal no other process, and none of its own survives the helper.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != helperArg || os.Getpid() != 1 {
		mainCalled.Store(true)
		return
	}
	// Capabilities, Landlock and the network namespace belong to a thread, and pass to the child that it forks.
	runtime.LockOSThread()
	syscall.CloseOnExec(serverFD)
	server := os.NewFile(serverFD, "server")
	stopping := make(chan os.Signal, 1)
	signal.Notify(stopping, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)

	var o order
	if gob.NewDecoder(server).Decode(&o) == nil {
		o.carryOut(gob.NewEncoder(server), stopping)
	}
	syscall.Exit(0) // the report has the command's status
}

func (o order) carryOut(reports *gob.Encoder, stopping <-chan os.Signal) {
	if err := isolate(o.Layout.Offline); err != nil {
		_ = reports.Encode(report{Failure: err.Error(), Unavailable: true})
		return
	}
	pid, err := o.startCommand()
	if err != nil {
		_ = reports.Encode(report{Failure: err.Error(), Unavailable: errors.Is(err, errNoProc)})
		return
	}
	_ = reports.Encode(report{})
	_ = reports.Encode(report{Code: reapUntil(pid)})

	grace := exitGrace
	if len(stopping) > 0 {
		grace = termGrace
	}
	time.AfterFunc(grace, func() { syscall.Exit(0) })
	reapUntil(0)
}

// isolate cuts the namespaces off from the host's. It is the first step that needs their capabilities.
func isolate(offline bool) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	// In a namespace of its own, a command would have the capabilities to work on mounts.
	if err := os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0); err != nil {
		return fmt.Errorf("forbidding further namespaces: %w", err)
	}
	// The helper's other threads keep their capabilities, so the command must not trace it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("forbidding ptrace: %w", err)
	}
	if offline {
		if err := leaveNetwork(); err != nil {
			return fmt.Errorf("cutting the network: %w", err)
		}
	}
	return nil
}

// leaveNetwork leaves only a loopback interface, which the command has to itself.
func leaveNetwork() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
}

func (o order) startCommand() (pid int, err error) {
	if err := o.Layout.mount(); err != nil {
		return 0, err
	}
	if err := o.Layout.restrict(o.ABI); err != nil {
		return 0, fmt.Errorf("applying Landlock: %w", err)
	}
	// With no_new_privs, which restrict has set, not even root gets these back at exec.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return 0, fmt.Errorf("dropping capabilities: %w", err)
	}
	// A descriptor that the server inherited would lead past every mount.
	if err := unix.CloseRange(serverFD, ^uint(0)>>1, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, fmt.Errorf("closing inherited files: %w", err)
	}
	cmd := &exec.Cmd{Path: o.Path, Args: o.Args, Env: o.Env, Dir: o.Layout.Workspace, Stdout: os.Stdout, Stderr: os.Stderr}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reapUntil collects children, orphans included, until pid has ended or none is
// left. It returns pid's exit code, or -1.
func reapUntil(pid int) int {
	for {
		var status unix.WaitStatus
		ended, err := unix.Wait4(-1, &status, 0, nil)
		if ended == pid {
			return status.ExitStatus()
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return -1
		}
	}
}
