package denyimport

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/hostpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// claudeSettings imports the file rules of permissions.deny and of the sandbox.
func (im *importer) claudeSettings(file, text string) {
	project := filepath.Dir(file)
	if filepath.Base(project) == ".claude" {
		project = filepath.Dir(project)
	}
	if !realpath.Inside(im.Workspace, project) {
		project = im.Workspace
	}
	root := im.parseJSON(file, text)
	for _, permissions := range root.list("permissions") {
		for _, item := range permissions.list("deny") {
			switch {
			case item.hasPrefix("Read"):
				im.claudeRule(claudeEntry(item, false), project, "Read")
			case slices.ContainsFunc(claudeEditors, item.hasPrefix):
				im.optionally(func() { im.claudeRule(claudeEntry(item, true), project, claudeEditors...) })
			}
		}
	}
	im.optionally(func() { im.claudeSandbox(root, project) })
}

// ReasonClaudeWrite is the reason of a rule that forbids only changes.
const ReasonClaudeWrite = "claude_code_settings_deny_write"

// claudeEditors are the tools with which Claude Code changes a file.
var claudeEditors = []string{"Edit", "Write", "MultiEdit", "NotebookEdit"}

func claudeEntry(item value, writeOnly bool) Rule {
	entry := Rule{Position: item.position(), Reason: "claude_code_settings_deny", Original: item.text(), WriteOnly: writeOnly}
	if writeOnly {
		entry.Reason = ReasonClaudeWrite
	}
	return entry
}

// claudeSandbox imports the lists of sandbox.filesystem.
func (im *importer) claudeSandbox(root value, project string) {
	for _, sandbox := range root.list("sandbox") {
		for _, filesystem := range sandbox.list("filesystem") {
			for _, item := range filesystem.list("denyRead") {
				im.optionally(func() { im.claudeDenyRead(claudeEntry(item, false), project) })
			}
			for _, item := range filesystem.list("denyWrite") {
				im.optionally(func() { im.claudePath(claudeEntry(item, true), project, item.text()) })
			}
		}
	}
}

func (im *importer) claudeDenyRead(entry Rule, project string) {
	if im.surrounds(entry.Original, project) {
		im.warn(entry.Position, "%q is not imported, as it would block whole projects; list the private paths in it", entry.Original)
		return
	}
	im.claudePath(entry, project, entry.Original)
}

// surrounds reports whether a pattern is all of the root, the home or another
// directory above the project. People deny those, and reopen the project with allowRead.
func (im *importer) surrounds(pattern, project string) bool {
	name := strings.TrimRight(pattern, "/*")
	dir := hostPath(project, im.Home, name)
	return name == "~" || name == "" && strings.HasPrefix(pattern, "/") || dir != project && realpath.Inside(dir, project)
}

// claudeRule imports an entry such as Read(x), if it is about one of the tools.
func (im *importer) claudeRule(entry Rule, project string, tools ...string) {
	tool, rest, _ := strings.Cut(entry.Original, "(")
	tool = strings.TrimSpace(tool)
	if !slices.ContainsFunc(tools, func(name string) bool { return strings.EqualFold(tool, name) }) {
		return
	}
	pattern, closed := strings.CutSuffix(rest, ")")
	switch pattern = strings.TrimSpace(pattern); {
	case pattern == "":
		im.warn(entry.Position, "%q names no path, and is not imported; %s(./**) blocks the whole project", entry.Original, tool)
	case !closed:
		im.fail(entry.Position, "%q does not end with )", entry.Original)
	default:
		im.claudePath(entry, project, pattern)
	}
}

func (im *importer) claudePath(entry Rule, project, pattern string) {
	switch {
	case strings.HasPrefix(pattern, "!"):
		im.warn(entry.Position, "%q lifts nothing here; use security.blocked_paths.except", entry.Original)
		return
	case hostpath.HasDrive(pattern):
		pattern = "//" + strings.ToLower(pattern[:1]) + strings.ReplaceAll(pattern[2:], `\`, "/")
	}
	for _, glob := range im.globs(entry, pattern) {
		im.claudePattern(entry, project, glob)
	}
}

func (im *importer) claudePattern(entry Rule, project, pattern string) {
	if pattern == "~" || strings.HasPrefix(pattern, "~/") {
		rest := path.Clean("/" + pattern[1:])
		if im.Home != "" {
			im.addRelative(entry, im.Home, "/"+pattern[1:])
		}
		im.add(entry, "", path.Join("/root", rest))
		im.add(entry, "", path.Join("/home/*", rest))
		return
	}
	switch name := strings.TrimPrefix(pattern, "./"); {
	case strings.HasPrefix(pattern, "//"):
		im.addRelative(entry, "/", pattern)
		im.add(entry, "", path.Clean(pattern))
	case strings.HasPrefix(pattern, "/"):
		// This is relative to the project, but is often meant as absolute.
		im.addRelative(entry, project, pattern)
		if absolute := path.Clean(pattern); strings.Trim(absolute, "/*") != "" {
			im.add(entry, "", absolute)
		}
	case isBare(name):
		im.add(entry, "", name)
	default:
		im.addRelative(entry, project, name)
	}
	for container, rest := range scopes(path.Clean(pattern)) {
		entry.Container = container
		im.add(entry, "", rest)
	}
}
