//go:build unix

package mcpserver

import "syscall"

const (
	errAddressInUse      = syscall.EADDRINUSE
	errConnectionRefused = syscall.ECONNREFUSED
)
