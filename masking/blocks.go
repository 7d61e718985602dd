package masking

import "bytes"

// A block is a secret that continues on the following lines.
type block struct {
	kind   blockKind
	column int // of a YAML key; or where the last line of a private key started
	strays int // consecutive lines that were not part of the private key

	// Any of the other kinds can occur inside these two.
	table    table
	manifest manifest

	inCode bool // an earlier line was source code
}

func (b *block) isOpen() bool {
	return b.kind != noBlock || b.table.layout != noTable || b.manifest.open
}

type blockKind uint8

const (
	noBlock    blockKind = iota
	privateKey           // until -----END
	yamlScalar           // after "password: |", while the lines are indented
	valueLine            // after "name: PASSWORD", for one line
	loneValue            // after a name or an announcement, while the lines hold one word
	netrcEntry           // after "machine x" or "login x"
)

const (
	pemBegin = "-----BEGIN "
	pemEnd   = "-----END"

	// maxStrays is how many unrelated lines may interrupt a private key, as they do in
	// a log. After that, the header is assumed to have had no key behind it.
	maxStrays = 16
	// minKeyRun is the shortest run of base64 that counts as key material anywhere in
	// a line.
	minKeyRun = 20
)

func blockRules() []rule {
	return []rule{
		{anchor: "BEGIN ", match: (*scanner).matchKeyHeader},
		{anchor: "Private-Lines:", match: func(s *scanner, _ int) { s.openBlock(block{kind: privateKey}) }}, // PuTTY
	}
}

// openBlock sets the kind of the next line. A mere name does not interrupt a private key.
func (s *scanner) openBlock(b block) {
	if open := s.nextBlock.kind; open != yamlScalar && (open != privateKey || b.kind == privateKey || b.kind == noBlock || b.kind == yamlScalar) {
		s.nextBlock.kind, s.nextBlock.column, s.nextBlock.strays = b.kind, b.column, b.strays
	}
}

var (
	labelChar   = chars(uppers + digits + " ")
	dash        = chars("-")
	keyTextChar = chars(alnums + `+/=\ `)
)

// matchKeyHeader opens a private key, and masks as much of it as is on this
// line, where its line breaks are escaped or have become spaces.
func (s *scanner) matchKeyHeader(at int) {
	start := labelChar.skip(upTo(s.text, at+maxName), at)
	if !oneOf(s.byteAt(at-1), "- ") || index(s.text[:start], at, "PRIVATE KEY") < 0 || s.byteAt(start) != '-' {
		return
	}
	start = dash.skip(s.text, start)
	end := index(s.text, start, "----")
	if end >= 0 && hasPrefix(s.text[end:], pemEnd) {
		s.openBlock(block{})
	} else {
		s.holdFrom(start)
		s.openBlock(block{kind: privateKey})
		end = keyTextChar.skip(s.text, start)
	}
	if run := nextKeyRun(s.text[:end], start); run.End > 0 {
		body := bytes.TrimRight(s.text[start:end], `\ `)
		s.mask(start, start+len(body))
	}
}

// nextKeyRun returns the first long run of base64 in text[from:], or the zero Span.
func nextKeyRun(text []byte, from int) Span {
	for from < len(text) {
		if text[from] == '\\' {
			from += 2
			continue
		}
		end := base64Char.skip(text, from)
		if end-from >= minKeyRun {
			return Span{from, end}
		}
		from = max(end, from+1)
	}
	return Span{}
}

// continueBlock masks the part of this line that belongs to an open block.
func (s *scanner) continueBlock() {
	s.nextBlock = block{}
	if s.block.kind == noBlock || !s.secrets {
		return
	}
	margin := afterTimestamp(s.text)
	start := blank.skip(s.text, margin)
	switch s.block.kind {
	case privateKey:
		s.holdFrom(0)
		s.continueKey(margin, start)
	case yamlScalar:
		s.holdFrom(0)
		if start == len(s.text) || start-margin > s.block.column {
			s.openBlock(s.block)
			s.mask(start, len(s.text))
		}
	case valueLine:
		s.holdFrom(0)
		name := Span{start + s.quoteAt(start), 0}
		name.End = letter.skip(s.text, name.Start)
		if a := (assignment{name: name, kind: password}); equalFold(s.text[name.Start:name.End], "value") {
			s.readSeparator(&a, name.End)
			if a.separator == colon {
				s.maskValue(a)
			}
		}
	}
}

// continueStructure is continueBlock for what judges a line by its form. A replacement
// can change that form, so this runs in every pass.
func (s *scanner) continueStructure() {
	if !s.block.isOpen() || !s.secrets {
		return
	}
	s.continueTable()
	s.continueManifest()
	switch start := blank.skip(s.text, afterTimestamp(s.text)); s.block.kind {
	case loneValue:
		s.continueLoneValue(start)
	case netrcEntry:
		s.matchNetrc(start)
	}
}

// continueKey masks a line of a private key and keeps what a log, grep or diff
// has put before it.
func (s *scanner) continueKey(margin, start int) {
	text, next := s.text, s.block
	if end := index(text, 0, pemEnd); end >= 0 {
		text, next = text[:end], block{}
		start = min(start, end)
	}
	found := len(s.hits)
	for run := nextKeyRun(text, start); run.End > 0; run = nextKeyRun(text, run.End) {
		s.mask(run.Start, run.End)
		next.column = run.Start - margin
	}
	if len(s.hits) == found {
		// A key's last line is short. It is masked if it is alone on the line, or aligned with the
		// line before. A line number that gains a digit may shift it by one column.
		end := len(bytes.TrimSuffix(bytes.TrimRight(text, `"', +;`), []byte(`\n`)))
		word := base64Char.skipBack(text, end)
		shift := word - margin - s.block.column
		if word == start || s.block.column > 0 && s.block.strays == 0 && (shift == 0 || shift == 1) {
			s.mask(word, end)
		}
	}
	next.strays++
	if len(s.hits) > found {
		next.strays = 0
	}
	if next.strays <= maxStrays {
		s.openBlock(next)
	}
}

// matchBlockScalar reports whether the value at text[at] is YAML's | or >. If the name
// is a secret's, it opens a block that masks the indented lines that follow.
func (s *scanner) matchBlockScalar(a assignment, at int) bool {
	rest := s.text[at:]
	if a.separator != colon || !oneOf(rest[0], "|>") || len(rest) > maxPadding || len(bytes.TrimRight(rest[1:], "+- ")) > 0 {
		return false
	}
	s.holdFrom(at)
	if a.kind != maybeSecret && s.startsLine(a.name.Start) {
		s.openBlock(block{kind: yamlScalar, column: a.name.Start - afterTimestamp(s.text)})
	}
	return true
}

// expectValueLine opens a block after a line such as "- name: DB_PASSWORD",
// because a Kubernetes manifest gives the value on the next line.
func (s *scanner) expectValueLine(a assignment) {
	const punctuation = `"', `
	if a.kind == maybeSecret || len(s.text)-a.name.End > len(punctuation) || len(bytes.TrimRight(s.text[a.name.End:], punctuation)) > 0 {
		return
	}
	before := bytes.TrimRight(s.text[:a.name.Start], punctuation)
	if hasSuffixFold(before, "name:") || hasSuffixFold(before, `name":`) {
		s.openBlock(block{kind: valueLine})
	}
}
