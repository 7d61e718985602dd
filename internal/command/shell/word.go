package shell

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A piece is a run of a word that the shell treats in one way.
type piece struct {
	text string
	kind pieceKind
}

type pieceKind int

const (
	bareText pieceKind = iota // wildcards and "~" are live
	quotedText
	bareVariable // text is its name
	quotedVariable
	opaque // any other expansion; text is its source
)

// pieces is a word.
type pieces []piece

// quoting is the context that decides what a backslash means.
type quoting int

const (
	unquoted quoting = iota
	inDoubleQuotes
	inHereDocument
)

// fields returns the words that brace expansion makes of word. Only bash would
// expand braces, so it is done here, for every shell.
func (r *reader) fields(word *syntax.Word, at dirs) []pieces {
	var fields []pieces
	for _, field := range r.expandBraces(word) {
		p := r.pieces(field.Parts, unquoted, at)
		if len(p) == 0 {
			continue // as in {a,}
		}
		if p.hasUnquoted("~") && !p.word().Tilde && oddTilde(p) {
			r.unprintable("a ~ that only some shells expand")
		}
		if r.words++; r.words > MaxWords {
			r.fail(errTooManyWords)
		}
		if r.wordBytes += len(p.text()) + len(p)*pieceBytes; r.wordBytes > maxWordBytes {
			r.fail(errTooLong)
		}
		if r.err != nil {
			return nil
		}
		fields = append(fields, p)
	}
	return fields
}

func (r *reader) expandBraces(word *syntax.Word) []*syntax.Word {
	braces := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	if braces == 0 || r.err != nil {
		return []*syntax.Word{word}
	}
	if braces <= maxBraces {
		split := &syntax.Word{Parts: slices.Clone(word.Parts)}
		if !syntax.SplitBraces(split) {
			return []*syntax.Word{word}
		}
		if words, ok := collectBraces(split); ok {
			return words
		}
	}
	r.unprintable("a very large brace expansion")
	return []*syntax.Word{word}
}

func collectBraces(split *syntax.Word) (words []*syntax.Word, ok bool) {
	for word, err := range expand.BracesSeq(nil, split) {
		if err != nil || len(words) == maxBraceWords {
			return nil, false
		}
		words = append(words, word)
	}
	return words, true
}

func (r *reader) pieces(parts []syntax.WordPart, context quoting, at dirs) pieces {
	var p pieces
	for i := 0; i < len(parts); i++ {
		switch part := parts[i].(type) {
		case *syntax.Lit:
			var text strings.Builder
			for text.WriteString(part.Value); i+1 < len(parts); i++ {
				next, ok := parts[i+1].(*syntax.Lit)
				if !ok {
					break
				}
				text.WriteString(next.Value)
			}
			p = append(p, unescape(text.String(), context)...)
		case *syntax.SglQuoted:
			p = append(p, piece{r.singleQuoted(part), quotedText})
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				p = append(p, piece{"", quotedText})
			}
			p = append(p, r.pieces(part.Parts, inDoubleQuotes, at)...)
		default:
			p = append(p, r.expansion(part, context, at))
		}
	}
	return p
}

func (r *reader) singleQuoted(part *syntax.SglQuoted) string {
	if !part.Dollar {
		return part.Value
	}
	text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{part}})
	if err != nil || !utf8.ValidString(text) || strings.Contains(text, "\x00") || strings.Contains(part.Value, `\c`) {
		r.unprintable("a $'...' string that is not plain text")
	}
	return text
}

var plainVariable = regexp.MustCompile(`^\$(\w+|[?$#!@*-]|\{(\w+|[?$#!@*-])\})$`)

func (r *reader) expansion(part syntax.WordPart, context quoting, at dirs) piece {
	source := r.sourceOf(part)
	switch part := part.(type) {
	case *syntax.ParamExp:
		if plainVariable.MatchString(source) && part.Param != nil {
			if context == unquoted {
				return piece{part.Param.Value, bareVariable}
			}
			return piece{part.Param.Value, quotedVariable}
		}
		r.unprintable("a ${...} expansion with an operator")
	case *syntax.CmdSubst, *syntax.ProcSubst:
		r.unprintable("a command substitution")
	case *syntax.ArithmExp:
		r.unprintable("arithmetic")
	default:
		r.unprintable("an extended pattern")
	}
	r.search(part, at)
	return piece{source, opaque}
}

func (r *reader) sourceOf(node syntax.Node) string {
	end := min(node.End().Offset(), uint(len(r.source)))
	return r.source[min(node.Pos().Offset(), end):end]
}

// unescape applies the backslashes in literal text.
func unescape(text string, context quoting) pieces {
	kind, escapable := quotedText, "$`\\\n"
	switch context {
	case unquoted:
		kind = bareText
	case inDoubleQuotes:
		escapable += `"`
	}
	var p pieces
	for text != "" {
		before, after, found := strings.Cut(text, `\`)
		if before != "" {
			p = append(p, piece{before, kind})
		}
		_, size := utf8.DecodeRuneInString(after)
		escaped := after[:size]
		switch {
		case !found, escaped == "\n":
		case escaped != "" && (context == unquoted || strings.Contains(escapable, escaped)):
			p = append(p, piece{escaped, quotedText})
		default:
			p = append(p, piece{`\` + escaped, quotedText})
		}
		text = after[size:]
	}
	return p
}
