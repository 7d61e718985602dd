package hosttools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

const maxAnswerBytes = 80

// SyncOptions adjusts [Approver.Sync]. The zero value asks about everything.
type SyncOptions struct {
	// Yes answers yes to every question. Changes are still shown.
	Yes bool
}

// Sync shows each pending change on out, and reads one line from in about it:
// "y" or "yes" approves, "d" or "diff" shows it again, and anything else, or the
// end of in, skips it. It reads no further than the last answer.
func (a *Approver) Sync(in io.Reader, out io.Writer, options SyncOptions) error {
	all, err := a.compare()
	if err != nil {
		return err
	}
	if err := a.writeProject(); err != nil {
		return err
	}
	var done, skipped, refused, unchanged int
	for _, c := range all {
		switch c.state {
		case Approved:
			unchanged++
			continue
		case Refused:
			refused++
			fmt.Fprintf(out, "\nRefused %s\n", termsafe.Line(c.name+": "+c.problem().Error()))
			continue
		}
		yes, err := ask(c, in, out, options)
		if err != nil {
			return err
		}
		if !yes {
			skipped++
			fmt.Fprintf(out, "Skipped %s\n", c.name)
			continue
		}
		if err := a.Approve(c); err != nil {
			return err
		}
		done++
		if c.state == Deleted {
			fmt.Fprintf(out, "Withdrew %s\n", c.name)
		} else {
			fmt.Fprintf(out, "Approved %s\n", c.name)
		}
	}
	_, err = fmt.Fprintf(out, "\n%d applied, %d skipped, %d refused, %d up to date.\n", done, skipped, refused, unchanged)
	return err
}

func ask(c Change, in io.Reader, out io.Writer, options SyncOptions) (yes bool, err error) {
	kind := "script"
	if isHelper(c.name) {
		kind = "helper"
	}
	heading, review := "New", c.Review()
	// The question repeats the length, in case the start has scrolled out of sight.
	subject, size := c.name, len(c.Content())
	if c.staged != nil && len(c.staged.pins) > 0 {
		subject, size = c.name+" and "+phrase.Count(len(c.staged.pins), "pinned file"), size+pinnedBytes(c.staged.pins)
	}
	question := fmt.Sprintf("Approve %s (%d lines shown, %d bytes)?", subject, strings.Count(review, "\n"), size)
	switch c.state {
	case Changed:
		heading = "Changed"
	case Deleted:
		heading, question = "Deleted", fmt.Sprintf("%s is no longer staged. Withdraw its approval?", c.name)
	}
	for {
		// What could not be shown must not be approved.
		if _, err := fmt.Fprintf(out, "\n%s %s: %s\n%s%s [y/N] ", heading, kind, c.name, review, question); err != nil {
			return false, err
		}
		if options.Yes {
			fmt.Fprintln(out, "yes")
			return true, nil
		}
		answer, err := readAnswer(in)
		if answer != "d" && answer != "diff" {
			return answer == "y" || answer == "yes", err
		}
	}
}

// readAnswer reads a byte at a time, to leave what follows for the next reader of in.
func readAnswer(in io.Reader) (string, error) {
	var line []byte
	for next := make([]byte, 1); ; {
		_, err := io.ReadFull(in, next)
		if errors.Is(err, io.EOF) || err == nil && next[0] == '\n' {
			return string(bytes.ToLower(bytes.TrimSpace(line))), nil
		}
		if err != nil {
			return "", fmt.Errorf("reading the answer: %w", err)
		}
		if len(line) < maxAnswerBytes {
			line = append(line, next[0])
		}
	}
}
