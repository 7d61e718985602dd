// Package summary groups masked log lines by their template, in one pass and in
// bounded memory. Start with [New].
//
// A [Log] parses lines (line.go, fields.go, level.go) and joins those of a stack
// trace (role.go, trace.go). Each event that results is counted in a template (drain.go).
package summary

import (
	"cmp"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// MaxTemplates bounds the groups of each level, so that harmless lines cannot
// crowd out an error.
//
//doc:limit Results | Kinds of line in a log summary, for each of error, warning and info | Lines of further kinds are only counted
const MaxTemplates = 1000

// Group is the events of one template. An event is a line or a stack trace.
type Group struct {
	Level Level
	Count int
	// First and Last are zero if no event had a stamp.
	First, Last time.Time
	// Containers is sorted.
	Containers []string
	// Example is one event without its own timestamp, in at most 600 bytes. Of a
	// trace it has the message, the root cause and a few frames, on several lines.
	Example string
	// Headline says what happened, in one line of at most 200 bytes.
	Headline string
	// Search is text that every event has in one of its lines. It may be empty.
	Search string
}

// Summary groups the events of several logs, which may be fed concurrently.
type Summary struct {
	lines atomic.Int64

	mu         sync.Mutex
	tree       tree
	containers []string
	dropped    int
}

// tally is what is known of a template's events.
type tally struct {
	count             int
	first, last       time.Time
	containers        big.Int // a set of indexes into Summary.containers
	example, headline string
	search            []byte
}

// event is a line or a trace, ready to be counted.
type event struct {
	branch
	tokens []token
	at     time.Time
	// source is the text as search_logs sees it, and telling is what to look for in it.
	source, telling []byte
}

// New returns an empty summary.
func New() *Summary { return &Summary{tree: tree{leaves: map[branch][]*template{}}} }

// Log starts one container's stream.
func (s *Summary) Log(container string) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.containers, container) {
		s.containers = append(s.containers, container)
	}
	return &Log{summary: s, container: slices.Index(s.containers, container)}
}

// count adds an event. It calls describe only for the first of a template.
func (s *Summary) count(container int, e event, describe func() (example, headline string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tree.place(e.branch, e.tokens)
	if t == nil {
		s.dropped++
		return
	}
	if t.count == 0 {
		t.example, t.headline = describe()
		t.search = searchable(e.telling)
	}
	t.count++
	t.seenAt(e.at)
	t.containers.SetBit(&t.containers, container, 1)
	t.search = sharedPart(t.search, e.source)
}

func (t *tally) seenAt(at time.Time) {
	if at.IsZero() {
		return
	}
	if t.first.IsZero() || at.Before(t.first) {
		t.first = at
	}
	if at.After(t.last) {
		t.last = at
	}
}

func (t *tally) absorb(other *tally) {
	if t.count == 0 {
		t.example, t.headline, t.search = other.example, other.headline, other.search
	}
	t.count += other.count
	t.seenAt(other.first)
	t.seenAt(other.last)
	t.containers.Or(&t.containers, &other.containers)
	t.search = sharedPart(t.search, other.search)
}

// Groups returns errors, then warnings, then the rest. Within a level the rarest
// come first, and of equally rare ones the latest. Close each [Log] before.
func (s *Summary) Groups() []Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	var groups []Group
	for b, leaf := range s.tree.leaves {
		for _, t := range leaf {
			groups = append(groups, Group{
				Level: b.level, Count: t.count, First: t.first, Last: t.last, Containers: s.names(&t.containers),
				Example: t.example, Headline: t.headline, Search: shortSearch(t.search),
			})
		}
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(a.Count, b.Count), b.Last.Compare(a.Last), cmp.Compare(a.Example, b.Example))
	})
	return groups
}

func (s *Summary) names(set *big.Int) []string {
	var names []string
	for i, name := range s.containers {
		if set.Bit(i) == 1 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Lines returns how many lines were added, empty ones included.
func (s *Summary) Lines() int { return int(s.lines.Load()) }

// Dropped returns how many events are in no group, because of [MaxTemplates].
func (s *Summary) Dropped() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}
