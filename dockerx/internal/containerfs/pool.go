package containerfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	// DefaultIdleTime is how long an unused shell is kept.
	DefaultIdleTime = time.Minute
	// readersPerContainer is how many shells are kept for one container.
	readersPerContainer = 4
	// maxIdleReaders bounds the unused shells of all containers together.
	maxIdleReaders = 32
	// maxSlotWait is how long a caller waits for one of a container's busy
	// shells before starting another. It is about what starting one costs.
	maxSlotWait = 100 * time.Millisecond
)

var errNotStarted = errors.New("cannot start a shell")

// Pool lends out file systems, and keeps their shells open between calls. A
// shell holds no knowledge of files, so keeping one cannot make a judgement
// stale. It is safe for concurrent use.
type Pool struct {
	runner   *process.Runner
	idleTime time.Duration
	kills    sync.WaitGroup

	mu     sync.Mutex
	idle   []*reader              // least recently used first
	limits map[string]*shellLimit // by run
	closed bool
}

type reader struct {
	*Live
	expiry *time.Timer
}

// shellLimit makes callers share a few shells while reads are quick.
type shellLimit struct {
	slots   chan struct{}
	callers int
}

// NewPool returns a Pool whose shells last for idleTime. Zero keeps none.
func NewPool(runner *process.Runner, idleTime time.Duration) *Pool {
	return &Pool{runner: runner, idleTime: idleTime, limits: map[string]*shellLimit{}}
}

// Use calls use with the file system of c: a [*Live] one if c is running and
// has a shell, else an [*Archive]. If one turns out to be of no use, or a path
// changed under it, use is called again, so it must start afresh each time.
func (p *Pool) Use(ctx context.Context, c *runtime.Container, use func(FS) error) error {
	if c.Running() {
		err := p.UseLive(ctx, c, func(live *Live) error { return use(live) })
		if !needsArchive(ctx, c, err) {
			return err
		}
	}
	for attempt := 1; ; attempt++ {
		archive, err := NewArchive(ctx, c)
		if err != nil {
			return err
		}
		if err := use(archive); !errors.Is(err, ErrChanged) || attempt == openAttempts {
			return err
		}
	}
}

// needsArchive reports whether err shows that c has no shell to be read with.
// A container that keeps crashing may have stopped since it was inspected.
func needsArchive(ctx context.Context, c *runtime.Container, err error) bool {
	if errors.Is(err, process.ErrNoShell) || errors.Is(err, errNoTools) {
		return true
	}
	if !errors.Is(err, errNotStarted) {
		return false
	}
	now, err := c.Reinspect(ctx)
	return err == nil && (!now.Running() || now.Run() != c.Run())
}

// UseLive calls use with a shell of its own. If a kept shell turns out to have exited,
// use is called again with a new one. The error may be [process.ErrNoShell].
func (p *Pool) UseLive(ctx context.Context, c *runtime.Container, use func(*Live) error) error {
	if p.idleTime > 0 {
		release := p.waitForSlot(ctx, c.Run())
		defer release()
	}
	if live := p.take(c.Run()); live != nil {
		before := live.shell.Replies()
		err := p.lend(live, use)
		if !errors.Is(err, process.ErrShellGone) || live.shell.Replies() > before {
			return err
		}
	}
	shell, err := p.runner.StartShell(ctx, c, runtime.Command{Dir: "/"})
	if err != nil {
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	return p.lend(NewLive(c, shell), use)
}

func (p *Pool) waitForSlot(ctx context.Context, run string) (release func()) {
	p.mu.Lock()
	limit := p.limits[run]
	if limit == nil {
		limit = &shellLimit{slots: make(chan struct{}, readersPerContainer)}
		p.limits[run] = limit
	}
	limit.callers++
	p.mu.Unlock()

	hasSlot := false
	select {
	case limit.slots <- struct{}{}:
		hasSlot = true
	case <-time.After(maxSlotWait):
	case <-ctx.Done():
	}
	return func() {
		if hasSlot {
			<-limit.slots
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		limit.callers--
		if limit.callers == 0 {
			delete(p.limits, run)
		}
	}
}

func (p *Pool) take(run string) *Live {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, r := range slices.Backward(p.idle) {
		if r.container.Run() == run {
			r.expiry.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return r.Live
		}
	}
	return nil
}

func (p *Pool) lend(live *Live, use func(*Live) error) error {
	defer p.giveBack(live)
	return use(live)
}

func (p *Pool) giveBack(live *Live) {
	kept := p.keep(live)
	if !kept {
		if live.shell.Broken() {
			_ = live.shell.Kill() // nothing more can be done, and the caller has its error
		}
		live.shell.Close()
	}
}

// keep takes charge of a shell, unless the caller should dispose of it.
func (p *Pool) keep(live *Live) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	if live.shell.Broken() {
		p.kills.Go(func() { _ = live.shell.Kill() })
		return true
	}
	kept := 0
	for _, r := range p.idle {
		if r.container.Run() == live.container.Run() {
			kept++
		}
	}
	if p.idleTime == 0 || kept >= readersPerContainer {
		return false
	}
	if len(p.idle) == maxIdleReaders {
		p.drop(p.idle[0])
	}
	r := &reader{Live: live}
	r.expiry = time.AfterFunc(p.idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(r)
	})
	p.idle = append(p.idle, r)
	return true
}

// drop ends r if it is idle. A shell exits when its input ends.
func (p *Pool) drop(r *reader) {
	if i := slices.Index(p.idle, r); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		r.expiry.Stop()
		r.shell.Close()
	}
}

// Close ends the kept shells. One that is in use ends with its call.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for len(p.idle) > 0 {
		p.drop(p.idle[0])
	}
	p.mu.Unlock()
	p.kills.Wait()
}
