package gate

import (
	"fmt"
	"maps"
	"sync"

	"golang.org/x/time/rate"
)

const (
	//doc:limit Requests | Concurrent calls from one caller | The call is refused
	maxCallsAtOnce = 256 // for each caller
	// idleCallersKept is how many callers are remembered before idle ones are forgotten.
	idleCallersKept = 1024
)

// admission bounds each caller's rate and concurrency.
type admission struct {
	mu      sync.Mutex
	callers map[string]*callerUsage
}

type callerUsage struct {
	rate   *rate.Limiter
	active int
}

func (a *admission) admit(caller string, perSecond int) (leave func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.callers[caller]
	if l == nil {
		if len(a.callers) >= idleCallersKept {
			maps.DeleteFunc(a.callers, func(_ string, l *callerUsage) bool {
				return l.active == 0 && l.rate.Tokens() >= float64(perSecond)
			})
		}
		l = &callerUsage{rate: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
		a.callers[caller] = l
	}
	if l.active >= maxCallsAtOnce {
		return nil, fmt.Errorf("%w: %d calls at once; wait for one to end", ErrLimit, maxCallsAtOnce)
	}
	if !l.rate.Allow() {
		return nil, fmt.Errorf("%w: %d calls a second (server.max_calls_per_second); slow down", ErrLimit, perSecond)
	}
	l.active++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		l.active--
	}, nil
}
