package dockerx

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/hostmcp/hostmcp/internal/termsafe"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
)

const (
	// maxPreviewEntries and maxPreviewListBytes bound each list of a preview.
	maxPreviewEntries   = 200
	maxPreviewListBytes = 64 << 10
	// maxPreviewDiffBytes bounds its diffs, together.
	maxPreviewDiffBytes = 128 << 10
	// maxDiffBytes bounds each side of one diff.
	maxDiffBytes = 1 << 20

	kindDirectory = "directory"
	kindSymlink   = "symlink"
	kindFollowed  = "followed symlink"
)

// changePreview is what a human reads about a call's effects. It is bounded, and
// counts what it leaves out.
type changePreview struct {
	// Followed symlinks have a list of their own, so that files cannot crowd them out.
	changes, followed effectList

	diffs    strings.Builder
	undiffed map[string]bool // by path
	// source is the caller's own text of the change, shown if a diff is missing.
	source string
	// note ends the preview.
	note string
}

func (p *changePreview) add(e effect) {
	if e.kind == kindFollowed {
		p.followed.add(e)
		return
	}
	if p.undiffed[e.path] {
		e.detail += ", no diff"
	}
	p.changes.add(e)
}

// omitDiff marks a file that is about to be added as one whose content is not shown.
func (p *changePreview) omitDiff(path string) {
	if p.undiffed == nil {
		p.undiffed = map[string]bool{}
	}
	p.undiffed[path] = true
}

// addDiff shows how a file changes, whole or not at all.
func (p *changePreview) addDiff(path, before, after string) {
	if !canDiff(before) || !canDiff(after) {
		p.omitDiff(path)
		return
	}
	name := termsafe.Argv([]string{path})
	if diff := udiff.Unified(name, name, before, after); p.diffs.Len()+len(diff) <= maxPreviewDiffBytes {
		p.diffs.WriteString(diff)
	} else {
		p.omitDiff(path)
	}
}

func canDiff(text string) bool {
	return len(text) <= maxDiffBytes && textfile.IsUTF8(text)
}

// String puts the lists last, where a long diff cannot scroll them away.
func (p *changePreview) String() string {
	text := p.diffs.String()
	switch {
	case len(p.undiffed) > 0 && p.source != "":
		// Each line is marked, so that none can pass for one of the lists.
		text = "No diff can be shown. The caller sent:\n> " + strings.ReplaceAll(strings.TrimSuffix(p.source, "\n"), "\n", "\n> ") + "\n"
	case len(p.undiffed) > 0:
		text += fmt.Sprintf("Files with no diff, because they are binary, large or too many: %d\n", len(p.undiffed))
	}
	if p.changes.listed == 0 {
		text += "Nothing changes.\n"
	}
	return text + p.changes.String() + p.followed.String() + p.note
}

// effectList has a line for each of the first effects, and totals by kind for the rest.
type effectList struct {
	lines    strings.Builder
	listed   int
	unlisted map[string]effectTotal
}

type effectTotal struct{ count, bytes int64 }

func (l *effectList) full() bool {
	return l.listed == maxPreviewEntries || l.lines.Len() >= maxPreviewListBytes
}

func (l *effectList) add(e effect) {
	if !l.full() {
		l.listed++
		fmt.Fprintf(&l.lines, "%s: %q%s\n", e.kind, e.path, e.detail)
		return
	}
	if l.unlisted == nil {
		l.unlisted = map[string]effectTotal{}
	}
	total := l.unlisted[e.kind]
	l.unlisted[e.kind] = effectTotal{total.count + 1, total.bytes + e.bytes}
}

func (l *effectList) String() string {
	var totals strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(l.unlisted)) {
		total := l.unlisted[kind]
		fmt.Fprintf(&totals, "%s: %d more, not listed", kind, total.count)
		if total.bytes > 0 {
			fmt.Fprintf(&totals, " (%d bytes)", total.bytes)
		}
		totals.WriteByte('\n')
	}
	return l.lines.String() + totals.String()
}
