package kube

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	// stampLayout has a fixed width, so that stamps can be compared as text.
	stampLayout = "2006-01-02T15:04:05.000000000Z"
	// minEntryBytes is a quarter of what containerd splits a line at. It is safe to count
	// too many entries: too few would pass the rest of a line for the start of the log.
	minEntryBytes = 4 << 10
	readBytes     = 32 << 10
)

type logLine struct {
	runtime.Line
	// at is zero if the line has no stamp.
	at time.Time
}

// lineReader reads a log whose lines the node has rejoined and given timestamps.
type lineReader struct {
	source *bufio.Reader
	// last is the last line that had a newline. Lines take turns in two buffers, so that it outlives the end.
	last    logLine
	buffers [2][]byte
}

func newLineReader(body io.Reader) *lineReader {
	return &lineReader{source: bufio.NewReaderSize(body, readBytes)}
}

// hasLine reports whether next would return without waiting.
func (r *lineReader) hasLine() bool {
	buffered, _ := r.source.Peek(r.source.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}

// next returns a line, which is valid until the next call. With an error, it has no newline and may be empty.
func (r *lineReader) next() (logLine, error) {
	text, size, err := r.buffers[0][:0], 0, bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) {
		var part []byte
		part, err = r.source.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		text, size = append(text, part[:min(len(part), runtime.MaxLineBytes-len(text))]...), size+len(part)
	}
	r.buffers = [2][]byte{r.buffers[1], text}
	line := parseLine(text)
	line.Entries = 1 + size/minEntryBytes
	if size > len(text) {
		line.Text = runtime.CutLine(line.Text)
	}
	if err == nil {
		r.last = line
	}
	return line, err
}

func parseLine(text []byte) logLine {
	stamp, rest, found := bytes.Cut(text, []byte(" "))
	var at time.Time
	if !found || at.UnmarshalText(stamp) != nil {
		return logLine{Line: runtime.Line{Text: text}}
	}
	if len(stamp) != len(stampLayout) || stamp[len(stamp)-1] != 'Z' { // the node may be in any time zone
		stamp = at.UTC().AppendFormat(nil, stampLayout)
	}
	return logLine{runtime.Line{Stamp: stamp, Text: rest}, at}
}
