package hosttools

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	// A spool keeps this much of a stream's start on disk, and at least this
	// much of its end in memory.
	maxSpooledBytes = 64 << 20
	spoolEndBytes   = 512 << 10
)

// spool holds one output stream until its script ends. Small output never
// touches the disk. Writes do not fail, so that a full disk stops no script.
type spool struct {
	start      *os.File
	startBytes int64
	end        []byte
	size       int64 // of all that was written
	err        error
}

func (s *spool) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if s.end = append(s.end, p...); len(s.end) > 2*spoolEndBytes {
		older := len(s.end) - spoolEndBytes
		s.store(s.end[:older])
		s.end = append(s.end[:0], s.end[older:]...)
	}
	return len(p), nil
}

func (s *spool) store(p []byte) {
	if s.start == nil && s.err == nil {
		if s.start, s.err = os.CreateTemp("", "hostmcp-output-"); s.err == nil {
			_ = os.Remove(s.start.Name()) // so that a crash leaves nothing; Windows refuses until discard
		}
	}
	if s.err == nil {
		var n int
		n, s.err = s.start.Write(p[:min(int64(len(p)), maxSpooledBytes-s.startBytes)])
		s.startBytes += int64(n)
	}
}

func (s *spool) reader() io.Reader {
	if s.start == nil {
		return bytes.NewReader(s.end)
	}
	var gap string
	if dropped := s.size - s.startBytes - int64(len(s.end)); dropped > 0 {
		gap = fmt.Sprintf("\n[%d bytes dropped here; the start and the end are kept]\n", dropped)
	}
	return io.MultiReader(io.NewSectionReader(s.start, 0, s.startBytes), strings.NewReader(gap), bytes.NewReader(s.end))
}

func (s *spool) discard() {
	if s.start != nil {
		_ = s.start.Close()
		_ = os.Remove(s.start.Name())
	}
	s.end = nil
}
