package notify

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// A queue collapses floods. It lets a burst of questions through one by one, and
// holds the others until one notification can stand for them all.
type queue struct {
	limiter *rate.Limiter
	added   chan struct{}

	mu    sync.Mutex
	ready []gate.Question // at most a burst
	held  []gate.Question // only open ones, whose number the gate limits
}

func newQueue(burst int) *queue {
	return &queue{limiter: rate.NewLimiter(rate.Every(interval), burst), added: make(chan struct{}, 1)}
}

// add never blocks.
func (q *queue) add(question gate.Question) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if len(q.held) == 0 && len(q.ready) < q.limiter.Burst() && q.limiter.TokensAt(now) >= 1 {
		q.limiter.ReserveN(now, 1)
		q.ready = append(q.ready, question)
	} else {
		q.held = append(q.held, question)
	}
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// withdraw forgets a held question that needs no answer any more.
func (q *queue) withdraw(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held = slices.DeleteFunc(q.held, func(held gate.Question) bool { return held.ID == id })
}

// due yields each question to tell, with the number of others that it stands for, until ctx ends.
func (q *queue) due(ctx context.Context) iter.Seq2[gate.Question, int] {
	return func(yield func(gate.Question, int) bool) {
		for ctx.Err() == nil {
			batch, retry := q.take()
			if last := len(batch) - 1; last >= 0 {
				if !yield(batch[last], last) {
					return
				}
				continue
			}
			select {
			case <-ctx.Done():
			case <-q.added:
			case <-retry:
			}
		}
	}
}

// take removes the questions of the next notification. If none is due and some
// are held, retry says when to try again.
func (q *queue) take() (batch []gate.Question, retry <-chan time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	switch missing := 1 - q.limiter.TokensAt(now); {
	case len(q.ready) > 0:
		batch = []gate.Question{q.ready[0]}
		q.ready = slices.Delete(q.ready, 0, 1)
	case len(q.held) == 0:
	case missing > 0:
		retry = time.After(time.Duration(missing*float64(interval)) + time.Millisecond)
	default:
		q.limiter.ReserveN(now, 1)
		batch, q.held = q.held, nil
	}
	return batch, retry
}
