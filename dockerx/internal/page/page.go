// Package page cuts a range of masked lines out of a text file, in bounded memory.
package page

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
)

// noticeBytes is room for the notice at the end of a page that was cut.
const noticeBytes = 112

var (
	// ErrBinary means that a file is not text.
	ErrBinary   = errors.New("it is a binary file, not text")
	errPageFull = errors.New("the page is full")
)

// Range selects lines of a file.
type Range struct {
	First int // from 1; 0 means 1
	Lines int // 0 means all
	Bytes int
}

// Mask writes a file's masked text to dst. The error may be [ErrBinary].
func Mask(dst io.Writer, content io.Reader, masker *masking.Masker) error {
	text, binary, err := textfile.Sniff(content)
	if err != nil {
		return err
	}
	if binary {
		return ErrBinary
	}
	masked := masker.NewWriter(dst)
	if _, err := io.Copy(masked, text); err != nil {
		return err
	}
	return masked.Close()
}

// Read masks content from its start, so that no offset lands inside a secret,
// and reads no further than the page needs.
func (r Range) Read(content io.Reader, masker *masking.Masker) (string, error) {
	r.First, r.Bytes = max(r.First, 1), max(r.Bytes, noticeBytes+utf8.UTFMax)
	p := &page{Range: r, line: 1}
	err := Mask(p, content, masker)
	switch {
	case err != nil && !errors.Is(err, errPageFull):
		return "", err
	case bytes.IndexByte(p.text, 0) >= 0:
		return "", ErrBinary
	}
	return p.String(), nil
}

// page keeps its range of the text written to it, and one byte more.
type page struct {
	Range
	line int // of the next byte
	text []byte
}

func (p *page) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if p.line >= p.First {
			p.text = append(p.text, line[:min(len(line), p.Bytes+1-len(p.text))]...)
		}
		if line[len(line)-1] == '\n' {
			p.line++
		}
		if len(p.text) > p.Bytes || p.Lines > 0 && p.line-p.First >= p.Lines {
			return 0, errPageFull
		}
	}
	return len(data), nil
}

func (p *page) String() string {
	if len(p.text) <= p.Bytes {
		return string(p.text)
	}
	kept := p.text[:p.Bytes-noticeBytes]
	if end := bytes.LastIndexByte(kept, '\n'); end >= 0 {
		next := p.First + bytes.Count(kept, []byte("\n"))
		return fmt.Sprintf("%s[The rest was cut at the size limit. Continue with offset=%d.]", kept[:end+1], next)
	}
	return fmt.Sprintf("%s\n[This line was cut at the size limit. Raise max_bytes, or go on with offset=%d.]", fit.Start(string(p.text), len(kept)), p.First+1)
}
