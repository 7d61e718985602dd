package shell

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (r *reader) redirect(redirect *syntax.Redirect, at dirs) {
	fd := ""
	if redirect.N != nil {
		if fd = redirect.N.Value; !isDescriptor(fd) {
			r.unprintable("a descriptor that is not a single digit")
		}
	}
	op := redirect.Op
	if op == syntax.Hdoc || op == syntax.DashHdoc || op == syntax.WordHdoc {
		r.hereDocument(fd, redirect, at)
		return
	}
	targets := r.fields(redirect.Word, at)
	if len(targets) != 1 {
		r.unprintable("a redirect to several files")
	}
	for _, target := range targets {
		r.open(fd, op, target, at)
	}
}

func (r *reader) open(fd string, op syntax.RedirOperator, target pieces, at dirs) {
	file := target.word()
	isCopy := op == syntax.DplIn || op == syntax.DplOut
	if isCopy && (isDescriptor(file.Text) || file.Text == "-") {
		r.print(" ", fd, op.String(), file.Text)
		return
	}

	// Shells other than bash would read "a &>f" as "a &", then ">f".
	operator, suffix := op.String(), ""
	switch {
	case op == syntax.RdrAll, op == syntax.DplOut && fd == "":
		operator, suffix = ">", " 2>&1"
	case op == syntax.AppAll:
		operator, suffix = ">>", " 2>&1"
	case isCopy:
		r.unprintable("a copy of a descriptor that is not a single digit")
	}

	// Opening /dev/stdout anew could write to a file that was opened to be read.
	if stream := slices.Index([]string{"/dev/stdout", "/dev/stderr"}, file.Text); stream >= 0 && operator[0] == '>' {
		r.print(" ", fd, ">&", fmt.Sprint(stream+1), suffix)
		return
	}
	r.print(" ", fd, operator, target.print(), suffix)

	switch {
	case file.Text == "/dev/null":
		return
	case file.Dynamic || file.Glob:
		r.unknown("a redirect to a file named by a variable or a pattern")
	case strings.HasPrefix(file.Text, "/dev/tcp/"), strings.HasPrefix(file.Text, "/dev/udp/"):
		r.unknown("a redirect to a network address")
	case file.Tilde && (strings.Contains(file.Text, "/tcp/") || strings.Contains(file.Text, "/udp/")):
		r.unknown("a redirect to a network address") // the home of the user sys is /dev
	}
	write := op != syntax.RdrIn && op != syntax.DplIn
	r.script.Redirects = append(r.script.Redirects, Redirect{Path: file, Write: write, Dirs: slices.Clone(at)})
}

func isDescriptor(text string) bool { return len(text) == 1 && '0' <= text[0] && text[0] <= '9' }

// hereDocument prints any here-document or here-string as one with a quoted
// delimiter, in which no shell expands anything.
func (r *reader) hereDocument(fd string, redirect *syntax.Redirect, at dirs) {
	var body pieces
	switch {
	case redirect.Op == syntax.WordHdoc:
		body = append(r.pieces(redirect.Word.Parts, unquoted, at), piece{"\n", quotedText})
	case redirect.Hdoc == nil:
	case redirect.Word.Lit() == "" || strings.Contains(redirect.Word.Lit(), `\`):
		body = pieces{{redirect.Hdoc.Lit(), quotedText}}
	default:
		body = r.pieces(redirect.Hdoc.Parts, inHereDocument, at)
	}
	if word := body.word(); word.Dynamic || word.Tilde {
		r.unprintable("a here-document with expansions")
	}
	var text strings.Builder
	for line := range strings.Lines(body.text()) {
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		text.WriteString(line)
	}
	if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
		text.WriteByte('\n')
	}
	// No text holds its own hash, so none can end the document early.
	sum := sha256.Sum256([]byte(text.String()))
	delimiter := fmt.Sprintf("_END_%x", sum[:16])
	r.print(" ", fd, "<<'", delimiter, "'")
	r.hereDocs = append(r.hereDocs, text.String()+delimiter+"\n")
}
