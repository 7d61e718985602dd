package summary

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	maxExampleBytes  = 600
	maxHeadlineBytes = 200
	maxSearchBytes   = 80
	// minSearchBytes keeps out a search that would find nearly every line.
	minSearchBytes = 3
)

// class is a set of kinds of byte. Lines are scanned with these because regular
// expressions are many times too slow for a log of 100 MB.
type class uint8

const (
	digit class = 1 << iota
	upper
	letter
	wide // a byte outside ASCII
	joiner
	space
	inName = digit | letter | joiner
)

var classes = func() (table [256]class) {
	for c := range table {
		switch {
		case '0' <= c && c <= '9':
			table[c] = digit
		case 'A' <= c && c <= 'Z':
			table[c] = letter | upper
		case 'a' <= c && c <= 'z':
			table[c] = letter
		case c >= utf8.RuneSelf:
			table[c] = letter | wide
		case c == '-' || c == '_':
			table[c] = joiner
		case c <= ' ':
			table[c] = space
		}
	}
	return table
}()

// at returns text[i], or 0 outside text.
func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func is(text []byte, i int, c class) bool {
	return uint(i) < uint(len(text)) && classes[text[i]]&c != 0
}

// skip returns the end of the run of class c that starts at i.
func skip(text []byte, i int, c class) int {
	for is(text, i, c) {
		i++
	}
	return i
}

// fits reports whether text has the shape at i. In a shape, 9 stands for any digit.
func fits(text []byte, i int, shape string) bool {
	for j := range len(shape) {
		if c := at(text, i+j); c != shape[j] && (shape[j] != '9' || classes[c] != digit) {
			return false
		}
	}
	return true
}

func hasPrefix(text []byte, prefixes ...string) bool {
	for _, p := range prefixes {
		if len(text) >= len(p) && text[0] == p[0] && string(text[:len(p)]) == p {
			return true
		}
	}
	return false
}

func hasSuffix(text []byte, suffixes ...string) bool {
	for _, s := range suffixes {
		if bytes.HasSuffix(text, []byte(s)) {
			return true
		}
	}
	return false
}

func contains(text []byte, parts ...string) bool {
	for _, p := range parts {
		if bytes.Contains(text, []byte(p)) {
			return true
		}
	}
	return false
}

// folded is room for a keyword in lower case.
type folded [24]byte

// of returns the start of word in lower case.
func (f *folded) of(word []byte) []byte {
	lower := f[:copy(f[:], word)]
	for i, c := range lower {
		if classes[c]&upper != 0 {
			lower[i] = c + 'a' - 'A'
		}
	}
	return lower
}

func head(text []byte, limit int) []byte { return text[:min(len(text), limit)] }

// clip returns text as one line of valid UTF-8, in at most limit bytes.
func clip(text string, limit int) string {
	text = strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
	if len(text) > limit {
		return fit.Start(text, limit-len("...")) + "..."
	}
	return strings.Clone(text)
}

// searchable returns a copy of the start of text, as far as a caller could type it.
func searchable(text []byte) []byte {
	text = head(text, maxHeadlineBytes)
	if end := bytes.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r != '\t' && unicode.IsControl(r) }); end >= 0 {
		text = text[:end]
	}
	return bytes.Clone(text)
}

// sharedPart returns the most telling run of whole words of search that text has too.
func sharedPart(search, text []byte) []byte {
	if bytes.Contains(text, search) {
		return search
	}
	next := func(i int) int { return max(skip(search, i, digit|letter), i+1) }
	var best []byte
	for start, end := 0, 0; start < len(search); start = next(start) {
		end = max(start, end)
		for end < len(search) && bytes.Contains(text, search[start:next(end)]) {
			end = next(end)
		}
		if weight(search[start:end]) > weight(best) {
			best = search[start:end]
		}
	}
	return best
}

// weight prefers letters, since digits are the likelier to differ in the next event.
func weight(text []byte) (n int) {
	for i := range text {
		if is(text, i, letter) {
			n += 3
		} else if is(text, i, digit) {
			n++
		}
	}
	return n
}

func shortSearch(search []byte) string {
	text := strings.TrimSpace(fit.Start(string(search), maxSearchBytes))
	if len(text) < minSearchBytes {
		return ""
	}
	return text
}
