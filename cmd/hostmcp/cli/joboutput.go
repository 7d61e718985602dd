package cli

import (
	"io"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// jobOutput writes a job's chunks to their streams. Until holdUntil it keeps up
// to a page of them back, so that a note can go first.
type jobOutput struct {
	stdout, stderr *screen
	holdUntil      time.Time
	held           []gate.Chunk
	heldBytes      int
	released       bool
	midLine        bool // on stdout
}

func newJobOutput(stdout, stderr io.Writer) *jobOutput {
	return &jobOutput{stdout: newScreen(stdout), stderr: newScreen(stderr)}
}

// write returns the size of the chunks.
func (o *jobOutput) write(chunks []gate.Chunk) (size int, _ error) {
	for _, chunk := range chunks {
		size += len(chunk.Text)
	}
	o.held, o.heldBytes = append(o.held, chunks...), o.heldBytes+size
	if o.released || o.heldBytes > pageBytes {
		return size, o.release()
	}
	return size, nil
}

// release writes what is held, and ends the holding.
func (o *jobOutput) release() error {
	chunks := o.held
	o.held, o.heldBytes, o.released = nil, 0, true
	for _, chunk := range chunks {
		to := o.stderr
		if chunk.Stream == "stdout" {
			to, o.midLine = o.stdout, !strings.HasSuffix(chunk.Text, "\n")
		}
		if err := to.write(chunk.Text); err != nil {
			return err
		}
	}
	return nil
}

// finish writes note on a line of its own, and then whatever is still held.
func (o *jobOutput) finish(note string) error {
	defer o.stderr.finish()
	defer o.stdout.finish()
	if o.midLine && note != "" {
		note = "\n" + note
	}
	if err := o.stdout.write(note); err != nil {
		return err
	}
	return o.release()
}

// The escape sequences that only set a colour or clear a line, and their beginnings.
var (
	harmlessEscape   = regexp.MustCompile(`^\x1b\[[0-9;:]{0,64}[mK]`)
	unfinishedEscape = regexp.MustCompile(`^\x1b(\[[0-9;:]{0,64})?$`)
)

// screen passes a program's text on. A pipe or file gets it as it is. A terminal
// gets its colours and progress lines, but no other control of it, such as of the
// clipboard, the title or earlier lines.
type screen struct {
	out      io.Writer
	terminal bool
	coloured bool
	partial  string // of an escape sequence
}

func newScreen(out io.Writer) *screen { return &screen{out: out, terminal: isTerminal(out)} }

func (s *screen) write(text string) error {
	if s.terminal {
		text = s.tame(text)
	}
	if text == "" {
		return nil
	}
	_, err := io.WriteString(s.out, text)
	return err
}

func (s *screen) tame(text string) string {
	text, s.partial = s.partial+text, ""
	var out strings.Builder
	for {
		at := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\n\t\r\b", r) })
		if at < 0 {
			return out.String() + text
		}
		out.WriteString(text[:at])
		text = text[at:]
		if unfinishedEscape.MatchString(text) {
			s.partial = text
			return out.String()
		}
		next := harmlessEscape.FindString(text)
		if next != "" {
			s.coloured = true
			out.WriteString(next)
		} else {
			control, _ := utf8.DecodeRuneInString(text)
			next = string(control)
			out.WriteString(termsafe.Line(next))
		}
		text = text[len(next):]
	}
}

// finish leaves the terminal in its own colours.
func (s *screen) finish() {
	rest := termsafe.Line(s.partial)
	if s.coloured {
		rest += "\x1b[0m"
	}
	if s.partial, s.coloured = "", false; rest != "" {
		_, _ = io.WriteString(s.out, rest) // only to a terminal
	}
}
