package logs

import (
	"bytes"
	"fmt"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

// Newest keeps the last lines that fit in MaxBytes and MaxLines.
type Newest struct {
	MaxBytes int
	// MaxLines may be [All].
	MaxLines int

	text  bytes.Buffer
	lines int
	// lost counts the lines given up for size that MaxLines still has room for.
	lost int
}

// Add keeps a line. Of one that alone is too long, it keeps the two ends.
func (n *Newest) Add(line Line) error {
	n.text.Write(abridge(line.Bytes, n.MaxBytes-1))
	n.text.WriteByte('\n')
	n.lines++
	for ; n.text.Len() > n.MaxBytes; n.lost++ {
		n.dropOldest()
	}
	if n.MaxLines != All {
		if n.lines > n.MaxLines {
			n.dropOldest()
		}
		n.lost = min(n.lost, n.MaxLines-n.lines)
	}
	return nil
}

func (n *Newest) dropOldest() {
	n.text.Next(bytes.IndexByte(n.text.Bytes(), '\n') + 1)
	n.lines--
}

// Text returns the kept lines, each with its newline.
func (n *Newest) Text() string { return n.text.String() }

// Overflowed reports whether MaxBytes cost a line that MaxLines would keep.
func (n *Newest) Overflowed() bool { return n.lost > 0 }

// noticeBytes is room for the notice of a cut.
const noticeBytes = len(" [... 99999999 bytes cut ...] ")

func abridge(line []byte, limit int) []byte {
	if len(line) <= limit {
		return line
	}
	half := max(0, limit-noticeBytes) / 2
	text := string(line)
	head, tail := fit.Start(text, half), fit.End(text, half)
	return fmt.Appendf(nil, "%s [... %d bytes cut ...] %s", head, len(line)-len(head)-len(tail), tail)
}
