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
	const cutBytes = 200 // room for the last line, and for the caller's own
	for i, g := range groups {
		entry := describeGroup(g)
		if text.Len()+len(entry) > maxBytes-cutBytes {
			left := 0
			for _, g := range groups[i:] {
				left += g.Count
			}
			fmt.Fprintf(&text, "\n[%s with %s did not fit. Pass a larger max_bytes.]\n", phrase.Count(len(groups)-i, "more kind"), phrase.Count(left, "event"))
			break
		}
		text.WriteString(entry)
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
