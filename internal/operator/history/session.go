// Package history answers questions about an audit log: which projects and sessions
// it holds, and what was done in them.
package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/audit"
)

const (
	maxSessions = 1000
	maxProjects = 1000
)

// A Session is one stretch of a client's work. It is an MCP session if the client
// keeps one, and otherwise an [audit.Record.Run].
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

// Projects returns the projects that the log has records of, up to 1,000, in the order of their first records.
func Projects(path string) (projects []string, _ error) {
	for r, err := range audit.Read(path, audit.Filter{}) {
		if err != nil {
			return nil, err
		}
		if r.Project != "" && len(projects) < maxProjects && !slices.Contains(projects, r.Project) {
			projects = append(projects, r.Project)
		}
	}
	return projects, nil
}

// Sessions returns the latest 1,000 sessions with a call that matches filter, the most
// recently active one last. Their times and counts cover the matching records only.
func Sessions(path string, filter audit.Filter) ([]Session, error) {
	byID := map[string]*Session{}
	for r, err := range audit.Read(path, filter) {
		if err != nil {
			return nil, err
		}
		if !ofCall(r.Event) {
			continue
		}
		id := cmp.Or(r.Run, r.Session)
		s := byID[id]
		if s == nil {
			if len(byID) == 2*maxSessions {
				for _, old := range byActivity(byID)[:maxSessions] {
					delete(byID, old.ID)
				}
			}
			s = &Session{ID: id, Project: r.Project, Caller: r.Caller, Client: r.Client, Start: r.Time}
			byID[s.ID] = s
		}
		s.End = r.Time
		if endsCall(r.Event) {
			s.Calls++
		}
	}
	all := byActivity(byID)
	return all[max(len(all)-maxSessions, 0):], nil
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
func endsCall(e audit.Event) bool { return e.Type == audit.ToolCall || e.Type == audit.AccessDenied }

func ofCall(e audit.Event) bool {
	return endsCall(e) || e.Type == audit.ToolStart || e.Type == audit.JobEnd || e.Type == audit.Approval
}
