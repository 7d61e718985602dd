package audit_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/config/configfile"
)

func fullEvent() audit.Event {
	return audit.Event{
		Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), Type: audit.ToolCall, Tool: "exec_command",
		Container: "api", Target: "t", Result: audit.Failed, Caller: "ci", Client: "agent\n{}", Session: "s", CallID: "c",
		Duration: 1500 * time.Millisecond, Error: "boom",
		Details: audit.Details{
			Arguments: json.RawMessage(`{"z":1.0,"a":["<b>",null]}`), Command: "a && b", ExitCode: new(0),
			Actions: []string{"container.exec"}, Notes: map[string]string{"k": "v"},
		},
	}
}

func TestFormat(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path})
	must(t, f.Record(t.Context(), fullEvent()))
	must(t, f.Record(t.Context(), audit.Event{Time: fullEvent().Time, Type: audit.ClientConnect}))

	const start = `{"time":"2026-01-02T03:04:05.000006Z","level":"INFO","msg":"audit_event",`
	first := start + `"event_type":"tool_call","tool":"exec_command","container":"api","target":"t","result":"error",` +
		`"caller":"ci","client_name":"agent\n{}","session_id":"s","call_id":"c","duration_ms":1500,"error":"boom",` +
		`"details":{"arguments":{"z":1.0,"a":["<b>",null]},"command":"a && b","actions":["container.exec"],"exit_code":0,"notes":{"k":"v"}},` +
		`"v":1,"seq":1,"prev":"` + strings.Repeat("0", 64) + `"}`
	second := start + fmt.Sprintf(`"event_type":"client_connect","v":1,"seq":2,"prev":"%x"}`, sha256.Sum256([]byte(first)))
	if got, want := string(bytes.Join(readLines(t, path), nil)), first+"\n"+second+"\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if got, want := verify(t, path).Head, fmt.Sprintf("%x", sha256.Sum256([]byte(second))); got != want {
		t.Errorf("head %s, want %s", got, want)
	}
	if got := read(t, path, audit.Filter{})[0]; !reflect.DeepEqual(got.Event, fullEvent()) || got.Seq != 1 || string(got.JSON) != first {
		t.Errorf("read back %+v", got)
	}
}

func TestEventSwitches(t *testing.T) {
	all := []audit.Type{
		audit.ToolStart, audit.ToolCall, audit.JobEnd, audit.AccessDenied, audit.AuthFailure,
		audit.ClientConnect, audit.ClientDisconnect, audit.Approval, audit.SecurityPolicy,
	}
	for events, want := range map[string][]audit.Type{
		"":                      all[:8],
		"security_policy: true": all,
		"tool_calls: false":     all[3:8],
		"access_denied: false":  slices.Concat(all[:3], all[5:8]),
		"tool_calls: false, access_denied: false, client_connections: false": {audit.Approval},
	} {
		config := audit.DefaultConfig()
		doc, err := configfile.Parse("c.yaml", []byte("events: {"+events+"}"))
		must(t, err)
		must(t, doc.Decode(&config))
		config.File = logPath(t)
		f := open(t, config)
		for _, kind := range all {
			must(t, f.Record(t.Context(), audit.Event{Type: kind}))
		}
		var got []audit.Type
		for _, record := range read(t, config.File, audit.Filter{}) {
			got = append(got, record.Type)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", events, got, want)
		}
	}
}

