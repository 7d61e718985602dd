package mounts

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/files/hostpath"
)

// standardPoints are where every runtime mounts files of its own.
var standardPoints = []string{"/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/dev/shm", "/dev/mqueue", "/dev/console"}

// located is a mount of the container, with the host paths of what it shows.
type located struct {
	mount
	paths []string
	// onHost is set if this machine has the same file system mounted.
	onHost bool
}

// Matches reports whether the container has every plantable source mounted, and
// so cannot have been given anything in its place. It goes by what is mounted,
// not where: the agent can move a mount point that lies in another bind.
func (s *Survey) Matches(table *Table) bool { return s.matches(s.locate(table)) }

func (s *Survey) matches(mounts []located) bool {
	return !slices.ContainsFunc(s.Sources, func(source Source) bool {
		spare := 0
		for _, m := range mounts {
			if m.writable == source.Writable && m.shows(source.Real) {
				spare++
			}
		}
		for _, other := range s.Sources {
			if other.Writable == source.Writable && other.Real == source.Real {
				spare--
			}
		}
		return source.plantable() && spare < 0
	})
}

// Verify returns the host's files that c really has mounted, for policy to judge.
// A source may since have been renamed or deleted, so any place in the workspace
// is accepted. Anything else that c was not configured with is a [*Problem].
func (s *Survey) Verify(c *runtime.Container, table *Table) ([]runtime.Bind, error) {
	mounts := s.locate(table, c.Volumes...)
	matches, expected := s.matches(mounts), s.expected(c)
	var binds []runtime.Bind
	for _, m := range mounts {
		inWorkspace := false
		for _, p := range m.paths {
			inside := within(s.workspace, p)
			if inside || slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Real == p }) {
				binds = append(binds, runtime.Bind{Source: p, Target: m.point})
			}
			inWorkspace = inWorkspace || inside
		}
		if matches || inWorkspace || m.isVirtual(c.Covered) || s.isSubmount(m) {
			continue
		}
		i := slices.IndexFunc(expected, m.is)
		if i < 0 {
			return nil, &Problem{
				"what is mounted at " + m.point + " is not what the container's configuration names: " +
					"a source was a symlink when the container started, or has been moved since",
				"Restart the container, which mounts its sources afresh.",
			}
		}
		expected = slices.Delete(expected, i, i+1)
	}
	return binds, nil
}

// expected lists the mounts from outside the workspace, each of which accounts
// for one line of the table. Target is empty where the agent could have put
// something else there, and Source where the engine does not tell.
func (s *Survey) expected(c *runtime.Container) []runtime.Bind {
	all := slices.Clone(c.Volumes)
	for _, point := range slices.Concat(standardPoints, c.OwnMountPoints) {
		all = append(all, runtime.Bind{Target: point, Writable: true})
	}
	for _, source := range s.Sources {
		bind := runtime.Bind{Source: source.Real, Target: source.Target, Writable: source.Writable}
		if source.plantable() {
			bind.Target = ""
		}
		if !within(s.workspace, source.Real) {
			all = append(all, bind)
		}
	}
	for i, bind := range all {
		movable := slices.ContainsFunc(s.Sources, func(outer Source) bool {
			rest, found := below(outer.Target, bind.Target)
			return found && rest != ""
		})
		if movable {
			all[i].Target = ""
		}
	}
	return all
}

func (m located) is(bind runtime.Bind) bool {
	return (bind.Writable || !m.writable) && (m.point == bind.Target || m.shows(bind.Source))
}

func (m located) shows(hostPath string) bool {
	return hostPath != "" && slices.Contains(m.paths, filepath.Clean(hostPath))
}

// isVirtual reports whether m is a virtual file system that was made for the container.
func (m located) isVirtual(covered []string) bool {
	under := func(dir string) bool { return within(dir, m.point) }
	switch m.fsType {
	case "sysfs", "cgroup", "cgroup2":
		return under("/sys")
	case "proc", "tmpfs", "devpts":
		return !m.onHost && (under("/proc") || under("/sys") || under("/dev") || slices.Contains(covered, m.point))
	case "devtmpfs": // a rootless engine cannot make devices, so it binds the host's
		return m.root != "/" && (under("/proc") || under("/dev"))
	}
	return false
}

// isSubmount reports whether m came along with a bind, being mounted below its source.
func (s *Survey) isSubmount(m located) bool {
	return slices.ContainsFunc(s.Sources, func(source Source) bool {
		rest, found := below(source.Target, m.point)
		return found && rest != "" && m.shows(filepath.Join(source.Real, rest))
	})
}

// locate finds the host paths of each mount: by device and path where the kernel
// is ours, and otherwise by path alone.
func (s *Survey) locate(table *Table, volumes ...runtime.Bind) []located {
	anchors := []string{s.workspace}
	for _, source := range s.Sources {
		if !within(s.workspace, source.Real) {
			anchors = append(anchors, source.Real)
		}
	}
	for _, volume := range volumes {
		anchors = append(anchors, volume.Source)
	}
	own := ownTable()
	mounts := make([]located, len(table.mounts))
	for i, m := range table.mounts {
		paths := own.paths(m)
		mounts[i] = located{m, paths, len(paths) > 0}
		for _, anchor := range anchors {
			if p, found := shared(anchor, m.root); found && !table.Local {
				mounts[i].paths = append(mounts[i].paths, p)
			}
		}
	}
	return mounts
}

// shared returns the host path of a mount's root in a virtual machine, if that is
// at or below the directory anchor. The machine mounts some ancestor of anchor,
// so the root starts with the last names of anchor.
func shared(anchor, root string) (hostPath string, found bool) {
	names := strings.Split(strings.TrimPrefix(root, "/"), "/")
	for end := hostpath.Names(anchor); len(end) > 0; end = end[1:] {
		if len(names) >= len(end) && slices.EqualFunc(names[:len(end)], end, strings.EqualFold) {
			return filepath.Join(anchor, path.Join(names[len(end):]...)), true
		}
	}
	return "", false
}
