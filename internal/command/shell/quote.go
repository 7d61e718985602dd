package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quote returns text that a POSIX shell reads as exactly word, wherever in a
// command it stands. The word may hold any byte but NUL.
func Quote(word string) string {
	if syntax.IsKeyword(word) || word == "elif" || looksLikeAssignment(word) {
		return singleQuote(word)
	}
	return quoteArgument(word)
}

// Join returns a command that a POSIX shell, and [Split], read as exactly argv.
func Join(argv []string) string {
	quoted := make([]string, len(argv))
	for i, word := range argv {
		if i == 0 {
			quoted[i] = Quote(word)
		} else {
			quoted[i] = quoteArgument(word)
		}
	}
	return strings.Join(quoted, " ")
}

// quoteArgument quotes a word that follows the program's name, where keywords
// and assignments are ordinary text.
func quoteArgument(word string) string {
	// zsh expands a leading "=".
	if word == "" || word[0] == '=' || strings.ContainsFunc(word, needsQuotes) {
		return singleQuote(word)
	}
	return word
}

func singleQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func needsQuotes(r rune) bool {
	plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !plain && !strings.ContainsRune("_@%+=:,./-", r)
}

func looksLikeAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && syntax.ValidName(strings.TrimSuffix(name, "+"))
}
