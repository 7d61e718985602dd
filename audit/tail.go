package audit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

// A writer searches this far back for the last record: first the usual size, then up to the maximum.
const (
	usualTailBytes = 4 << 10
	maxTailBytes   = 4 * maxLineBytes
)

// A head is the last record of a log. The zero head is that of an empty one.
type head struct {
	seq        uint64
	hash       string
	line       []byte // with its newline
	startsFile bool   // it is the log_rotated record that starts a file
}

func newHead(seq uint64, text []byte, startsFile bool) head {
	return head{seq: seq, hash: hashOf(text), line: slices.Concat(text, []byte{'\n'}), startsFile: startsFile}
}

// A tail is the end of the log, as a writer finds it while it holds the lock.
type tail struct {
	file      *os.File
	size      int64
	head      head
	torn      []byte // the lines after head, each with a newline
	midLine   bool   // the file does not end in a newline
	noRecords bool   // the file holds no record
}

// next returns the link of the record to be written.
func (t *tail) next() link {
	l := link{Seq: t.head.seq + 1, Prev: t.head.hash}
	if t.head.seq == 0 {
		l.Prev = noHash
	}
	if len(t.torn) > 0 {
		l.Torn = hashOf(t.torn)
	}
	return l
}

func (t *tail) close() error {
	file := t.file
	if file == nil {
		return nil
	}
	t.file = nil
	return file.Close()
}

// load opens the log and finds its end.
func (f *File) load(t *tail) error {
	if err := t.close(); err != nil {
		return err
	}
	file, info, err := privatefile.Open(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	*t = tail{file: file, size: info.Size()}
	if t.endsWith(f.head.line) {
		t.head = f.head
		return nil
	}
	if err := t.scan(); err != nil {
		return err
	}
	if t.noRecords {
		if err := t.scanRotated(f.path); err != nil {
			return err
		}
	}
	// If records that this process saw are gone or changed, continue from the last one
	// it saw. That leaves a break in the chain, which Verify reports.
	if t.head.seq <= f.head.seq {
		t.head = f.head
	}
	f.head = t.head
	return nil
}

func (t *tail) endsWith(line []byte) bool {
	if len(line) == 0 || int64(len(line)) > t.size {
		return false
	}
	end := make([]byte, len(line))
	_, err := t.file.ReadAt(end, t.size-int64(len(end)))
	return err == nil && bytes.Equal(end, line)
}

// scan reads backwards to the file's last record.
func (t *tail) scan() error {
	for window := int64(usualTailBytes); window <= maxTailBytes; window *= 4 {
		data := make([]byte, min(window, t.size))
		whole := int64(len(data)) == t.size
		if _, err := t.file.ReadAt(data, t.size-int64(len(data))); err != nil {
			return err
		}
		t.midLine = len(data) > 0 && data[len(data)-1] != '\n'
		if t.midLine {
			data = append(data, '\n')
		}
		for end := len(data); end > 0; {
			start := bytes.LastIndexByte(data[:end-1], '\n') + 1
			if start == 0 && !whole {
				break
			}
			text := data[start : end-1]
			if l, err := parseLink(text); err == nil {
				t.head, t.torn = newHead(l.Seq, text, l.Oldest != 0), data[end:]
				return nil
			} else if !errors.Is(err, errNotRecord) {
				return fmt.Errorf("%s: %w", t.file.Name(), err)
			}
			end = start
		}
		if whole {
			t.torn, t.noRecords = data, true
			return nil
		}
	}
	return fmt.Errorf("%s has no record in its last 4 MiB: move it away, or use another path", t.file.Name())
}

// scanRotated looks for the last record in the rotated files of path.
func (t *tail) scanRotated(path string) error {
	numbers, err := rotations(path)
	if err != nil {
		return err
	}
	for _, n := range numbers {
		older, err := tailOf(rotated(path, n))
		if err != nil {
			return err
		}
		t.head, t.torn = older.head, slices.Concat(older.torn, t.torn)
		if !older.noRecords {
			break
		}
	}
	return nil
}

func tailOf(path string) (tail, error) {
	file, info, err := privatefile.Open(path, os.O_RDONLY)
	if err != nil {
		return tail{}, err
	}
	t := tail{file: file, size: info.Size()}
	err = errors.Join(t.scan(), t.close())
	return t, err
}
