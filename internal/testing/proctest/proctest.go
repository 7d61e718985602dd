//go:build unix

// Package proctest lets tests ask about real processes.
package proctest

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// PID waits for a script to write a process id and a newline to file.
func PID(t testing.TB, file string) (pid int) {
	t.Helper()
	testenv.Eventually(t, "a process id in "+file, func() bool {
		text, _ := os.ReadFile(file)
		line, whole := strings.CutSuffix(string(text), "\n")
		pid, _ = strconv.Atoi(line)
		return whole && pid > 0
	})
	return pid
}

// Running reports whether a process exists and is not merely waiting to be reaped.
func Running(pid int) bool {
	if stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); err == nil {
		return !bytes.Contains(stat, []byte(") Z "))
	}
	return syscall.Kill(pid, 0) == nil
}
