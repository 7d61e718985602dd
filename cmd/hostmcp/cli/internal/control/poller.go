package control

import (
	"context"
	"errors"
	"sync"
	"time"
)

// patience is how long a [Poller] waits for a server before it uses that server's last answer.
const patience = 250 * time.Millisecond

// A Poller is a [Directory] for a caller that lists again and again. It waits in full only
// for each server's first answer, so a suspended server does not delay the others' news.
type Poller struct {
	Directory
	statuses, changes polls
}

// Servers is like [Directory.Servers], but has the last answer of a server that is slow.
func (p *Poller) Servers(ctx context.Context) ([]Status, error) {
	replies, err := p.statuses.askAll(ctx, p.Directory, request{})
	return statusesIn(replies), err
}

// Changes is like [Directory.Changes], but has the last answer of a server that is slow.
func (p *Poller) Changes(ctx context.Context) ([]Change, error) {
	replies, err := p.changes.askAll(ctx, p.Directory, request{Changes: true})
	return changesIn(replies), err
}

// polls holds each server's latest exchanges for one kind of request.
type polls struct {
	mu       sync.Mutex
	bySocket map[string]*poll
}

type poll struct {
	pending chan exchanged // nil unless the server is being asked
	last    *exchanged
}

func (p *polls) askAll(ctx context.Context, dir Directory, req request) (all []reply, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sockets, err := dir.sockets()
	current := map[string]*poll{}
	for _, socket := range sockets {
		server := p.bySocket[socket]
		if server == nil {
			server = &poll{}
		}
		if server.pending == nil {
			pending := make(chan exchanged, 1)
			go func() { pending <- askOne(ctx, socket, req) }()
			server.pending = pending
		}
		current[socket] = server
	}
	p.bySocket = current

	patient, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for _, socket := range sockets {
		got := current[socket].latest(patient.Done())
		if !got.gone && got.err == nil {
			all = append(all, got.reply)
		}
		err = errors.Join(err, got.err)
	}
	return all, err
}

// latest waits for the pending exchange. Once late is closed, an earlier one will do.
func (p *poll) latest(late <-chan struct{}) exchanged {
	if p.last == nil {
		late = nil
	}
	select {
	case got := <-p.pending:
		p.last, p.pending = &got, nil
	case <-late:
		if len(p.pending) > 0 { // both were ready
			return p.latest(nil)
		}
	}
	return *p.last
}
