package masking

import (
	"bytes"
	"io"
	"io/fs"
	"slices"
)

// Writer masks a stream in bounded memory. Its output does not depend on how the
// stream is split into writes. It is not safe for concurrent use, and each stream,
// such as stdout and stderr, needs its own Writer.
//
// After an error from the underlying writer, every method returns that error.
type Writer struct {
	masker *Masker
	to     io.Writer
	stream stream
	err    error
}

// NewWriter returns a Writer that masks what it passes to w. Close it to pass
// on a last line that has no line break.
func (m *Masker) NewWriter(w io.Writer) *Writer { return &Writer{masker: m, to: w} }

// Write passes on every finished line and keeps the rest. After Close it
// returns [fs.ErrClosed].
func (w *Writer) Write(p []byte) (n int, err error) {
	st := &w.stream
	for chunk := range slices.Chunk(p, window) {
		if err := w.step(func() { st.feed(chunk) }); err != nil {
			break
		}
		n += len(chunk)
	}
	return n, w.err
}

// feed masks the lines that chunk finishes, and keeps the unfinished one in st.in.
func (st *stream) feed(chunk []byte) {
	if len(st.in) > 0 {
		end := bytes.IndexAny(chunk, "\r\n")
		if end < 0 {
			st.keep(chunk)
			return
		}
		st.in = append(st.in, chunk[:end]...)
		st.line(st.in)
		st.in, chunk = st.in[:0], chunk[end:]
	}
	st.keep(st.lines(chunk))
}

func (st *stream) keep(part []byte) {
	st.in = append(st.in, part...)
	if len(st.in) > window {
		st.in = append(st.in[:0], st.slide(st.in)...)
	}
}

// Flush passes on the unfinished line, such as a prompt or a progress bar,
// except for an ending that could still become a secret. Each call searches
// that line again, so flush when a reader is waiting and not after every byte.
func (w *Writer) Flush() error {
	return w.step(func() { w.stream.release(w.stream.in) })
}

// Close passes on all that is left. It does not close the underlying writer.
// Closing again does nothing.
func (w *Writer) Close() error {
	if w.masker == nil {
		return nil
	}
	if err := w.step(func() { w.stream.line(w.stream.in) }); err != nil {
		return err
	}
	*w = Writer{err: fs.ErrClosed}
	return nil
}

// step runs mask under the current configuration and passes on its output.
func (w *Writer) step(mask func()) error {
	if w.masker == nil {
		w.err = fs.ErrClosed
	}
	if w.err != nil {
		return w.err
	}
	st := &w.stream
	st.scope, st.out = w.masker.scope(), st.out[:0]
	mask()
	if len(st.out) > 0 {
		var n int
		if n, w.err = w.to.Write(st.out); w.err == nil && n < len(st.out) {
			w.err = io.ErrShortWrite
		}
	}
	return w.err
}
