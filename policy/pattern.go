package policy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/command/reach"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// commandPattern is a command's words, of which there is at least one. A final
// "*" matches any suffix, further words included; any other matches within a word.
type commandPattern []string

// patternWords splits a pattern as a command is split. A blank one has no words.
func patternWords(text string) ([]string, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	words, err := shell.Split(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%q is not a command pattern, which is one command's words: %w", text, err)
	}
	return words, nil
}

// oddSpace matches any Unicode space. It also matches quoted text, so that it can be skipped.
var oddSpace = regexp.MustCompile(`'[^']*'|"(\\.|[^"\\])*"|\\.|[\p{Zs}\x{200B}\x{2060}\x{FEFF}]`)

// plainSpaces replaces each Unicode space outside quotes with an ASCII space,
// and removes zero-width ones.
func plainSpaces(text string) string {
	return oddSpace.ReplaceAllStringFunc(text, func(match string) string {
		switch r, _ := utf8.DecodeRuneInString(match); {
		case unicode.Is(unicode.Zs, r):
			return " "
		case unicode.Is(unicode.Cf, r):
			return ""
		}
		return match
	})
}

// openEnded reports whether p also matches commands with extra words at the end.
func (p commandPattern) openEnded() bool { return strings.HasSuffix(p[len(p)-1], "*") }

func (p commandPattern) hasWildcard() bool {
	return slices.ContainsFunc(p, func(word string) bool { return strings.Contains(word, "*") })
}

// covers reports whether a wildcard has a part in matching word i.
func (p commandPattern) covers(i int) bool { return i >= len(p) || strings.Contains(p[i], "*") }

// literalPrefix returns the text before the first wildcard in word i of p, or in
// p's last word if i is past the end.
func (p commandPattern) literalPrefix(i int) string {
	text, _, _ := strings.Cut(p[min(i, len(p)-1)], "*")
	return text
}

func (p commandPattern) fits(words int) bool {
	return words == len(p) || words > len(p) && p.openEnded()
}

// match is the strict match for allow rules. The program must be spelled as in p,
// and a word that a shell would expand can be matched only by the final wildcard.
func (p commandPattern) match(words []shell.Word) bool {
	if !p.fits(len(words)) {
		return false
	}
	for i, want := range p {
		word := words[i]
		if !glob.MatchStars(want, word.Text) {
			return false
		}
		if word.Glob && (i < len(p)-1 || want != p.literalPrefix(i)+"*" || strings.ContainsAny(p.literalPrefix(i), glob.Syntax)) {
			return false
		}
	}
	return true
}

// matchLoosely is the match for deny and ask rules. The program may be spelled
// in any way, a glob matches any word that it could expand to, and flags may
// move. So "git push --force*" matches "git -C x push origin --force".
func (p commandPattern) matchLoosely(words []shell.Word) bool {
	if len(words) == 0 || !matchProgramLoosely(p[0], words[0]) {
		return false
	}
	ends := []int{1} // where the words that match p so far may end, in rising order
	for _, want := range p[1:] {
		var next []int
		reachable := false
		for i := ends[0]; i < len(words); i++ {
			_, adjacent := slices.BinarySearch(ends, i)
			// Anything may stand before a flag. Before another word, only flags and their values may.
			reachable = adjacent || isFlag(want) || reachable && (isFlag(words[i-1].Text) || isFlag(words[i-2].Text) && i-2 >= ends[0])
			switch {
			case !reachable:
			case words[i].Glob && mayExpandTo(words[i].Text, strings.ReplaceAll(want, "*", "")):
				return true // Its other matches could supply the remaining words.
			case glob.MatchStars(want, words[i].Text):
				next = append(next, i+1)
			}
		}
		if ends = next; len(ends) == 0 {
			return false
		}
	}
	return p.openEnded() || ends[len(ends)-1] == len(words)
}

func matchProgramLoosely(want string, word shell.Word) bool {
	text := word.Text
	if !glob.MatchStars(want, text) && reach.ProgramName(want) != "*" {
		want, text = reach.ProgramName(want), reach.ProgramName(text)
	}
	return glob.MatchStars(want, text) || word.Glob && mayExpandTo(text, strings.ReplaceAll(want, "*", ""))
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

// mayExpandTo reports whether a shell could expand pattern to name.
func mayExpandTo(pattern, name string) bool {
	matched, err := path.Match(pattern, name)
	if err != nil || strings.Contains(pattern, "[!") || strings.Contains(pattern, "[:") {
		// path.Match does not read these classes as a shell does.
		return strings.HasPrefix(name, globLiterals(pattern)[0])
	}
	return matched
}

// String writes p so that it reads back the same.
func (p commandPattern) String() string {
	words := make([]string, len(p))
	for i, word := range p {
		words[i] = word
		if word == "" || strings.ContainsAny(word, " \t\r\n'\"\\|<>;&`(#") {
			words[i] = shell.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func wordTexts(words []shell.Word) []string {
	argv := make([]string, len(words))
	for i, word := range words {
		argv[i] = word.Text
	}
	return argv
}
