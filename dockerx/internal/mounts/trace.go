package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// maxSymlinks is the kernel's own limit on symlinks followed in one path.
const maxSymlinks = 40

type fileID struct{ device, inode uint64 }

// stamp is what lstat says of a file. It is zero if there is none.
type stamp struct {
	id      fileID
	ctime   int64 // in nanoseconds; unlike mtime, no user can set it
	symlink bool
}

func (s stamp) exists() bool { return s != stamp{} }

// step is a file on the way to a source, at a path that holds no symlink.
type step struct {
	path     string
	stamp    stamp
	writable bool
}

func (s step) unchanged() bool {
	now, err := lstat(s.path)
	return err == nil && now == s.stamp
}

// entry is a name in a directory that the agent can write.
type entry struct{ dir, file step }

// unchanged reports whether the name has led to the same file ever since it was
// traced. Swapping it out and back in changes the ctime of both the file and the
// directory, whereas ordinary work in either changes only that one.
func (e entry) unchanged() bool { return e.dir.unchanged() || e.file.unchanged() }

// olderThan reports whether the name has led to the same file since before t.
func (e entry) olderThan(t time.Time) bool {
	older := func(s stamp) bool { return s.exists() && time.Unix(0, s.ctime).Add(s.resolution()).Before(t) }
	return older(e.dir.stamp) || older(e.file.stamp)
}

// tracer follows the path of one source, one name at a time.
type tracer struct {
	survey   *Survey
	writable []fileID // the agent can write these directories and all below them
	source   *Source
	symlinks int
}

func (t *tracer) trace() {
	s := t.source
	s.Real, s.exists, s.entries, s.problem = s.Path, false, nil, nil
	if !filepath.IsAbs(s.Path) { // it is a path on another system
		return
	}
	trail := t.follow(s.Path)
	s.Real, s.exists = trail[len(trail)-1].path, trail[len(trail)-1].stamp.exists()
	if s.problem != nil && !s.unchanged() {
		s.problem = s.changing() // the problem may describe a file behind a symlink
	}
}

// follow returns the steps from the root to where an absolute path leads. After
// a problem it takes the remaining names as they are written.
func (t *tracer) follow(path string) []step {
	volume := filepath.VolumeName(path)
	trail := []step{t.look(step{}, volume+string(filepath.Separator))}
	for name := range strings.SplitSeq(filepath.ToSlash(path[len(volume):]), "/") {
		switch dir := trail[len(trail)-1]; {
		case name == "" || name == ".":
		case name == "..":
			trail = trail[:max(len(trail)-1, 1)]
		case t.source.problem != nil || !dir.stamp.exists():
			trail = append(trail, step{path: filepath.Join(dir.path, name)})
		default:
			file := t.look(dir, filepath.Join(dir.path, name))
			if trail = append(trail, file); file.stamp.symlink {
				if target := t.followSymlink(dir, file); target != nil {
					trail = target
				}
			}
		}
	}
	return trail
}

func (t *tracer) look(dir step, path string) step {
	stamp, err := lstat(path)
	file := step{path, stamp, dir.writable || err == nil && slices.Contains(t.writable, stamp.id)}
	if !dir.writable {
		return file
	}
	t.source.entries = append(t.source.entries, entry{dir, file})
	// A mount point often lies in a database's private directory, and cannot lead out of the container.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !t.source.isMountPoint {
		t.refuse(fmt.Sprintf("cannot be checked for symlinks: %s: %v", t.survey.abbreviate(path), err),
			"The user can give the server access to the directory that holds it.")
	}
	return file
}

// followSymlink returns the steps to a symlink's target, or nil if it must not be followed.
func (t *tracer) followSymlink(dir, symlink step) []step {
	target, err := os.Readlink(symlink.path)
	if t.symlinks++; err != nil || t.symlinks > maxSymlinks {
		if t.source.plantable() {
			t.refuse("leads through symlinks that cannot be followed", "Replace them with the real directory or file.")
		}
		return nil
	}
	if !filepath.IsAbs(target) {
		target = dir.path + string(filepath.Separator) + target
	}
	if !dir.writable {
		return t.follow(target)
	}
	for _, link := range t.survey.host.Links {
		listed := t.survey.place(link.Path)
		parent, err := realpath.Resolve(filepath.Dir(listed))
		if err != nil || filepath.Join(parent, filepath.Base(listed)) != symlink.path {
			continue
		}
		// Both are traced, since either may pass through the workspace.
		got, want := t.follow(target), t.follow(t.survey.place(link.To))
		if t.source.problem == nil && got[len(got)-1].path == want[len(want)-1].path {
			return got
		}
	}
	name := t.survey.abbreviate(symlink.path)
	t.refuse("leads through the symlink "+name+", which the agent could have made",
		fmt.Sprintf("Put the real directory or file back. If the user wants this symlink, they can add this line to docker.linked_sources "+
			"and restart the server: - {path: %q, to: %q}", name, t.survey.abbreviate(filepath.Clean(target))))
	return nil
}

// refuse keeps the first problem of the source.
func (t *tracer) refuse(cause, remedy string) {
	if t.source.problem == nil {
		t.source.problem = &Problem{t.source.subject() + " " + cause, remedy}
	}
}
