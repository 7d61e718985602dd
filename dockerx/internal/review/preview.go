package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
)

const (
	// maxPreviewEntries and maxPreviewListBytes bound each list of a preview.
	maxPreviewEntries   = 200
	maxPreviewListBytes = 64 << 10
	// maxPreviewDiffBytes bounds its diffs, together.
	maxPreviewDiffBytes = 128 << 10
	// MaxDiffBytes bounds each side of one diff.
	MaxDiffBytes = 1 << 20
)

// These are kinds of [Effect].
const (
	KindDirectory = "directory"
	KindSymlink   = "symlink"
	kindFollowed  = "followed symlink"
)

// Preview is what a human reads about a call's effects. It is bounded, and
// counts what it leaves out.
type Preview struct {
	// Followed symlinks have a list of their own, so that files cannot crowd them out.
	changes, followed effectList

	diffs    strings.Builder
	undiffed map[string]bool // by path
	// Source is the caller's own text of the change, shown if a diff is missing.
	Source string
	// Note ends the preview.
	Note string
}

func (p *Preview) add(e Effect) {
	if e.Kind == kindFollowed {
		p.followed.add(e)
		return
	}
	if p.undiffed[e.Path] {
		e.Detail += ", no diff"
	}
	p.changes.add(e)
}

// Full reports whether further changes will only be counted.
func (p *Preview) Full() bool { return p.changes.full() }

// OmitDiff marks a file that is about to be added as one whose content is not shown.
func (p *Preview) OmitDiff(path string) {
	if p.undiffed == nil {
		p.undiffed = map[string]bool{}
	}
	p.undiffed[path] = true
}

// AddDiff shows how a file changes, whole or not at all.
func (p *Preview) AddDiff(path, before, after string) {
	if !canDiff(before) || !canDiff(after) {
		p.OmitDiff(path)
		return
	}
	name := termsafe.Argv([]string{path})
	if diff := udiff.Unified(name, name, before, after); p.diffs.Len()+len(diff) <= maxPreviewDiffBytes {
		p.diffs.WriteString(diff)
	} else {
		p.OmitDiff(path)
	}
}

func canDiff(text string) bool {
	return len(text) <= MaxDiffBytes && textfile.IsUTF8(text)
}

// String puts the lists last, where a long diff cannot scroll them away.
func (p *Preview) String() string {
	text := p.diffs.String()
	switch {
	case len(p.undiffed) > 0 && p.Source != "":
		// Each line is marked, so that none can pass for one of the lists.
		text = "No diff can be shown. The caller sent:\n> " + strings.ReplaceAll(strings.TrimSuffix(p.Source, "\n"), "\n", "\n> ") + "\n"
	case len(p.undiffed) > 0:
		text += fmt.Sprintf("Files with no diff, because they are binary, large or too many: %d\n", len(p.undiffed))
	}
	if p.changes.listed == 0 {
		text += "Nothing changes.\n"
	}
	return text + p.changes.String() + p.followed.String() + p.Note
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

func (l *effectList) add(e Effect) {
	if !l.full() {
		l.listed++
		fmt.Fprintf(&l.lines, "%s: %q%s\n", e.Kind, e.Path, e.Detail)
		return
	}
	if l.unlisted == nil {
		l.unlisted = map[string]effectTotal{}
	}
	total := l.unlisted[e.Kind]
	l.unlisted[e.Kind] = effectTotal{total.count + 1, total.bytes + e.Bytes}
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
