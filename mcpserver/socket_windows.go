package mcpserver

import "golang.org/x/sys/windows"

const (
	errAddressInUse      = windows.WSAEADDRINUSE
	errConnectionRefused = windows.WSAECONNREFUSED
)

// shareSocket has nothing to do: the socket inherits its directory's access list.
func shareSocket(string) error { return nil }
