package policy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/policy/internal/denyimport"
)

// The bounds on the compiled size of all imported patterns, and of all patterns
// once earlier ones are retained.
const (
	maxImportedSegments = 250_000
	maxRetainedSegments = 3 * maxImportedSegments
)

func (b *PathBlocker) addImports(cfg BlockerConfig) error {
	if !cfg.Import.Enabled {
		return nil
	}
	opts := denyimport.Options{
		Workspace: filepath.Clean(cfg.Workspace), Home: cfg.Home, IsContainer: b.namesContainer,
		MountFiles: cfg.Import.ScanFiles, Discover: cfg.Import.discovers(),
	}
	var err error
	if opts.Claude, err = cfg.Import.Claude.search(cfg.sourceOf("auto_import.claude_code_settings.max_depth")); err != nil {
		return err
	}
	if opts.Ignore, err = cfg.Import.Gemini.search(cfg.sourceOf("auto_import.gemini_settings.max_depth")); err != nil {
		return err
	}
	entries, warnings, err := denyimport.Import(opts)
	if err == nil {
		entries, err = b.addImported(entries)
	}
	if err != nil {
		return fmt.Errorf("importing blocked paths: %w", err)
	}
	for _, w := range warnings {
		b.warnImport(w.Position, w.Message)
	}
	b.imported = b.identities(entries)
	return nil
}

// retain adds the imported rules of an earlier blocker, if b lacks any of them.
func (b *PathBlocker) retain(old *PathBlocker) error {
	if old == nil {
		return nil
	}
	all := slices.Concat(b.imported, old.imported)
	slices.Sort(all)
	if all = slices.Compact(all); len(all) == len(b.imported) {
		return nil
	}
	b.imported = all
	for _, r := range old.rules {
		if r.list != "" {
			r.list += "\x00" // newly imported negations must not cancel it
		}
		if r.imported {
			b.rules = append(b.rules, r)
		}
	}
	size := 0
	for i := range b.rules {
		size += b.rules[i].glob.Size()
	}
	if size > maxRetainedSegments {
		return fmt.Errorf("the imported patterns, with the earlier ones that are retained, come to more than %d names", maxRetainedSegments)
	}
	return nil
}

func (s ImportSettings) search(maxDepth Source) (denyimport.Search, error) {
	if s.MaxDepth < 0 {
		return denyimport.Search{}, fmt.Errorf("%s: it must be 0 or more", maxDepth)
	}
	if !s.Enabled {
		return denyimport.Search{}, nil
	}
	return denyimport.Search{Files: s.Files, MaxDepth: s.MaxDepth}, nil
}

// addImported returns the entries without the optional ones that it could not use.
// Were those listed, a rule could be pushed over the bound with no line lost.
func (b *PathBlocker) addImported(entries []denyimport.Rule) (used []denyimport.Rule, _ error) {
	hasNegation := map[string]bool{}
	for _, e := range entries {
		hasNegation[e.File] = hasNegation[e.File] || e.Negation
	}
	size := 0
	for _, e := range entries {
		if e.Spare {
			used = append(used, e)
			continue
		}
		r, err := b.importedRule(e, hasNegation[e.File])
		if err == nil && size+r.glob.Size() > maxImportedSegments {
			err = fmt.Errorf("the imported patterns come to more than %d names; use fewer or shorter ones", maxImportedSegments)
		}
		size += r.glob.Size()
		switch {
		case err == nil:
			b.rules, used = append(b.rules, r), append(used, e)
		case !e.Optional:
			return nil, &denyimport.Error{Position: e.Position, Err: fmt.Errorf("cannot use %q: %w", e.Original, err)}
		case size > maxImportedSegments:
			b.warnImport(e.Position, "not imported, nor are the rules after it: "+err.Error())
			return used, nil
		default:
			b.warnImport(e.Position, fmt.Sprintf("not imported: cannot use %.200q: %v", e.Original, err))
		}
	}
	return used, nil
}

func (b *PathBlocker) warnImport(at denyimport.Position, message string) {
	if w := (Warning{b.importSource(at), message}); len(b.warnings) < denyimport.MaxWarnings && !slices.Contains(b.warnings, w) {
		b.warnings = append(b.warnings, w)
	}
}

