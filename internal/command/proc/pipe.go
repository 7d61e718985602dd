package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// pipe carries one output stream of a command to a writer.
type pipe struct {
	file    *os.File
	flushed chan struct{} // closed once all output for the writer has been written
	done    chan struct{}

	mu  sync.Mutex
	to  io.Writer
	err error
}

// newPipe returns a pipe that is being read, and the end to give to the command.
func newPipe(to io.Writer) (*pipe, *os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	p := &pipe{file: r, to: to, flushed: make(chan struct{}), done: make(chan struct{})}
	go p.read()
	return p, w, nil
}

func (p *pipe) read() {
	defer close(p.done)
	if _, err := io.Copy(p, p.file); errors.Is(err, os.ErrDeadlineExceeded) {
		// The deadline may have passed only because the machine is busy.
		_ = p.file.SetReadDeadline(time.Time{})
		copyBuffered(p, p.file)
	}
	close(p.flushed)
	// A background process would block, or die of SIGPIPE, if nobody read.
	_, _ = io.Copy(io.Discard, p.file)
}

// Write never fails, so that the command is not left blocked on a full pipe.
func (p *pipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to != nil && p.err == nil {
		_, p.err = p.to.Write(data)
	}
	return len(data), nil
}

// detach passes on output until its end or the deadline, then lets go of the
// writer and returns its first error.
func (p *pipe) detach(deadline time.Time) error {
	var giveUp <-chan time.Time
	if p.file.SetReadDeadline(deadline) != nil { // Windows pipes have no deadlines
		giveUp = time.After(time.Until(deadline) + time.Second)
	}
	select {
	case <-p.flushed:
	case <-giveUp:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.to = nil
	return p.err
}

func (p *pipe) close() {
	_ = p.file.Close()
	<-p.done
}
