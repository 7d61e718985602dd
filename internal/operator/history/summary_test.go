package history

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/audit"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// tester is what [testing.T] and rapid.T have in common.
type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t tester, path string, filter audit.Filter) (records []audit.Record) {
	t.Helper()
	for record, err := range audit.Read(path, filter) {
		must(t, err)
		records = append(records, record)
	}
	return records
}

// logOf writes a log. An event with no time comes a second after the one before.
func logOf(t tester, dir string, events ...audit.Event) string {
	t.Helper()
	own, err := os.MkdirTemp(dir, "")
	must(t, err)
	path := filepath.Join(own, "audit.log")
	f, err := audit.Open(audit.Config{File: path})
	must(t, err)
	defer f.Close()
	now := noon
	for _, e := range events {
		if e.Time.IsZero() {
			e.Time = now.Add(time.Second)
		}
		now = e.Time
		must(t, f.Record(context.Background(), e))
	}
	return path
}

// eventsOf parses one event a line, in JSON without the outer braces and with ' for ".
func eventsOf(t *testing.T, lines string) (events []audit.Event) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		kind, fields, _ := strings.Cut(strings.TrimSpace(line), " ")
		e := audit.Event{Type: audit.Type(kind)}
		must(t, json.Unmarshal([]byte("{"+strings.ReplaceAll(fields, "'", `"`)+"}"), &e))
		events = append(events, e)
	}
	return events
}

func summarize(t tester, path string, filter audit.Filter) Summary {
	t.Helper()
	summary, err := Summarize(path, filter)
	must(t, err)
	return summary
}

