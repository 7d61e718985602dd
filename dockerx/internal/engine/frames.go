package engine

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Stream names one of a process's two outputs.
type Stream int

// The streams. A terminal has only Stdout.
const (
	Stdout Stream = iota
	Stderr
)

const (
	frameHeaderSize = 8
	// frameBufferSize is the largest payload returned at once. It holds a log
	// entry whole, since the engine splits lines at 16 KiB.
	frameBufferSize = 32 << 10
)

// Frames reads the output of a log or an exec, which the engine multiplexes
// unless it comes from a terminal.
type Frames struct {
	source    *bufio.Reader
	terminal  bool
	kind      byte
	remaining int
}

// NewFrames reads source, which is unframed if it comes from a terminal.
func NewFrames(source io.Reader, terminal bool) *Frames {
	return &Frames{source: bufio.NewReaderSize(source, frameBufferSize), terminal: terminal}
}

// Next returns the next piece of output, which is valid until the next call.
// The error is [io.EOF] only at the end of a whole frame.
func (f *Frames) Next() (Stream, []byte, error) {
	if f.terminal {
		if _, err := f.source.Peek(1); err != nil {
			return Stdout, nil, err
		}
		payload, err := f.take(f.source.Buffered())
		return Stdout, payload, err
	}
	for f.remaining == 0 {
		if _, err := f.source.Peek(1); err != nil {
			return Stdout, nil, err
		}
		header, err := f.take(frameHeaderSize)
		if err != nil {
			return Stdout, nil, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if header[0] > 3 || size > 1<<30 {
			return Stdout, nil, errors.New("the engine sent output that is not framed")
		}
		f.kind, f.remaining = header[0], int(size)
	}
	payload, err := f.take(min(f.remaining, frameBufferSize))
	f.remaining -= len(payload)
	switch {
	case err != nil:
		return Stdout, nil, err
	case f.kind == 3:
		return Stdout, nil, fmt.Errorf("the engine reports: %.500s", payload)
	case f.kind == 2:
		return Stderr, payload, nil
	default:
		return Stdout, payload, nil
	}
}

// Drained reports whether Next would have to wait for the engine.
func (f *Frames) Drained() bool { return f.source.Buffered() == 0 }

func (f *Frames) take(n int) ([]byte, error) {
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
