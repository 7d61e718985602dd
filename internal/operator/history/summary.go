package history

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	maxEntries    = 1000
	maxEntryBytes = 2048
	// maxOpenCalls bounds the calls that have a start record and no end yet. Only a crash leaves one for good.
	maxOpenCalls = 4096

	// noteTerminal is the note that the calls on one terminal share.
	noteTerminal = "session_id"
)

// A Summary says what a number of calls did. Each list is in order of time.
type Summary struct {
	// Start and End are the times of the first and last matching records of calls.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Calls counts every call once, including the reads, which are in no list.
	Calls int `json:"calls"`
	// Commands have the outcome "completed", "failed", "cancelled", "refused" (after
	// its start record) or "unfinished": still running, or its end was never recorded.
	Commands Entries `json:"commands"`
	// Files are those that a tool changed. What a command changes is not recorded.
	// The outcome is "write", "mkdir" or "delete"; from a patch also "create",
	// "modify", "rename" or "copy"; "backup" or "rolled back" over SSH; "protected"
	// for a [audit.ProtectedFile] event; or "unknown" if the change may not have been made.
	Files Entries `json:"files"`
	// Approvals have the outcome "granted", "denied" or "unanswered".
	Approvals Entries `json:"approvals"`
	// Refusals are the policy's, with the outcome "refused". A human's are in Approvals.
	Refusals Entries `json:"refusals"`
}

// Entries is one list of a [Summary].
type Entries struct {
	// List holds the first 1,000.
	List []Entry `json:"list"`
	// Omitted counts those beyond List, and the files that a record only counts.
	Omitted int `json:"omitted,omitempty"`
}

// An Entry is one thing that was done or tried. An agent chose its text, so escape
// that before showing it. Text of over 2 KiB is cut, and ends in "…".
type Entry struct {
	Time     time.Time `json:"time"`
	Tool     string    `json:"tool,omitempty"`
	Target   string    `json:"target,omitempty"`  // the container, host or script
	Subject  string    `json:"subject,omitempty"` // the command or path
	Outcome  string    `json:"outcome"`
	ExitCode *int      `json:"exit_code,omitempty"`
	Reason   string    `json:"reason,omitempty"`
	By       string    `json:"by,omitempty"` // who answered an approval
	// Count is above 1 if the same change or refusal was repeated. Time is then that of the last.
	Count int `json:"count"`
}

const (
	outcomeUnfinished = "unfinished"
	outcomeCompleted  = "completed"
	outcomeFailed     = "failed"
	outcomeRefused    = "refused"
	outcomeGranted    = "granted"
	outcomeDenied     = "denied"
	outcomeUnanswered = "unanswered"
)

// Summarize says what the calls that match filter did. A command or approval gets
// its outcome even from a later record that does not match. It ignores filter.Last.
func Summarize(path string, filter audit.Filter) (Summary, error) {
	s := summarizer{open: map[string]Entry{}, terminals: map[string]string{}}
	for r, err := range audit.Read(path, audit.Filter{}) {
		if err != nil {
			return Summary{}, err
		}
		s.add(r.Event, filter.Matches(r))
	}
	s.addUnfinishedChanges()
	s.Commands, s.Files, s.Approvals, s.Refusals = s.commands.entries(), s.files.entries(), s.approvals.entries(), s.refusals.entries()
	return s.Summary, nil
}

type summarizer struct {
	Summary
	commands  list[string] // by call ID
	approvals list[string] // by approval ID
	files     list[Entry]
	refusals  list[Entry]

	open      map[string]Entry  // by call ID, with the change that the call set out to make, if any
	terminals map[string]string // the ID of the call that opened each terminal
}

// add takes the next event. One that is not selected only completes earlier entries.
func (s *summarizer) add(e audit.Event, selected bool) {
	if e.Type == audit.ProtectedFile && selected {
		addRepeatable(&s.files, Entry{Time: e.Time, Target: hostTarget, Subject: cut(e.Error), Outcome: "protected"})
	}
	if !ofCall(e) {
		return
	}
	if selected {
		s.Start, s.End = cmp.Or(s.Start, e.Time), e.Time
	}
	_, started := s.open[e.CallID]
	first := selected && (e.Type == audit.ToolStart && len(s.open) < maxOpenCalls || endsCall(e) && !started)
	if first {
		s.Calls++
	}
	if first && e.Type == audit.ToolStart {
		s.open[e.CallID] = intendedChange(e)
	} else if endsCall(e) {
		delete(s.open, e.CallID)
	}

	s.addCommand(e, selected, first)
	s.addApproval(e, selected)
	if endsCall(e) && (selected || started) {
		s.addChanges(e)
	}
	if e.Type == audit.AccessDenied && selected && (started || !s.stoppedAtApproval(e)) {
		refusal := newEntry(e, outcomeRefused)
		refusal.Reason = cut(e.Error)
		addRepeatable(&s.refusals, refusal)
	}
}