// importedRule compiles e. inList says that its file has a negation.
func (b *PathBlocker) importedRule(e denyimport.Rule, inList bool) (blockRule, error) {
	r := blockRule{
		BlockedPath: BlockedPath{Container: cmp.Or(e.Container, "*"), Pattern: b.shownPattern(e), Reason: e.Reason, Source: b.importSource(e.Position)},
		places:      placeContainer | placeHost,
		imported:    true,
		negation:    e.Negation,
		writeOnly:   e.WriteOnly,
	}
	if e.Original != r.Pattern {
		r.Original = e.Original
	}
	if inList {
		r.list = e.File
	}
	pattern := e.Pattern
	if pattern != "/" {
		pattern, r.dirOnly = strings.CutSuffix(pattern, "/")
	}
	var err error
	if e.Base == "" {
		r.sparesSystem = oneName.MatchString(pattern)
		err = r.setPattern(pattern)
	} else {
		err = r.setHostPattern(e.Base, pattern)
	}
	return r, err
}

// oneName matches a pattern for one name at any depth, or for all that is below
// it. A longer one, such as **/etc/shadow, may well mean the system's file.
var oneName = regexp.MustCompile(`^(\*\*/)?[^/]+(/\*\*?)?$`)

// setHostPattern compiles a pattern that starts at a host directory. If the part before
// the first wildcard goes through symlinks, a blocking rule also applies at their target.
func (r *blockRule) setHostPattern(dir, pattern string) error {
	r.anchored, r.places = true, placeHost
	names, rest := glob.Split(pattern)
	compiled, err := glob.Compile(rest)
	if err != nil {
		return err
	}
	var starts [][]string
	for _, start := range hostSpellings(dir) {
		starts = append(starts, slices.Concat(start, names))
	}
	if !r.negation {
		starts = append(starts, hostSpellings(filepath.Join(dir, filepath.Join(names...)))...)
	}
	slices.SortFunc(starts, slices.Compare)
	for _, start := range slices.CompactFunc(starts, slices.Equal) {
		r.glob = r.glob.Or(compiled.Under(start))
	}
	return nil
}

// shownPath returns a host path relative to the workspace, if it is in there.
func (b *PathBlocker) shownPath(file string) string {
	if rel, err := filepath.Rel(b.workspace, file); err == nil && filepath.IsLocal(rel) {
		file = rel
	}
	return filepath.ToSlash(file)
}

func (b *PathBlocker) importSource(at denyimport.Position) Source {
	return Source{File: b.shownPath(at.File), Line: at.Line}
}

// shownPattern returns an imported pattern as the caller is told it. One that
// starts at the workspace gets "./" where it would pass for a bare name.
func (b *PathBlocker) shownPattern(e denyimport.Rule) string {
	pattern := e.Pattern
	if e.Base != "" {
		first, rest, _ := strings.Cut(pattern, "/")
		if dir := b.shownPath(e.Base); dir != "." || first == "**" || strings.Trim(rest, "*") == "" {
			pattern = strings.TrimSuffix(dir, "/") + "/" + pattern
		}
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "*"
	}
	return pattern
}

// identities returns one line for each blocking rule. The line includes the negations
// that follow the rule, so that adding a negation makes the old line disappear.
func (b *PathBlocker) identities(entries []denyimport.Rule) []string {
	const maxShown = 200 // bytes of negations; more are replaced by their hash
	var lines []string
	negations := map[string]string{}
	for _, e := range slices.Backward(entries) {
		what := fmt.Sprintf("%q", e.Pattern)
		if e.WriteOnly {
			what = "changes to " + what
		}
		if e.Base != "" {
			what += fmt.Sprintf(" in directory %q", b.shownPath(e.Base))
		}
		if e.Container != "" {
			what += " in container " + e.Container
		}
		if !e.Negation {
			lines = append(lines, fmt.Sprintf("%q blocks %s%s", b.shownPath(e.File), what, negations[e.File]))
			continue
		}
		all := ", but not " + what + negations[e.File]
		if len(all) > maxShown {
			all = fmt.Sprintf(", but not what later ! lines name (sha256 %x)", sha256.Sum256([]byte(all)))
		}
		negations[e.File] = all
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
