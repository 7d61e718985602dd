package masking

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"
)

// maxSecretColumns is how many are told apart. The last one grows to cover any more.
const maxSecretColumns = 16

// A layout is the way in which a table separates its cells.
type layout uint8

const (
	noTable   layout = iota
	delimited        // a,b as in CSV, TSV and psql -A
	padded           // a | b
	aligned          // by position alone, as in sqlite3 -column
	tuples           // ('a', 'b') in SQL
)

// A table is what a header says about the rows after it.
type table struct {
	layout    layout
	delimiter string
	cells     int // in a row
	columns   [maxSecretColumns]column
	count     int // of columns

	needsRule bool    // it is a table only if a rule such as ---+--- comes next
	afterRule bool    // the last line was a rule
	named     secrecy // of the last row's name, for a value that continues
	openCell  int     // the cell whose quotes the last line left open
	openLines int     // how many lines that row has taken so far
}

// A column may hold secrets. It covers the cells from..to or, if the table is aligned,
// the characters from `from` until `to`.
type column struct {
	from, to int
	kind     secrecy
	named    bool // the cell before it says what it holds
}

func (t *table) add(c column) {
	switch last := &t.columns[maxSecretColumns-1]; {
	case slices.Contains(t.columns[:t.count], c):
	case t.count == maxSecretColumns:
		*last = column{from: min(last.from, c.from), to: max(last.to, c.to), kind: password}
	default:
		t.columns[t.count] = c
		t.count++
	}
}

func (t *table) addAll(other *table) {
	for _, c := range other.columns[:other.count] {
		t.add(c)
	}
}

// ruleChar has the bytes of ASCII and Unicode rules.
var ruleChar = chars("-+=|: ─┼┬┴├┤┌┐└┘═╪")

func isRule(line []byte) bool {
	return ruleChar.all(line) && (index(line, 0, "--") >= 0 || index(line, 0, "─") >= 0 || index(line, 0, "═") >= 0)
}

// continueTable masks this line if it is a row of the open table, which otherwise ends.
func (s *scanner) continueTable() {
	if s.block.table.layout == noTable {
		return
	}
	t, margin := s.block.table, afterTimestamp(s.text)
	line := s.text[margin:]
	var continues bool
	switch {
	case len(line) == 0:
		continues = true
	case isRule(line) && t.openLines == 0 && !s.partial:
		continues = !t.afterRule && (t.layout != aligned || index(line, 0, "- ") >= 0)
		t.needsRule, t.afterRule = false, true
	case t.needsRule:
	case t.layout == tuples:
		continues = s.maskTuples(&t, margin)
	case t.layout == aligned:
		continues, t.afterRule = s.maskAlignedRow(&t, margin), false
	default:
		continues, t.afterRule = s.maskRow(&t, margin), false
	}
	if continues {
		if earlier := &s.nextBlock.table; earlier.layout == delimited && earlier.delimiter == t.delimiter {
			t.addAll(earlier) // an earlier pass may have read this row as a header too
		}
		s.nextBlock.table, s.resume.row = t, true
	}
}

// maskRow masks the secret cells of the row at text[start:], and reports whether it is one.
func (s *scanner) maskRow(t *table, start int) bool {
	cells, open := t.openCell, false
	for at := start; at <= len(s.text); cells++ {
		_, at, open = t.cellAt(s.text, at, at == start && t.openLines > 0)
	}
	// If a value can hold the delimiter unquoted, any cell of a longer row may have moved.
	extra := cells - t.cells
	switch {
	case s.partial:
		extra = math.MaxInt32
	case open && extra <= 0 && t.openLines < maxStrays:
		extra = 0
	case extra != 0 && t.isRagged(s.text[start:], cells):
		extra = max(extra, 0)
	case extra < 0, extra > 0 && (t.hasQuotes() || t.delimiter == "\t"), t.cells == 1 && s.byteAt(start) != ' ':
		return false
	}
	var previous Span
	for i, at := t.openCell, start; at <= len(s.text); i++ {
		cell, next, _ := t.cellAt(s.text, at, at == start && t.openLines > 0)
		if kind := t.kindOf(i, extra, s.text[previous.Start:previous.End]); kind != public {
			s.holdFrom(at)
			s.maskCell(kind, cell)
		}
		previous, at = cell, next
	}
	t.openCell, t.openLines = cells-1, t.openLines+1
	if !open {
		t.openCell, t.openLines = 0, 0
	}
	return true
}

// isRagged reports whether a line with the wrong number of cells is still a row of CSV. People
// and some exporters leave out the last cells, or the quotes around a comma.
func (t *table) isRagged(line []byte, cells int) bool {
	const tolerance = 2
	return t.hasQuotes() && t.openLines == 0 && cells > max(1, t.cells-tolerance-1) && cells <= t.cells+tolerance &&
		byteAt(line, index(line, 0, t.delimiter)+1) != ' ' && headerOf(line).count == 0
}

// kindOf judges cell i of a row that has `extra` more cells than the header.
func (t *table) kindOf(i, extra int, previous []byte) (kind secrecy) {
	for _, c := range t.columns[:t.count] {
		if i < c.from || i-extra > c.to {
			continue
		}
		if c.named {
			if i == c.from && len(previous) > 0 {
				t.named = public
				if isColumnName(previous) {
					t.named = classifyKeyText(previous)
				}
			}
			c.kind = t.named
		}
		kind = max(kind, c.kind)
	}
	return kind
}

