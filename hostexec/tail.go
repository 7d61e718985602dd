package hostexec

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/masking"
)

const (
	// The end of a log is read in windows that grow from firstScanBytes to maxScanBytes.
	firstScanBytes = 16 << 10
	maxScanBytes   = 20 << 20
	// leadInBytes are masked before a window and not shown, so that the masker
	// sees the first line of a private key whose body is in the window.
	leadInBytes = 32 << 10
	// Of a long line, this much is searched and this much is shown.
	maxSearchedLineBytes = 1 << 20
	maxShownLineBytes    = 8 << 10
)

// tail returns the last count lines of a log that contain grep after masking.
// complete is false if earlier matches may lie before the part that was searched.
func tail(ctx context.Context, log io.ReaderAt, size int64, count int, grep string, masker *masking.Masker) (lines []string, complete bool, err error) {
	for window := int64(firstScanBytes); ; window = min(window*8, maxScanBytes) {
		last := &lastLines{ctx: ctx, count: count, grep: []byte(grep), lines: []string{}}
		masked := masker.NewWriter(last)
		from := max(size-window-leadInBytes, 0)
		var leadIn []byte
		if from > 0 {
			if leadIn, err = io.ReadAll(io.NewSectionReader(log, from, leadInBytes)); err != nil {
				return nil, false, err
			}
			last.skip = max(bytes.Count(leadIn, []byte("\n")), 1) // masking keeps the number of lines
		}
		rest := from + int64(len(leadIn))
		if _, err = io.Copy(masked, io.MultiReader(bytes.NewReader(leadIn), io.NewSectionReader(log, rest, size-rest))); err != nil {
			return nil, false, err
		}
		if err = masked.Close(); err != nil {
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

// lastLines is a writer that keeps the last lines that match.
type lastLines struct {
	ctx         context.Context
	count, skip int
	grep        []byte
	line        []byte // so far
	lines       []string
}

func (l *lastLines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		l.line = append(l.line, text[:min(len(text), maxSearchedLineBytes-len(l.line))]...)
		if ended {
			l.endLine()
		}
	}
	return len(p), l.ctx.Err()
}

func (l *lastLines) endLine() {
	line := bytes.TrimSuffix(l.line, []byte("\r"))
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
