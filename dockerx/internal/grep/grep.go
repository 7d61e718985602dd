// Package grep searches text line by line, with ripgrep's options and Go's
// regular expressions. Start with [New].
package grep

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	// maxPatternBytes bounds a pattern.
	maxPatternBytes = 4 << 10
	// maxLineBytes is how much of a line is searched at once.
	maxLineBytes = 1 << 20
	// maxShownBytes bounds a line in a result.
	maxShownBytes = 2 << 10

	notWord = `[^\pL\pN_]`
)

// ErrEnough ends the search of a file at its MaxResults.
var ErrEnough = errors.New("the file has given enough matches")

// Options say what to find.
type Options struct {
	Pattern string
	// Glob selects files: by name, or by path if it holds a slash. "!" inverts it.
	Glob                                   string
	IgnoreCase, Fixed, WholeWords, Inverse bool
	// MaxResults, if not zero, bounds the matches in each file.
	MaxResults int
}

// Search is a compiled search. It is safe for concurrent use.
type Search struct {
	opts     Options
	pattern  *regexp.Regexp
	glob     glob.Set
	excludes bool
}

// New compiles a search.
func New(opts Options) (*Search, error) {
	if len(opts.Pattern) > maxPatternBytes {
		return nil, fmt.Errorf("pattern is longer than the limit of %d bytes", maxPatternBytes)
	}
	expression := opts.Pattern
	if opts.Fixed {
		expression = regexp.QuoteMeta(expression)
	}
	_, err := regexp.Compile(expression) // alone first, so that an error quotes only the caller's text
	if opts.WholeWords {
		expression = `(?:^|` + notWord + `)(?:` + expression + `)(?:` + notWord + `|$)`
	}
	if opts.IgnoreCase {
		expression = `(?i)` + expression
	}
	s := &Search{opts: opts}
	if err == nil {
		s.pattern, err = regexp.Compile(expression)
	}
	if err != nil {
		return nil, fmt.Errorf("pattern is not a valid regular expression (fixed_strings=true searches for plain text): %w", err)
	}
	if opts.Glob == "" {
		return s, nil
	}
	text, excludes := strings.CutPrefix(opts.Glob, "!")
	if !strings.Contains(strings.TrimSuffix(text, "/"), "/") {
		text = "**/" + text
	}
	compiled, err := glob.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("glob: %w", err)
	}
	s.glob.Add(compiled, 0)
	s.excludes = excludes
	return s, nil
}

// Selects reports whether the glob lets a file in, given its path below the start of the search.
func (s *Search) Selects(path string) bool {
	return s.opts.Glob == "" || (len(s.glob.Match(nil, strings.Split(path, "/"))) > 0) != s.excludes
}

// Scanner searches the one file that is written to it.
type Scanner struct {
	search  *Search
	found   func(number int, text string) error
	line    []byte
	number  int
	shown   string // the start of the line, or the part that matched
	hit     bool
	matches int
}

// Scanner calls found with each selected line. Its error ends the search.
func (s *Search) Scanner(found func(number int, text string) error) *Scanner {
	return &Scanner{search: s, found: found}
}

// Write searches the lines that p completes.
func (s *Scanner) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		if s.line = append(s.line, text...); ended {
			if err := s.endLine(); err != nil {
				return 0, err
			}
		} else if len(s.line) >= maxLineBytes {
			s.match()
			s.line = append(s.line[:0], s.line[len(s.line)-maxPatternBytes:]...) // a match may span the cut
		}
	}
	return len(p), nil
}

// Close searches a last line that has no line break.
func (s *Scanner) Close() error {
	if len(s.line) == 0 {
		return nil
	}
	return s.endLine()
}

func (s *Scanner) match() {
	if s.hit {
		return
	}
	line := bytes.TrimSuffix(s.line, []byte("\r"))
	if at := s.search.pattern.FindIndex(line); at != nil {
		s.hit, s.shown = true, excerpt(line, at[0])
	} else if s.search.opts.Inverse && s.shown == "" {
		s.shown = excerpt(line, 0)
	}
}

func (s *Scanner) endLine() error {
	s.match()
	selected, shown := s.hit != s.search.opts.Inverse, s.shown
	s.number++
	s.line, s.hit, s.shown = s.line[:0], false, ""
	if !selected {
		return nil
	}
	if err := s.found(s.number, shown); err != nil {
		return err
	}
	if s.matches++; s.matches == s.search.opts.MaxResults {
		return ErrEnough
	}
	return nil
}

// excerpt returns a line, or of a long one the part around at.
func excerpt(line []byte, at int) string {
	start := max(0, min(at-maxShownBytes/4, len(line)-maxShownBytes))
	for start > 0 && start < at && !utf8.RuneStart(line[start]) {
		start++
	}
	text := string(line[start:min(len(line), start+maxShownBytes+1)])
	if len(text) > maxShownBytes {
		text = fit.Start(text, maxShownBytes) + "…"
	}
	if start > 0 {
		text = "…" + text
	}
	return text
}
