package gate

import (
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	//doc:limit Commands and jobs | Jobs in the background | A new job is refused, not queued
	maxBackgroundJobs = 8
	//doc:limit Commands and jobs | Jobs running, including those whose call still waits | A new job is refused, not queued
	maxRunningJobs = 64
	//doc:limit Commands and jobs | Calls waiting in `host_exec_status` | The call is refused
	maxJobWaiters = 32
	//doc:limit Commands and jobs | Jobs kept | The oldest finished job is dropped
	maxKeptJobs = 128
	//doc:limit Commands and jobs | Output kept for all jobs | The oldest finished job is dropped
	maxKeptJobBytes = 128 << 20
)

// jobs is the table of running and kept jobs, oldest first.
type jobs struct {
	mu      sync.Mutex
	all     []*Execution
	waiters *semaphore.Weighted
}

// add refuses a job beyond the limits. There is no queue.
func (t *jobs) add(e *Execution, background bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var running, inBackground int
	for _, other := range t.all {
		if !other.ended() {
			running++
			if other.kept {
				inBackground++
			}
		}
	}
	if inBackground >= maxBackgroundJobs || running >= maxRunningJobs {
		return fmt.Errorf("%w: no capacity, as at most %d jobs can run in the background and %d in all; wait for one, or stop one with host_exec_cancel",
			ErrLimit, maxBackgroundJobs, maxRunningJobs)
	}
	e.kept = background
	t.all = append(t.all, e)
	return nil
}

// keep marks a job whose id the caller has been given, and makes room for it.
func (t *jobs) keep(e *Execution) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e.kept = true
	var count, size int
	for _, other := range t.all {
		if other.kept {
			count, size = count+1, size+other.output.size()
		}
	}
	t.all = slices.DeleteFunc(t.all, func(other *Execution) bool {
		if count <= maxKeptJobs && size <= maxKeptJobBytes || other == e || !other.kept || !other.ended() {
			return false
		}
		count, size = count-1, size-other.output.size()
		return true
	})
}

func (t *jobs) remove(e *Execution) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = slices.DeleteFunc(t.all, func(other *Execution) bool { return other == e })
}

// find returns the same error for another caller's job as for one that does not exist.
func (t *jobs) find(caller, id string) (*Execution, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.all {
		if e.id == id && e.owner == caller {
			return e, nil
		}
	}
	return nil, fmt.Errorf("unknown execution_id %.80q: only your own jobs are visible, and only the newest %d are kept", id, maxKeptJobs)
}
