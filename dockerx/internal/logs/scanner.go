package logs

import (
	"bytes"
	"errors"
	"io"

	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
)

const (
	// maxLineBytes bounds a rejoined line. The rest of a longer one is dropped.
	maxLineBytes = 16 << 20
	// cutMargin is how far back a cut line is trimmed, to the last space, so
	// that no half of a secret is left at its end.
	cutMargin = 4 << 10
	cutNotice = " [line cut at 16 MiB]"
	// minSplitBytes is less than Docker splits at. An entry with no newline
	// that is shorter than this is a last line that was never finished.
	minSplitBytes = 4 << 10
	maxStampBytes = len("2006-01-02T15:04:05.000000000+07:00")
)

// rawLine is a whole line, not yet masked.
type rawLine struct {
	stream      engine.Stream
	stamp, text []byte
	// entries is how many of the engine's entries it was joined from.
	entries int
	// doubtful is set if the line may have begun before the first entry read.
	doubtful bool
}

// scanner rejoins the entries into which the engine splits a long line, and
// removes the timestamps that it puts between them.
type scanner struct {
	frames     *engine.Frames
	terminal   bool
	stream     engine.Stream
	unread     []byte
	open       [2]openLine
	firstStamp []byte
	err        error

	// These are for Podman. If mayEndEarly, an unfinished last line is left out,
	// since it may stop inside a secret.
	unstamped, splitsAnywhere, mayEndEarly bool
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

func newScanner(source io.Reader, terminal bool) *scanner {
	return &scanner{frames: engine.NewFrames(source, terminal), terminal: terminal}
}

// drained reports whether next would have to wait for the engine.
func (s *scanner) drained() bool { return len(s.unread) == 0 && s.frames.Drained() }

// next returns a line that is valid until the next call.
func (s *scanner) next() (rawLine, error) {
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
		if !s.terminal {
			stamp, piece = cutStamp(piece)
		}
		if !s.splitsAnywhere && line.abandonedBefore(stamp) {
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
	line.text = append(line.text, piece[:min(len(piece), maxLineBytes-len(line.text))]...)
}

// leftover returns the lines that the log ended in the middle of, then the error.
func (s *scanner) leftover() (rawLine, error) {
	for stream := range s.open {
		if s.open[stream].started && errors.Is(s.err, io.EOF) && !s.mayEndEarly {
			return s.finish(engine.Stream(stream)), nil
		}
	}
	return rawLine{}, s.err
}

func (s *scanner) finish(stream engine.Stream) rawLine {
	open := &s.open[stream]
	line := rawLine{stream: stream, stamp: open.stamp, text: open.text, entries: open.entries}
	if s.terminal {
		line = s.rejoinTerminal(line)
	}
	if len(open.text) == maxLineBytes {
		keep := max(0, len(line.text)-cutMargin)
		keep += max(0, bytes.LastIndexAny(line.text[keep:], " \t"))
		line.text = append(line.text[:keep], cutNotice...)
	}
	// Every entry of a line carries the time of its first.
	line.doubtful = !open.notFirst && bytes.Compare(line.stamp, s.firstStamp) <= 0
	open.started, open.notFirst = false, true
	return line
}

// rejoinTerminal does for a terminal's log, which has no frames, what next does
// for others: only the repeated timestamp shows where a line was split.
func (s *scanner) rejoinTerminal(line rawLine) rawLine {
	if line.text = bytes.TrimSuffix(line.text, []byte("\r")); s.unstamped {
		return line
	}
	line.stamp, line.text = cutStamp(line.text)
	if line.entries = 1; s.firstStamp == nil {
		s.firstStamp = bytes.Clone(line.stamp)
	}
	if line.stamp != nil && len(line.text) >= minSplitBytes {
		repeated := append(bytes.Clone(line.stamp), ' ')
		line.entries += bytes.Count(line.text, repeated)
		line.text = bytes.ReplaceAll(line.text, repeated, nil)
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
