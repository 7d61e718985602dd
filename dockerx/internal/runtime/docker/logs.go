package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	// minSplitBytes is less than Docker splits at. An entry with no newline
	// that is shorter than this is a last line that was never finished.
	minSplitBytes = 4 << 10
	maxStampBytes = len("2006-01-02T15:04:05.000000000+07:00")
)

// Logs implements [runtime.Runtime].
func (e *Engine) Logs(ctx context.Context, target *runtime.Container, q runtime.LogQuery) (runtime.Log, error) {
	format := LogFormat{Terminal: target.TTY, Podman: !target.SeekableLog} // see traits
	options := container.LogsOptions{
		ShowStdout: true, ShowStderr: true, Timestamps: format.Stamped(), Follow: q.Follow,
		Tail: "all", Since: unixTime(q.Since), Until: unixTime(q.Until),
	}
	if q.Tail >= 0 {
		options.Tail = strconv.Itoa(q.Tail)
	}
	return query(ctx, e, func(c *connection) (runtime.Log, error) {
		body, err := c.ContainerLogs(ctx, target.ID, options)
		if err != nil {
			return nil, err
		}
		return format.Decode(body, q), nil
	})
}

func unixTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	// The engine reads 0 as "no limit", and nothing was logged before 1970.
	return fmt.Sprintf("%d.%09d", max(t.Unix(), 1), t.Nanosecond())
}

// LogFormat says how the engine sends a container's log.
type LogFormat struct{ Terminal, Podman bool }

// Stamped reports whether to ask for timestamps. A terminal's log has no frames,
// so those that Podman puts inside a line would look like the line's own text.
func (f LogFormat) Stamped() bool { return !f.Podman || !f.Terminal }

// Decode reads the engine's response to q.
func (f LogFormat) Decode(body io.ReadCloser, q runtime.LogQuery) runtime.Log {
	return &scanner{Closer: body, format: f, frames: newFrameReader(body, f.Terminal), dropUnfinished: f.Podman && !q.Until.IsZero()}
}

// scanner rejoins the entries into which the engine splits a long line, and
// removes the timestamps that it puts between them.
type scanner struct {
	io.Closer
	format     LogFormat
	frames     *frameReader
	stream     runtime.Stream
	unread     []byte
	open       [2]openLine
	firstStamp []byte
	err        error

	// dropUnfinished leaves out a last line that has no newline. Podman's "until"
	// can end a log in the middle of a line, and so in the middle of a secret.
	dropUnfinished bool
}

// openLine is the line that one stream is in the middle of.
type openLine struct {
	stamp, text []byte
	entries     int
	lastEntry   int // its size
	started     bool
	notFirst    bool
}

// abandonedBefore reports whether an entry with this stamp starts a new line,
// though the last one had no newline.
func (l *openLine) abandonedBefore(stamp []byte) bool {
	return l.started && l.lastEntry < minSplitBytes && stamp != nil && !bytes.Equal(stamp, l.stamp)
}

func (s *scanner) FirstStamp() []byte { return s.firstStamp }

func (s *scanner) Drained() bool { return len(s.unread) == 0 && s.frames.Drained() }

func (s *scanner) Next() (runtime.Line, error) {
	for {
		if len(s.unread) == 0 && s.err == nil {
			s.stream, s.unread, s.err = s.frames.Next()
		}
		if s.err != nil {
			return s.leftover()
		}
		piece, rest, ended := bytes.Cut(s.unread, []byte("\n"))
		line := &s.open[s.stream]
		var stamp []byte
		if !s.format.Terminal {
			stamp, piece = cutStamp(piece)
		}
		if !s.format.Podman && line.abandonedBefore(stamp) {
			return s.finish(s.stream), nil
		}
		s.unread = rest
		s.add(line, stamp, piece)
		if ended {
			return s.finish(s.stream), nil
		}
	}
}

func (s *scanner) add(line *openLine, stamp, piece []byte) {
	if !line.started {
		*line = openLine{stamp: append(line.stamp[:0], stamp...), text: line.text[:0], started: true, notFirst: line.notFirst}
	}
	if stamp != nil {
		line.entries, line.lastEntry = line.entries+1, 0
		if s.firstStamp == nil {
			s.firstStamp = bytes.Clone(stamp)
		}
	}
	line.lastEntry += len(piece)
	line.text = append(line.text, piece[:min(len(piece), runtime.MaxLineBytes-len(line.text))]...)
}

// leftover returns the lines that the log ended in the middle of, then the error.
func (s *scanner) leftover() (runtime.Line, error) {
	for stream := range s.open {
		if s.open[stream].started && errors.Is(s.err, io.EOF) && !s.dropUnfinished {
			return s.finish(runtime.Stream(stream)), nil
		}
	}
	return runtime.Line{}, s.err
}

func (s *scanner) finish(stream runtime.Stream) runtime.Line {
	open := &s.open[stream]
	line := runtime.Line{Stream: stream, Stamp: open.stamp, Text: open.text, Entries: open.entries}
	if s.format.Terminal {
		line = s.rejoinTerminal(line)
	}
	if len(open.text) == runtime.MaxLineBytes {
		line.Text = runtime.CutLine(line.Text)
	}
	// Every entry of a line carries the time of its first.
	line.Partial = !open.notFirst && bytes.Compare(line.Stamp, s.firstStamp) <= 0
	open.started, open.notFirst = false, true
	return line
}

// rejoinTerminal does for a terminal's log, which has no frames, what Next does
// for others: only the repeated timestamp shows where a line was split.
func (s *scanner) rejoinTerminal(line runtime.Line) runtime.Line {
	line.Text = bytes.TrimSuffix(line.Text, []byte("\r"))
	if !s.format.Stamped() {
		return line
	}
	line.Stamp, line.Text = cutStamp(line.Text)
	line.Entries = 1
	if s.firstStamp == nil {
		s.firstStamp = bytes.Clone(line.Stamp)
	}
	if line.Stamp != nil && len(line.Text) >= minSplitBytes {
		repeated := append(bytes.Clone(line.Stamp), ' ')
		line.Entries += bytes.Count(line.Text, repeated)
		line.Text = bytes.ReplaceAll(line.Text, repeated, nil)
	}
	return line
}

// cutStamp splits off a leading timestamp. The stamp is nil if there is none.
func cutStamp(entry []byte) (stamp, text []byte) {
	end := bytes.IndexByte(entry[:min(len(entry), maxStampBytes+1)], ' ')
	if end < len("2006-01-02T15:04:05Z") || entry[4] != '-' || entry[10] != 'T' || entry[13] != ':' {
		return nil, entry
	}
	return entry[:end], entry[end+1:]
}
