package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func newest(h *history, f filter) page {
	end, _ := parsePosition("")
	return h.page(f, end)
}

func TestOneRowForACall(t *testing.T) {
	code := 2
	var (
		approved = audit.Event{Type: audit.Approval, Result: audit.Success, Details: audit.Details{Notes: map[string]string{"by": "ann"}}}
		refused  = audit.Event{Type: audit.AccessDenied, Result: audit.Denied}
		start    = audit.Event{Type: audit.ToolStart}
		handed   = audit.Event{Type: audit.ToolCall, Result: audit.Success, Details: audit.Details{State: "running"}}
		returned = audit.Event{Type: audit.ToolCall, Result: audit.Failed}
		ended    = audit.Event{Type: audit.JobEnd, Result: audit.Success}
		exited   = audit.Event{Type: audit.JobEnd, Result: audit.Success, Details: audit.Details{ExitCode: &code}}
	)
	for i, c := range []struct {
		events         []audit.Event
		result, answer line
	}{
		{[]audit.Event{approved, start}, started, "approved by ann"},
		{[]audit.Event{refused, approved}, "denied", "approved by ann"}, // too late for this call
		{[]audit.Event{start, handed}, started, ""},
		{[]audit.Event{start, handed, ended}, "success", ""},
		{[]audit.Event{start, ended, handed}, "success", ""},
		{[]audit.Event{start, handed, exited}, "error", ""},
		{[]audit.Event{start, returned, ended}, "error", ""},
	} {
		h := newHistory(maxHistoryBytes)
		for _, e := range c.events {
			e.CallID = "one"
			h.add(recordOf(e))
		}
		if rows := newest(h, filter{}).Rows; len(rows) != 1 || rows[0].Result != c.result || rows[0].Answer != c.answer || rows[0].Count != len(c.events) {
			t.Errorf("case %d: %+v", i, rows)
		}
	}
}

func TestFilters(t *testing.T) {
	h := newHistory(maxHistoryBytes)
	notes := func(list string) audit.Details { return audit.Details{Notes: map[string]string{"containers": list}} }
	for _, e := range []audit.Event{
		{Tool: "a", Project: "/shop", Caller: "ci", Container: "api", Result: audit.Success, Details: notes("api db <3 more>")},
		{Tool: "b", Project: "/blog", Caller: "local", Container: "db", Result: audit.Denied, Error: "Not Listed"},
		{Tool: "c", Project: "/shop", Caller: "local", Container: "x\u202e", Details: notes(audit.Abridge(strings.Repeat("db ", 99)))},
		{Tool: "d", Type: audit.ClientConnect},
		{Tool: "e", Type: audit.LogRotated},
	} {
		h.add(recordOf(e))
	}
	for f, want := range map[filter]string{
		{}: "cba", {connections: true}: "dcba", {project: "/shop"}: "ca", {project: "/shop", caller: "local"}: "c",
		{container: "db"}: "ba", {container: "d"}: "", {container: `x\u202e`}: "c", {result: "denied"}: "b", {search: " not LISTED"}: "b",
	} {
		var got strings.Builder
		for _, row := range newest(h, f).Rows {
			got.WriteString(string(row.Tool))
		}
		if got.String() != want {
			t.Errorf("%+v: %q, want %q", f, &got, want)
		}
	}
	if got := newest(h, filter{}).Containers; !slices.Equal(got, []line{"api", "db", `x\u202e`}) {
		t.Errorf("containers to choose from: %q", got)
	}
}

func TestFiltersKnowPods(t *testing.T) {
	h := newHistory(maxHistoryBytes)
	for _, pod := range []string{"api-1", "api-2"} {
		h.add(recordOf(audit.Event{Container: "prod/shop/api/app", Details: audit.Details{Instance: "prod/shop/" + pod + "/app"}}))
	}
	for f, want := range map[filter]int{{container: "prod/shop/api/app"}: 2, {search: "api-2"}: 1} {
		if got := newest(h, f).Rows; len(got) != want {
			t.Errorf("%+v: %+v", f, got)
		}
	}
}

