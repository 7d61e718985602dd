package policy

import (
	"slices"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/policy/internal/denyimport"
)

// anyChild stands for every name in a directory being listed. No file has this
// name, so only a pattern that matches all names matches it.
const anyChild = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

// blockHit says that a rule matches the ancestor that is up levels above the
// path. Counting from the end makes hits comparable across a mount.
type blockHit struct{ id, up int }

// blockSearch gathers the hits on one file, under each name that it has.
type blockSearch struct {
	*PathBlocker
	target  string
	listing bool
	writing bool
	fold    bool
	hits    []blockHit
}

// judge returns the first rule that blocks the path. With fold it ignores
// case, and so judges only paths that lead to the host's files.
func (b *PathBlocker) judge(req Request, names []string, fold bool) *blockRule {
	writing := req.Action == FileWrite || req.Action == FileDelete
	s := blockSearch{PathBlocker: b, target: req.Target, listing: req.Action == FileList, writing: writing, fold: fold}
	if s.listing {
		names = append(slices.Clip(names), anyChild)
	}
	names = s.spelling(names)
	place := blockPlaceOf(req.Action)
	if place == placeHost {
		s.onHost(names, -1)
		return s.verdict()
	}
	mounted := place == placeContainer && s.throughMounts(names, req.Mounts)
	if fold && !mounted {
		return nil
	}
	s.collect(names, func(r *blockRule, _ int) bool { return r.appliesAt(place, s.target) })
	return s.verdict()
}

func (s *blockSearch) spelling(names []string) []string {
	if s.fold {
		return foldNames(names)
	}
	return names
}

// throughMounts collects the hits on the host file behind each mount that holds
// the path, and reports whether there is one. An outer mount counts even when
// an inner one covers it.
func (s *blockSearch) throughMounts(names []string, mounts []Mount) (mounted bool) {
	for _, m := range mounts {
		target := s.spelling(splitNames(m.Target))
		if !hasPathPrefix(names, target) || !isHostAbs(m.Source) {
			continue
		}
		mounted = true
		for _, source := range hostReadings(m.Source) {
			file := slices.Concat(s.spelling(source), names[len(target):])
			if len(file) > 0 && file[0] == "proc" {
				file = throughProc(joinNames(file), nil)
			}
			s.onHost(file, len(source))
		}
	}
	return mounted
}

// onHost collects the hits on a host path. mountDepth is the number of names in
// the source of the mount that leads there, or -1 if the caller asks directly.
//
// The workspace's own location must not match a rule: "build/" must not block a whole workspace in
// ~/build. So at the workspace root and above, only rules that are meant for host directories count.
func (s *blockSearch) onHost(names []string, mountDepth int) {
	workspace := -1
	for _, root := range s.roots {
		if hasPathPrefix(names, s.spelling(root)) {
			workspace = len(root)
			break
		}
	}
	s.collect(names, func(r *blockRule, depth int) bool {
		switch {
		case !r.appliesAt(placeHost, "") && (mountDepth < 0 || !r.floating || !r.appliesAt(placeContainer, s.target)):
			return false
		case r.anchored, mountDepth < 0 && !r.floating && !r.imported:
			return true
		case depth <= workspace:
			return false
		default:
			return workspace >= 0 || !r.imported || depth >= mountDepth
		}
	})
}

func (s *blockSearch) collect(names []string, counts func(r *blockRule, depth int) bool) {
	set := &s.exact
	if s.fold {
		set = &s.folded
	}
	var room [8]glob.Hit
	for _, hit := range s.spareSystem(set, names, set.Match(room[:0], names)) {
		r, up := &s.rules[hit.ID], len(names)-hit.Depth
		if up == 0 && (r.dirOnly || s.listing && r.undoable) || r.writeOnly && !s.writing {
			continue
		}
		if counts(r, hit.Depth) {
			s.hits = append(s.hits, blockHit{hit.ID, up})
		}
	}
}

// spareSystem drops the hits that a project's rule such as var/** owes to the
// system's own /var. It matches those rules again, on the rest of the path.
func (s *blockSearch) spareSystem(set *glob.Set, names []string, hits []glob.Hit) []glob.Hit {
	spares := func(hit glob.Hit) bool { return s.rules[hit.ID].sparesSystem }
	if !slices.ContainsFunc(hits, spares) || len(names) == 0 || !denyimport.IsSystemDir(names[0]) || s.workspace == "/" {
		return hits
	}
	hits = slices.DeleteFunc(hits, spares)
	for _, hit := range set.Match(nil, names[1:]) {
		if spares(hit) {
			hit.Depth++
			hits = append(hits, hit)
		}
	}
	return hits
}

// verdict returns the first matching rule that no negation or except pattern cancels.
func (s *blockSearch) verdict() *blockRule {
	if len(s.hits) == 0 {
		return nil
	}
	type level struct {
		list string
		up   int
	}
	lastNegation := map[level]int{}
	lifted := false
	for _, hit := range s.hits {
		r := &s.rules[hit.id]
		lifted = lifted || r.except
		if at := (level{r.list, hit.up}); r.negation {
			lastNegation[at] = max(lastNegation[at], hit.id)
		}
	}
	first := len(s.rules)
	for _, hit := range s.hits {
		r := &s.rules[hit.id]
		if r.blocks() && (!lifted || !r.imported) && lastNegation[level{r.list, hit.up}] <= hit.id {
			first = min(first, hit.id)
		}
	}
	if first == len(s.rules) {
		return nil
	}
	return &s.rules[first]
}
