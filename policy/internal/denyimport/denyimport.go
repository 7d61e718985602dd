// Package denyimport reads the rules that a workspace already has for keeping
// files from an agent: mounts in Compose files and devcontainer.json, Claude
// Code's deny list, and ignore files.
//
// The agent can write all of these files, and can see the rules that come from
// them. So everything is bounded, and no rule takes its text from anywhere else:
// not from the environment, nor through a symlink to some other file.
package denyimport

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/config/configpath"
)

// The bounds of one import.
const (
	MaxFileBytes   = 1 << 20
	MaxFiles       = 1000
	MaxDirectories = 50_000
	//doc:limit Configuration | Imported rules, counting each reading of a rule | Loading fails
	MaxRules    = 20_000
	MaxWarnings = 100
)

// Options says what to import.
type Options struct {
	// Workspace is absolute. Home may be empty.
	Workspace, Home string
	// MountFiles are Compose and devcontainer.json files.
	MountFiles []string
	// Discover also reads the workspace's other Compose and devcontainer.json
	// files, where those tools look for them. Their rules are optional.
	Discover bool
	// Claude finds settings files, and Ignore finds files in gitignore syntax.
	Claude, Ignore Search
	// IsContainer reports whether a container of this name is expected.
	IsContainer func(name string) bool
}

// Search looks for Files in the workspace and MaxDepth levels below it.
type Search struct {
	Files    []string
	MaxDepth int
}

// Position is a place in a file. File is absolute, and Line may be 0.
type Position struct {
	File string
	Line int
}

// Rule is one interpretation of an entry in a file. An entry may have several.
type Rule struct {
	Position
	// Base is the host directory where Pattern starts. Without one, Pattern
	// holds wherever it fits: from the root if absolute, else at any depth.
	Base string
	// Pattern is a glob. With a final "/" it matches only directories.
	Pattern string
	// Container, if set, is the only container where the rule holds.
	Container string
	// Negation is set if the rule undoes the earlier rules of its file.
	Negation bool
	// Spare is set if the rule is not needed for the expected containers. It is
	// listed all the same, so that the list depends on the files alone.
	Spare bool
	// WriteOnly is set if the rule forbids changes, and not reading.
	WriteOnly bool
	// Optional is set if a fault in the rule must be a warning, and not stop the load.
	// Optional rules come after all others.
	Optional bool
	// Reason is the kind of entry, and Original its text.
	Reason, Original string
}

// Warning is about an entry that may not do what its author meant.
type Warning struct {
	Position
	Message string
}

