// Package control connects running servers to the person on the host, who answers
// their questions, withdraws grants, cancels jobs and reviews changes.
//
// Each server keeps a [Desk], which listens on a socket of its own in a private
// directory. A [Directory] reaches all the desks there, and [Prompt] holds the
// dialogue. The directory's mode is the only access control: it must be 0700.
package control

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// Desk is a [gate.Approver] that holds questions until someone answers them.
type Desk struct {
	listener net.Listener
	path     string
	serving  sync.WaitGroup
	server   atomic.Pointer[Server] // nil while the server starts

	mu   sync.Mutex
	open []*openQuestion
}

type openQuestion struct {
	gate.Question
	answer chan gate.Answer
}

// Open starts a desk in dir, which must exist and be private.
func Open(dir string) (*Desk, error) {
	d := &Desk{path: filepath.Join(dir, rand.Text()[:8]+socketSuffix)}
	err := withAddress(d.path, func(address string) error {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		if err == nil {
			listener.SetUnlinkOnClose(false) // address may not outlive this function
			d.listener = listener
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen for approvals in %s (if the path is too long for a socket, set HOSTMCP_HOME to a shorter one): %w", dir, err)
	}
	d.serving.Go(d.serve)
	if err := os.Chmod(d.path, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("make the approval socket private: %w", err), d.Close())
	}
	return d, nil
}

// A Server is what a desk shows and controls, beside its questions.
type Server struct {
	Info
	Gate *gate.Gate
	// Changes returns what awaits a review now.
	Changes func() []Offer
	// Always returns the rule that would allow a question's call from now on.
	Always func(gate.Question) Offer
}

// Attach gives the desk its server, which can only be built once the desk exists.
// It labels the socket, so that a server that does not answer can still be named.
func (d *Desk) Attach(server Server) {
	d.server.Store(&server)
	label, _ := json.Marshal(reply{Version: protocolVersion, Status: Status{Info: Info{Project: server.Project, PID: os.Getpid()}}})
	_ = os.WriteFile(d.path+labelSuffix, label, 0o600) // without it, errors name the socket
}

// Close removes the socket and its label.
func (d *Desk) Close() error {
	_ = os.Remove(d.path + labelSuffix) // there is none before Attach
	err := errors.Join(os.Remove(d.path), d.listener.Close())
	d.serving.Wait()
	return err
}

// Approve implements [gate.Approver].
func (d *Desk) Approve(ctx context.Context, q gate.Question) (gate.Answer, error) {
	entry := &openQuestion{q, make(chan gate.Answer, 1)}
	d.mu.Lock()
	d.open = append(d.open, entry)
	d.mu.Unlock()
	select {
	case answer := <-entry.answer:
		return answer, nil
	case <-ctx.Done():
		d.take(q.ID)
		return gate.Answer{}, context.Cause(ctx)
	}
}

// Pending returns the open questions, oldest first.
func (d *Desk) Pending(context.Context) ([]Asked, error) {
	return askedBy("", d.questions()), nil // the person at a server's own desk knows the project
}

func (d *Desk) questions() []gate.Question {
	d.mu.Lock()
	defer d.mu.Unlock()
	questions := make([]gate.Question, len(d.open))
	for i, entry := range d.open {
		questions[i] = entry.Question
	}
	return questions
}

// Answer settles a question, or returns [ErrNotPending].
func (d *Desk) Answer(_ context.Context, id string, answer gate.Answer) error {
	if err := checkAnswer(answer); err != nil {
		return err
	}
	entry := d.take(id)
	if entry == nil {
		return ErrNotPending
	}
	entry.answer <- answer
	return nil
}

func (d *Desk) take(id string) *openQuestion {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.open, func(entry *openQuestion) bool { return entry.ID == id })
	if i < 0 {
		return nil
	}
	entry := d.open[i]
	d.open = slices.Delete(d.open, i, i+1)
	return entry
}
