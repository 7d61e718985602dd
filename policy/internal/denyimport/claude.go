package denyimport

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/hostpath"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// claudeSettings imports the Read rules of permissions.deny.
func (im *importer) claudeSettings(file, text string) {
	project := filepath.Dir(file)
	if filepath.Base(project) == ".claude" {
		project = filepath.Dir(project)
	}
	if !realpath.Inside(im.Workspace, project) {
		project = im.Workspace
	}
	for _, permissions := range im.parseJSON(file, text).list("permissions") {
		for _, item := range permissions.list("deny") {
			if item.hasPrefix("Read") {
				im.claudeRule(Rule{Position: item.position(), Reason: "claude_code_settings_deny", Original: item.text()}, project)
			}
		}
	}
}

func (im *importer) claudeRule(entry Rule, project string) {
	tool, rest, _ := strings.Cut(entry.Original, "(")
	if !strings.EqualFold(strings.TrimSpace(tool), "Read") {
		return
	}
	pattern, closed := strings.CutSuffix(rest, ")")
	switch pattern = strings.TrimSpace(pattern); {
	case pattern == "":
		im.warn(entry.Position, "%q names no path, and is not imported; Read(./**) blocks the whole project", entry.Original)
		return
	case !closed:
		im.fail(entry.Position, "%q does not end with )", entry.Original)
		return
	case pattern[0] == '!':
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
