//go:build unix

package proc

import (
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/hostmcp/hostmcp/internal/command/environ"
)

// watchdogDelay spares quick commands the cost of a second process.
const watchdogDelay = 100 * time.Millisecond

// watchdogScript waits on a pipe that only this process holds open, so that it
// wakes when this process dies, however that happens.
const watchdogScript = `read -r line; kill -s TERM -- "-$1" && sleep 2 && kill -s KILL -- "-$1"`

// startWatchdog kills a process group if this process dies before stopWatchdog
// is called. It does nothing on a system without /bin/sh.
func startWatchdog(group int) (stopWatchdog func()) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "hostmcp-watchdog", strconv.Itoa(group))
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{"PATH=" + environ.SystemPath}, &syscall.SysProcAttr{Setsid: true}
	started := make(chan bool, 1)
	timer := time.AfterFunc(watchdogDelay, func() {
		_, err := cmd.StdinPipe() // cmd keeps it open until Wait
		started <- err == nil && cmd.Start() == nil
	})
	return func() {
		if !timer.Stop() && <-started {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
}
