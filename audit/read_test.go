package audit_test

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
)

func TestFilter(t *testing.T) {
	path, start := logPath(t), time.Now().Truncate(time.Second)
	f := open(t, audit.Config{File: path, Keep: 9, MaxBytes: 700})
	for i, e := range []audit.Event{
		{Caller: "ci", Tool: "get_logs", Result: audit.Success},
		{Caller: "ci", Tool: "read_file", Result: audit.Denied},
		{Caller: "local", Tool: "get_logs", Result: audit.Failed},
		{Caller: "ci", Tool: "get_logs", Result: audit.Success},
	} {
		e.Type, e.CallID, e.Time = audit.ToolCall, call(i).CallID, start.Add(time.Duration(i)*time.Hour)
		must(t, f.Record(t.Context(), e))
	}
	for filter, want := range map[audit.Filter][]string{
		{}:                               {"0", "1", "2", "3"},
		{Caller: "ci", Tool: "get_logs"}: {"0", "3"},
		{Result: audit.Denied}:           {"1"},
		{Caller: "ci", Last: 2}:          {"1", "3"},
		{Caller: "nobody", Last: 2}:      nil,
		{Since: start.Add(time.Hour), Until: start.Add(3 * time.Hour)}: {"1", "2"},
	} {
		if got := callIDs(read(t, path, filter)); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v, want %v", filter, got, want)
		}
	}
}

func TestFilterKnowsEnginesAndPods(t *testing.T) {
	pod := audit.Record{Event: audit.Event{Container: "prod/shop/api/app", Details: audit.Details{Instance: "prod/shop/api-1/app"}}}
	remote := audit.Record{Event: audit.Event{Container: "far/api"}}
	for name, want := range map[string][2]bool{
		"prod/shop/api/app": {true, false}, "prod/shop/api-1/app": {true, false}, "prod/shop/api": {true, false}, "prod/shop/api-1": {true, false},
		"far/api": {false, true}, "prod/shop/api-2": {}, "prod/shop/api/db": {}, "prod/shop": {}, "api": {}, "far": {},
	} {
		if f := (audit.Filter{Container: name}); [2]bool{f.Matches(pod), f.Matches(remote)} != want {
			t.Errorf("%s does not select %v", name, want)
		}
	}
}

func TestMissingLog(t *testing.T) {
	var readErr error
	for _, err := range audit.Read(logPath(t), audit.Filter{}) {
		readErr = err
	}
	if _, err := audit.Verify(logPath(t), ""); !errors.Is(err, fs.ErrNotExist) || !errors.Is(readErr, fs.ErrNotExist) {
		t.Errorf("Verify: %v; Read: %v", err, readErr)
	}
}

func TestFollow(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path, Keep: 20, MaxBytes: 1000})
	write(t, f, 0, 5)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	next, stop := iter.Pull2(audit.Follow(ctx, path, audit.Filter{Tool: "get_logs", Last: 2}))
	defer stop()
	expect := func(first, end int) {
		t.Helper()
		for _, want := range numbers(first, end) {
			if record, err, _ := next(); record.CallID != want {
				t.Fatalf("got call %q, %v; want %s", record.CallID, err, want)
			}
		}
	}
	expect(3, 5)
	write(t, f, 5, 20) // several rotations between two looks
	appendText(t, path, `{"time":"20`)
	expect(5, 20)
	write(t, f, 20, 22)
	expect(20, 22)
	cancel()
	if record, err, ok := next(); ok {
		t.Errorf("after cancel: %+v, %v", record, err)
	}
}

func TestFollowWaitsForTheLog(t *testing.T) {
	path := logPath(t)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	got := make(chan string, 1)
	go func() {
		defer close(got)
		for record := range audit.Follow(ctx, path, audit.Filter{}) {
			got <- record.CallID
			return
		}
	}()
	time.Sleep(50 * time.Millisecond) // either order must work; this makes the harder one likely
	write(t, open(t, audit.Config{File: path}), 7, 8)
	if id := <-got; id != "7" {
		t.Errorf("got call %q", id)
	}
}
