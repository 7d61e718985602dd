package masking

import "bytes"

// A long line is searched in overlapping windows, whether it comes whole or in
// pieces. That bounds a Writer's memory and gives both ways the same result.
const (
	window = 64 << 10
	reach  = 16 << 10 // how far a rule can look in either direction
	stride = window - 2*reach
)

// A stream cuts text into lines and windows, and writes them out masked.
type stream struct {
	scanner
	progress
	in []byte // a copy of input: an unfinished line, or a string's bytes
}

type progress struct {
	out      []byte
	findOnly bool // fill found instead of out
	found    []Span

	offset   int  // of the current window in the whole text
	done     int  // bytes of the window that are already written
	inMarker bool // the last thing written was a marker
	long     bool // the line has more than one window
	overlong bool // a secret ran past its window, so the rest of the line is masked
}

// whole masks a complete text.
func (st *stream) whole(text []byte) { st.line(st.lines(text)) }

// lines masks the finished lines of text and returns the rest. A carriage
// return ends a line as a line feed does.
func (st *stream) lines(text []byte) (rest []byte) {
	feed := -1 // the next line feed, or len(text)
	ahead := lookahead{-1, -1, -1, -1}
	for at := 0; ; {
		if !st.block.isOpen() && (!st.secrets || !st.rules.unanchored) {
			clean := text[at:ahead.next(&st.scanner, text, at)]
			clean = clean[:lineChar.skipBack(clean, len(clean))]
			st.write(clean)
			st.offset += len(clean)
			at += len(clean)
		}
		if feed < at {
			if feed = index(text, at, "\n"); feed < 0 {
				feed = len(text)
			}
		}
		end := feed
		if i := bytes.IndexByte(text[at:feed], '\r'); i >= 0 {
			end = at + i
		}
		if end == len(text) {
			return text[at:]
		}
		st.line(text[at:end])
		st.write(text[end : end+1])
		st.offset++
		at = end + 1
	}
}

var lineChar = allBut("\r\n")

// A lookahead caches the position of the next anchor, known or learned value, and colour code.
// Lines before them all need no search, and are copied in one step.
type lookahead struct{ anchor, known, learned, colour int }

// next returns the first of those positions at or after `at`, or len(text).
func (l *lookahead) next(s *scanner, text []byte, at int) int {
	if !s.secrets && !s.homes {
		return len(text)
	}
	if l.anchor < at {
		l.anchor = s.nextAnchor(text, at)
	}
	if l.known < at {
		l.known = s.known.next(text, at).Start
	}
	if l.learned < at {
		l.learned = s.learned.next(text, at)
	}
	if l.colour < at {
		if l.colour = index(text, at, "\x1b"); l.colour < 0 {
			l.colour = len(text)
		}
	}
	return min(l.anchor, l.known, l.learned, l.colour)
}

// line masks what remains of a line.
func (st *stream) line(line []byte) {
	if len(line) == 0 {
		return
	}
	line = st.slide(line)
	st.emit(line, st.hitsIn(line), len(line))
	st.offset += len(line)
	if st.long {
		st.nextBlock.table = st.block.table // a window cannot tell whether this was a row
	}
	st.done, st.inMarker, st.overlong, st.long = 0, false, false, false
	st.block = st.nextBlock
}

// slide masks the front of a long line and returns its last window.
func (st *stream) slide(line []byte) []byte {
	for len(line) > window {
		st.emit(line, st.hitsIn(line[:window]), window-reach)
		st.overlong = st.inMarker && st.done == window
		line, st.long = line[stride:], true
		st.offset += stride
		st.done -= stride
	}
	return line
}

func (st *stream) hitsIn(text []byte) []hit {
	switch {
	case st.overlong:
		st.nextBlock = block{}
		return []hit{{Span: Span{0, len(text)}}}
	case !st.secrets && !st.homes:
		return nil
	}
	hits, _ := st.findHits(text, false)
	return hits
}

// release writes the part of an unfinished line that later input cannot change. It stops
// where slide would, because the next window may judge the rest of this one differently.
func (st *stream) release(line []byte) {
	if !st.overlong && st.done < len(line) {
		hits, hold := st.findHits(line, true)
		st.emit(line, hits, min(hold, window-reach))
	}
}

// emit writes line up to `end`, or to the end of a hit that starts before it.
func (st *stream) emit(line []byte, hits []hit, end int) {
	for _, h := range hits {
		if h.Start >= end {
			break
		}
		if h.End <= st.done {
			continue
		}
		st.copyTo(line, h.Start)
		continued := st.inMarker && h.Start < st.done
		switch {
		case st.findOnly && continued:
			st.found[len(st.found)-1].End = st.offset + h.End
		case st.findOnly:
			st.found = append(st.found, Span{st.offset + st.done, st.offset + h.End})
		case !continued:
			st.write(st.rules.markers[h.marker])
		}
		st.done, st.inMarker = h.End, true
	}
	st.copyTo(line, end)
}

func (st *stream) copyTo(line []byte, end int) {
	if end > st.done {
		st.write(line[st.done:end])
		st.done, st.inMarker = end, false
	}
}

func (st *stream) write(text []byte) {
	if !st.findOnly {
		st.out = append(st.out, text...)
	}
}
