package masking

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"
)

// A manifest follows a Kubernetes object through YAML or indented JSON.
//
// Every value under the data of a Secret is masked. But kubectl prints data before kind,
// and a stream cannot wait. Until the kind is known, a value is masked if it is base64,
// as all of a Secret's data is and little of a ConfigMap's.
type manifest struct {
	open   bool
	secret bool // its kind is known to be Secret
	plain  bool // its kind is known to be ConfigMap
	begun  bool // its first key has passed, so an apiVersion starts the next object
	inData bool
	column int // of the object's keys
	entry  int // the column of the keys under data, or 0 before the first
}

func manifestRules() []rule {
	var rules []rule
	for _, anchor := range []string{"apiVersion", "Secret", "ConfigMap", "data:", `data"`, `data\`, "Data:", `Data"`, `Data\`} {
		rules = append(rules, rule{anchor: anchor, match: (*scanner).matchManifest})
	}
	return rules
}

// member reads the key at text[at:], quoted or not, and returns where its value starts.
// If there is no key, it is empty.
func (s *scanner) member(at int) (key []byte, value int) {
	start := at + s.quoteAt(at)
	end := nameChar.skip(upTo(s.text, start+maxInspected), start)
	if value = s.skipBlanks(end + s.quoteAt(end)); s.byteAt(value) != ':' {
		return nil, at
	}
	return s.text[start:end], s.skipBlanks(value + 1)
}

// word is scalar for a value that only a blank ends.
func (s *scanner) word(at int) (value Span, end int) { return s.scalar(at, nonBlank) }

// scalar returns the value at text[at:] without its quotes, and where it ends with them.
// Without quotes, it is a run of `bare`.
func (s *scanner) scalar(at int, bare *charset) (value Span, end int) {
	if n := s.quoteAt(at); n > 0 {
		end = s.closingQuote(at+n, s.text[at:at+n], false)
		return Span{at + n, end}, min(end+n, len(s.text))
	}
	end = bare.skip(s.text, at)
	return Span{at, end}, end
}

var flowChar = allBut(" \t,{}[]")

// matchManifest reads the member of an object that text[at] is in.
func (s *scanner) matchManifest(at int) {
	if at < s.resume.manifest {
		return
	}
	floor := max(at-maxPadding, 0)
	if hasPrefix(s.text[at:], "Secret") || hasPrefix(s.text[at:], "ConfigMap") { // go back to "kind"
		if at = floor + bytes.LastIndex(s.text[floor:at], []byte("kind")); at < floor {
			return
		}
	}
	at = floor + nameChar.skipBack(s.text[floor:], at-floor)
	key, value := s.member(at)
	word := s.text[value+s.quoteAt(value):]
	word = word[:nameChar.skip(upTo(word, maxWord), 0)]
	m := &s.resume.object // of JSON on one line
	if quote[s.byteAt(at-1)] {
		at--
	}
	column := at - afterTimestamp(s.text)
	if s.startsLine(at) {
		if m = &s.nextBlock.manifest; m.open && column > m.column {
			return // deeper in the object
		}
	}
	switch string(key) {
	case "apiVersion":
		m.plain, m.begun = m.plain && !m.begun, true
		if string(word) == "v1" {
			m.open, m.column = true, column
		}
	case "kind":
		if string(word) == "Secret" || string(word) == "SecretList" {
			m.open, m.secret, m.column = true, true, column
		} else if string(word) == "ConfigMap" && m != &s.resume.object {
			*m = manifest{open: true, plain: true, begun: s.block.manifest.open, column: column}
		}
	case "data", "stringData":
		// Many APIs have a "data" in their JSON, so there it takes an apiVersion too.
		secret := m.secret || string(key) == "stringData"
		if m.plain && !secret || !m.open && !secret && (quote[s.byteAt(at)] || m == &s.resume.object) {
			return
		}
		if rest := bytes.TrimRight(s.text[value:], " "); len(rest) == 0 || string(rest) == "{" || rest[0] == '#' {
			*m = manifest{open: true, secret: secret, inData: true, column: column}
		} else if rest[0] == '{' {
			s.maskInlineData(value+1, secret)
		}
	}
}

// maskInlineData masks the values of the members at text[at:], until their object ends.
func (s *scanner) maskInlineData(at int, secret bool) {
	for {
		key, start := s.member(s.skipBlanks(at))
		if len(key) == 0 {
			return
		}
		value, end := s.scalar(start, flowChar)
		s.dependsOn(start, max(end, backslash.skip(s.text, start)))
		s.maskData(value, secret)
		s.resume.manifest = end
		if at = s.skipBlanks(end) + 1; s.byteAt(at-1) != ',' {
			return
		}
	}
}

func (s *scanner) maskData(value Span, secret bool) {
	if text := s.text[value.Start:value.End]; len(text) > 0 && (secret && !isPlaceholder(text) || isEncoded(text)) {
		s.mask(value.Start, value.End)
	}
}

// continueManifest masks this line if it is under data, and notes where the object ends.
func (s *scanner) continueManifest() {
	m := s.block.manifest
	if !m.open {
		return
	}
	margin := afterTimestamp(s.text)
	start := blank.skip(s.text, margin)
	column := start - margin
	key, value := s.member(start)
	switch {
	case start == len(s.text), s.text[start] == '#' && (m.entry == 0 || column <= m.entry):
	case column > m.column && m.inData:
		if m.entry == 0 {
			m.entry = column
		}
		s.holdFrom(start)
		s.maskEntry(m, start, value, column > m.entry || len(key) == 0)
	case column > m.column:
	case column == m.column && s.text[start] == '}':
		m.inData = false
	case column < m.column, len(key) == 0, string(key) == "kind": // matchManifest reopens a kind that it knows
		m = manifest{}
	default:
		m.inData = false
	}
	s.nextBlock.manifest = m
}

// maskEntry masks a line under data: a key and its value, or more of the last value.
func (s *scanner) maskEntry(m manifest, start, value int, continued bool) {
	span := Span{value, blank.skipBack(s.text, len(s.text))}
	switch {
	case continued:
		span.Start = start
	case value == len(s.text), oneOf(s.text[value], "|>"):
		return
	case s.quoteAt(value) > 0:
		span, _ = s.word(value)
	}
	if m.secret || !continued || span.End-span.Start >= minKeyRun {
		s.maskData(span, m.secret)
	}
}

// isEncoded reports whether value is the base64 of some text, or of random bytes. Words
// such as "info" are valid base64 too, but of neither.
func isEncoded(value []byte) bool {
	if len(value)%4 != 0 || !base64Char.all(value) {
		return false
	}
	if value[len(value)-1] == '=' || isGenerated(value) && !hexDigit.all(value) {
		return true
	}
	var buffer [maxInspected]byte
	n, err := base64.StdEncoding.Decode(buffer[:], upTo(value, maxInspected))
	return err == nil && utf8.Valid(buffer[:n]) && !bytes.ContainsFunc(buffer[:n], func(r rune) bool { return r < ' ' && r != '\n' })
}
