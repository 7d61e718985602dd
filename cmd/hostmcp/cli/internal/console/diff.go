package console

import (
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

// maxMarkedLines bounds the elements that one text adds to the page. A longer text is
// still shown whole, but as one plain piece.
const maxMarkedLines = 5000

// quotePrefix starts the lines of a review that come from a file.
const quotePrefix = "  | "

type lineKind string

const (
	plainLine   lineKind = "plain"
	fileLine    lineKind = "file" // the names above a diff
	hunkLine    lineKind = "hunk"
	keptLine    lineKind = "kept"
	addedLine   lineKind = "added"
	removedLine lineKind = "removed"
	remarkLine  lineKind = "remark" // a review's own words
	warningLine lineKind = "warning"
)

// A textLine is a line of a preview or review. It keeps its + or -: an agent can write
// text that looks like a diff, and that must gain it nothing but a colour.
type textLine struct {
	Kind lineKind `json:"kind"`
	Text block    `json:"text"`
	// Old and New are its numbers in the two versions of a file.
	Old int `json:"old,omitempty"`
	New int `json:"new,omitempty"`
}

// previewLines marks the unified diffs within a text.
func previewLines(text string) []textLine {
	if strings.Count(text, "\n") > maxMarkedLines {
		return []textLine{{Kind: plainLine, Text: block(text)}}
	}
	return markDiffs(splitLines(text))
}

// reviewLines tells a review's own words from the files and diffs that it quotes.
func reviewLines(text string) (lines []textLine) {
	if strings.Count(text, "\n") > maxMarkedLines {
		return previewLines(text)
	}
	var quoted []string
	for _, l := range splitLines(text) {
		if rest, ok := strings.CutPrefix(l, quotePrefix); ok {
			quoted = append(quoted, rest)
			continue
		}
		kind := remarkLine
		if strings.HasPrefix(l, "Warning:") {
			kind = warningLine
		}
		lines = append(append(lines, markDiffs(quoted)...), textLine{Kind: kind, Text: block(l)})
		quoted = nil
	}
	return append(lines, markDiffs(quoted)...)
}

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

func markDiffs(texts []string) (lines []textLine) {
	for len(texts) > 0 {
		marked := hunk(texts)
		if marked == nil {
			marked = namedHunk(texts)
		}
		if marked == nil {
			marked = []textLine{{Kind: plainLine, Text: block(texts[0])}}
		}
		lines, texts = append(lines, marked...), texts[len(marked):]
	}
	return lines
}

// namedHunk marks the two file names that texts start with and the hunk below them, or returns nil.
func namedHunk(texts []string) []textLine {
	if len(texts) < 3 || !strings.HasPrefix(texts[0], "--- ") || !strings.HasPrefix(texts[1], "+++ ") {
		return nil
	}
	body := hunk(texts[2:])
	if body == nil {
		return nil
	}
	return append([]textLine{{Kind: fileLine, Text: block(texts[0])}, {Kind: fileLine, Text: block(texts[1])}}, body...)
}

var hunkHeader = lazyregexp.New(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@`)

// hunk marks the hunk that texts start with. It returns nil unless the hunk has just the lines that its header counts.
func hunk(texts []string) []textLine {
	header := hunkHeader().FindStringSubmatch(texts[0])
	if header == nil {
		return nil
	}
	before, after := parseRange(header[1], header[2]), parseRange(header[3], header[4])
	lines := []textLine{{Kind: hunkLine, Text: block(texts[0])}}
	for _, text := range texts[1:] {
		l := textLine{Text: block(text)}
		switch {
		case strings.HasPrefix(text, `\ `): // "No newline at end of file"
			l.Kind = keptLine
		case before.left == 0 && after.left == 0:
			return lines
		case strings.HasPrefix(text, "-") && before.left > 0:
			l.Kind, l.Old = removedLine, before.take()
		case strings.HasPrefix(text, "+") && after.left > 0:
			l.Kind, l.New = addedLine, after.take()
		case strings.HasPrefix(text, " ") && before.left > 0 && after.left > 0:
			l.Kind, l.Old, l.New = keptLine, before.take(), after.take()
		default:
			return nil
		}
		lines = append(lines, l)
	}
	if before.left > 0 || after.left > 0 {
		return nil
	}
	return lines
}

// A lineRange is what remains of one side of a hunk.
type lineRange struct{ next, left int }

func parseRange(start, count string) lineRange {
	r := lineRange{left: 1}
	r.next, _ = strconv.Atoi(start) // the pattern admits only short numbers
	if count != "" {
		r.left, _ = strconv.Atoi(count)
	}
	return r
}

func (r *lineRange) take() int {
	r.next, r.left = r.next+1, r.left-1
	return r.next - 1
}
