package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/policy"
)

//doc:limit Commands and jobs | Files searched for a confined command, outside `node_modules` and `.git` | The command is refused
const maxEntries = 1_000_000

var errTooMany = fmt.Errorf("there are over %d files to search for blocked paths: move generated files out of the workspace, or block their directory", maxEntries)

// A finding is an entry of a directory that is hidden or protected.
type finding struct {
	path   string
	kind   fs.FileMode
	access access
	// watched marks what is reported when it is new: a protected file, even if it is
	// blocked too, and a directory that could not be searched for one.
	watched bool
	// dangling marks a watched symlink that leads nowhere yet.
	dangling bool
}

// A zone says which rules apply to the entries of a directory.
type zone int

const (
	inWorkspace zone = iota
	inProtected
	inGit
)

type directory struct {
	path string
	zone zone
}

// A stamp differs after any change to a directory's entries or mode. The zero stamp says nothing.
type stamp struct {
	inode   uint64
	changed int64
}

// A listing is what was made of one directory's entries.
type listing struct {
	stamp   stamp
	entries int
	found   []finding
	subdirs []directory
}

// A walk is the result of one search of the workspace. It never changes once made.
type walk struct {
	judge    *judge
	listings map[directory]listing
	found    []finding
}

// walkWorkspace finds what is blocked or protected in the workspace. It looks at every
// directory, but reads only those that may have changed since last, which may be nil.
// With an error it returns what it has found so far.
func walkWorkspace(ctx context.Context, s Settings, rules *policy.Evaluator, last *walk) (*walk, error) {
	if last == nil || last.judge.rules != rules {
		last = &walk{judge: newJudge(rules, s.Protected)}
	}
	w := &walk{judge: last.judge, listings: make(map[directory]listing, len(last.listings))}
	dirs := []directory{{s.Workspace, inWorkspace}}
	for _, path := range s.Writable { // the repository of a linked worktree
		if real, _ := realpath.Resolve(path); filepath.Base(real) == ".git" {
			dirs = append(dirs, directory{real, inGit})
		}
	}
	stampOf := stamper(s.Workspace)
	for seen := 0; len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		list, err := last.listings[dir], error(nil)
		if now := stampOf(dir.path); now != list.stamp || now == (stamp{}) {
			var entries []fs.DirEntry
			entries, err = readDir(dir.path, maxEntries+1-seen)
			list = w.judge.list(dir, entries)
			list.stamp, list.entries = now, len(entries)
		}
		switch seen += list.entries; {
		case ctx.Err() != nil:
			return w, ctx.Err()
		case seen > maxEntries:
			return w, errTooMany
		case err == nil:
			w.listings[dir], w.found, dirs = list, append(w.found, list.found...), append(dirs, list.subdirs...)
		case dir.path == s.Workspace:
			return w, fmt.Errorf("searching the workspace for blocked paths: %w", err)
		case !errors.Is(err, fs.ErrNotExist): // a command could still open a file in it by name, or after a chmod
			w.found = append(w.found, finding{path: dir.path, kind: fs.ModeDir, access: hidden, watched: true})
		}
	}
	for i, f := range w.found { // a symlink's target can appear with no change to its directory
		if f.watched && f.kind&fs.ModeSymlink != 0 {
			_, err := os.Stat(f.path)
			w.found[i].dangling = err != nil
		}
	}
	return w, nil
}

// readDir lists at most limit entries. Opening "dir/." fails unless the directory can be searched as well as read.
func readDir(path string, limit int) ([]fs.DirEntry, error) {
	dir, err := os.Open(path + "/.")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return entries, err
}

// list judges the entries of one directory.
func (j *judge) list(dir directory, entries []fs.DirEntry) (list listing) {
	isRepository := dir.zone == inGit && slices.ContainsFunc(entries, marksRepository)
	for _, entry := range entries {
		name, kind := entry.Name(), entry.Type()
		below := directory{dir.path + "/" + name, dir.zone}
		descend, link := kind.IsDir() && name != "node_modules", kind&fs.ModeSymlink != 0
		var verdict access
		switch {
		case j.blocked(below.path), link && j.blocksAllIn(below.path):
			verdict, descend = hidden, false
		case dir.zone == inProtected:
			if link { // such as a hook that links to a script in the workspace
				verdict = protected
			}
		case name == ".git" && kind.IsDir():
			below.zone = inGit
		case dir.zone == inGit && steersGit(name), j.protects(below.path), j.deniesWrites(below.path), link && j.protection.Leads(below.path):
			verdict, below.zone = protected, inProtected
		case dir.zone == inGit && filepath.Base(dir.path) == ".git":
			descend = descend && (name == "modules" || name == "worktrees")
		case isRepository: // only by name, since a command can plant the mark beside a submodule
			descend = descend && name != "objects" && name != "refs" && name != "logs" && name != "lfs"
		}
		if verdict != 0 {
			watched := verdict == protected || j.protects(below.path)
			list.found = append(list.found, finding{path: below.path, kind: kind, access: verdict, watched: watched})
		}
		if descend {
			list.subdirs = append(list.subdirs, below)
		}
	}
	// Covering such a directory whole also hides its names, and the files that are added to it later.
	if len(list.found) == len(entries) && !slices.ContainsFunc(list.found, func(f finding) bool { return f.access != hidden }) && j.blocksAllIn(dir.path) {
		watched := slices.ContainsFunc(list.found, func(f finding) bool { return f.watched })
		list.found = []finding{{path: dir.path, kind: fs.ModeDir, access: hidden, watched: watched}}
	}
	return list
}

// protectedSince returns the protected files that an earlier walk did not find,
// and the new directories that could not be searched for them.
func (w *walk) protectedSince(earlier *walk) (paths []string) {
	known := make(map[finding]bool, len(earlier.found))
	for _, f := range earlier.found {
		known[f] = true
	}
	for _, f := range w.found {
		if f.watched && !known[f] {
			paths = append(paths, f.path)
		}
	}
	slices.Sort(paths)
	return paths
}
