package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/summary"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

// Digest lists the groups of a summary that fit in maxBytes, after some notes.
func Digest(events *summary.Summary, notes []string, maxBytes int) string {
	groups := events.Groups()
	var text strings.Builder
	fmt.Fprintf(&text, "%s of %s, errors and rare lines first. For a group's lines, call search_logs with its pattern and tail=all.\n",
		phrase.Count(events.Lines(), "line"), phrase.Count(len(groups), "kind"))
	text.WriteString(strings.Join(notes, ""))
	if dropped := events.Dropped(); dropped > 0 {
		fmt.Fprintf(&text, "[There are more kinds of line than can be told apart, so %s left out. Use a shorter time, or fewer containers.]\n",
			phrase.Count(dropped, "event"))
	}
	entries := map[summary.Level][]string{}
	for _, g := range groups {
		entries[g.Level] = append(entries[g.Level], describeGroup(g))
	}
	const noteBytes = 280 // room for a note on each level, and for the caller's own
	for level := summary.Error; level >= summary.Info; level-- {
		// Up to a third is kept for lower levels, so that many warnings cannot hide a rare line.
		room, below := maxBytes-noteBytes-text.Len(), 0
		for lower := range level {
			below += len(strings.Join(entries[lower], ""))
		}
		room -= min(below, room/3)
		for i, entry := range entries[level] {
			room -= len(entry)
			if room < 0 {
				fmt.Fprintf(&text, "[%s of %s did not fit. Pass a larger max_bytes.]\n", phrase.Count(len(entries[level])-i, "more kind"), level)
				break
			}
			text.WriteString(entry)
		}
	}
	return text.String()
}

func describeGroup(g summary.Group) string {
	facts := []string{fmt.Sprintf("%d× %s in %s", g.Count, g.Level, phrase.List(g.Containers))}
	first, last := g.First.UTC().Format(time.RFC3339), g.Last.UTC().Format(time.RFC3339)
	if first != last {
		first += " to " + last
	}
	if !g.First.IsZero() {
		facts = append(facts, first)
	}
	if g.Search != "" {
		facts = append(facts, fmt.Sprintf("pattern %q", g.Search))
	}
	return strings.Join(facts, ", ") + "\n    " + indent(g.Example) + "\n"
}
