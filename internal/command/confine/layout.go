package confine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

//doc:limit Commands and jobs | Blocked and protected paths around one confined command | The command is refused
const maxPlaces = 10_000

// access is what a command may do at a place. Where two places have the same
// path, the later kind wins. Anything that is in no place can only be read.
type access int

const (
	scratch   access = iota + 1 // replaced by an empty directory of the command's own
	writable                    // may be changed
	protected                   // read-only, although it is in a writable place
	hidden                      // cannot be opened
	readable                    // read-only, although it is in a hidden or scratch place
)

// A place is a real path, with everything below it that no other place names.
type place struct {
	Path   string
	Access access
	Dir    bool
	// Outer is the access of the nearest place around this one, or 0.
	Outer access
}

// A layout is a command's view of the machine.
type layout struct {
	Workspace, Home, Cache string
	Offline                bool
	Places                 []place
	// Entered marks the places that have another inside them.
	Entered map[string]bool
	// Pinned are the directories and symlinks on the way to a place. Renaming one
	// would move a blocked file away from its rule, and free it for the next command.
	Pinned []string
	// Sockets are the Unix sockets, and directories of them, that stay reachable.
	Sockets []string
}

// layOut gathers the places. The system adds its own, and then calls [layout.finish].
func (c *Confiner) layOut(ctx context.Context, req Request, w *walk) (*layout, error) {
	s := c.settings
	caches, cache, err := s.makeCache()
	if err != nil {
		return nil, err
	}
	l := &layout{Workspace: s.Workspace, Home: s.Home, Cache: cache, Offline: s.Offline}
	for _, path := range slices.Concat(s.Writable, s.Sockets) {
		if real, _ := realpath.Resolve(path); w.judge.blocked(real) {
			return nil, fmt.Errorf("%s is a blocked path: remove it from host_access.confine.writable or .sockets", path)
		}
	}
	granted := slices.Concat([]string{s.Workspace, cache}, s.Writable)
	l.add(writable, granted...)
	l.add(readable, req.Readable...)
	l.Sockets = l.add(readable, s.Sockets...)
	if err := l.checkNoneRedirected(slices.Concat(granted, req.Readable, s.Sockets)); err != nil {
		return nil, err
	}

	if err := l.addNamed(ctx, s, w.judge); err != nil {
		return nil, err
	}
	l.add(hidden, append(s.alwaysHidden(), caches)...)
	l.add(protected, w.judge.newProtection().Paths()...)
	for _, f := range w.found {
		l.addFound(f)
	}
	return l, nil
}

// add makes a place of each path that exists, and returns their real paths.
// Covering one that does not exist would leave a stray file.
func (l *layout) add(kind access, paths ...string) (added []string) {
	for _, path := range paths {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || !filepath.IsAbs(path) {
			continue
		}
		real, steps, _ := realpath.Trace(path) // a symlink that leads nowhere is only pinned
		l.Pinned = append(l.Pinned, steps...)
		switch info, err := os.Lstat(real); {
		case err == nil:
			l.Places, added = append(l.Places, place{Path: real, Access: kind, Dir: info.IsDir()}), append(added, real)
		case errors.Is(err, fs.ErrPermission) && (kind == hidden || kind == protected):
			l.hideLocked(filepath.Dir(real))
		}
	}
	return added
}

// hideLocked hides a directory that could not be searched, if a command could chmod it and then look inside.
func (l *layout) hideLocked(dir string) {
	if real, _ := realpath.Resolve(dir); l.isIn(writable, real) {
		l.add(hidden, real)
	}
}

// addFound adds what a walk found. Unlike [layout.add], it keeps a file that has
// gone since, or whose path is too long, so that the start fails.
func (l *layout) addFound(f finding) {
	if f.kind&os.ModeSymlink != 0 {
		l.add(f.access, f.path)
		return
	}
	l.Places = append(l.Places, place{Path: f.path, Access: f.access, Dir: f.kind.IsDir()})
	for dir := filepath.Dir(f.path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		l.Pinned = append(l.Pinned, dir)
	}
}

// checkNoneRedirected refuses to grant a path that a command could have pointed elsewhere.
func (l *layout) checkNoneRedirected(paths []string) error {
	for _, path := range paths {
		_, steps, _ := realpath.Trace(path)
		for _, step := range steps {
			if l.isIn(writable, filepath.Dir(step)) && isSymlink(step) {
				return fmt.Errorf("%s leads through the symlink %s, which the agent can change: name the real path instead", path, step)
			}
		}
	}
	return nil
}

// isIn reports whether path is, or lies in, any place of one kind.
func (l *layout) isIn(kind access, path string) bool {
	return slices.ContainsFunc(l.Places, func(p place) bool { return p.Access == kind && inside(p.Path, path) })
}

// finish sorts the places, parents first, and drops the places and pins that change nothing.
func (l *layout) finish() error {
	slices.SortFunc(l.Places, func(a, b place) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Access, b.Access)) })
	kept := map[string]access{}
	nearest := func(path string) string {
		for kept[path] == 0 && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
		return path
	}
	var places []place
	l.Entered = map[string]bool{}
	for _, p := range l.Places {
		outer := nearest(p.Path)
		if p.Outer = kept[outer]; !p.Access.changes(p.Outer) {
			continue
		}
		if p.Path == filepath.Dir(p.Path) {
			return fmt.Errorf("%s as a whole cannot be hidden or writable: check host_access.confine, and any symlink that has a blocked name", p.Path)
		}
		places, kept[p.Path], l.Entered[outer] = append(places, p), p.Access, true
	}
	slices.Sort(l.Pinned)
	l.Places, l.Pinned = places, slices.DeleteFunc(slices.Compact(l.Pinned), func(path string) bool {
		return kept[path] != 0 || kept[nearest(path)] != writable
	})
	if n := len(l.Places) + len(l.Pinned); n > maxPlaces {
		return fmt.Errorf("%d paths are blocked or protected, such as %s, and the limit is %d: block their directory instead of each file",
			n, termsafe.Line(places[len(places)/2].Path), maxPlaces)
	}
	return nil
}

// changes reports whether a place of this kind makes a difference inside one of the kind outer, which is 0 for none.
func (a access) changes(outer access) bool {
	absent := outer == hidden || outer == scratch
	switch a {
	case protected:
		return outer == writable
	case hidden:
		return !absent
	case readable:
		return absent
	default:
		return a != outer || a == scratch
	}
}

// inside is [realpath.Inside] for clean paths, and much faster.
func inside(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func isSymlink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}
