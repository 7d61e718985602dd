package logs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
)

const (
	// maxHeadBytes bounds what is held while finding where a tail starts.
	maxHeadBytes = 4 << 20
	// lineOverhead is what holding a line costs beyond its text.
	lineOverhead = 128
	// keyLines is more than the lines of any private key.
	keyLines = 256
	// maxFetches lets a tail grow back over a line of maxLineBytes.
	maxFetches = 6
	// minKeyRun is less than the length of a key's line.
	minKeyRun = 40
)

// fetch is one response of the engine.
type fetch struct {
	io.Closer
	*scanner
	// head holds the lines that were read ahead, of which the first lead are
	// only context for the masker.
	head []rawLine
	lead int
}

func (s Source) fetch(ctx context.Context, q engine.LogQuery) (*fetch, error) {
	// With no frames, Podman's stamps within a line would look like the line's own text.
	q.NoStamps = s.Podman && s.Terminal
	body, err := s.Open(ctx, q)
	if err != nil {
		return nil, err
	}
	lines := newScanner(body, s.Terminal)
	lines.unstamped, lines.splitsAnywhere, lines.mayEndEarly = q.NoStamps, s.Podman, s.Podman && !q.Until.IsZero()
	return &fetch{Closer: body, scanner: lines}, nil
}

// openWindow asks for one entry more than the tail, which shows whether the log
// is longer. A tail may start inside a long line or a private key, where the
// masker would not know a secret for one: it then asks again from further back.
func (s Source) openWindow(ctx context.Context, w Window) (*fetch, error) {
	if w.Tail == All {
		return s.fetch(ctx, w.query(All))
	}
	for extra, attempt := 1, 1; ; extra, attempt = 2*extra+w.Tail+keyLines, attempt+1 {
		f, err := s.fetch(ctx, w.query(w.Tail+extra))
		if err != nil {
			return nil, err
		}
		if err := s.findLead(ctx, f, w, extra); err != nil {
			_ = f.Close()
			return nil, interrupted(ctx, err)
		}
		shown := f.head[f.lead:]
		midLine := slices.ContainsFunc(shown, func(line rawLine) bool { return line.doubtful })
		midKey := attempt == 1 && f.lead > 0 && startsLikeKey(shown)
		if !midLine && !midKey || attempt == maxFetches {
			return f, nil
		}
		_ = f.Close()
	}
}

func (s Source) findLead(ctx context.Context, f *fetch, w Window, extra int) error {
	f.head = make([]rawLine, 0, min(w.Tail+extra, keyLines))
	entries, whole, err := f.readAhead()
	if err != nil {
		return err
	}
	fromStart := entries < w.Tail+extra
	if whole {
		f.lead = max(0, len(f.head)-w.Tail)
	} else {
		// Too long to count, so compare its first entry with the log's.
		if fromStart, err = s.startsWith(ctx, w, f.firstStamp); err != nil {
			return err
		}
		for skipped := 0; !fromStart && f.lead < len(f.head); f.lead++ {
			if skipped += f.head[f.lead].entries; skipped > extra {
				break
			}
		}
	}
	for i := range f.head {
		f.head[i].doubtful = f.head[i].doubtful && !fromStart
	}
	return nil
}

// readAhead fills head, and reports whether that took the whole response.
func (f *fetch) readAhead() (entries int, whole bool, err error) {
	for size, full := 0, false; !full; {
		full = size >= maxHeadBytes // one read more, since a huge line may have been the last
		line, err := f.next()
		if errors.Is(err, io.EOF) {
			return entries, true, nil
		} else if err != nil {
			return 0, false, err
		}
		both := slices.Concat(line.stamp, line.text)
		line.stamp, line.text = both[:len(line.stamp)], both[len(line.stamp):]
		f.head = append(f.head, line)
		entries, size = entries+line.entries, size+len(both)+lineOverhead
	}
	return entries, false, nil
}

func (s Source) startsWith(ctx context.Context, w Window, stamp []byte) (bool, error) {
	f, err := s.fetch(ctx, w.query(All))
	if err != nil {
		return false, err
	}
	defer f.Close()
	if _, err := f.next(); err != nil {
		return false, err
	}
	return bytes.Equal(f.firstStamp, stamp), nil
}

// startsLikeKey looks at enough of each stream to pass a key's header lines.
func startsLikeKey(lines []rawLine) bool {
	var seen [2]int
	for _, line := range lines {
		if seen[line.stream]++; seen[line.stream] <= 4 && (hasBase64Run(line.text) || bytes.Contains(line.text, []byte("-----END"))) {
			return true
		}
	}
	return false
}

func hasBase64Run(text []byte) bool {
	run := 0
	for _, c := range text {
		if run++; ('a' > c || c > 'z') && ('A' > c || c > 'Z') && ('/' > c || c > '9') && c != '+' {
			run = 0
		}
		if run == minKeyRun {
			return true
		}
	}
	return false
}
