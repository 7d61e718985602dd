package glob

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Name is a pattern for the name of a container, host, action or caller. A name
// is not a path, so a wildcard covers a slash in it too. Check one with [Alternatives].
type Name string

// IsLiteral reports whether n matches only its own text.
func (n Name) IsLiteral() bool { return !strings.ContainsAny(string(n), Syntax) }

// Match reports whether n matches the whole of name.
func (n Name) Match(name string) bool {
	if !strings.ContainsAny(string(n), `?[{\`) {
		return MatchStars(string(n), name)
	}
	const noSeparator = "\x00"
	return doublestar.MatchUnvalidated(strings.ReplaceAll(string(n), "/", noSeparator), strings.ReplaceAll(name, "/", noSeparator))
}

// MatchStars matches text against a pattern whose only wildcard is "*".
func MatchStars(pattern, text string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}
