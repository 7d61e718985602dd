//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// inForeground reports whether a terminal can be read without stopping the process.
func inForeground(terminal any) bool {
	file, ok := terminal.(*os.File)
	if !ok {
		return false
	}
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || group == own // job control covers only the controlling terminal
}

// outliveTerminal makes a read of the terminal from the background, or a write
// to a closed pipe, fail instead of stopping or killing the process.
func outliveTerminal() {
	signal.Ignore(syscall.SIGTTIN)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // unlike Ignore, children do not inherit it
}
