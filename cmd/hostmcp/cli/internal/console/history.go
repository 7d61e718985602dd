package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hostmcp/hostmcp/audit"
)

const (
	maxHistoryBytes = 128 << 20
	pageRows        = 100
	// maxChoices bounds each list of values to filter by. An agent can invent names of containers.
	maxChoices = 200
)

// A history holds the newest calls of all the logs, up to a size.
type history struct {
	maxBytes int
	added    atomic.Uint64

	mu       sync.Mutex
	calls    []*call // oldest first, unless unsorted
	unsorted bool    // logs are read side by side, so calls arrive out of order
	byKey    map[string]*call
	size     int
	dropped  bool
}

func newHistory(maxBytes int) *history {
	return &history{maxBytes: maxBytes, byKey: map[string]*call{}}
}

func (h *history) add(record audit.Record) {
	if record.Type == audit.LogRotated {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	id := h.added.Add(1)
	c := h.byKey[record.CallID]
	if c == nil {
		c = &call{key: record.CallID, callRow: callRow{ID: id, Time: record.Time}}
		if n := len(h.calls); n > 0 && c.Time.Before(h.calls[n-1].Time) {
			h.unsorted = true
		}
		h.calls = append(h.calls, c)
		if c.key != "" {
			h.byKey[c.key] = c
		}
	}
	h.size -= c.size
	c.add(record)
	h.size += c.size
	if h.size > h.maxBytes {
		h.dropOldest()
	}
}

// dropOldest frees a tenth of the history, so that it need not be sorted for each new record.
func (h *history) dropOldest() {
	h.sort()
	n := 0
	for ; h.size > h.maxBytes/10*9; n++ {
		h.size -= h.calls[n].size
		delete(h.byKey, h.calls[n].key)
	}
	h.calls, h.dropped = slices.Delete(h.calls, 0, n), true
}

func (h *history) sort() {
	if h.unsorted {
		slices.SortFunc(h.calls, func(a, b *call) int { return a.position().compare(b.position()) })
		h.unsorted = false
	}
}

// A position orders calls. A page starts at one, so new calls do not shift an older page.
type position struct {
	micros int64
	id     uint64
}

func (c *call) position() position { return position{c.Time.UnixMicro(), c.ID} }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.micros, q.micros), cmp.Compare(p.id, q.id))
}

func (p position) String() string { return fmt.Sprintf("%d.%d", p.micros, p.id) }

// parsePosition reads what String wrote. Empty text is the position after every call.
func parsePosition(text string) (p position, err error) {
	if text == "" {
		return position{micros: math.MaxInt64}, nil
	}
	if _, err := fmt.Sscanf(text, "%d.%d", &p.micros, &p.id); err != nil || p.String() != text {
		return p, fmt.Errorf("%w: %.40q is not a position in the activity", errBadRequest, text)
	}
	return p, nil
}

// A filter selects calls. An empty field selects all.
type filter struct {
	project, caller, container, result line
	search                             string
	connections                        bool // also the starts and ends of sessions
}

// matches expects the search in lower case.
func (f filter) matches(c *call) bool {
	has := func(text line) bool { return strings.Contains(strings.ToLower(string(text)), f.search) }
	return (f.connections || !c.connection) &&
		(f.project == "" || f.project == c.Project) &&
		(f.caller == "" || f.caller == c.Caller) &&
		(f.container == "" || slices.Contains(c.Containers, f.container)) &&
		(f.result == "" || f.result == c.Result) &&
		(f.search == "" || has(c.Tool) || has(c.Summary) || has(c.Target) || has(c.instance) || has(c.Error) || slices.ContainsFunc(c.Containers, has))
}

// A page is some of the calls that match a filter, newest first.
type page struct {
	Rows []callRow `json:"rows,omitempty"`
	// Matches counts all the calls that match, and Newer those before this page.
	Matches int `json:"matches"`
	Newer   int `json:"newer"`
	// Older is where the next page starts, if there is one.
	Older string `json:"older"`
	// Dropped is set if the logs have older calls than the history does.
	Dropped bool `json:"dropped"`
	// These are the values to filter by.
	Projects   []line `json:"projects,omitempty"`
	Callers    []line `json:"callers,omitempty"`
	Containers []line `json:"containers,omitempty"`
}

func (h *history) page(f filter, before position) page {
	f.search = strings.ToLower(strings.TrimSpace(f.search))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sort()
	p := page{Dropped: h.dropped}
	projects, callers, containers := tally{}, tally{}, tally{}
	var last *call
	for _, c := range slices.Backward(h.calls) {
		projects[c.Project]++
		callers[c.Caller]++
		for _, name := range c.Containers {
			containers[name]++
		}
		if !f.matches(c) {
			continue
		}
		p.Matches++
		switch {
		case c.position().compare(before) >= 0:
			p.Newer++
		case len(p.Rows) < pageRows:
			p.Rows, last = append(p.Rows, c.callRow), c
		case p.Older == "":
			p.Older = last.position().String()
		}
	}
	p.Projects, p.Callers, p.Containers = projects.choices(), callers.choices(), containers.choices()
	return p
}

// A tally counts how often each value occurs.
type tally map[line]int

// choices returns the commonest values, in alphabetical order.
func (t tally) choices() []line {
	delete(t, "")
	values := slices.SortedFunc(maps.Keys(t), func(a, b line) int { return cmp.Or(t[b]-t[a], cmp.Compare(a, b)) })
	values = values[:min(len(values), maxChoices)]
	slices.Sort(values)
	return values
}

// records returns the records of the row with this ID, each without what the ones before it have said.
func (h *history) records(id uint64) ([]recordView, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.calls, func(c *call) bool { return c.ID == id })
	if i < 0 {
		return nil, errGone
	}
	var views []recordView
	said := map[line]block{}
	for _, raw := range h.calls[i].records {
		var e audit.Event
		if err := json.Unmarshal(raw, &e); err != nil {
			return nil, fmt.Errorf("read a record: %w", err)
		}
		view := viewRecord(e)
		view.Fields = slices.DeleteFunc(view.Fields, func(f field) bool { return said[f.Label] == f.Value })
		for _, f := range view.Fields {
			said[f.Label] = f.Value
		}
		views = append(views, view)
	}
	return views, nil
}
