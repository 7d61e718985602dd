// Package textfile tells text from binary data, in the same way for every back end.
package textfile

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// SampleBytes is how much of a file's start decides whether it is text.
const SampleBytes = 8 << 10

// IsBinary reports whether a file that starts with content is not text. It
// allows for text in an old encoding, in which some bytes are not UTF-8.
func IsBinary[Content string | []byte](content Content) bool {
	sample, odd := string(content[:min(len(content), SampleBytes)]), 0
	for _, r := range sample {
		if r == 0 {
			return true
		} else if r == utf8.RuneError || r < '\a' || r > '\r' && r < ' ' && r != '\x1b' {
			odd++
		}
	}
	return odd*10 > len(sample)*3
}

// IsUTF8 reports whether content is text that JSON and a diff carry unchanged.
func IsUTF8(content string) bool {
	return utf8.ValidString(content) && !strings.Contains(content, "\x00") && !IsBinary(content)
}

// Sniff says whether content is binary, and returns a reader of all of it.
func Sniff(content io.Reader) (all io.Reader, binary bool, err error) {
	buffered := bufio.NewReaderSize(content, SampleBytes)
	start, err := buffered.Peek(SampleBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, IsBinary(start), err
}
