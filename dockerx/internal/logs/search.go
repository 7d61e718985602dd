package logs

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	// MaxPatternBytes bounds a search pattern.
	MaxPatternBytes = 1024
	// MaxContextLines bounds the lines shown on each side of a match.
	MaxContextLines = 50
	// maxShownBytes bounds a line in a search result.
	maxShownBytes = 2 << 10
)

// timeLike tells a search for a moment from one for "404", which should not
// find the nanoseconds of timestamps.
var timeLike = regexp.MustCompile(`\d\d:\d\d|\d{4}-\d\d`)

// Match is a matching line, numbered from 1 within the window.
type Match struct {
	Number  int      `json:"line_number"`
	Line    string   `json:"line"`
	Context []string `json:"context,omitempty"`
}

// Search counts matching lines, and keeps the newest that fit in its size.
type Search struct {
	// Lines and Count are the lines seen and those that matched.
	Lines, Count int

	find     func(Line) int
	context  int
	maxBytes int
	recent   [][]byte // a ring of the lines that a match would show before it
	kept     []*found
	bytes    int
	folded   []byte
}

// found is a match that is formatted only if it is kept to the end.
type found struct {
	number int
	line   string
	around []numbered
	bytes  int
}

type numbered struct {
	number int
	text   string
}

// NewSearch looks for a substring or a regular expression, in any case.
func NewSearch(pattern string, regex bool, contextLines, maxBytes int) (*Search, error) {
	switch {
	case pattern == "":
		return nil, errors.New("pattern is empty")
	case len(pattern) > MaxPatternBytes:
		return nil, fmt.Errorf("pattern is longer than the limit of %d bytes", MaxPatternBytes)
	case contextLines < 0 || contextLines > MaxContextLines:
		return nil, fmt.Errorf("context_lines must be from 0 to %d", MaxContextLines)
	}
	s := &Search{context: contextLines, maxBytes: maxBytes, recent: make([][]byte, contextLines)}
	if !regex {
		s.find = s.substring(pattern)
		return s, nil
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("pattern is not a valid regular expression: %w", err)
	}
	expression, err := regexp.Compile("(?i)" + pattern)
	s.find = func(line Line) int {
		if at := expression.FindIndex(line.Text()); at != nil {
			return line.TextStart + at[0]
		}
		return -1
	}
	return s, err
}

// LooksLikeRegex reports whether plain text was probably meant as a regular
// expression. A dot alone is no sign of that, as names and addresses have them.
func LooksLikeRegex(pattern string) bool {
	_, err := regexp.Compile(pattern)
	return err == nil && strings.ContainsAny(pattern, `|*+?([{^$\`)
}

func (s *Search) substring(pattern string) func(Line) int {
	needle, withStamp := fold(nil, []byte(pattern)), timeLike.MatchString(pattern)
	return func(line Line) int {
		from := line.TextStart
		if withStamp {
			from = 0
		}
		s.folded = fold(s.folded[:0], line.Bytes[from:])
		if at := bytes.Index(s.folded, needle); at >= 0 {
			return min(from+at, len(line.Bytes))
		}
		return -1
	}
}

// fold appends text in lower case, without allocating if it is ASCII.
func fold(dst, text []byte) []byte {
	dst = append(dst, text...)
	for i, c := range dst {
		if c >= utf8.RuneSelf {
			return append(dst[:i], bytes.ToLower(text[i:])...)
		} else if c-'A' < 26 {
			dst[i] = c + 'a' - 'A'
		}
	}
	return dst
}

// Add looks at the next line.
func (s *Search) Add(line Line) error {
	s.Lines++
	shown := abridge(line.Bytes, maxShownBytes)
	var text string
	for i := len(s.kept) - 1; i >= 0 && s.Lines-s.kept[i].number <= s.context; i-- {
		if text == "" {
			text = string(shown)
		}
		s.addContext(s.kept[i], numbered{s.Lines, text})
	}
	if at := s.find(line); at >= 0 {
		s.Count++
		s.keep(excerpt(line, at))
	}
	for len(s.kept) > 1 && s.bytes > s.maxBytes {
		s.bytes -= s.kept[0].bytes
		s.kept[0], s.kept = nil, s.kept[1:]
	}
	if s.context > 0 {
		slot := &s.recent[s.Lines%s.context]
		*slot = append((*slot)[:0], shown...)
	}
	return nil
}

func (s *Search) keep(line string) {
	match := &found{number: s.Lines, line: line, bytes: len(line), around: make([]numbered, 0, 2*s.context)}
	s.kept, s.bytes = append(s.kept, match), s.bytes+match.bytes
	for n := max(1, s.Lines-s.context); n < s.Lines; n++ {
		s.addContext(match, numbered{n, string(s.recent[n%s.context])})
	}
}

func (s *Search) addContext(match *found, line numbered) {
	match.around = append(match.around, line)
	match.bytes += len(line.text)
	s.bytes += len(line.text)
}

// excerpt is the line, or of a long one the timestamp and the part around at.
func excerpt(line Line, at int) string {
	text := string(line.Bytes)
	if len(text) <= maxShownBytes {
		return text
	}
	start := max(line.TextStart, len(fit.Start(text, max(0, at-maxShownBytes/4))))
	shown := fit.Start(text[start:], maxShownBytes)
	cut := func(n int) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("[... %d bytes cut ...]", n)
	}
	return text[:line.TextStart] + cut(start-line.TextStart) + shown + cut(len(text)-start-len(shown))
}

// Matches returns the kept matches, oldest first.
func (s *Search) Matches() []Match {
	matches := make([]Match, len(s.kept))
	for i, f := range s.kept {
		matches[i] = Match{Number: f.number, Line: f.line}
		for _, line := range f.around {
			sign := '+'
			if line.number < f.number {
				sign = '-'
			}
			matches[i].Context = append(matches[i].Context, fmt.Sprintf("%c %d: %s", sign, line.number, line.text))
		}
	}
	return matches
}
