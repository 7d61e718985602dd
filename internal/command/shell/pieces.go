package shell

import (
	"regexp"
	"slices"
	"strings"
)

// patternSyntax is what has a meaning in a pattern, or inside its brackets.
const patternSyntax = "*?[]!^-"

var homePrefix = regexp.MustCompile(`^~([A-Za-z_][\w.-]*)?(/|$)`)

func (p pieces) word() Word {
	word := Word{
		Glob:    p.isGlob(),
		Tilde:   p.home() != "",
		Dynamic: slices.ContainsFunc(p, func(p piece) bool { return p.kind >= bareVariable }),
	}
	if word.Glob {
		word.Text = p.pattern()
	} else {
		word.Text = p.text()
	}
	return word
}

func (p pieces) text() string {
	var text strings.Builder
	for _, piece := range p {
		if piece.kind == bareVariable || piece.kind == quotedVariable {
			text.WriteByte('$')
		}
		text.WriteString(piece.text)
	}
	return text.String()
}

func (p pieces) pattern() string {
	var pattern strings.Builder
	inBrackets := false
	for _, piece := range p {
		if piece.kind != quotedText {
			pattern.WriteString(pieces{piece}.text())
			inBrackets = inBrackets || strings.Contains(piece.text, "[")
			continue
		}
		for _, c := range piece.text {
			if strings.ContainsRune(`*?[]\`, c) || inBrackets && strings.ContainsRune(patternSyntax, c) {
				pattern.WriteByte('\\')
			}
			pattern.WriteRune(c)
		}
	}
	return pattern.String()
}

// QuotePattern returns a pattern that matches only text.
func QuotePattern(text string) string { return pieces{{kind: quotedText, text: text}}.pattern() }

func (p pieces) hasUnquoted(chars string) bool {
	return slices.ContainsFunc(p, func(p piece) bool { return p.kind == bareText && strings.ContainsAny(p.text, chars) })
}

func (p pieces) isGlob() bool {
	return p.hasUnquoted("*?") || p.hasUnquoted("[") && p.hasUnquoted("]")
}

// home returns the leading "~", "~/" or "~user/" that every shell expands.
func (p pieces) home() string {
	if len(p) == 0 || p[0].kind != bareText {
		return ""
	}
	prefix := homePrefix.FindString(p[0].text)
	if len(p) > 1 && !strings.HasSuffix(prefix, "/") {
		return ""
	}
	return prefix
}

// oddTilde finds the forms that bash alone expands: ~+, ~-, ~1 and NAME=~/x.
func oddTilde(p pieces) bool {
	first := p[0].text
	return p[0].kind == bareText && (first[0] == '~' ||
		looksLikeAssignment(first) && (strings.Contains(first, "=~") || strings.Contains(first, ":~")))
}

// print leaves unquoted only what is meant to be expanded.
func (p pieces) print() string {
	word := p.word()
	if word.Literal() {
		return quoteArgument(word.Text)
	}
	var out, quoted strings.Builder
	pending := false
	flush := func(then string) {
		if pending {
			out.WriteString(singleQuote(quoted.String()))
		}
		quoted.Reset()
		pending = false
		out.WriteString(then)
	}
	skip := len(p.home())
	out.WriteString(p.home())
	for _, piece := range p {
		switch piece.kind {
		case bareVariable:
			flush("${" + piece.text + "}")
		case quotedVariable:
			flush(`"${` + piece.text + `}"`)
		case bareText:
			for _, c := range piece.text[skip:] {
				if c != '=' && !needsQuotes(c) || word.Glob && strings.ContainsRune(patternSyntax, c) {
					flush(string(c))
				} else {
					quoted.WriteRune(c)
					pending = true
				}
			}
		default:
			quoted.WriteString(piece.text)
			pending = true
		}
		skip = 0
	}
	flush("")
	return out.String()
}