// Error is a file that cannot be imported.
type Error struct {
	Position
	Err error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// importer holds one import. After the first failure, its methods do nothing.
type importer struct {
	Options
	rules    []Rule
	warnings []Warning
	err      *Error
	// hiddenFaults holds, by file, the likely cause of any failure in it.
	hiddenFaults map[string]*Error

	seen     map[Rule]bool
	files    int
	mounts   int
	steps    int
	services []*service
	// composeDirs hold the Compose files that were named in Options.
	composeDirs []string
	// inApp is set while the files being read describe an app, and perhaps no sandbox.
	inApp bool

	optionalSteps  []func()
	inOptionalStep bool
}

// Import reads every file that opts names and that exists. An error is an
// [*Error], and comes with no rules.
func Import(opts Options) ([]Rule, []Warning, error) {
	im := newImporter(opts)
	for _, name := range opts.MountFiles {
		im.mountFile(hostPath(opts.Workspace, opts.Home, name))
	}
	im.hiddenPaths()
	im.search(opts.Claude, im.claudeSettings)
	im.search(opts.Ignore, im.ignoreFile)
	if im.err != nil {
		return nil, nil, im.err
	}
	if opts.Discover {
		im.discover()
	}
	im.runOptionalSteps()
	return im.rules, im.warnings, nil
}

// optionally queues a step whose failure is only a warning. It is for sources that
// a config has not asked for by name, which must not stop a server that ran without them.
func (im *importer) optionally(step func()) { im.optionalSteps = append(im.optionalSteps, step) }

// runOptionalSteps comes last, so that those steps take none of the bounds from the others.
func (im *importer) runOptionalSteps() {
	im.inOptionalStep = true
	for len(im.optionalSteps) > 0 { // a step may queue more
		step := im.optionalSteps[0]
		im.optionalSteps = im.optionalSteps[1:]
		step()
		if im.err != nil {
			im.warn(im.err.Position, "not imported in full: %v", im.err.Err)
			im.err = nil
		}
	}
}

func newImporter(opts Options) *importer {
	return &importer{Options: opts, seen: map[Rule]bool{}, hiddenFaults: map[string]*Error{}}
}

func (im *importer) fail(at Position, format string, args ...any) {
	im.err = cmp.Or(im.err, im.hiddenFaults[at.File], &Error{at, fmt.Errorf(format, args...)})
}

func (im *importer) warn(at Position, format string, args ...any) {
	w := Warning{at, fmt.Sprintf(format, args...)}
	if len(im.warnings) < MaxWarnings && !slices.Contains(im.warnings, w) {
		im.warnings = append(im.warnings, w)
	}
}

// add adds entry with the given base and pattern.
func (im *importer) add(entry Rule, base, pattern string) {
	entry.Base, entry.Pattern = base, pattern
	if len(im.rules) == MaxRules {
		im.fail(entry.Position, "the imported files give more than %d rules; use fewer, wider patterns", MaxRules)
	}
	if im.err == nil && !im.seen[entry] {
		im.seen[entry] = true
		entry.Optional = im.inOptionalStep
		im.rules = append(im.rules, entry)
	}
}

func (im *importer) mountFile(file string) {
	text, ok := im.read(file)
	if !ok {
		return
	}
	switch strings.ToLower(filepath.Ext(file)) {
	case ".json", ".jsonc":
		im.devcontainer(file, text)
	case ".yml", ".yaml":
		im.composeDirs = append(im.composeDirs, filepath.Dir(file))
		im.compose(file, text, filepath.Dir(file))
	default:
		im.fail(Position{File: file}, "scan_files takes Compose files (.yml, .yaml) and devcontainer files (.json)")
	}
}

// search parses each of the files, in each directory down to the depth.
func (im *importer) search(s Search, parse func(file, text string)) {
	if len(s.Files) == 0 {
		return
	}
	done := map[string]bool{}
	for _, dir := range im.directories(s.MaxDepth) {
		for _, name := range s.Files {
			file := hostPath(dir, im.Home, name)
			if done[file] {
				continue
			}
			if text, ok := im.read(file); ok {
				done[file] = true
				parse(file, text)
			}
		}
	}
}

// directories lists the workspace and what is below it, following no symlink.
func (im *importer) directories(maxDepth int) []string {
	dirs := []string{im.Workspace}
	for level := dirs; maxDepth > 0 && len(level) > 0; maxDepth-- {
		start := len(dirs)
		for _, dir := range level {
			if dirs = append(dirs, im.subdirectories(dir)...); len(dirs) > MaxDirectories {
				im.fail(Position{File: im.Workspace}, "max_depth covers more than %d directories; lower it", MaxDirectories)
				return nil
			}
		}
		level = dirs[start:]
	}
	return dirs
}

func (im *importer) subdirectories(dir string) []string {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		im.warn(Position{File: dir}, "not searched for rules to import: %v", cause(err))
	}
	var dirs []string
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() || name[0] == '.' || name == "node_modules" || name == "vendor" || name == "__pycache__" {
			continue
		}
		// A database's directory, say, belongs to another user. That must not stop the load.
		sub := filepath.Join(dir, name)
		if _, err := os.Lstat(sub + string(filepath.Separator) + "."); err != nil {
			im.warn(Position{File: sub}, "not searched for rules to import: %v", cause(err))
			continue
		}
		dirs = append(dirs, sub)
	}
	return dirs
}

// hostPath returns the absolute form of a path that is written in dir.
func hostPath(dir, home, name string) string {
	name = configpath.WithHome(name, home)
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
