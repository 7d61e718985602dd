// Package summary groups masked log lines by their template. Start with [New].
package summary

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

// MaxTemplates bounds the groups of a summary.
const MaxTemplates = 2000

// Level is how bad an event is.
type Level int

// Info includes every lower level, and lines that have none.
const (
	Info Level = iota
	Warning
	Error
)

func (l Level) String() string { return [...]string{"info", "warning", "error"}[l] }

// Group is the events of one template.
type Group struct {
	Level                     Level
	Count                     int
	First, Last               time.Time
	Containers                []string
	Example, Headline, Search string
}

// Summary groups the events of several logs, which may be fed concurrently.
type Summary struct {
	mu             sync.Mutex
	groups         map[string]*Group
	lines, dropped int
}

// New returns an empty summary.
func New() *Summary { return &Summary{groups: map[string]*Group{}} }

// Log is one container's stream. It is not for concurrent use.
type Log struct {
	summary   *Summary
	container string
}

// Log starts a container's stream.
func (s *Summary) Log(container string) *Log { return &Log{s, container} }

var (
	variable = regexp.MustCompile(`\S*\d\S*`)
	failure  = regexp.MustCompile(`(?i)error|fatal|panic|not found`)
)

// Add takes the next line.
func (l *Log) Add(stamp, text []byte) {
	s := l.summary
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines++
	text = text[:min(len(text), 600)]
	at, _ := time.Parse(time.RFC3339Nano, string(bytes.TrimSpace(stamp)))
	key := string(variable.ReplaceAll(text, nil))
	g := s.groups[key]
	if g == nil {
		if len(s.groups) == MaxTemplates {
			s.dropped++
			return
		}
		g = &Group{First: at, Example: string(text), Headline: fit.Start(string(text), 200)}
		if failure.Match(text) {
			g.Level = Error
		}
		s.groups[key] = g
	}
	g.Count, g.Last = g.Count+1, at
	if !slices.Contains(g.Containers, l.container) {
		g.Containers = append(g.Containers, l.container)
	}
}

// Close ends an open trace.
func (l *Log) Close() {}

// Groups returns errors, then warnings, then the rest, each rarest first.
func (s *Summary) Groups() (groups []Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		groups = append(groups, *g)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), a.Count-b.Count, cmp.Compare(a.Example, b.Example))
	})
	return groups
}

// Lines is the number of lines that were added.
func (s *Summary) Lines() int { s.mu.Lock(); defer s.mu.Unlock(); return s.lines }

// Dropped is the number of events that are in no group.
func (s *Summary) Dropped() int { s.mu.Lock(); defer s.mu.Unlock(); return s.dropped }
