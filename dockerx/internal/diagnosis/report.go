package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/summary"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

const (
	// reportBytes is shared among the containers that have something to show. Each gets at least minCaseBytes.
	reportBytes  = 3900
	minCaseBytes = 600
	// nearLimitPercent is the use of memory from which it is reported.
	nearLimitPercent = 85
)

// Case is the evidence about one container.
type Case struct {
	Name string
	// Status is a listing's, and is used if State is nil.
	Status string
	State  *State
	// Memory is the bytes in use, if it has a limit.
	Memory int64
	Log    *Log
	// Previous is the log of the run before, where Log does not include that.
	Previous *Log
	// Unseen says what could not be looked at, and why.
	Unseen []string
}

// Log is what was found in a log.
type Log struct {
	Lines, Dropped int
	Groups         []summary.Group
	// Last is its last few lines.
	Last string
}

// Report describes each container, worst first.
func Report(cases []Case, now time.Time) string {
	slices.SortStableFunc(cases, func(a, b Case) int { return cmp.Compare(b.severity(now), a.severity(now)) })
	var troubled []Case
	var quiet strings.Builder
	counts := map[severity]int{}
	for _, c := range cases {
		counts[c.severity(now)]++
		if c.severity(now) > stopped {
			troubled = append(troubled, c)
		} else {
			quiet.WriteString(c.describe(now, minCaseBytes))
		}
	}
	report := fmt.Sprintf("%s, %d failing", phrase.Count(len(cases), "container"), counts[failing])
	if counts[unknown] > 0 {
		report += fmt.Sprintf(", %d not inspected", counts[unknown])
	}
	report += ". Worst first:\n"
	for i, c := range troubled {
		share := max((reportBytes-len(report)-quiet.Len())/(len(troubled)-i), minCaseBytes)
		report += squeeze(c.describe(now, share), share)
	}
	return report + quiet.String()
}

// squeeze shortens the longest of the lines below a headline, until the text fits in room.
func squeeze(text string, room int) string {
	const minWidth, step = 80, 10
	lines := strings.Split(text, "\n")
	for width := MaxLineBytes; len(text) > room && width >= minWidth; width -= step {
		short := []string{lines[0]}
		for _, line := range lines[1:] {
			short = append(short, abridge(line, width))
		}
		text = strings.Join(short, "\n")
	}
	return text
}

func (c Case) nearLimit() bool {
	return c.State != nil && c.State.MemoryLimit > 0 && c.Memory*100 >= c.State.MemoryLimit*nearLimitPercent
}

func (c Case) errors() []summary.Group {
	if c.Log == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Log.Groups), func(g summary.Group) bool { return g.Level != summary.Error })
}

func (c Case) severity(now time.Time) severity {
	if c.State == nil {
		return unknown
	}
	worst := c.State.severity(now)
	if c.nearLimit() {
		worst = max(worst, atRisk)
	}
	if c.Log != nil && len(c.Log.Groups) > 0 && c.Log.Groups[0].Level == summary.Error {
		worst = max(worst, logsErrors)
	}
	return worst
}

// describe takes at most room bytes, unless the state, the first error and the end of the log need more.
func (c Case) describe(now time.Time, room int) string {
	state := cmp.Or(c.Status, "state unknown")
	if c.State != nil {
		state = c.State.Describe(now)
	}
	headline, evidence, _ := strings.Cut(state, "\n")
	found := c.errors()
	if c.severity(now) == failing {
		headline = "FAILING, " + headline
	}
	if c.nearLimit() {
		headline += fmt.Sprintf(", memory at %d%% of its limit (%d of %d MiB)", c.Memory*100/c.State.MemoryLimit, c.Memory>>20, c.State.MemoryLimit>>20)
	}
	if c.Log != nil && len(found) == 0 {
		headline += "; no errors in " + phrase.Count(c.Log.Lines, "log line")
	}
	// After a colon, the masker would take the headline for the value of a name such as auth-token.
	text := c.Name + " - " + headline + "\n"
	if evidence != "" {
		text += evidence + "\n"
	}
	for _, what := range c.Unseen {
		text += "  not seen: " + oneLine(what) + "\n"
	}
	text += c.describePrevious(now)
	if c.Log == nil {
		return text
	}
	if c.Log.Dropped > 0 {
		text += fmt.Sprintf("  not seen: %s of its log, which has too many kinds of line\n", phrase.Count(c.Log.Dropped, "event"))
	}
	var lastWords string
	if c.State != nil && c.State.crashed(now) {
		// What it logged last is the likeliest cause, however often it did so.
		slices.SortStableFunc(found, func(a, b summary.Group) int { return b.Last.Compare(a.Last) })
		lastWords = c.Log.lastWords(found)
	}
	return text + describeErrors(found, now, room-len(text)-len(lastWords)) + lastWords
}

// describePrevious gives the last error and the last words of the run before.
func (c Case) describePrevious(now time.Time) string {
	if c.Previous == nil || c.Previous.Lines == 0 {
		return ""
	}
	found := Case{Log: c.Previous}.errors()
	slices.SortStableFunc(found, func(a, b summary.Group) int { return b.Last.Compare(a.Last) })
	found = found[:min(len(found), 1)]
	return "  in its previous run:\n    " + strings.ReplaceAll(strings.TrimSpace(describeErrors(found, now, 0)+c.Previous.lastWords(found)), "\n", "\n  ") + "\n"
}

// lastWords quotes the end of the log, unless its last event is the first of the errors.
func (l *Log) lastWords(found []summary.Group) (text string) {
	if len(found) > 0 && !slices.ContainsFunc(l.Groups, func(g summary.Group) bool { return g.Last.After(found[0].Last) }) {
		return ""
	}
	lines := slices.Collect(strings.Lines(l.Last))
	for i, line := range slices.Backward(lines) {
		if i < len(lines)-1 && len(text)+len(line) > MaxLineBytes {
			break
		}
		text = "    " + oneLine(line) + "\n" + text
	}
	if text == "" {
		return ""
	}
	return "  its log ends:\n" + text
}

// describeErrors gives as many as fit a line each, and then spends what room is left on their examples.
func describeErrors(found []summary.Group, now time.Time, room int) string {
	const moreBytes = 60
	entry := func(g summary.Group, what string) string {
		return fmt.Sprintf("  %d× error, last %s ago: %s\n", g.Count, age(now, g.Last), indent(what))
	}
	var entries []string
	for _, g := range found {
		short := entry(g, g.Headline)
		if len(entries) > 0 && len(short) > room-moreBytes {
			break
		}
		entries, room = append(entries, short), room-len(short)
	}
	for i := range entries {
		long := entry(found[i], found[i].Example)
		if extra := len(long) - len(entries[i]); strings.Contains(found[i].Example, "\n") && extra <= room-moreBytes {
			entries[i], room = long, room-extra
		}
	}
	if more := len(found) - len(entries); more > 0 {
		entries = append(entries, fmt.Sprintf("  %s of error: see summarize_logs\n", phrase.Count(more, "more kind")))
	}
	return strings.Join(entries, "")
}

// indent keeps a container's own text from passing for a line of the report.
func indent(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ") }