// Whatever order calls arrive in, and however many arrive between pages, paging visits each once, newest first.
func TestPaging(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, n := newHistory(maxHistoryBytes), rapid.IntRange(0, 3*pageRows).Draw(t, "calls")
		for _, second := range rapid.SliceOfN(rapid.Int64Range(0, 50), n, n).Draw(t, "times") {
			h.add(audit.Record{Event: audit.Event{Time: time.Unix(second, 0)}})
		}
		p := newest(h, filter{})
		rows := p.Rows
		for p.Older != "" {
			h.add(audit.Record{Event: audit.Event{Time: time.Unix(99, 0)}})
			start, err := parsePosition(p.Older)
			if err != nil {
				t.Fatal(err)
			}
			p = h.page(filter{}, start)
			rows = append(rows, p.Rows...)
		}
		if len(rows) != n || len(slices.Compact(rowIDs(rows))) != n || !slices.IsSortedFunc(rows, func(a, b callRow) int { return b.Time.Compare(a.Time) }) {
			t.Fatalf("%d calls gave the rows %v", n, rowIDs(rows))
		}
	})
}

func rowIDs(rows []callRow) (ids []uint64) {
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	slices.Sort(ids)
	return ids
}

func TestTheOldestCallsAreDropped(t *testing.T) {
	const limit = 50_000
	h := newHistory(limit)
	for i := range 2000 {
		second := int64(i)
		if i >= 1000 {
			second = -second // a second log, with older calls
		}
		h.add(recordOf(audit.Event{CallID: strconv.Itoa(i), Container: strconv.Itoa(i), Time: time.Unix(second, 0)}))
		if h.size > limit || len(h.byKey) != len(h.calls) {
			t.Fatalf("after %d records: %d bytes, %d keys for %d calls", i, h.size, len(h.byKey), len(h.calls))
		}
	}
	if p := newest(h, filter{}); !p.Dropped || p.Rows[0].Time.Unix() != 999 || p.Rows[50].Time.Unix() != 949 {
		t.Errorf("the newest calls are not kept: %+v", p)
	}
	h.add(recordOf(audit.Event{Error: strings.Repeat("x", limit)}))
	if h.size > limit {
		t.Errorf("one large record left %d bytes", h.size)
	}
}

func TestEachRecordIsReadOnce(t *testing.T) {
	dir := t.TempDir()
	path, alias := filepath.Join(dir, "audit.log"), filepath.Join(t.TempDir(), "alias")
	if err := os.Symlink(dir, alias); err != nil {
		t.Skip("needs symlinks:", err)
	}
	record := func(tool string) {
		log, err := audit.Open(audit.Config{File: path})
		if err == nil {
			err = log.Record(t.Context(), audit.Event{Type: audit.ToolCall, Tool: tool})
			defer log.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	servers := hostileServers{}
	servers.status.AuditFile = filepath.Join(alias, "audit.log")
	w := newWatcher(servers, newHistory(maxHistoryBytes), path)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { w.run(ctx); close(done) }()
	defer func() { stop(); <-done }()
	await := func(tool line) {
		testenv.Eventually(t, "the record "+string(tool), func() bool { return newest(w.history, filter{search: string(tool)}).Matches > 0 })
	}

	record("first")
	await("first")
	// A directory in the place of a rotated file makes the log unreadable for a while.
	if err := os.Mkdir(path+".1", 0o700); err != nil {
		t.Fatal(err)
	}
	record("second")
	testenv.Eventually(t, "the problem to be shown", func() bool { return strings.Contains(fmt.Sprint(w.logProblems()), "not a regular file") })
	if err := os.Remove(path + ".1"); err != nil {
		t.Fatal(err)
	}
	await("second")
	if p := newest(w.history, filter{}); p.Matches != 2 || len(w.logProblems()) > 0 {
		t.Errorf("two records gave %+v and %q", p.Rows, w.logProblems())
	}
}
