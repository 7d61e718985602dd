package visible

import (
	"bytes"
	"slices"

	"github.com/hostmcp/hostmcp/masking"
)

// Line returns the visible text of one line of a log, which may be line itself.
//
// The line must be masked already, because what is dropped may be the key by which
// a secret is known. If anything is dropped, the rest is masked again, because
// the pieces on either side may join into a secret.
func Line(line []byte, masker *masking.Masker) []byte {
	line = bytes.TrimSuffix(line, []byte("\r"))
	if !slices.ContainsFunc(line, isControl) {
		return line
	}
	var text bytes.Buffer
	w := Writer{Out: &text, MaxGap: 1} // so that the text is never longer than the line
	_, _ = w.Write(line)
	w.send(w.line)
	return masker.Append(nil, bytes.ReplaceAll(text.Bytes(), []byte("\n"), []byte(" ")))
}

func isControl(b byte) bool { return b < ' ' && b != '\t' || b == 0x7f }