func (s *scanner) maskCell(kind secrecy, cell Span) {
	if value := s.text[cell.Start:cell.End]; string(value) != `\N` && s.rules.isSecret(kind, value) {
		s.mask(cell.Start, cell.End)
	}
}

func (t *table) hasQuotes() bool { return t.delimiter == "," || t.delimiter == ";" }

// cellAt returns the cell at line[at:] without its padding and quotes, and where the next
// one starts, which is past the line if there is none. A cell is open if a line break lies
// inside its quotes.
func (t *table) cellAt(line []byte, at int, wasOpen bool) (cell Span, next int, open bool) {
	if !wasOpen {
		at = space.skip(line, at)
	}
	end, mark := at, byteAt(line, at)
	quoted := wasOpen || t.hasQuotes() && oneOf(mark, `"'`)
	if wasOpen {
		mark = '"'
	} else if quoted {
		at++
	}
	if quoted {
		for end = at; end < len(line) && (line[end] != mark || byteAt(line, end+1) == mark); end++ {
			if line[end] == mark {
				end++
			}
		}
		if end == len(line) && mark == '"' {
			return Span{at, end}, end + 1, true
		}
		if end == len(line) { // only an apostrophe
			at, end, quoted = at-1, at, false
		}
	}
	next = t.nextDelimiter(line, end)
	if quoted && !wasOpen && space.skip(line, end+1) < next { // the quotes are part of the text
		at, quoted = at-1, false
	}
	if !quoted {
		end = max(space.skipBack(line, next), at)
	}
	return Span{at, end}, next + len(t.delimiter), false
}

var space = chars(" ")

// nextDelimiter returns the position of the first one in line[from:], or len(line).
func (t *table) nextDelimiter(line []byte, from int) int {
	for at := index(line, from, t.delimiter); at >= 0; at = index(line, at+1, t.delimiter) {
		if after := at + len(t.delimiter); t.layout != padded || after == len(line) || line[after] == ' ' {
			return at
		}
	}
	return len(line)
}

// maskAlignedRow is maskRow for a table without delimiters.
func (s *scanner) maskAlignedRow(t *table, margin int) bool {
	s.holdFrom(skipRunes(s.text, margin, t.columns[0].from))
	if bytes.Contains(s.text, s.rules.markers[asSecret]) || bytes.Contains(s.text, s.rules.markers[asHome]) {
		return true // masked already, so its cells have moved
	}
	found := len(s.hits)
	for _, c := range t.columns[:t.count] {
		start, end := skipRunes(s.text, margin, c.from), skipRunes(s.text, margin, c.to)
		if c.from > 0 && s.byteAt(start-1) != ' ' || c.to < math.MaxInt && s.byteAt(end-1) != ' ' {
			s.hits = s.hits[:found]
			return false
		}
		start = space.skip(s.text[:end], start)
		s.maskCell(c.kind, Span{start, max(space.skipBack(s.text, end), start)})
	}
	return true
}

// skipRunes returns the position n characters after text[at], or len(text).
func skipRunes(text []byte, at, n int) int {
	for ; n > 0 && at < len(text); n-- {
		_, size := utf8.DecodeRune(text[at:])
		at += size
	}
	return at
}

// maskTuples masks the strings in the secret columns of the rows at text[at:]. It
// reports whether more rows may follow on the next line.
func (s *scanner) maskTuples(t *table, at int) bool {
	depth, cell := 0, 0
	for ; at < len(s.text); at++ {
		s.resume.tuples = at
		switch c := s.text[at]; {
		case c == '(':
			depth++
		case depth == 0:
			if cell = 0; !oneOf(c, ", \t") {
				return false
			}
		case c == ')':
			depth--
		case c == ',' && depth == 1:
			cell++
		case c == '\'' || c == '"':
			end := s.closingQuote(at+1, s.text[at:at+1], false)
			if kind := t.kindOf(cell, 0, nil); kind != public {
				s.dependsOn(at, end+1)
				s.maskCell(kind, Span{at + 1, end})
			}
			at = end
		}
	}
	return depth == 0
}

// matchPairRow masks the value in a row of two cells, the first of which is a.name.
// Such a row needs no header.
func (s *scanner) matchPairRow(a assignment) {
	if a.name.Start > maxInspected {
		return
	}
	before := bytes.Trim(s.text[min(afterTimestamp(s.text), a.name.Start):a.name.Start], " ")
	at := space.skip(s.text, a.name.End)
	if hasPrefix(s.text[at:], "│") {
		at += len("│")
	} else if oneOf(s.byteAt(at), "|,") {
		at++
	} else {
		return
	}
	if len(before) > 0 && string(before) != "|" && string(before) != "│" {
		return
	}
	at = space.skip(s.text, at)
	s.holdFrom(at)
	value := bytes.TrimSuffix(bytes.TrimRight(s.text[at:], " |"), []byte(" │"))
	if value = bytes.TrimRight(value, " "); looksChosen(value) && !bytes.ContainsAny(value, ",|") {
		s.maskCell(a.kind, Span{at, at + len(value)})
	}
}