func TestBadConfig(t *testing.T) {
	for want, config := range map[string]audit.Config{
		"audit.file is empty": {},
		"replace ~":           {File: "~/audit.log"},
		"rotation.keep":       {File: logPath(t), Keep: -1},
		"rotation.max_bytes":  {File: logPath(t), MaxBytes: -1},
		"not a regular file":  {File: t.TempDir()},
	} {
		if _, err := audit.Open(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestArguments(t *testing.T) {
	long := strings.Repeat("é", 201)
	digest := func(s string) string {
		return fmt.Sprintf(`"<%d chars, sha256=%x>"`, len([]rune(s)), sha256.Sum256([]byte(s)))
	}
	many, deep := "["+strings.Repeat("1,", 70_000)+"1]", strings.Repeat("[", 40)+strings.Repeat("]", 40)
	path := logPath(t)
	f := open(t, audit.Config{File: path})
	for in, want := range map[string]string{
		"{\n \"a\": 12345678901234567890,\n \"a\": {}}": `{"a":12345678901234567890,"a":{}}`,
		`{"content":"` + long[2:] + `"}`:                `{"content":"` + long[2:] + `"}`,
		`{"x":[{"` + long + `":"` + long + `"}]}`:       `{"x":[{` + digest(long) + `:` + digest(long) + `}]}`,
		`{"command":"` + long + `"}`:                    `{"command":"` + long + `"}`,
		`{"env":{"A":"b","N":1},"user":"u"}`:            `{"env":{"A":"***","N":"***"},"user":"u"}`,
		`{"env":["A=b"]}`:                               `{"env":["***"]}`,
		`{"cut`:                                         digest(`{"cut`),
		many:                                            digest(many),
		deep:                                            digest(deep),
	} {
		must(t, f.Record(t.Context(), audit.Event{Type: audit.ToolCall, Details: audit.Details{Arguments: json.RawMessage(in)}}))
		if got := read(t, path, audit.Filter{Last: 1})[0].Details.Arguments; string(got) != want {
			t.Errorf("%.60s:\n got %.300s\nwant %.300s", in, got, want)
		}
	}
}

// The largest record is made of values that just fit, in the character whose
// escape is longest.
func TestTheLargestRecordCanBeRead(t *testing.T) {
	fill := func(n int) string { return strings.Repeat("\x01", n) }
	v, text := fill(200), fill(4096)
	arguments, err := json.Marshal(slices.Repeat([]string{v}, 27))
	must(t, err)
	e := audit.Event{
		Type: audit.Type(v), Tool: v, Container: v, Target: text, Result: audit.Result(v), Caller: v, Client: v, Session: v, CallID: v, Error: text,
		Details: audit.Details{
			Arguments: arguments, Command: fill(16384), Path: text, Rule: text, ExecutionID: v, ApprovalID: v, State: v,
			Actions: slices.Repeat([]string{v}, 1000), Notes: map[string]string{},
		},
	}
	for i := range 1000 {
		e.Details.Notes[fmt.Sprint(fill(197), i)] = v
	}
	path := logPath(t)
	for range 2 { // the second writer must find the first one's record
		must(t, open(t, audit.Config{File: path}).Record(t.Context(), e))
	}
	if report := verify(t, path); report.Records != 2 || len(report.Torn) > 0 {
		t.Errorf("%+v", report)
	}
	if got := read(t, path, audit.Filter{})[0].Details; got.Command != e.Details.Command || got.Actions[64] != "<936 more>" || len(got.Notes) != 65 {
		t.Errorf("%d command bytes, %d actions, %d notes", len(got.Command), len(got.Actions), len(got.Notes))
	}
}

func TestRecordAfterCancelAndClose(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, f.Record(ctx, call(0)))
	if f.Record(ctx, audit.Event{}) == nil || f.Record(ctx, audit.Event{Type: audit.LogRotated}) == nil {
		t.Error("an event with no type, or the log's own, was accepted")
	}
	must(t, errors.Join(f.Close(), f.Close()))
	for _, closed := range []*audit.File{f, {}} {
		if err := closed.Record(t.Context(), call(1)); !errors.Is(err, fs.ErrClosed) {
			t.Error(err)
		}
	}
	if got := verify(t, path).Records; got != 1 {
		t.Errorf("%d records", got)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	path := logPath(t)
	write(t, open(t, audit.Config{File: path}), 0, 1)
	appendText(t, path, `{"v":2,"seq":"b"}`+"\n")
	if _, err := audit.Open(audit.Config{File: path}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Open: %v", err)
	}
	if got := broken(t, path, "v2"); got.Line != 2 || !strings.Contains(got.Problem, "upgrade") {
		t.Error(got)
	}
}

func TestOtherContentIsKeptAndCovered(t *testing.T) {
	path := logPath(t)
	must(t, open(t, audit.Config{File: path}).Close())
	other := [][]byte{[]byte("old\n"), append(bytes.Repeat([]byte("x"), 3<<19), '\n')}
	writeLines(t, path, other)
	f := open(t, audit.Config{File: path, Keep: 1})
	_, err := f.RotateIfAlone()
	must(t, err)
	if report := verify(t, path); len(report.Torn) == 0 || !reflect.DeepEqual(readLines(t, path+".1"), other) {
		t.Errorf("%+v", report)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add([]byte(`{"a":[1,{"b":"\ud800\n"}],"env":{"A":"b"}}`))
	f.Add([]byte("\"\xff\""))
	path := logPath(f)
	log := open(f, audit.Config{File: path, Keep: 1, MaxBytes: 2048})
	f.Fuzz(func(t *testing.T, data []byte) {
		must(t, log.Record(t.Context(), audit.Event{Type: audit.ToolCall, Error: string(data), Details: audit.Details{Arguments: data}}))
		if report := verify(t, path); len(report.Torn) > 0 || read(t, path, audit.Filter{Last: 1})[0].Seq != report.LastSeq {
			t.Fatalf("%+v", report)
		}
	})
}

func BenchmarkRecord(b *testing.B) {
	config := audit.DefaultConfig()
	config.File = logPath(b)
	f, e := open(b, config), fullEvent()
	b.ReportAllocs()
	for b.Loop() {
		must(b, f.Record(b.Context(), e))
	}
}

func BenchmarkVerify(b *testing.B) {
	path := logPath(b)
	f := open(b, audit.Config{File: path})
	for range 5000 {
		must(b, f.Record(b.Context(), fullEvent()))
	}
	b.SetBytes(int64(len(bytes.Join(readLines(b, path), nil))))
	for b.Loop() {
		verify(b, path)
	}
}
