package logs

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/text/visible"
	"github.com/hostmcp/hostmcp/masking"
)

// batchBytes is how much is masked at once: the masker is fastest on long input.
const batchBytes = 64 << 10

// maskedLines masks each stream as the container wrote it, with no timestamps
// and none of the other stream's lines in between, and then restores both.
// This relies on masking never changing the number of lines.
type maskedLines struct {
	masker       *masking.Masker
	keepControls bool
	confirm      func() error // may be nil
	use          func(Line) error
	streams      [2]maskedStream
	waiting      []waitingLine
	stamps       []byte // of the waiting lines, end to end
	scratch      []byte
}

type maskedStream struct {
	plain  []byte
	writer *masking.Writer
	masked bytes.Buffer
}

type waitingLine struct {
	stream    runtime.Stream
	stampSize int
	shown     bool
}

// expect makes room for lines that are about to be added, up to a batch.
func (m *maskedLines) expect(lines []runtime.Line) {
	var text [2]int
	var stamps, count int
	for _, line := range lines {
		if text[0]+text[1]+stamps+len(line.Text) > batchBytes {
			break
		}
		text[line.Stream] += len(line.Text) + 1
		stamps, count = stamps+len(line.Stamp), count+1
	}
	for i, size := range text {
		m.streams[i].plain = slices.Grow(m.streams[i].plain, size)
	}
	m.stamps, m.waiting = slices.Grow(m.stamps, stamps), slices.Grow(m.waiting, count)
}

// add takes a line. One that is not shown is still context for those after it.
func (m *maskedLines) add(line runtime.Line, shown bool) error {
	s := &m.streams[line.Stream]
	s.plain = append(append(s.plain, line.Text...), '\n')
	m.stamps = append(m.stamps, line.Stamp...)
	m.waiting = append(m.waiting, waitingLine{line.Stream, len(line.Stamp), shown})
	if len(s.plain)+len(m.stamps) < batchBytes {
		return nil
	}
	return m.flush()
}

func (m *maskedLines) flush() error { return m.maskBatch((*masking.Writer).Flush) }

func (m *maskedLines) close() error {
	if err := m.maskBatch((*masking.Writer).Close); err != nil {
		return err
	}
	if len(m.waiting) > 0 {
		return errors.New("masking lost a line of the log")
	}
	return nil
}

func (m *maskedLines) maskBatch(release func(*masking.Writer) error) error {
	if m.confirm != nil {
		if err := m.confirm(); err != nil {
			return err
		}
	}
	for i := range m.streams {
		s := &m.streams[i]
		if s.writer == nil {
			if len(s.plain) == 0 {
				continue
			}
			s.writer = m.masker.NewWriter(&s.masked)
		}
		_, err := s.writer.Write(s.plain)
		if err := errors.Join(err, release(s.writer)); err != nil {
			return err
		}
		s.plain = s.plain[:0]
	}
	return m.deliver()
}

func (m *maskedLines) deliver() error {
	waiting, stamps := m.waiting, m.stamps
	for ; len(waiting) > 0; waiting = waiting[1:] {
		line := waiting[0]
		masked := &m.streams[line.stream].masked
		end := bytes.IndexByte(masked.Bytes(), '\n')
		if end < 0 {
			break // the masker is holding it back
		}
		stamp, text := stamps[:line.stampSize], masked.Next(end + 1)[:end]
		stamps = stamps[line.stampSize:]
		if !line.shown {
			continue
		}
		if !m.keepControls {
			text = visible.Line(text, m.masker)
		}
		m.scratch = append(m.scratch[:0], stamp...)
		if len(stamp) > 0 {
			m.scratch = append(m.scratch, ' ')
		}
		start := len(m.scratch)
		m.scratch = append(m.scratch, text...)
		if err := m.use(Line{m.scratch, start}); err != nil {
			return err
		}
	}
	m.waiting, m.stamps = append(m.waiting[:0], waiting...), append(m.stamps[:0], stamps...)
	return nil
}
