package denyimport

import (
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

var (
	// secretName matches the name of a directory or volume that probably holds secrets.
	secretName = regexp.MustCompile(`(?i)secret|credential|private|mask|vault|(^|[^a-z])(keys|certs?|ssh|gnupg|aws)($|[^a-z])`)
	// scratchName matches one that is mounted over only for speed, or to keep builds apart.
	scratchName = regexp.MustCompile(`(?i)cache|node[-_]modules|^[._]?(tmp|temp|build|dist|out|target|bin|obj|deps|vendor|bundle|venv|tox|next|nuxt|turbo|gradle|yarn|pnpm-store|coverage|bower_components)$`)
	// dummyFileName matches a placeholder file that is mounted over a real one.
	dummyFileName = regexp.MustCompile(`(?i)(^|[^a-z])(empty|null|blank|dummy|placeholder)|\.(example|sample)($|\.)`)
	// systemPath is where a tmpfs is scratch space.
	systemPath = regexp.MustCompile(`^/(tmp|run|var|dev|sys|proc|etc|usr|root|home)(/|$)`)
	// usualWorkspace is where sandboxes mount the workspace.
	usualWorkspace = regexp.MustCompile(`^(/workspace|/workspaces/[^/]+)/`)
	containerName  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)
)

var systemDirs = strings.Fields("bin boot dev etc home lib lib32 lib64 libx32 media mnt opt proc root run sbin srv sys tmp usr var")

// IsSystemDir reports whether Linux has a standard directory of this name in its root.
func IsSystemDir(name string) bool { return slices.Contains(systemDirs, name) }

// hiddenPaths adds a rule for each collected mount that hides something.
func (im *importer) hiddenPaths() {
	for _, s := range im.services {
		for _, m := range s.mounts {
			if im.hides(m) {
				im.hiddenPath(s, m)
			}
		}
	}
}

func (im *importer) hides(m mount) bool {
	switch name := path.Base(m.target); {
	case m.kind == "bind":
		// An empty directory is more often one that is yet to be filled.
		return dummyFileName.MatchString(path.Base(m.source)) || slices.ContainsFunc(im.sources(m), isEmptyFile) ||
			secretName.MatchString(name) && slices.ContainsFunc(im.sources(m), isEmptyDir)
	case secretName.MatchString(name):
		return true
	case scratchName.MatchString(name):
		return false
	case im.inApp && m.kind == "volume":
		return secretName.MatchString(m.source) // an app's other volumes hold its data
	default:
		return secretName.MatchString(m.source) || !scratchName.MatchString(m.source)
	}
}

func isEmptyFile(file string) bool {
	const fewBlanks = 16
	if info, err := os.Stat(file); err != nil || info.Size() > fewBlanks {
		return false
	}
	text, err := readText(file)
	return err == nil && strings.TrimSpace(text) == ""
}