// addCommand follows a command through its records. first says that e is the one for which its call was counted.
func (s *summarizer) addCommand(e audit.Event, selected, first bool) {
	d := e.Details
	if opener, known := s.terminals[d.Notes[noteTerminal]]; known {
		endTerminal(s.commands.find(opener), e)
		return
	}
	if e.Type == audit.Approval || !runsCommand(e) {
		return
	}
	command := s.commands.find(e.CallID)
	// A call that ended with no job and no start record has run nothing.
	if command == nil && selected && (e.Type == audit.ToolStart || d.ExecutionID != "") {
		command = s.commands.add(e.CallID, newEntry(e, outcomeUnfinished), first)
	}
	if command == nil || e.Type == audit.ToolStart {
		return
	}
	if terminal := d.Notes[noteTerminal]; terminal != "" && len(s.terminals) < maxEntries {
		s.terminals[terminal] = e.CallID
		endTerminal(command, e)
		return
	}
	// A job's end and its call's may come in either order, and the job's tells more.
	if d.State == "running" || command.Outcome != outcomeUnfinished && e.Type != audit.JobEnd {
		return
	}
	command.Outcome, command.ExitCode, command.Reason = cmp.Or(audit.Abridge(d.State), outcomeOf(e.Result)), d.ExitCode, cut(e.Error)
}

// runsCommand leaves out two tools whose records can hold a command that they do not start themselves.
func runsCommand(e audit.Event) bool {
	return e.Details.Command != "" && e.Tool != toolFilePut && e.Tool != "docker_interactive_input"
}

func outcomeOf(result audit.Result) string {
	switch result {
	case audit.Success:
		return outcomeCompleted
	case audit.Denied:
		return outcomeRefused
	default:
		return outcomeFailed
	}
}

// endTerminal completes the command of a terminal, if e's call saw it end.
func endTerminal(command *Entry, e audit.Event) {
	command.Outcome = cmp.Or(audit.Abridge(e.Details.Notes["state"]), command.Outcome)
	if code, err := strconv.Atoi(e.Details.Notes["exit_code"]); err == nil {
		command.ExitCode = &code
	}
}

// addApproval keeps one entry for a question, however often its call was repeated.
func (s *summarizer) addApproval(e audit.Event, selected bool) {
	id := e.Details.ApprovalID
	if id == "" {
		return
	}
	approval := s.approvals.find(id)
	if approval == nil && selected {
		approval = s.approvals.add(id, newEntry(e, outcomeUnanswered), e.Type == audit.Approval)
	}
	switch {
	case approval == nil:
	case e.Type == audit.Approval:
		approval.By, approval.Reason = audit.Abridge(e.Details.Notes["by"]), cut(cmp.Or(e.Details.Notes["reason"], e.Error))
		approval.Outcome = map[audit.Result]string{audit.Success: outcomeGranted, audit.Denied: outcomeDenied, audit.Failed: outcomeUnanswered}[e.Result]
	case e.Type == audit.ToolStart || e.Result == audit.Success:
		approval.Outcome, approval.Reason = outcomeGranted, "" // perhaps before this session
	case e.Type == audit.AccessDenied && approval.Outcome == outcomeUnanswered:
		approval.Reason = cmp.Or(approval.Reason, cut(e.Error))
	}
}

// stoppedAtApproval reports whether a call was refused because its question had no answer, or a no.
func (s *summarizer) stoppedAtApproval(e audit.Event) bool {
	approval := s.approvals.find(e.Details.ApprovalID)
	return e.Details.ApprovalID != "" && (approval == nil || approval.Outcome != outcomeGranted)
}

func newEntry(e audit.Event, outcome string) Entry {
	return Entry{
		Time: e.Time, Tool: cut(e.Tool), Target: cut(cmp.Or(e.Container, e.Target)),
		Subject: cut(cmp.Or(e.Details.Command, e.Details.Path)), Outcome: outcome,
	}
}

// cut bounds a text. It makes a copy of a long one, so that the rest can be freed.
func cut(text string) string {
	if len(text) <= maxEntryBytes {
		return text
	}
	return fit.Start(text, maxEntryBytes) + "…"
}

// A list collects a bounded number of entries, each under a key.
type list[K comparable] struct {
	Entries
	index map[K]int
}

// find returns nil for an unknown key. Its result is valid until the next add.
func (l *list[K]) find(key K) *Entry {
	if i, known := l.index[key]; known {
		return &l.List[i]
	}
	return nil
}

// add returns nil if the list is full, and then counts the entry if told to.
// That lets an entry with several records be counted once.
func (l *list[K]) add(key K, e Entry, count bool) *Entry {
	if len(l.List) == maxEntries {
		if count {
			l.Omitted++
		}
		return nil
	}
	if l.index == nil {
		l.index = map[K]int{}
	}
	e.Count = 1
	l.index[key], l.List = len(l.List), append(l.List, e)
	return l.find(key)
}

func (l *list[K]) entries() Entries {
	sorted := append([]Entry{}, l.List...) // never null in JSON
	slices.SortStableFunc(sorted, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return Entries{List: sorted, Omitted: l.Omitted}
}

// addRepeatable adds e, or counts it in an entry that differs only by its time.
func addRepeatable(l *list[Entry], e Entry) {
	key := e
	key.Time = time.Time{}
	if same := l.find(key); same != nil {
		same.Time, same.Count = e.Time, same.Count+1
		return
	}
	l.add(key, e, true)
}
