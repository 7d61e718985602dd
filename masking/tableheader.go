package masking

import (
	"bytes"
	"math"
	"unicode/utf8"
)

// tableRules find the headers that name no secret themselves. The others are found by
// matchAssignment.
func tableRules() []rule {
	return []rule{
		{anchor: "value", anyCase: true, wordStart: true, match: func(s *scanner, at int) { s.matchHeader(Span{at, at + len("value")}) }},
		{anchor: "[ RECORD ", match: func(s *scanner, at int) { s.openRecord(at, "|") }}, // psql -x
		{anchor: ". row ***", match: func(s *scanner, at int) { s.openRecord(at, ":") }}, // mysql \G
		{anchor: ") FROM stdin;", match: (*scanner).matchCopy},
		{anchor: ") values", anyCase: true, match: (*scanner).matchInsert},
	}
}

// openRecord opens a table that has a name and its value on each line.
func (s *scanner) openRecord(at int, delimiter string) {
	if bytes.HasSuffix(s.text[:at], []byte("─")) {
		delimiter = "│"
	}
	t := table{layout: padded, delimiter: delimiter, cells: 2}
	value := 1
	if first := s.text[afterTimestamp(s.text):]; hasPrefix(first, "+") || hasPrefix(first, "┌") || hasPrefix(first, "├") {
		t.cells, value = 4, 2 // a border adds an empty cell on each side
	}
	t.add(column{from: value, to: value, named: true})
	s.openTable(t)
}

// cellEdge has the bytes next to a column's name: the last two are from │.
var cellEdge = chars("\x00 \t,;|:\"'`*\xe2\x82")

// matchHeader opens a table if this line, which has the given name in it, is a list of names.
func (s *scanner) matchHeader(name Span) {
	if s.resume.header || s.partial || !cellEdge[s.byteAt(name.Start-1)] || !cellEdge[s.byteAt(name.End)] {
		return
	}
	s.resume.header = true
	t, current := headerOf(s.text[afterTimestamp(s.text):]), &s.nextBlock.table
	if s.resume.row && t.layout == delimited && t.delimiter == current.delimiter {
		// This is a row of plain words, or the header of a second table. Allow for both.
		current.addAll(&t)
	}
	s.openTable(t)
}

// openTable starts a table on the next line. What a cell holds never ends its own table.
func (s *scanner) openTable(t table) {
	if t.count > 0 && !s.resume.row {
		s.nextBlock.table = t
	}
}

// headerOf returns the table that line could be the header of.
func headerOf(line []byte) table {
	for _, delimiter := range [...]string{"│", "|", "\t", ",", ";"} {
		at := index(line, 0, delimiter)
		if at < 0 {
			continue
		}
		t := table{layout: delimited, delimiter: delimiter}
		if byteAt(line, at+len(delimiter)) == ' ' {
			if t.hasQuotes() {
				continue // prose, or a list in source code
			}
			t.layout, t.needsRule = padded, true
		}
		if (t.layout == padded || !blank[line[0]]) && t.readNames(line) {
			return t
		}
	}
	if name := bytes.Trim(line, " "); line[0] == ' ' && line[len(line)-1] == ' ' && nameChar.all(name) {
		t := table{layout: padded, delimiter: "|", needsRule: true} // psql, with one column
		t.readNames(name)
		return t
	}
	return alignedHeader(line)
}

// readNames adds a column for each cell of line that names a secret. It reports whether
// all the cells are names.
func (t *table) readNames(line []byte) bool {
	isLog := false
	for at := 0; at <= len(line); t.cells++ {
		cell, next, _ := t.cellAt(line, at, false)
		name := bytes.Trim(line[cell.Start:cell.End], "`*") // Markdown's emphasis
		if at == 0 {                                        // after what grep or Compose put before the line
			name = bytes.TrimLeft(name[bytes.LastIndexAny(name, ":|")+1:], " ")
		}
		isEdge := at == 0 || next > len(line) && (t.layout == padded || t.cells > 1)
		if !isColumnName(name) && (len(name) > 0 || !isEdge) {
			return false
		}
		if t.cells == 1 && t.count == 1 && next > len(line) && looksChosen(name) {
			return false // a name and its value
		}
		kind := classifyKeyText(name)
		if isLog && kind != public && space.any(name) {
			return false // a message, as in "12:00:00,123 INFO new token"
		}
		isLog = isLog || at == 0 && digit[byteAt(name, 0)] || upper.all(name) && logLevels.has(name)
		if kind != public {
			t.add(column{from: t.cells, to: t.cells, kind: kind})
		} else if t.cells > 0 && (equalFold(name, "value") || hasSuffixFold(name, "_value")) {
			t.add(column{from: t.cells, to: t.cells, named: true})
		}
		at = next
	}
	return true
}

var logLevels = words("trace debug info warn warning error fatal")

var columnNameChar = allBut("\t={}[]<>\"'`,;:|\\@$")

func isColumnName(name []byte) bool {
	const longest, mostBlanks = 64, 4
	return len(name) <= longest && columnNameChar.all(name) && !isGenerated(name) &&
		bytes.Count(name, []byte(" ")) <= mostBlanks && bytes.Count(name, []byte("(")) == bytes.Count(name, []byte(")"))
}

// alignedHeader reads names that only blanks separate.
func alignedHeader(line []byte) table {
	t := table{layout: aligned, needsRule: true}
	if index(line, 0, "  ") < 0 || !columnNameChar.all(line) {
		return table{}
	}
	for at, position := 0, 0; at < len(line); {
		end := nonBlank.skip(line, at)
		next := blank.skip(line, end)
		c := column{from: position, to: math.MaxInt, kind: classifyKeyText(line[at:end])}
		if position += utf8.RuneCount(line[at:next]); next < len(line) {
			c.to = position
		}
		if c.kind != public {
			t.add(c)
		}
		at = next
	}
	return t
}

var nameListChar = chars(alnums + "_, \"`[]")

// sqlColumns reads the list of columns that the parenthesis at text[end] closes.
func (s *scanner) sqlColumns(end int) table {
	t := table{layout: delimited, delimiter: ","}
	start := nameListChar.skipBack(s.text, end)
	if s.byteAt(start-1) != '(' {
		return table{}
	}
	for name := range bytes.SplitSeq(s.text[start:end], []byte(",")) {
		if kind := classifyKeyText(bytes.Trim(name, " \"`[]")); kind != public {
			t.add(column{from: t.cells, to: t.cells, kind: kind})
		}
		t.cells++
	}
	return t
}

// matchCopy opens the table that follows pg_dump's COPY t (a, b) FROM stdin;
func (s *scanner) matchCopy(at int) {
	t := s.sqlColumns(at)
	t.delimiter = "\t"
	s.openTable(t)
}

// matchInsert masks the rows of INSERT INTO t (a, b) VALUES, here and on the next lines.
func (s *scanner) matchInsert(at int) {
	if t := s.sqlColumns(at); t.count > 0 && at >= s.resume.tuples {
		t.layout = tuples
		if s.maskTuples(&t, at+len(") values")) {
			s.openTable(t)
		}
	}
}
