package console

import "syscall"

// ownProcessGroup keeps the Ctrl-C that stops the console from a browser that it started.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
