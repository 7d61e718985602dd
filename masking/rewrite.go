package masking

import (
	"sort"
	"strings"
)

// A rewrite is an edited copy of a line that can map its positions back to the original.
type rewrite struct {
	text     []byte
	edits    []edit
	complete int // length of the source without an unfinished colour code
}

type edit struct{ source, result Span }

func (r *rewrite) reset() { r.text, r.edits = r.text[:0], r.edits[:0] }

// edit copies source up to span, and then `with` in its place.
func (r *rewrite) edit(source []byte, span Span, with []byte) {
	r.copyTo(source, span.Start)
	r.edits = append(r.edits, edit{span, Span{len(r.text), len(r.text) + len(with)}})
	r.text = append(r.text, with...)
}

func (r *rewrite) copyTo(source []byte, end int) {
	start := 0
	if n := len(r.edits); n > 0 {
		start = r.edits[n-1].source.End
	}
	r.text = append(r.text, source[start:end]...)
}

func (r *rewrite) replace(line []byte, hits []hit, markers *[markerKinds][]byte) {
	r.reset()
	for _, h := range hits {
		r.edit(line, h.Span, markers[h.marker])
	}
	r.copyTo(line, len(line))
}

const escape = 0x1b

var nul = chars("\x00")

// invisibleStart returns the length of the BOM, or of the NULs that truncating a log in use
// leaves, at the start of line.
func invisibleStart(line []byte) int {
	const bom = "\ufeff"
	if hasPrefix(line, bom) {
		return len(bom)
	}
	return nul.skip(line, 0)
}

// removeInvisible drops that start, and ANSI colour and erase-line codes. Programs put them
// between a key and its value, and grep puts them even inside a secret.
func (r *rewrite) removeInvisible(line []byte, partial bool) {
	r.reset()
	r.complete = len(line)
	if n := invisibleStart(line); n > 0 {
		r.edit(line, Span{0, n}, nil)
	}
	for at := index(line, 0, "\x1b"); at >= 0; at = index(line, at+1, "\x1b") {
		end := at + 1
		finals := ""
		switch byteAt(line, end) {
		case '[':
			end, finals = colourParameter.skip(line, end+1), "mK"
		case '(': // tput sgr0 starts with ESC ( B
			end, finals = end+1, "B"
		}
		if end == len(line) && partial {
			r.complete = at
		} else if strings.IndexByte(finals, byteAt(line, end)) >= 0 {
			r.edit(line, Span{at, end + 1}, nil)
		}
	}
	r.copyTo(line, r.complete)
}

// sourceStart returns where the byte at r.text[at] came from.
func (r *rewrite) sourceStart(at int) int {
	e := r.lastEdit(at)
	if at < e.result.End {
		return e.source.Start
	}
	return e.source.End + at - e.result.End
}

// lastEdit returns the last edit that starts at or before r.text[at].
func (r *rewrite) lastEdit(at int) edit {
	n := sort.Search(len(r.edits), func(i int) bool { return r.edits[i].result.Start > at })
	if n == 0 {
		return edit{}
	}
	return r.edits[n-1]
}

// toSource moves hits in r.text to the source.
func (r *rewrite) toSource(hits []hit) {
	for i, h := range hits {
		e := r.lastEdit(h.End - 1)
		hits[i].Span = Span{r.sourceStart(h.Start), e.source.End + max(h.End-e.result.End, 0)}
	}
}
