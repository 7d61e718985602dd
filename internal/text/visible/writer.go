// Package visible turns what a program sends to a terminal into the text that
// a person would read there, with no colour codes and no overwritten lines.
package visible

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxLineBytes bounds the line that can still be redrawn.
	maxLineBytes = 64 << 10
	// maxSequenceBytes bounds an escape sequence, so that a stray one cannot
	// swallow all that follows.
	maxSequenceBytes = 4 << 10

	escape = 0x1b
)

type parseState int

const (
	inText     parseState = iota
	inEscape              // after ESC
	inSequence            // after ESC [
	inString              // in a title or the like, until BEL or ESC
)

// Writer turns what a program sends to its terminal into lines of text. It
// keeps no screen: a redrawn line replaces the old one, and a jump to another
// row starts a new line. Unlike on a screen, nothing of an overwritten line
// remains, since half a secret would no longer be recognised.
type Writer struct {
	// Out gets the text, and must never fail.
	Out io.Writer
	// MaxGap bounds the spaces that stand for one move of the cursor to the right.
	MaxGap int

	state    parseState
	sequence []byte
	line     []byte
	returned bool   // the next character starts the line afresh
	sent     []byte // the part of the line that Flush has passed on
	answer   []byte // if not nil, the line that was typed at the prompt in sent
}

// Write never fails.
func (w *Writer) Write(p []byte) (int, error) {
	for _, b := range p {
		switch {
		case b == escape:
			w.state, w.sequence = inEscape, w.sequence[:0]
		case w.state == inText:
			w.text(b)
		default:
			w.escaped(b)
		}
	}
	return len(p), nil
}

func (w *Writer) text(b byte) {
	switch {
	case b == '\n', b == '\v', b == '\f':
		w.endLine()
	case b == '\r':
		w.returned = true
	case b == '\b':
		w.back(1)
	case !isControl(b):
		if w.returned {
			w.line, w.returned = w.line[:0], false
		}
		if w.line = append(w.line, b); len(w.line) >= maxLineBytes {
			w.send(w.line)
			w.line, w.sent = w.line[:0], w.sent[:0]
		}
	}
}

func (w *Writer) escaped(b byte) {
	first := len(w.sequence) == 0
	switch {
	case len(w.sequence) > maxSequenceBytes, b == '\n':
		w.state = inText
		w.text(b)
	case w.state == inEscape && first && b == '[':
		w.state = inSequence
	case w.state == inEscape && first && bytes.IndexByte([]byte("]PX^_"), b) >= 0:
		w.state = inString
	case w.state == inSequence && b >= '@':
		w.state = inText
		w.control(b)
	case w.state == inEscape && b >= '0', w.state == inString && b == '\a':
		w.state = inText
	default:
		w.sequence = append(w.sequence, b)
	}
}

// control acts on the sequences that move the cursor or erase. Colours and the rest are dropped.
func (w *Writer) control(final byte) {
	n, _ := strconv.Atoi(string(w.sequence))
	count := max(n, 1)
	switch final {
	case 'C':
		for range min(count, w.MaxGap) {
			w.text(' ')
		}
	case 'D':
		w.back(count)
	case 'G':
		w.returned = w.returned || count == 1
	case 'K':
		if n != 0 || w.returned {
			w.line = w.line[:0]
		}
	case 'A', 'B', 'E', 'F', 'H', 'd', 'f':
		if len(w.line) > 0 {
			w.endLine()
		}
	}
}

func (w *Writer) back(characters int) {
	for ; characters > 0 && len(w.line) > 0 && !w.returned; characters-- {
		_, size := utf8.DecodeLastRune(w.line)
		w.line = w.line[:len(w.line)-size]
	}
}

func (w *Writer) endLine() {
	w.send(w.line)
	_, _ = io.WriteString(w.Out, "\n")
	w.line, w.sent, w.returned, w.answer = w.line[:0], w.sent[:0], false, nil
}

// Typed notes an answer to a prompt. If it is not echoed, its line break is
// supplied: what follows "Password: " on the same line would be masked.
func (w *Writer) Typed(input string) {
	answer, _, entered := strings.Cut(strings.ReplaceAll(input, "\n", "\r"), "\r")
	if entered && bytes.HasSuffix(bytes.TrimRight(w.sent, " "), []byte(":")) {
		w.answer = []byte(answer + "\n")
	}
}

// Flush passes on the unfinished line, such as a prompt, in whole characters.
func (w *Writer) Flush() {
	end := len(w.line)
	for start := max(0, end-utf8.UTFMax+1); start < end; start++ {
		if !utf8.FullRune(w.line[start:]) {
			end = start
		}
	}
	w.send(w.line[:end])
}

// send passes on what is new in line, or all of it on a line of its own if it has been redrawn.
func (w *Writer) send(line []byte) {
	if bytes.HasPrefix(w.sent, line) {
		return
	}
	news, grew := bytes.CutPrefix(line, w.sent)
	unechoed := w.answer != nil && !bytes.HasPrefix(w.answer, news)
	if w.answer = nil; !grew || unechoed {
		_, _ = io.WriteString(w.Out, "\n")
	}
	_, _ = w.Out.Write(news)
	w.sent = append(w.sent[:0], line...)
}
