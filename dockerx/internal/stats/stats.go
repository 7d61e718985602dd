// Package stats serves containers' resource usage from streams that it keeps
// open. The engine samples once a second and a CPU percentage needs two
// samples, so asking afresh takes up to two seconds.
package stats

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
)

const (
	// DefaultIdleTime is how long a stream is kept after its last use.
	DefaultIdleTime = time.Minute
	// maxStreams bounds the kept streams. Further containers are asked afresh.
	maxStreams = 32
	// maxAge is the oldest sample that is served.
	maxAge = 3 * time.Second
)

// Sampler hands out samples. It is safe for concurrent use.
type Sampler struct {
	engine   *engine.Engine
	idleTime time.Duration
	lifetime context.Context
	end      context.CancelFunc
	watchers sync.WaitGroup

	mu      sync.Mutex
	streams map[string]*stream
}

// stream is guarded by its Sampler's mutex.
type stream struct {
	latest   sample
	err      error
	changed  chan struct{} // closed and replaced on each sample, closed at the end
	lastUsed time.Time
}

type sample struct {
	raw json.RawMessage
	at  time.Time
}

// NewSampler returns a Sampler whose streams last for idleTime.
func NewSampler(e *engine.Engine, idleTime time.Duration) *Sampler {
	lifetime, end := context.WithCancel(context.Background())
	return &Sampler{engine: e, idleTime: idleTime, lifetime: lifetime, end: end, streams: map[string]*stream{}}
}

// Close ends the streams.
func (s *Sampler) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.watchers.Wait()
}

// Sample returns the engine's stats object, with cpu_percent (100 is one core)
// and sample_age_ms in front.
func (s *Sampler) Sample(ctx context.Context, c *engine.Container) (json.RawMessage, error) {
	st := s.stream(c)
	for st != nil {
		s.mu.Lock()
		latest, err, changed := st.latest, st.err, st.changed
		s.mu.Unlock()
		if err != nil {
			break
		}
		if time.Since(latest.at) <= maxAge {
			return latest.annotate()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}

	body, err := s.engine.Stats(ctx, c.ID, false)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var raw json.RawMessage
	if err := json.NewDecoder(body).Decode(&raw); err != nil {
		return nil, fmt.Errorf("the engine sent no stats for container %s, which is %s: %w", c.Name, c.State, err)
	}
	return sample{raw, time.Now()}.annotate()
}

// stream returns the stream of c, or nil if it cannot have one.
func (s *Sampler) stream(c *engine.Container) *stream {
	key := c.Run() + " " + c.Name // samples carry the name that the stream began with
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.streams[key]
	if !c.Running() || s.lifetime.Err() != nil || st == nil && len(s.streams) >= maxStreams {
		return nil
	}
	if st == nil {
		st = &stream{changed: make(chan struct{})}
		s.streams[key] = st
		s.watchers.Go(func() {
			err := s.watch(c.ID, st)
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.streams, key)
			st.err = err
			close(st.changed)
		})
	}
	st.lastUsed = time.Now()
	return st
}

// watch returns why the stream ended, which is never nil.
func (s *Sampler) watch(id string, st *stream) error {
	ctx, cancel := context.WithCancel(s.lifetime)
	defer cancel()
	silence := time.AfterFunc(s.idleTime+maxAge, cancel)
	defer silence.Stop()
	body, err := s.engine.Stats(ctx, id, true)
	if err != nil {
		return err
	}
	defer body.Close()

	for samples, first := json.NewDecoder(body), true; ; first = false {
		var raw json.RawMessage
		if err := samples.Decode(&raw); err != nil {
			return err
		}
		silence.Reset(s.idleTime + maxAge)
		if !first && !s.publish(st, raw) { // the first has nothing to be compared with
			return io.EOF
		}
	}
}

// publish reports whether the stream is still wanted.
func (s *Sampler) publish(st *stream, raw json.RawMessage) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	unused := !st.latest.at.IsZero() && time.Since(st.lastUsed) > s.idleTime
	st.latest = sample{raw, time.Now()}
	close(st.changed)
	st.changed = make(chan struct{})
	return !unused
}

type cpuCounters struct {
	Usage struct {
		Total  uint64   `json:"total_usage"`
		PerCPU []uint64 `json:"percpu_usage"`
	} `json:"cpu_usage"`
	System uint64 `json:"system_cpu_usage"`
	Online int    `json:"online_cpus"`
}

func (s sample) annotate() (json.RawMessage, error) {
	var counters struct {
		Now    cpuCounters `json:"cpu_stats"`
		Before cpuCounters `json:"precpu_stats"`
	}
	fields, isObject := bytes.CutPrefix(s.raw, []byte("{"))
	if err := json.Unmarshal(s.raw, &counters); err != nil || !isObject {
		return nil, errors.New("the engine's stats are not in the form expected")
	}
	separator := ","
	if bytes.HasPrefix(bytes.TrimSpace(fields), []byte("}")) {
		separator = ""
	}
	return fmt.Appendf(nil, `{"cpu_percent":%g,"sample_age_ms":%d%s%s`,
		cpuPercent(counters.Before, counters.Now), time.Since(s.at).Milliseconds(), separator, fields), nil
}

// cpuPercent is the figure that "docker stats" shows.
func cpuPercent(before, now cpuCounters) float64 {
	if before.System == 0 || now.System <= before.System || now.Usage.Total < before.Usage.Total {
		return 0
	}
	cpus := now.Online
	if cpus == 0 {
		cpus = len(now.Usage.PerCPU)
	}
	share := float64(now.Usage.Total-before.Usage.Total) / float64(now.System-before.System)
	return math.Round(share*float64(cpus)*100*100) / 100
}