func describe(s Summary) string {
	parts := []string{fmt.Sprint("calls ", s.Calls)}
	for i, entries := range []Entries{s.Commands, s.Files, s.Approvals, s.Refusals} {
		kind := []string{"command", "file", "approval", "refusal"}[i]
		for _, e := range entries.List {
			words := []string{kind, e.Target, e.Subject, e.Outcome, e.By, e.Reason}
			if e.ExitCode != nil {
				words = append(words, fmt.Sprint(*e.ExitCode))
			}
			if e.Count != 1 {
				words = append(words, fmt.Sprint("x", e.Count))
			}
			parts = append(parts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
		if entries.Omitted > 0 {
			parts = append(parts, fmt.Sprint(kind, " +", entries.Omitted))
		}
	}
	return strings.Join(parts, "; ")
}

func TestSummarize(t *testing.T) {
	const timedOut = `
		tool_start 'call_id':'1','details':{'command':'make','execution_id':'e'}
		tool_call 'call_id':'1','result':'success','details':{'command':'make','execution_id':'e','state':'running'}
		job_end 'call_id':'1','result':'error','error':'timed out','details':{'command':'make','execution_id':'e','state':'failed'}`
	for name, c := range map[string]struct {
		events string
		filter audit.Filter
		want   string
	}{
		"a job that timed out":        {timedOut, audit.Filter{}, "calls 1; command make failed timed out"},
		"an end after the period":     {timedOut, audit.Filter{Until: noon.Add(2 * time.Second)}, "calls 1; command make failed timed out"},
		"an end with another result":  {timedOut, audit.Filter{Result: audit.Success}, "calls 1; command make failed timed out"},
		"only the end in the period":  {timedOut, audit.Filter{Since: noon.Add(3 * time.Second)}, "calls 0; command make failed timed out"},
		"a job of some other session": {timedOut, audit.Filter{Session: "other"}, "calls 0"},
		"a crash": {events: `
			tool_start 'call_id':'1','details':{'command':'make'}
			tool_start 'call_id':'2','container':'api','details':{'path':'/a','actions':['file.write']}`,
			want: "calls 2; command make unfinished; file api /a unknown the call has no end record"},
		"calls that run nothing": {events: `
			tool_call 'call_id':'1','result':'success','tool':'get_security_policy'
			security_policy 'call_id':'1','result':'success','tool':'get_security_policy'
			tool_call 'call_id':'2','result':'error','error':'too many jobs','details':{'command':'make'}
			tool_call 'call_id':'3','result':'success','details':{'execution_id':'e','state':'running'}`,
			want: "calls 3"},
		"a terminal": {events: `
			tool_start 'call_id':'1','details':{'command':'psql'}
			tool_call 'call_id':'1','result':'success','details':{'command':'psql','notes':{'session_id':'t'}}
			tool_call 'call_id':'2','result':'success','details':{'notes':{'session_id':'t','state':'completed','exit_code':'3'}}`,
			want: "calls 2; command psql completed 3"},
		"an approval that came late": {events: `
			access_denied 'call_id':'1','result':'denied','error':'no answer yet','details':{'command':'make','approval_id':'q'}
			approval 'call_id':'1','result':'success','details':{'command':'make','approval_id':'q','notes':{'by':'ann'}}
			tool_start 'call_id':'2','details':{'command':'make','approval_id':'q'}
			tool_call 'call_id':'2','result':'success','details':{'command':'make','approval_id':'q','state':'completed','exit_code':0}`,
			want: "calls 2; command make completed 0; approval make granted ann"},
		"a no, and no answer": {events: `
			approval 'call_id':'1','result':'denied','details':{'command':'rm','approval_id':'q','notes':{'by':'ann'}}
			access_denied 'call_id':'1','result':'denied','error':'denied','details':{'command':'rm','approval_id':'q'}
			access_denied 'call_id':'2','result':'denied','error':'no answer yet','details':{'command':'mv','approval_id':'r'}`,
			want: "calls 2; approval rm denied ann; approval mv unanswered no answer yet"},
		"refusals, one of them after a grant": {events: `
			access_denied 'call_id':'1','result':'denied','error':'unlisted','details':{'command':'env'}
			access_denied 'call_id':'2','result':'denied','error':'unlisted','details':{'command':'env'}
			approval 'call_id':'3','result':'success','details':{'path':'/a','approval_id':'q'}
			access_denied 'call_id':'3','result':'denied','error':'blocked','details':{'path':'/.env','approval_id':'q'}`,
			want: "calls 3; approval /a granted; refusal env refused unlisted x2; refusal /.env refused blocked"},
		"a file that is written again comes last": {events: `
			tool_call 'result':'success','details':{'path':'/a','actions':['file.write']}
			tool_call 'result':'success','details':{'path':'/a','actions':['file.delete']}
			tool_call 'result':'success','details':{'path':'/a','actions':['file.write']}`,
			want: "calls 3; file /a delete; file /a write x2"},
		"changes that were not made": {events: `
			tool_call 'result':'error','details':{'path':'/a','actions':['file.write'],'notes':{'files':'modify /a'}}
			tool_call 'result':'success','details':{'path':'/a','actions':['file.read'],'notes':{'files':'modify /a'}}
			tool_call 'result':'success','tool':'docker_cp_to','details':{'path':'/a','actions':['file.write'],'notes':{'files':''}}
			tool_call 'result':'success','tool':'file_put','details':{'path':'/a','actions':['ssh.write'],'notes':{'written':'false'}}`,
			want: "calls 4"},
		"changes that were made in part, or undone": {events: `
			tool_call 'result':'error','tool':'docker_cp_from','container':'api','details':{'notes':{'files':'write /ws/a b\n<7 more>'}}
			tool_call 'result':'error','tool':'file_put','details':{'path':'/b','actions':['ssh.write'],'notes':{'written':'unknown'}}
			tool_call 'result':'success','tool':'file_put','details':{'path':'/c','command':'nginx -t','actions':['ssh.write'],'notes':{'rolled_back':'true'}}`,
			want: "calls 3; file host /ws/a b write; file /b unknown; file /c rolled back; file +7"},
		"an older release's records": {events: `
			tool_call 'result':'success','tool':'docker_cp_from','details':{'path':'/a','arguments':{'local_path':'out'}}
			tool_call 'result':'success','details':{'path':'/b','actions':['file.write'],'notes':{'files':'<300 chars, sha256=00>'}}`,
			want: "calls 2; file host out write; file /b write"},
	} {
		if got := describe(summarize(t, logOf(t, t.TempDir(), eventsOf(t, c.events)...), c.filter)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

// jobRecords returns those of a command, in one of the orders that the gate can write them in.
func jobRecords(n, order int) []audit.Event {
	record := func(kind audit.Type, state string, code *int) audit.Event {
		id := fmt.Sprint(n)
		return audit.Event{Type: kind, CallID: id, Details: audit.Details{Command: id, ExecutionID: id, State: state, ExitCode: code}}
	}
	start, end := record(audit.ToolStart, "", nil), record(audit.JobEnd, "completed", &n)
	running := record(audit.ToolCall, "running", nil)
	return [][]audit.Event{{start, end, record(audit.ToolCall, "completed", &n)}, {start, running, end}, {start, end, running}}[order]
}

func TestEachCommandIsCountedOnceHoweverRecordsInterleave(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var queues [][]audit.Event
		for n, order := range rapid.SliceOfN(rapid.IntRange(0, 2), 1, 5).Draw(t, "orders") {
			queues = append(queues, jobRecords(n, order))
		}
		calls := len(queues)
		var events []audit.Event
		for len(queues) > 0 {
			i := rapid.IntRange(0, len(queues)-1).Draw(t, "next")
			events, queues[i] = append(events, queues[i][0]), queues[i][1:]
			queues = slices.DeleteFunc(queues, func(q []audit.Event) bool { return len(q) == 0 })
		}
		got := summarize(t, logOf(t, dir, events...), audit.Filter{})
		wrong := func(e Entry) bool { return e.ExitCode == nil || fmt.Sprint(*e.ExitCode) != e.Subject }
		if got.Calls != calls || len(got.Commands.List) != calls || slices.ContainsFunc(got.Commands.List, wrong) {
			t.Fatal(describe(got))
		}
	})
}

func TestSummariesAndSessionsAreBounded(t *testing.T) {
	var events []audit.Event
	for n := range 2100 {
		for _, e := range jobRecords(n, n%3) {
			e.Session = fmt.Sprint(n)
			events = append(events, e)
		}
	}
	events[0].Details.Command = strings.Repeat("é", 9000)
	path := logOf(t, t.TempDir(), events...)
	got := summarize(t, path, audit.Filter{})
	if got.Calls != 2100 || len(got.Commands.List) != 1000 || got.Commands.Omitted != 1100 || got.Commands.List[0].Subject != strings.Repeat("é", 1024)+"…" {
		t.Errorf("%d calls, %d commands and %d omitted", got.Calls, len(got.Commands.List), got.Commands.Omitted)
	}
	sessions, err := Sessions(path, audit.Filter{})
	if err != nil || len(sessions) != 1000 || sessions[0].ID != "1100" || sessions[999].ID != "2099" {
		t.Errorf("%d sessions, %v", len(sessions), err)
	}
}

func TestClientsWithNoSessionAreGroupedIntoRuns(t *testing.T) {
	path := logOf(t, t.TempDir(), eventsOf(t, `
		tool_call 'client_name':'stateless','time':'2026-01-02T12:00:00Z'
		tool_call 'client_name':'stateless','project':'/other'
		tool_call 'client_name':'hostmcp-go-client','session_id':'a'
		tool_call 'client_name':'hostmcp-go-client','session_id':'b'
		tool_call 'client_name':'agent','session_id':'c'
		tool_call 'client_name':'stateless','time':'2026-01-02T12:29:00Z'
		tool_call 'client_name':'stateless','time':'2026-01-02T13:00:00Z'
		job_end 'client_name':'stateless','time':'2026-01-02T14:00:00Z','duration_ns':7200000000000
		tool_call 'client_name':'agent','session_id':'c'
		client_connect 'client_name':'idle','session_id':'d'`)...)
	sessions, err := Sessions(path, audit.Filter{})
	must(t, err)
	var got []string
	for _, s := range sessions {
		var seqs []uint64
		for _, r := range read(t, path, audit.Filter{Session: s.ID}) {
			seqs = append(seqs, r.Seq)
		}
		got = append(got, fmt.Sprint(s.ID, seqs, s.Calls))
	}
	if want := []string{"run-2[2] 1", "run-3[3 4] 2", "run-7[7] 1", "run-1[1 6 8] 2", "c[5 9] 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongListsStayUsable(t *testing.T) {
	var containers, files []string
	for n := range 900 {
		containers, files = append(containers, fmt.Sprint("shop-worker-", n)), append(files, fmt.Sprint("modify /app/src/file", n))
	}
	path := logOf(t, t.TempDir(), audit.Event{Type: audit.ToolCall, Result: audit.Success, Container: containers[0], Details: audit.Details{
		Actions: []string{"file.write"}, Notes: map[string]string{"containers": strings.Join(containers[:64], " "), "files": strings.Join(files, "\n")},
	}})
	for container, want := range map[string]int{"shop-worker-0": 1, "shop-worker-63": 1, "shop-worker": 0} {
		if got := len(read(t, path, audit.Filter{Container: container})); got != want {
			t.Errorf("%s is in %d records", container, got)
		}
	}
	if got := summarize(t, path, audit.Filter{}).Files; got.Omitted == 0 || len(got.List) < 600 || len(got.List)+got.Omitted != 900 {
		t.Errorf("%d files, and %d omitted", len(got.List), got.Omitted)
	}
}

func FuzzListOfFiles(f *testing.F) {
	for _, files := range []string{"write /a\n<3 more>", "<", "\n\n", "write /\xff"} {
		f.Add(files)
	}
	f.Fuzz(func(t *testing.T, files string) {
		details := audit.Details{Actions: []string{"file.write"}, Notes: map[string]string{"files": files}}
		path := logOf(t, t.TempDir(), audit.Event{Type: audit.ToolCall, Result: audit.Success, Details: details})
		if got := summarize(t, path, audit.Filter{}); got.Calls != 1 || len(got.Files.List) > strings.Count(files, "\n")+1 {
			t.Error(describe(got))
		}
	})
}
