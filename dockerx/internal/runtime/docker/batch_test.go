package docker

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

func TestASharedInspectionIsNeverOlderThanItsCall(t *testing.T) {
	var b batcher
	var changes, requests atomic.Int64
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			for range 20 {
				made := changes.Add(1)
				c, err := b.do(t.Context(), "web", func() (*runtime.Container, error) {
					requests.Add(1)
					defer time.Sleep(time.Millisecond)
					return &runtime.Container{Env: make([]string, changes.Load())}, nil
				})
				if err != nil || int64(len(c.Env)) < made {
					t.Errorf("change %d is missing from the answer: %v", made, err)
				}
			}
		})
	}
	if callers.Wait(); requests.Load() == changes.Load() || len(b.queues) != 0 {
		t.Errorf("%d calls made %d requests and left %d queues", changes.Load(), requests.Load(), len(b.queues))
	}
}
