// Package glob matches patterns: a [Name] against a name, and a [Path], or a
// whole [Set] of them, against a path.
//
// Patterns have doublestar's syntax, and bounded size. Paths are lists of
// names, so the package knows nothing of "..", or of roots.
package glob

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// The bounds of one pattern.
const (
	MaxBytes        = 1024
	MaxAlternatives = 64
)

// ErrSyntax is the error for a pattern that is not a glob.
var ErrSyntax = errors.New(`it has an unfinished [ ], { } or \; put \ before the character to mean it literally`)

// Syntax holds the characters that start something other than plain text.
const Syntax = `*?[{\`

const special = `*?[]{}\`

type kind uint8

const (
	literal  kind = iota // text is a name
	wildcard             // text is a glob for one name, without braces
	anyDepth             // "**": any number of names
)

type segment struct {
	kind kind
	text string
}

func (s segment) matches(name string) bool {
	if s.kind == literal {
		return s.text == name
	}
	return doublestar.MatchUnvalidated(s.text, name)
}

// Path is a compiled pattern. The zero value matches nothing.
type Path struct {
	alternatives [][]segment
}

// Compile compiles a pattern that starts at a path's first name. Empty and "."
// segments are dropped. A final "**" stands for at least one name.
func Compile(pattern string) (Path, error) {
	texts, err := Alternatives(pattern)
	if err != nil {
		return Path{}, err
	}
	var g Path
	for _, text := range texts {
		segments, err := parse(text)
		if err != nil {
			return Path{}, err
		}
		g.alternatives = append(g.alternatives, segments)
	}
	return g, nil
}

// Alternatives checks a pattern, and returns its forms with no braces.
func Alternatives(pattern string) ([]string, error) {
	if len(pattern) > MaxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", MaxBytes)
	}
	if strings.ContainsRune(pattern, utf8.RuneError) { // doublestar takes all bad bytes for one
		return nil, errors.New("it is not UTF-8 text")
	}
	if !doublestar.ValidatePattern(pattern) {
		return nil, ErrSyntax
	}
	texts, ok := expand(nil, pattern)
	if !ok {
		return nil, fmt.Errorf("its braces give more than %d alternatives; split it", MaxAlternatives)
	}
	return texts, nil
}

func parse(text string) ([]segment, error) {
	var segments []segment
	for part := range strings.SplitSeq(text, "/") {
		switch {
		case part == "" || part == ".":
		case part == "**":
			if len(segments) == 0 || segments[len(segments)-1].kind != anyDepth {
				segments = append(segments, segment{anyDepth, part})
			}
		case !doublestar.ValidatePattern(part):
			return nil, ErrSyntax
		default:
			if name, ok := Unescape(part); ok {
				segments = append(segments, segment{literal, name})
			} else {
				segments = append(segments, segment{wildcard, part})
			}
		}
	}
	if n := len(segments); n > 0 && segments[n-1].kind == anyDepth {
		segments = append(segments, segment{wildcard, "*"})
	}
	return segments, nil
}

// expand appends the brace-free forms of a pattern, unless there are too many.
// doublestar's own handling of braces takes exponential time.
func expand(done []string, pattern string) (_ []string, ok bool) {
	cuts := firstGroup(pattern)
	if cuts == nil {
		return append(done, pattern), len(done) < MaxAlternatives
	}
	before, after := pattern[:cuts[0]], pattern[cuts[len(cuts)-1]+1:]
	for i := range len(cuts) - 1 {
		if done, ok = expand(done, before+pattern[cuts[i]+1:cuts[i+1]]+after); !ok {
			return nil, false
		}
	}
	return done, true
}

// firstGroup returns the offsets of the braces and commas of the first {a,b}.
func firstGroup(pattern string) []int {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return append(cuts, i)
			}
		}
	}
	return nil
}

// Escape returns the pattern that matches only text.
func Escape(text string) string {
	var b strings.Builder
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

// Unescape returns the only text that pattern matches, if it has no wildcard.
func Unescape(pattern string) (text string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(pattern); i++ {
		if strings.IndexByte("*?[{", pattern[i]) >= 0 {
			return "", false
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		b.WriteByte(pattern[i])
	}
	return b.String(), true
}

// Literal returns the glob that matches only the given path.
func Literal(names []string) Path {
	return Path{[][]segment{nil}}.Under(names)
}

// Size returns the number of segments in g, which is what it costs a [Set].
func (g Path) Size() int {
	size := 0
	for _, segments := range g.alternatives {
		size += len(segments)
	}
	return size
}

// Split returns the literal names that a pattern starts with, and the rest of it.
func Split(pattern string) (names []string, rest string) {
	for pattern != "" {
		part, after, _ := strings.Cut(pattern, "/")
		name, ok := Unescape(part)
		if !ok {
			break
		}
		names, pattern = append(names, name), after
	}
	return names, pattern
}

// Or returns the glob that matches what either glob matches.
func (g Path) Or(other Path) Path {
	return Path{slices.Concat(g.alternatives, other.alternatives)}
}

// Under returns g moved below a directory.
func (g Path) Under(dir []string) Path {
	prefix := make([]segment, len(dir))
	for i, name := range dir {
		prefix[i] = segment{literal, name}
	}
	return g.each(func(s []segment) []segment { return slices.Concat(prefix, s) })
}

// Anywhere returns g free to start at any depth.
func (g Path) Anywhere() Path {
	return g.each(func(s []segment) []segment {
		if len(s) > 0 && s[0].kind == anyDepth {
			return s
		}
		return slices.Concat([]segment{{anyDepth, "**"}}, s)
	})
}

// Fold returns g with the text of each segment passed through fold.
func (g Path) Fold(fold func(string) string) Path {
	return g.each(func(s []segment) []segment {
		s = slices.Clone(s)
		for i := range s {
			s[i].text = fold(s[i].text)
		}
		return s
	})
}

func (g Path) each(change func([]segment) []segment) Path {
	changed := make([][]segment, len(g.alternatives))
	for i, segments := range g.alternatives {
		changed[i] = change(segments)
	}
	return Path{changed}
}

// Below returns patterns, relative to dir, for what g matches inside dir. The
// one pattern "" means that g matches dir itself or an ancestor.
func (g Path) Below(dir []string) []string {
	var patterns []string
	for _, segments := range g.alternatives {
		for _, at := range positions(segments, dir) {
			if at == len(segments) {
				return []string{""}
			}
			patterns = append(patterns, format(segments[at:]))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// positions returns each index in segments that a match can have reached after consuming dir.
func positions(segments []segment, dir []string) []int {
	reached := []int{0}
	for _, name := range dir {
		var next []int
		for _, at := range reached {
			if at == len(segments) || segments[at].kind == anyDepth {
				next = append(next, at)
				at++
			}
			if at < len(segments) && segments[at].matches(name) {
				next = append(next, at+1)
			}
		}
		slices.Sort(next)
		reached = slices.Compact(next)
	}
	return reached
}

func format(segments []segment) string {
	parts := make([]string, len(segments))
	for i, s := range segments {
		parts[i] = s.text
		if s.kind == literal {
			parts[i] = Escape(s.text)
		}
	}
	text := strings.Join(parts, "/")
	if strings.HasSuffix("/"+text, "/**/*") {
		return strings.TrimSuffix(text, "/*")
	}
	return text
}

// Spell takes a shell glob, split into names, and returns the paths that result
// from replacing its wildcards with those literal names of g that they match.
//
// Two matches are left out, because they would block everyday globs. If g starts at any depth, its
// first name is not matched to a word with a "*": "log/*" does not become "log/id_rsa". Nor is g's
// last name matched to such a word in mid-path: "etc/*/a.conf" does not become "etc/shadow/a.conf".
func (g Path) Spell(shell []string) [][]string {
	var paths [][]string
	for _, segments := range g.alternatives {
		if len(segments) == 0 || segments[0].kind != anyDepth {
			paths = spell(paths, segments, shell, 0)
			continue
		}
		for at, name := range shell {
			if !strings.Contains(name, "*") {
				paths = spell(paths, segments[1:], shell, at)
			}
		}
	}
	return paths
}

func spell(paths [][]string, segments []segment, shell []string, at int) [][]string {
	var path []string
	for i, s := range segments {
		if s.kind == anyDepth || at+i == len(shell) {
			break
		}
		word := shell[at+i]
		if s.kind != literal || s.text == word {
			continue
		}
		hidden := strings.HasPrefix(s.text, ".") && !strings.HasPrefix(word, ".")
		midPath := i == len(segments)-1 && at+i+1 < len(shell) && strings.Contains(word, "*")
		if hidden || midPath || strings.Contains(word, "{") || !doublestar.MatchUnvalidated(word, s.text) {
			return paths
		}
		if path == nil {
			path = slices.Clone(shell)
		}
		path[at+i] = s.text
	}
	if path == nil {
		return paths
	}
	return append(paths, path)
}
