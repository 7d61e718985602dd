// Package mounts says which of the host's files a container's bind mounts lead
// to. Start with [Host.Survey].
//
// The engine keeps only the name of a source, and looks it up again, as root,
// for every start and every use of the archive API. The agent can replace any
// name in the workspace with a symlink, at any moment. So [Survey.Watch] guards
// each such lookup, and [Survey.Verify] checks what a running container got.
package mounts

import (
	"cmp"
	"fmt"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/files/hostpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

const (
	// wslProxy is in the source that Docker Desktop reports for a path in a WSL
	// distribution. The path itself is only in a label.
	wslProxy     = "/docker-desktop-bind-mounts/"
	desktopLabel = "desktop.docker.io/"
)

// Host describes this machine.
type Host struct {
	// Workspace is the directory that the agent can write, or "".
	Workspace string
	// Home is what "~" stands for in Links.
	Home string
	// Links are the symlinks that the user wants the engine to follow.
	Links []Link
}

// Link is a symlink at Path that leads to To. A relative path starts at the workspace.
type Link struct{ Path, To string }

// Problem is a reason not to trust a mount.
type Problem struct{ Cause, Remedy string }

func (p *Problem) Error() string { return p.Cause + ". " + p.Remedy }

// Source is the host's side of a bind mount.
type Source struct {
	runtime.Bind
	// Path is the source as this machine spells it.
	Path string
	// Real is Path with its symlinks followed, as far as they may be.
	Real string
	// Labelled is set if Path comes from a label. An image can set any label, so
	// such a source may restrict a caller but must not grant anything.
	Labelled bool

	isMountPoint bool // Path is not a source, but the place in another bind that Target names
	exists       bool
	entries      []entry // on the way to Real, in directories that the agent can write
	problem      *Problem
}

// subject names s in a [Problem].
func (s Source) subject() string {
	if s.isMountPoint {
		return "the mount point " + s.Target
	}
	return "the source of the mount at " + s.Target
}

// plantable reports whether the agent could redirect the source with a symlink.
func (s Source) plantable() bool { return len(s.entries) > 0 }

// Survey is what the sources of one container's binds were at one moment.
type Survey struct {
	Sources []Source

	host      Host
	workspace string // its real path
	binds     []runtime.Bind
	labels    map[string]string
}

// Survey finds the host path behind each bind. It asks nothing of the engine.
func (h Host) Survey(binds []runtime.Bind, labels map[string]string) *Survey {
	return h.survey(binds, labels, nil)
}

// survey traces mountPoints too, and lists them after the sources.
func (h Host) survey(binds []runtime.Bind, labels map[string]string, mountPoints []Source) *Survey {
	s := &Survey{host: h, binds: binds, labels: labels}
	if len(binds) == 0 {
		return s
	}
	for _, bind := range binds {
		s.Sources = append(s.Sources, hostPaths(bind, labels)...)
	}
	s.Sources = append(s.Sources, mountPoints...)
	s.workspace, _ = realpath.Resolve(h.Workspace) // "" if there is none
	writable := []string{s.workspace}
	s.trace(writable)

	// The agent may also write through the container.
	for _, source := range s.Sources {
		if source.Writable && !within(s.workspace, source.Real) {
			writable = append(writable, source.Real)
		}
	}
	if len(writable) > 1 && len(s.Sources) > 1 {
		s.trace(writable)
	}
	return s
}

// hostPaths is the one place where the engine's name for a source becomes a path
// on this machine. Labels that do not say which bind they describe count for all.
func hostPaths(bind runtime.Bind, labels map[string]string) []Source {
	var sources []Source
	if isProxy(bind.Source) {
		for key, path := range labels {
			prefix, isSource := strings.CutSuffix(key, "/Source")
			if isSource && strings.HasPrefix(key, desktopLabel) && cmp.Or(labels[prefix+"/Target"], bind.Target) == bind.Target {
				sources = append(sources, Source{Bind: bind, Path: hostpath.Local(path, goruntime.GOOS), Labelled: true})
			}
		}
		slices.SortFunc(sources, func(a, b Source) int { return strings.Compare(a.Path, b.Path) })
	}
	if len(sources) > 0 {
		return sources
	}
	return []Source{{Bind: bind, Path: hostpath.Local(bind.Source, goruntime.GOOS)}}
}

func isProxy(source string) bool { return strings.Contains(source, wslProxy) }

func (s *Survey) trace(writable []string) {
	var roots []fileID
	for _, dir := range writable {
		if stamp, err := lstat(dir); err == nil {
			roots = append(roots, stamp.id)
		}
	}
	for i := range s.Sources {
		(&tracer{survey: s, writable: roots, source: &s.Sources[i]}).trace()
	}
}

// Plantable reports whether the agent could redirect any source with a symlink.
// If not, nothing needs to be watched or verified.
func (s *Survey) Plantable() bool { return slices.ContainsFunc(s.Sources, Source.plantable) }

// Movable reports whether the agent could move a bind with a symlink at its mount point.
func (s *Survey) Movable() bool { return len(s.mountPoints()) > 0 }

// mountPoints returns the host's side of each mount point that lies in another
// bind that the agent can write. A mask has no content to carry elsewhere.
func (s *Survey) mountPoints() (points []Source) {
	for _, outer := range s.Sources {
		for _, inner := range s.binds {
			rest, found := below(outer.Target, inner.Target)
			if found && rest != "" && inner.Source != "/dev/null" && (outer.Writable || within(s.workspace, outer.Real)) {
				points = append(points, Source{Bind: runtime.Bind{Target: inner.Target}, Path: filepath.Join(outer.Real, rest), isMountPoint: true})
			}
		}
	}
	return points
}

// Missing reports whether a plantable source does not exist.
func (s *Survey) Missing() bool {
	return slices.ContainsFunc(s.Sources, func(source Source) bool { return source.plantable() && !source.exists })
}

// Check returns a [*Problem] if the engine must not look the sources up.
func (s *Survey) Check() error {
	for _, source := range s.Sources {
		if source.problem != nil {
			return source.problem
		}
	}
	return nil
}

// Doubts returns all that a human should know of: what Check refuses, and the
// sources that rules about the host's files cannot be applied to.
func (s *Survey) Doubts() []*Problem {
	var doubts []*Problem
	for _, source := range s.Sources {
		switch {
		case source.problem != nil:
			doubts = append(doubts, source.problem)
		case isProxy(source.Path), !source.exists && !source.plantable():
			doubts = append(doubts, &Problem{
				fmt.Sprintf("the source of the mount at %s, %s, cannot be mapped to a path on this machine", source.Target, source.Source),
				"If it holds workspace files, block them by their paths in the container, in security.blocked_paths.manual.",
			})
		}
	}
	return doubts
}

// within reports whether path is dir or lies below it. Nothing lies in "".
func within(dir, path string) bool { return dir != "" && realpath.Inside(dir, path) }

// place returns the absolute path that a path in a [Link] stands for.
func (s *Survey) place(path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found && s.host.Home != "" {
		return filepath.Join(s.host.Home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.workspace, path)
}

// abbreviate is the inverse of place. Its result survives the masking of home directories.
func (s *Survey) abbreviate(path string) string {
	for _, base := range []struct{ dir, prefix string }{{s.workspace, ""}, {s.host.Home, "~/"}} {
		if rel, err := filepath.Rel(base.dir, path); err == nil && within(base.dir, path) {
			return base.prefix + filepath.ToSlash(rel)
		}
	}
	return path
}
