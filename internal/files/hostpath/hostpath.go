// Package hostpath normalises the different paths that one host file can have:
// its own, and those that Docker Desktop, WSL and macOS give it.
package hostpath

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// desktopPrefixes are where Docker Desktop's virtual machine sees the host.
var desktopPrefixes = []string{"/host_mnt", "/run/desktop/mnt/host"}

// HasDrive reports whether p starts with a Windows drive, as C:\x does.
func HasDrive(p string) bool {
	return len(p) >= 3 && 'a' <= p[0]|0x20 && p[0]|0x20 <= 'z' && p[1] == ':' && (p[2] == '/' || p[2] == '\\')
}

// Names returns the elements of a path in one spelling, for comparing it with
// another. C:\x, /mnt/c/x and /host_mnt/c/x all give c and x.
func Names(p string) []string {
	p, _ = unwrap(p)
	p, _ = cutDir(path.Clean("/"+p), "/System/Volumes/Data")
	names := slices.DeleteFunc(strings.Split(p, "/"), func(name string) bool { return name == "" })
	if len(names) > 1 && names[0] == "mnt" && len(names[1]) == 1 {
		return names[1:]
	}
	return names
}

// Local returns the path by which a program on the system goos opens the source
// of a mount. Linux is taken to have the Windows drives where WSL puts them.
func Local(source, goos string) string {
	p, foreign := unwrap(source)
	if !foreign {
		return source
	}
	switch drive, below, _ := strings.Cut(p[1:], "/"); {
	case len(drive) != 1 || goos == "darwin":
		return p
	case goos == "windows":
		return strings.ToUpper(drive) + ":/" + below
	default:
		return "/mnt" + p
	}
}

// unwrap turns a drive into a directory and drops Docker Desktop's prefix. It
// reports whether it found either.
func unwrap(p string) (_ string, foreign bool) {
	p = filepath.ToSlash(strings.TrimPrefix(p, `\\?\`))
	if HasDrive(p) {
		return path.Clean("/" + strings.ToLower(p[:1]) + strings.ReplaceAll(p[2:], `\`, "/")), true
	}
	clean := path.Clean("/" + p)
	for _, prefix := range desktopPrefixes {
		if rest, found := cutDir(clean, prefix); found {
			return rest, true
		}
	}
	return p, false
}

// cutDir returns what follows dir in a clean path, as an absolute path.
func cutDir(p, dir string) (_ string, found bool) {
	switch rest, found := strings.CutPrefix(p, dir); {
	case found && rest == "":
		return "/", true
	case found && rest[0] == '/':
		return rest, true
	}
	return p, false
}
