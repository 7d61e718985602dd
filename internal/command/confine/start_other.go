//go:build !linux

package confine

import (
	"os/exec"
	"runtime"
)

// needsCanary is true because sandbox-exec is deprecated, and does not say whether its profile took effect.
const needsCanary = true

// Main does nothing: only Linux needs a helper process.
func Main() {}

func start(cmd *exec.Cmd, launch Launcher, layOut func() (*layout, error)) (wait func() (int, error), err error) {
	return startWithSeatbelt(runtime.GOOS, cmd, launch, layOut)
}

// Gaps says what this system cannot keep from a confined command.
func Gaps(bool) []string {
	return []string{"it is experimental on macOS, and system services such as the keychain stay reachable"}
}

// Mechanism names what confines commands here.
func Mechanism() string { return "sandbox-exec" }

// stamper gives no stamps, so that every directory is read for each command.
func stamper(string) func(dir string) stamp { return func(string) stamp { return stamp{} } }