// isEmptyDir allows for the .gitkeep that lets git hold an empty directory.
func isEmptyDir(file string) bool {
	dir, err := os.Open(file + string(filepath.Separator) + ".") // fails on anything but a directory
	if err != nil {
		return false
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(2) // io.EOF if there are none
	return len(names) == 0 || len(names) == 1 && strings.HasSuffix(names[0], "keep")
}

// sources returns the host paths that a bind's source may mean.
func (im *importer) sources(m mount) []string {
	source := m.source
	if at := anyPlaceholder.FindStringSubmatchIndex(source); at != nil && at[0] == 0 {
		switch name, rest := source[at[2]:at[3]], source[at[1]:]; name {
		case "HOME", "USERPROFILE":
			source = "~" + rest
		default: // PWD, or some name for the project's directory
			source = "." + rest
		}
	}
	sources := []string{hostPath(m.dir, im.Home, source)}
	// With --project-directory, a Compose file in a subdirectory means the workspace by ".".
	if filepath.IsLocal(source) && slices.Contains(im.composeDirs, m.dir) && m.dir != im.Workspace {
		sources = append(sources, hostPath(im.Workspace, im.Home, source))
	}
	return sources
}

// coveredFile is a file of the host that a mount covers.
type coveredFile struct{ dir, rest string }

// covered returns what m covers, going by the innermost bind that holds its target.
func (im *importer) covered(s *service, m mount) []coveredFile {
	var covers []coveredFile
	longest := 0
	for _, bind := range s.mounts {
		if !im.step(m.at) {
			return nil
		}
		rest, ok := strings.CutPrefix(m.target, bind.target+"/")
		if !ok || bind.kind != "bind" || len(bind.target) < longest {
			continue
		}
		if len(bind.target) > longest {
			covers, longest = nil, len(bind.target)
		}
		for _, dir := range im.sources(bind) {
			covers = append(covers, coveredFile{dir, rest})
		}
	}
	return covers
}

// guessCovered guesses what m covers when no imported file has the service's workspace mount.
func (im *importer) guessCovered(s *service, m mount) []coveredFile {
	if prefix := usualWorkspace.FindString(m.target); prefix != "" {
		return []coveredFile{{im.Workspace, m.target[len(prefix):]}}
	}
	if rest, ok := strings.CutPrefix(m.target, strings.TrimSuffix(s.workdir, "/")+"/"); ok && len(s.workdir) > 1 && m.kind != "volume" {
		return []coveredFile{{im.Workspace, rest}}
	}
	return nil
}

func (im *importer) hiddenPath(s *service, m mount) {
	covers := im.covered(s, m)
	bound := len(covers) > 0
	if !bound {
		covers = im.guessCovered(s, m)
	}
	devNull := m.kind == "bind" && path.Clean(m.source) == "/dev/null"
	switch {
	case m.kind == "bind" && !devNull && slices.ContainsFunc(covers, func(c coveredFile) bool {
		return slices.Contains(im.sources(m), filepath.Join(c.dir, c.rest))
	}):
		return // a file bound over itself, to make it read-only
	case len(covers) > 0:
	case im.inApp && !secretName.MatchString(path.Base(m.target)) && (!devNull || systemPath.MatchString(m.target)):
		return // an app's scratch space, or a file of its image that is switched off
	case devNull:
	case m.kind != "tmpfs", systemPath.MatchString(m.target) && !secretName.MatchString(path.Base(m.target)):
		return
	}

	entry := Rule{Position: m.at, Reason: m.reasons.other, Original: anyPlaceholder.ReplaceAllString(m.target, "$${$1}")}
	if m.kind == "bind" {
		entry.Reason = m.reasons.bind
	}
	for _, c := range covers {
		im.add(entry, c.dir, targetGlob(c.rest))
	}

	// A container may hold a copy of the file that is not behind any mount. Such a copy is blocked
	// by name: by its path below a directory named after the container, or else by its base name.
	named := false
	for container, rest := range scopes(targetGlob(m.target)) {
		scoped := entry
		scoped.Container = container
		inRoot := scoped
		inRoot.Spare = IsSystemDir(rest)
		im.add(inRoot, "", "/"+rest)
		im.add(scoped, "", rest)
		named = named || im.IsContainer(container)
	}
	if name := targetGlob(path.Base(m.target)); isBare(name) && (devNull || !bound && m.kind != "volume") {
		entry.Spare = named
		im.add(entry, "", name)
		// The target decides whether that rule is spare, so the list must show a change of it.
		entry.Spare = true
		im.add(entry, "", targetGlob(m.target))
	}
}

// targetGlob returns the glob for a path that may hold placeholders.
func targetGlob(target string) string {
	return anyPlaceholder.ReplaceAllString(glob.Escape(target), "*")
}

// scopes yields each directory of a pattern that could be a container's name,
// with the rest of the pattern.
func scopes(pattern string) iter.Seq2[string, string] {
	return func(yield func(name, rest string) bool) {
		for name, rest, ok := strings.Cut(pattern, "/"); ok; name, rest, ok = strings.Cut(rest, "/") {
			if strings.Contains(name, "{") {
				return // the next slash may be inside the braces
			}
			if containerName.MatchString(name) && !yield(name, rest) {
				return
			}
		}
	}
}
