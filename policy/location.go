package policy

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// isRooted reports whether name is absolute, in a container or on this host.
func isRooted(name string) bool { return strings.HasPrefix(name, "/") || filepath.IsAbs(name) }

// locate makes name absolute against dir. It does not clean the result, because
// only the file system knows where ".." leads after a symlink.
func locate(dir, name string) string {
	switch {
	case isRooted(name):
		return name
	case name == "." || name == "":
		return dir
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// canonical returns the form of a path that rule globs are matched against.
func canonical(name string) string { return path.Clean(filepath.ToSlash(name)) }

// hasDotDot reports whether name has ".." as an element. "a..b" has not.
func hasDotDot(name string) bool {
	return strings.Contains(name, "..") &&
		slices.Contains(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == os.PathSeparator }), "..")
}

// isUnder reports whether name is dir or is below it, going by the text alone.
func isUnder(dir, name string) bool {
	if dir == "" || name == "" {
		return false
	}
	return strings.HasPrefix(canonical(name)+"/", strings.TrimSuffix(canonical(dir), "/")+"/")
}
