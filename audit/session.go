package audit

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// runGap is the pause that ends a run.
	runGap = 30 * time.Minute
	// maxRunsOfClient reaches back further than a job usually lasts, which is a day.
	maxRunsOfClient = 64
	maxRunClients   = 1024
	maxSessions     = 1000

	// commandLineClient starts the name of `hostmcp client`, which connects anew for each command.
	commandLineClient = "hostmcp-go-client"
)

// A Session is one stretch of a client's work. It is an MCP session if the client
// keeps one. Otherwise it is a run: the records of one project, caller and client
// name with no pause of over 30 minutes. A run's ID is "run-" and the number of
// its first record.
type Session struct {
	ID      string    `json:"id"`
	Project string    `json:"project,omitempty"`
	Caller  string    `json:"caller,omitempty"`
	Client  string    `json:"client_name,omitempty"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"` // of its last call or job so far
	// Calls counts the calls that have ended.
	Calls int `json:"calls"`
}

// Sessions returns the sessions with a call that matches filter, the most
// recently active one last. It keeps the latest 1,000, or filter.Last if that is
// fewer. Their times and counts cover the matching records only.
func Sessions(path string, filter Filter) ([]Session, error) {
	keep := maxSessions
	if filter.Last > 0 {
		keep = min(keep, filter.Last)
	}
	filter.Last = 0
	byID := map[string]*Session{}
	for r, err := range Read(path, filter) {
		if err != nil {
			return nil, err
		}
		if !r.ofCall() {
			continue
		}
		s := byID[r.session]
		if s == nil {
			if len(byID) == 2*maxSessions {
				for _, old := range byActivity(byID)[:maxSessions] {
					delete(byID, old.ID)
				}
			}
			s = &Session{ID: r.session, Project: r.Project, Caller: r.Caller, Client: r.Client, Start: r.Time}
			byID[s.ID] = s
		}
		s.End = r.Time
		if r.endsCall() {
			s.Calls++
		}
	}
	all := byActivity(byID)
	return all[max(len(all)-keep, 0):], nil
}

func byActivity(byID map[string]*Session) []Session {
	all := make([]Session, 0, len(byID))
	for s := range maps.Values(byID) {
		all = append(all, *s)
	}
	slices.SortFunc(all, func(a, b Session) int { return cmp.Or(a.End.Compare(b.End), strings.Compare(a.ID, b.ID)) })
	return all
}

// endsCall reports whether e is the one record that every call leaves when it ends.
func (e Event) endsCall() bool { return e.Type == ToolCall || e.Type == AccessDenied }

func (e Event) ofCall() bool {
	return e.endsCall() || e.Type == ToolStart || e.Type == JobEnd || e.Type == Approval
}

// runs assigns sessions to a log's records, which it must see in order.
type runs map[runClient][]run

type runClient struct{ project, caller, client string }

type run struct {
	id         string
	start, end time.Time
}

// sessionOf returns the ID of a record's [Session], or "" if it has no client.
func (all runs) sessionOf(r Record) string {
	if r.Session != "" && !strings.HasPrefix(r.Client, commandLineClient) {
		return r.Session
	}
	if r.Caller == "" && !r.ofCall() {
		return ""
	}
	client := runClient{r.Project, r.Caller, r.Client}
	own, known := all[client]
	if !known && len(all) == maxRunClients {
		clear(all)
	}
	// The end of a call or job belongs to the run in which it began.
	began := r.Time.Add(-r.Duration)
	if len(own) == 0 || began.Sub(own[len(own)-1].end) > runGap {
		own = append(own[max(len(own)+1-maxRunsOfClient, 0):], run{id: "run-" + strconv.FormatUint(r.Seq, 10), start: began})
		all[client] = own
	}
	i := len(own) - 1
	for i > 0 && began.Before(own[i].start.Add(-runGap/2)) {
		i--
	}
	own[i].end = r.Time
	return own[i].id
}
