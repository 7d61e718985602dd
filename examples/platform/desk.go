package main

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// desk is a [gate.Approver] that a person answers over HTTP.
type desk struct {
	mu   sync.Mutex
	open map[string]question // by id
}

type question struct {
	gate.Question
	reply chan gate.Answer
}

func (d *desk) Approve(ctx context.Context, q gate.Question) (gate.Answer, error) {
	reply := make(chan gate.Answer, 1)
	d.mu.Lock()
	d.open[q.ID] = question{q, reply}
	d.mu.Unlock()
	select {
	case answer := <-reply:
		return answer, nil
	case <-ctx.Done():
		d.take(q.ID)
		return gate.Answer{}, ctx.Err()
	}
}

func (d *desk) take(id string) (question, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	q, ok := d.open[id]
	delete(d.open, id)
	return q, ok
}

// list shows the open questions. They hold the agent's text, unmasked.
func (d *desk) list(w http.ResponseWriter, _ *http.Request) {
	d.mu.Lock()
	body, err := json.Marshal(d.open)
	d.mu.Unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}

// answer grants on "yes", and refuses on anything else.
func (d *desk) answer(w http.ResponseWriter, r *http.Request) {
	q, ok := d.take(r.PathValue("id"))
	if !ok {
		http.NotFound(w, r)
		return
	}
	q.reply <- gate.Answer{Granted: r.PathValue("answer") == "yes", By: gate.CallerFrom(r.Context()).Name}
}
