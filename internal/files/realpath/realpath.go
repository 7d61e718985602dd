// Package realpath resolves the symlinks in local paths, and opens files without following them.
package realpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"
)

const (
	// maxLinks is above what any supported system follows in one path.
	maxLinks = 64
	// maxNameChars is the longest file name on any supported system, and
	// safePathBytes the length of path that all of them accept.
	maxNameChars  = 255
	safePathBytes = 1000
)

// processLink matches the /proc symlinks through which a future process could reach any file.
var processLink = regexp.MustCompile(`^/proc/\d+/(task/\d+/)?(root|cwd)$`)

// Resolve returns the real location of an absolute path. It follows symlinks as
// the system does, so ".." after a symlink leaves the symlink's target. The path need
// not exist: a symlink that dangles leads to where a write would create the file.
func Resolve(path string) (string, error) {
	return walk(path, func(string, fs.FileInfo) {})
}

// Trace is [Resolve] that also returns every file on the way, symlinks included,
// each by its real path. With an error, it returns those before the error.
func Trace(path string) (real string, steps []string, err error) {
	real, err = walk(path, func(step string, _ fs.FileInfo) { steps = append(steps, step) })
	return real, steps, err
}

// Through reports whether an absolute path is dir, is inside it, or is reached
// by way of it: whoever can write to dir decides what such a path names. A path
// that cannot be resolved counts too. Directories are compared by identity, so
// another spelling of dir changes nothing.
func Through(dir, path string) bool {
	dirInfo, err := os.Stat(dir)
	if err != nil {
		return true
	}
	through := false
	_, err = walk(path, func(_ string, step fs.FileInfo) { through = through || os.SameFile(step, dirInfo) })
	return through || err != nil
}

// Inside reports whether path is dir or below it, going by their text alone.
func Inside(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

// walk resolves path one name at a time, and calls visit for each file on the way.
func walk(path string, visit func(string, fs.FileInfo)) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q is not an absolute path", path)
	}
	at, names := split("", path)
	if root, err := os.Stat(at); err == nil {
		visit(at, root)
	}
	missing := "" // the first name on the way that does not exist
	for links := 0; len(names) > 0; {
		name, parent := names[0], at
		at, names = filepath.Join(at, name), names[1:]
		if missing != "" && processLink.MatchString(at) {
			return "", errors.New("it leads through a process that does not exist yet")
		}
		if missing != "" && Inside(missing, at) {
			continue
		}
		missing = ""
		info, err := os.Lstat(at)
		if hiddenByLength(err, at, name) {
			return "", fmt.Errorf("its real location is too long to check: %w", syscall.ENAMETOOLONG)
		}
		if err != nil {
			missing = at
			continue
		}
		visit(at, info)
		target, err := linkTarget(at, info)
		if err != nil {
			return "", err
		}
		if target == "" {
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("it leads through too many links")
		}
		var first []string
		at, first = split(parent, target)
		names = append(first, names...)
	}
	return at, nil
}

// split returns the directory that path starts from, and its names.
func split(dir, path string) (start string, names []string) {
	volume := filepath.VolumeName(path)
	path = filepath.ToSlash(path[len(volume):])
	switch {
	case volume != "":
		dir = volume + string(filepath.Separator)
	case strings.HasPrefix(path, "/"):
		dir = filepath.VolumeName(dir) + string(filepath.Separator)
	}
	return dir, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// hiddenByLength reports whether path may exist although it is too long for lstat.
// Another process could reach such a file by a short path, through symlinks.
func hiddenByLength(err error, path, name string) bool {
	return errors.Is(err, syscall.ENAMETOOLONG) && len(path) > safePathBytes && utf8.RuneCountInString(name) <= maxNameChars
}

// linkTarget returns where a symlink or a Windows junction points, or "" for any other file.
func linkTarget(path string, info fs.FileInfo) (string, error) {
	switch {
	case info.Mode()&fs.ModeIrregular != 0:
		target, _ := os.Readlink(path)
		return target, nil
	case info.Mode()&fs.ModeSymlink == 0:
		return "", nil
	case strings.HasPrefix(path, "/proc/"+strconv.Itoa(os.Getpid())+"/"):
		return "", errors.New("it leads through /proc/self, which differs from one process to the next")
	}
	return os.Readlink(path)
}
