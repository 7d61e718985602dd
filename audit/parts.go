package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

// A part is one file of a log, up to the size that it had when opened.
type part struct {
	file *os.File
	size int64
}

// parts are the files of a log, oldest first.
type parts []part

// snapshot opens a log's files under the lock, so that no write is half done. A
// copy of a log has no lock file, and is opened without one.
func snapshot(path string) (parts, error) {
	writeLock := privatefile.ExistingLock(companion(path, "lock"))
	err := writeLock.Shared(time.Now().Add(privatefile.LockWait))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	defer writeLock.Release()
	return openParts(path)
}

func openParts(path string) (parts, error) {
	numbers, err := rotations(path)
	if err != nil {
		return nil, err
	}
	slices.Reverse(numbers)
	var all parts
	for _, n := range append(numbers, 0) {
		p, err := openPart(rotated(path, n))
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

func openPart(path string) (part, error) {
	info, err := os.Stat(path)
	if err != nil {
		return part{}, err
	}
	if !info.Mode().IsRegular() {
		return part{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return part{file, info.Size()}, err
}

func (all parts) close() {
	for _, p := range all {
		p.file.Close()
	}
}

// A line is valid until the next one is read.
type line struct {
	text  []byte // without the newline
	ended bool   // the line ends in a newline
	size  int64  // bytes in the file
}

// lines yields the lines starting at offset. A line that is too long to be a
// record is yielded in pieces.
func (p part) lines(offset int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		size := p.size - offset
		reader := bufio.NewReaderSize(io.NewSectionReader(p.file, offset, size), int(min(size+1, maxLineBytes)))
		for {
			data, err := reader.ReadSlice('\n')
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
				yield(line{}, err)
				return
			}
			text, ended := bytes.CutSuffix(data, []byte{'\n'})
			if len(data) == 0 || !yield(line{text, ended, int64(len(data))}, nil) {
				return
			}
		}
	}
}
