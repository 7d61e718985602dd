//go:build unix

package console

import "syscall"

// ownProcessGroup keeps the Ctrl-C that stops the console from a browser that it started.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
