package hostexec

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/internal/text/visible"
	"github.com/hostmcp/hostmcp/masking"
)

const (
	// The end of a log is read in windows that grow from firstScanBytes to maxScanBytes.
	firstScanBytes = 16 << 10
	maxScanBytes   = 20 << 20
	// leadInBytes are masked before a window and not shown, so that the masker
	// sees the first line of a private key whose body is in the window.
	leadInBytes = 32 << 10
	// startBytes is the least even number that holds any BOM.
	startBytes = 4
	// Of a long line, this much is searched and this much is shown.
	maxSearchedLineBytes = 1 << 20
	maxShownLineBytes    = 8 << 10
)

// tail returns the last count lines of a log that contain grep after masking.
// complete is false if earlier matches may lie before the part that was searched.
func tail(ctx context.Context, log io.ReaderAt, size int64, count int, grep string, masker *masking.Masker) (lines []string, complete bool, err error) {
	for window := int64(firstScanBytes); ; window = min(window*8, maxScanBytes) {
		last := &lastLines{ctx: ctx, count: count, grep: []byte(grep), masker: masker, lines: []string{}}
		masked := textfile.Encoding{}.NewWriter(last, masker)
		from := max(size-window-leadInBytes, 0) &^ 1 // UTF-16 has two bytes to a unit
		var leadIn []byte
		var rest int64
		if from > 0 {
			// The file's start goes in front, because a BOM there decides how the window is decoded.
			if leadIn, err = io.ReadAll(io.MultiReader(io.NewSectionReader(log, 0, startBytes), io.NewSectionReader(log, from, leadInBytes))); err != nil {
				return nil, false, err
			}
			// Masking keeps the number of lines. The first of the window is only a part of one.
			last.skip = max(countLines(leadIn), countLines(leadIn[:min(len(leadIn), startBytes)])+1)
			rest = from + leadInBytes
		}
		if err = masked.Copy(io.MultiReader(bytes.NewReader(leadIn), io.NewSectionReader(log, rest, size-rest))); err != nil {
			return nil, false, err
		}
		if len(last.line) > 0 {
			last.endLine()
		}
		if complete = from == 0 || len(last.lines) == count; complete || window == maxScanBytes {
			return last.lines, complete, nil
		}
	}
}

func countLines(content []byte) int {
	return strings.Count(textfile.Encoding{}.Decode(string(content)), "\n")
}

// lastLines is a writer that keeps the last lines that match.
type lastLines struct {
	ctx         context.Context
	count, skip int
	grep        []byte
	masker      *masking.Masker
	line        []byte // so far
	lines       []string
}

func (l *lastLines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		// A crash or a truncation leaves a run of NULs that could fill the line. One is
		// kept, so that visible.Line masks again what lay on either side of it.
		nuls := len(text) - len(bytes.TrimLeft(text, "\x00"))
		text = text[max(nuls-1, 0):]
		l.line = append(l.line, text[:min(len(text), maxSearchedLineBytes-len(l.line))]...)
		if ended {
			l.endLine()
		}
	}
	return len(p), l.ctx.Err()
}

func (l *lastLines) endLine() {
	line := visible.Line(l.line, l.masker)
	l.line = l.line[:0]
	if l.skip--; l.skip >= 0 || !bytes.Contains(line, l.grep) {
		return
	}
	text := strings.ToValidUTF8(string(line), "\uFFFD")
	if len(text) > maxShownLineBytes {
		text = fit.Start(text, maxShownLineBytes) + " [rest of line cut]"
	}
	if l.lines = append(l.lines, text); len(l.lines) > l.count {
		l.lines = l.lines[1:]
	}
}
