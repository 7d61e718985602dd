package denyimport

import (
	"os"
	"path/filepath"
	"slices"
)

// appFiles are the names that Compose looks for when it is given none.
var appFiles = []string{
	"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml",
	"compose.override.yaml", "compose.override.yml", "docker-compose.override.yaml", "docker-compose.override.yml",
}

// discover queues the files that Compose and dev containers use without being told to.
func (im *importer) discover() {
	im.discoverProject(true, appFiles...)
	im.discoverProject(false, ".devcontainer.json")
	holder := filepath.Join(im.Workspace, ".devcontainer")
	if info, err := os.Stat(holder); err != nil || !info.IsDir() {
		return
	}
	dirs := im.subdirectories(holder)
	if len(dirs) > MaxFiles {
		im.warn(Position{File: holder}, "only its first %d directories are searched for rules to import", MaxFiles)
		dirs = dirs[:MaxFiles]
	}
	for _, dir := range dirs {
		im.discoverProject(false, filepath.Join(dir, "devcontainer.json"))
	}
}

// discoverProject queues files whose services merge with each other, and with no
// others: a discovered file must not change the rules that a listed one gives.
func (im *importer) discoverProject(isApp bool, names ...string) {
	im.optionally(func() { im.services, im.composeDirs, im.inApp = nil, nil, isApp })
	for _, name := range names {
		file := hostPath(im.Workspace, im.Home, name)
		if !slices.ContainsFunc(im.MountFiles, func(listed string) bool { return hostPath(im.Workspace, im.Home, listed) == file }) {
			im.optionally(func() { im.mountFile(file) })
		}
	}
	im.optionally(im.hiddenPaths)
}
