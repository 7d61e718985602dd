package policy

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/files/hostpath"
	"github.com/hostmcp/hostmcp/policy/internal/denyimport"
)

// maxBlockedPathBytes bounds the path, with its directory, that Check judges.
const maxBlockedPathBytes = 16 << 10

// PathBlocker says which paths are kept from the caller, in containers, on the
// host and on SSH hosts. It reads files only while it is made, and is safe for
// concurrent use. Make one with [NewPathBlocker]: the zero value blocks every path.
type PathBlocker struct {
	rules         []blockRule // of several hits, the first is reported
	exact, folded glob.Set
	caseless      bool // the host ignores case, so folded is filled

	workspace, home string
	roots           [][]string // the spellings of the workspace
	containers      []string
	imported        []string
	warnings        []Warning
}

// NewPathBlocker compiles the rules of cfg, and imports those of its workspace.
// A bad pattern, or a file that cannot be imported, is an error that gives the
// file and line.
func NewPathBlocker(cfg BlockerConfig) (*PathBlocker, error) {
	if cfg.Workspace == "" && cfg.Import.Enabled {
		root, err := filepath.Abs(cfg.Import.WorkspaceRoot)
		if err != nil {
			return nil, fmt.Errorf("finding the workspace to import from: %w", err)
		}
		cfg.Workspace = root
	}
	return newPathBlocker(cfg, ignoresCase(cfg.Workspace))
}

func newPathBlocker(cfg BlockerConfig, caseless bool) (*PathBlocker, error) {
	b := &PathBlocker{workspace: cfg.Workspace, home: cfg.Home, containers: slices.Clone(cfg.Containers), caseless: caseless}
	if cfg.Workspace != "" {
		if !isHostAbs(cfg.Workspace) {
			return nil, fmt.Errorf("workspace %q is not an absolute path", cfg.Workspace)
		}
		b.roots = hostSpellings(cfg.Workspace)
	}
	if err := b.addConfig(cfg); err != nil {
		return nil, err
	}
	if err := b.addHostPaths(cfg.HostPaths); err != nil {
		return nil, err
	}
	if err := b.addBuiltin(); err != nil {
		return nil, err
	}
	if err := b.addImports(cfg); err != nil {
		return nil, err
	}
	if err := b.retain(cfg.Retain); err != nil {
		return nil, err
	}
	b.index()
	return b, nil
}

// Check returns the rule that blocks req.Path, or nil. It uses the request's
// Action, Target, Path, Dir, Mounts and SecretPaths.
//
// A rule that blocks a directory blocks everything below it, and [FileList] is
// refused for a directory in which every name is blocked. Check knows the symlinks
// of /proc and no others: whoever opens the file must ask again with its real
// location. An imported rule against changes holds only for [FileWrite] and [FileDelete].
func (b *PathBlocker) Check(req Request) *BlockedPath {
	if req.Path == "" || isOwnStream(req.Path) && blockPlaceOf(req.Action) != placeSSHFile {
		return nil
	}
	if len(req.Path)+len(req.Dir) > maxBlockedPathBytes || strings.Contains(req.Path, "\x00") {
		return &BlockedPath{Container: "*", Pattern: "**", Reason: "invalid_path", Path: req.Path}
	}
	if len(b.rules) == 0 { // NewPathBlocker always adds the built-in ones
		return &BlockedPath{Container: "*", Pattern: "**", Reason: "no_rules", Path: req.Path}
	}
	for _, names := range b.readings(req) {
		r := b.judge(req, names, false)
		if r == nil && b.caseless {
			r = b.judge(req, names, true)
		}
		if r != nil {
			blocked := r.BlockedPath
			blocked.Path = req.Path
			return &blocked
		}
		if blocked := secretRule(req, names); blocked != nil {
			return blocked
		}
	}
	return nil
}

// hint tells the caller what to do about a refusal by this rule.
func (p *BlockedPath) hint() string {
	hint := "It matches " + p.Pattern + ", which is kept from you on purpose. Do not look for another way to it: ask the user for what you need."
	if p.Reason == denyimport.ReasonClaudeWrite {
		hint = "It matches " + p.Pattern + ", which you may not change. Do not look for another way: ask the user to make the change."
	}
	if p.Source.File != "" && p.Source.Key == "" {
		hint += " The rule is imported: if it was not meant for this path, the user can list the path in security.blocked_paths.except."
	}
	return hint
}

// checkGlob is Check for a Path that a shell will expand. It also refuses a
// glob that fits the literal names of a rule, as /etc/shado? does. What else
// the glob names is known only to whoever expands it.
func (b *PathBlocker) checkGlob(req Request) *BlockedPath {
	if blocked := b.Check(req); blocked != nil || req.Path == "" {
		return blocked
	}
	place, spelled := blockPlaceOf(req.Action), req
	for _, names := range b.readings(req) {
		for i := range b.rules {
			if r := &b.rules[i]; !r.blocks() || !r.appliesAt(place, req.Target) {
				continue
			}
			for _, candidate := range b.rules[i].glob.Spell(names) {
				spelled.Path = joinNames(candidate)
				if blocked := b.Check(spelled); blocked != nil {
					blocked.Path = req.Path
					return blocked
				}
			}
		}
	}
	return nil
}

// Warnings returns what the importers found doubtful.
func (b *PathBlocker) Warnings() []Warning { return slices.Clone(b.warnings) }

// readings returns each absolute path that req.Path may stand for.
func (b *PathBlocker) readings(req Request) [][]string {
	split, isAbs, start := splitNames, path.IsAbs, "/"
	onHost := blockPlaceOf(req.Action) == placeHost
	if onHost {
		split, isAbs, start = hostpath.Names, isHostAbs, cmp.Or(b.workspace, "/")
	}
	from := func(dir, p string) string {
		if isAbs(p) {
			return p
		}
		return dir + "/" + p
	}
	dir := from(start, req.Dir)
	paths := []string{from(dir, req.Path)}
	if strings.HasPrefix(req.Path, "~") {
		paths = append(paths, b.homeReadings(req.Path, onHost)...)
	} else if strings.HasPrefix(req.Dir, "~") && !isAbs(req.Path) {
		paths = append(paths, b.homeReadings(req.Dir+"/"+req.Path, onHost)...)
	}
	readings := make([][]string, 0, len(paths))
	for _, p := range paths {
		if onHost {
			readings = append(readings, hostReadings(p)...)
		} else {
			readings = append(readings, split(p))
		}
		if strings.Contains(p, "proc") || strings.Contains(p, "/fd") {
			readings = append(readings, throughProc(p, split(dir)))
		}
	}
	return readings
}

// homeReadings returns where "~/x" or "~user/x" usually is.
func (b *PathBlocker) homeReadings(p string, onHost bool) []string {
	user, rest, _ := strings.Cut(p[1:], "/")
	if onHost && user == "" && b.home != "" {
		return []string{b.home + "/" + rest}
	}
	return []string{"/root/" + rest, "/home/" + cmp.Or(user, "~") + "/" + rest}
}
