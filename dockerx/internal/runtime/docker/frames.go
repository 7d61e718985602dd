package docker

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	frameHeaderSize = 8
	// frameBufferSize is the largest payload returned at once. It holds a log
	// entry whole, since the engine splits lines at 16 KiB.
	frameBufferSize = 32 << 10
)

// frameReader reads the output of a log or an exec, which the engine multiplexes
// unless it comes from a terminal.
type frameReader struct {
	source    *bufio.Reader
	terminal  bool
	kind      byte
	remaining int
}

// newFrameReader reads source, which is unframed if it comes from a terminal.
func newFrameReader(source io.Reader, terminal bool) *frameReader {
	return &frameReader{source: bufio.NewReaderSize(source, frameBufferSize), terminal: terminal}
}

// Next returns the next piece of output, which is valid until the next call.
// The error is [io.EOF] only at the end of a whole frame.
func (f *frameReader) Next() (runtime.Stream, []byte, error) {
	if f.terminal {
		if _, err := f.source.Peek(1); err != nil {
			return runtime.Stdout, nil, err
		}
		payload, err := f.take(f.source.Buffered())
		return runtime.Stdout, payload, err
	}
	for f.remaining == 0 {
		if _, err := f.source.Peek(1); err != nil {
			return runtime.Stdout, nil, err
		}
		header, err := f.take(frameHeaderSize)
		if err != nil {
			return runtime.Stdout, nil, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if header[0] > 3 || size > 1<<30 {
			return runtime.Stdout, nil, errors.New("the engine sent output that is not framed")
		}
		f.kind, f.remaining = header[0], int(size)
	}
	payload, err := f.take(min(f.remaining, frameBufferSize))
	f.remaining -= len(payload)
	switch {
	case err != nil:
		return runtime.Stdout, nil, err
	case f.kind == 3:
		return runtime.Stdout, nil, fmt.Errorf("the engine reports: %.500s", payload)
	case f.kind == 2:
		return runtime.Stderr, payload, nil
	default:
		return runtime.Stdout, payload, nil
	}
}

// Drained reports whether Next would have to wait for the engine.
func (f *frameReader) Drained() bool { return f.source.Buffered() == 0 }

func (f *frameReader) take(n int) ([]byte, error) {
	data, err := f.source.Peek(n)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}
	_, err = f.source.Discard(n)
	return data, err
}
