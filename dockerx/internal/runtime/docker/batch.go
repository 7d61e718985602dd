package docker

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// batcher lets callers that wait together share one inspection. It is no cache:
// a caller gets only the answer to a request sent after it arrived, so it sees
// every change made before its call. The zero value is ready for use.
type batcher struct {
	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	callers int // guarded by batcher.mu
	sent    atomic.Uint64
	lock    chan struct{}      // held by the caller whose request is under way
	latest  *runtime.Container // answers request number sent, or is nil; guarded by lock
}

func (b *batcher) do(ctx context.Context, key string, inspect func() (*runtime.Container, error)) (c *runtime.Container, err error) {
	q := b.join(key)
	defer b.leave(key, q)
	sentBefore := q.sent.Load()
	select {
	case q.lock <- struct{}{}:
		defer func() { <-q.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if q.latest == nil || q.sent.Load() == sentBefore {
		q.sent.Add(1)
		q.latest, err = inspect()
	}
	return q.latest, err
}

func (b *batcher) join(key string) *queue {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[string]*queue{}
	}
	if b.queues[key] == nil {
		b.queues[key] = &queue{lock: make(chan struct{}, 1)}
	}
	b.queues[key].callers++
	return b.queues[key]
}

func (b *batcher) leave(key string, q *queue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q.callers--
	if q.callers == 0 {
		delete(b.queues, key)
	}
}
