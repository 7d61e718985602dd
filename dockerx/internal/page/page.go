// Package page cuts a range of masked lines out of a text file, in bounded memory.
package page

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
)

const (
	// noticeBytes is room for the notice at the end of a page that was cut.
	noticeBytes = 112
	minBytes    = noticeBytes + utf8.UTFMax
)

var errPageFull = errors.New("the page is full")

// Range selects lines of a file.
type Range struct {
	First int // from 1; 0 means 1
	Lines int // 0 means all
	Bytes int
	// Encoding is the file's, unless it has a BOM.
	Encoding textfile.Encoding
}

// Read masks content from its start, so that no offset lands inside a secret,
// and reads no further than the page needs. The error may be [textfile.ErrBinary].
func (r Range) Read(content io.Reader, masker *masking.Masker) (string, error) {
	file, err := r.Encoding.Open(content)
	if err != nil {
		return "", err
	}
	if file.Binary {
		return "", textfile.ErrBinary
	}
	r.First, r.Bytes = max(r.First, 1), max(r.Bytes, minBytes)
	p := &page{Range: r, line: 1}
	masked := file.Encoding.NewWriter(p, masker)
	if err := masked.Copy(file.Content); err != nil && !errors.Is(err, errPageFull) {
		return "", err
	}
	shown := fit.Start(string(p.text), p.Bytes)
	if textfile.HasStrayNUL(strings.TrimRight(shown, "\x00")) { // the page may end inside a run
		return "", textfile.ErrBinary
	}
	note := masked.Note(shown)
	if r.First == 1 {
		note = strings.TrimSpace(file.Note() + " " + note)
	}
	if note != "" {
		note = "\n[" + note + "]"
		p.text, p.Bytes = []byte(textfile.Repair(string(p.text))), max(p.Bytes-len(note), minBytes)
	}
	return p.String() + note, nil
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
