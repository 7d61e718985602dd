package workspace

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func TestAFrozenFileGivesItsBytesOrFails(t *testing.T) {
	freeze := func(data []byte) (*io.SectionReader, string) {
		content, fingerprint, err := Freeze(t.Context(), bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		return content, fingerprint
	}
	for _, size := range []int{0, 1, 100} {
		data := bytes.Repeat([]byte("x"), size)
		content, _ := freeze(data)
		if err := iotest.TestReader(content, data); err != nil {
			t.Error(err)
		}
	}
	for _, size := range []int{2 * blockBytes, 2*blockBytes + 1} {
		data := bytes.Repeat([]byte("abc"), size)[:size]
		content, before := freeze(data)
		if got, err := io.ReadAll(content); err != nil || !bytes.Equal(got, data) {
			t.Errorf("read %d of %d bytes: %v", len(got), size, err)
		}
		data[blockBytes] = '!'
		if got, err := io.ReadAll(io.NewSectionReader(content, 0, content.Size())); !errors.Is(err, ErrEdited) || len(got) != blockBytes {
			t.Errorf("read %d bytes of an edited file: %v", len(got), err)
		}
		if _, after := freeze(data); after == before {
			t.Error("an edit left the fingerprint as it was")
		}
	}
	if _, _, err := Freeze(t.Context(), bytes.NewReader([]byte("cut")), 4); !errors.Is(err, ErrEdited) {
		t.Errorf("a file that was cut short gave %v", err)
	}
}
