// Package termsafe makes untrusted text safe to show to a person: what it
// returns cannot move the cursor, hide characters or reorder them.
package termsafe

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes every control, format and invalid character in s.
func Line(s string) string { return escape(s, "") }

// Text is like [Line], but keeps newlines and tabs.
func Text(s string) string { return escape(s, "\n\t") }

// Argv joins words so that a reader can tell where each one ends.
func Argv(words []string) string {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = word
		if word == "" || strings.ContainsAny(word, " '\"\\") || Line(word) != word {
			shown[i] = Line(strconv.Quote(word))
		}
	}
	return strings.Join(shown, " ")
}

func escape(s, keep string) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case visible(r) || strings.ContainsRune(keep, r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return out.String()
}

// visible excludes the fillers and selectors that count as printable but draw nothing.
func visible(r rune) bool {
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}
