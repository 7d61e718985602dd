package confine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// addNamed adds the files that the hide setting names, and those that a rule names
// by an absolute path. A bare name such as *.pem is matched only in the workspace:
// elsewhere it would hide the system's certificates.
func (l *layout) addNamed(ctx context.Context, s Settings, j *judge) error {
	files := &boundedFS{FS: os.DirFS("/"), ctx: ctx}
	l.add(hidden, j.rules.Config().BlockedPaths.HostPaths...)
	for _, pattern := range s.Hide {
		l.add(hidden, files.glob(pattern)...)
	}
	for _, rule := range j.rules.Blocker().Rules("", nil) {
		pattern := configpath.WithHome(rule.Pattern, glob.Escape(s.Home))
		for strings.HasSuffix(pattern, "/**") || strings.HasSuffix(pattern, "/**/*") {
			pattern = strings.TrimSuffix(strings.TrimSuffix(pattern, "/*"), "/**") + "/*"
		}
		base, _ := doublestar.SplitPattern(pattern)
		tooWide := strings.Contains(pattern, "**") && (base == "/" || inside(base, s.Home) || inside(base, s.Workspace))
		if !path.IsAbs(pattern) || tooWide || inside("/proc", base) { // a command has a /proc of its own
			continue
		}
		for _, match := range append(files.glob(pattern), base) {
			if j.blocked(match) {
				l.add(hidden, match)
			} else if j.deniesWrites(match) {
				l.add(protected, match)
			}
		}
	}
	for _, dir := range files.locked {
		l.hideLocked(dir)
	}
	return files.err
}

// boundedFS stops listing directories when its context ends, or after maxEntries.
type boundedFS struct {
	fs.FS
	ctx    context.Context
	seen   int
	locked []string
	err    error
}

// glob returns an absolute pattern's matches, and the pattern itself, because a real name may have brackets.
func (b *boundedFS) glob(pattern string) []string {
	matches, _ := doublestar.Glob(b, strings.TrimPrefix(path.Clean(pattern), "/"))
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	if b.seen > maxEntries && b.err == nil {
		b.err = fmt.Errorf("matching %s takes a search of over %d files: write a narrower pattern", pattern, maxEntries)
	}
	return append(matches, pattern)
}

func (b *boundedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(b.FS, name)
	if errors.Is(err, fs.ErrPermission) {
		b.locked = append(b.locked, path.Dir("/"+name))
	}
	return info, err
}

func (b *boundedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := b.ctx.Err(); err != nil {
		b.err = err
	}
	if b.err != nil || b.seen > maxEntries {
		return nil, fs.ErrClosed
	}
	entries, err := readDir("/"+name, maxEntries+1)
	b.seen += len(entries)
	if errors.Is(err, fs.ErrPermission) {
		b.locked = append(b.locked, "/"+name)
	}
	return entries, err
}
