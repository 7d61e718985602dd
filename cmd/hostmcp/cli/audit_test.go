package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// runInProcess runs a command that reads neither config nor state.
func runInProcess(ctx context.Context, args ...string) (status int, output string) {
	var out strings.Builder
	a := &app{stdin: strings.NewReader(""), stdout: &out, stderr: &out}
	return a.run(ctx, args), out.String()
}

// sampleLog has five records, an hour apart, whose containers are c0 to c4.
func sampleLog(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "audit.log")
	log, err := audit.Open(audit.Config{File: path})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for i, e := range []audit.Event{
		{Type: audit.ToolCall, Tool: "get_logs", Caller: "ci", Result: audit.Success},
		{Type: audit.AccessDenied, Tool: "exec_command", Caller: "ci", Result: audit.Denied, Error: "no\n\x1b[2J\u009b\u202e"},
		{Type: audit.ToolStart, Tool: "exec_command", Caller: "local", CallID: "x", Details: audit.Details{Command: "npm test"}},
		{Type: audit.ToolCall, Tool: "exec_command", Caller: "local", CallID: "x", Details: audit.Details{Command: "npm test"}, Result: audit.Failed},
		{Type: audit.ToolCall, Tool: "get_logs", Caller: "local", Result: audit.Success},
	} {
		e.Time, e.Container = time.Now().Add(time.Duration(i-5)*time.Hour), fmt.Sprint("c", i)
		if err := log.Record(t.Context(), e); err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func TestAuditFilters(t *testing.T) {
	path := sampleLog(t)
	for args, want := range map[string]string{
		"show":                             "c0 c1 c2 c3 c4",
		"show --json":                      "c0 c1 c2 c3 c4",
		"show --caller ci":                 "c0 c1",
		"show --tool get_logs --since 2d":  "c0 c4",
		"show --container c2":              "c2",
		"tail --session run-2":             "c1",
		"show --result error":              "c3",
		"show --since 210m --until 90m":    "c2 c3",
		"show --until 2001-01-01":          "",
		"tail -n 2":                        "c3 c4",
		"tail -n 0":                        "",
		"tail -n 1 --result denied --json": "c1",
	} {
		status, out := runInProcess(t.Context(), append(strings.Fields("audit "+args), path)...)
		got := regexp.MustCompile(`\bc\d\b`).FindAllString(out, -1)
		if status != 0 || strings.Join(got, " ") != want || strings.Count(out, "\n") != len(got) || strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("audit %s: status %d, want %s in:\n%s", args, status, want, out)
		}
		for line := range strings.Lines(out) {
			if strings.Contains(args, "--json") && !json.Valid([]byte(line)) {
				t.Errorf("audit %s printed %q", args, line)
			}
		}
	}
	for args, want := range map[string]int{
		"show --result ok " + path: statusUsage, "show --since yesterday " + path: statusUsage, "tail -n -1 " + path: statusUsage,
		"verify --head abc " + path: statusUsage, "show " + path + ".none": statusFailure, "verify " + path + ".none": statusFailure,
	} {
		if status, out := runInProcess(t.Context(), strings.Fields("audit "+args)...); status != want {
			t.Errorf("audit %s: status %d, want %d:\n%s", args, status, want, out)
		}
	}
}

func TestAuditTailFollows(t *testing.T) {
	path := sampleLog(t)
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	printed := func(text string) func() bool {
		return func() bool {
			data, _ := os.ReadFile(out.Name())
			return strings.Contains(string(data), text)
		}
	}
	ctx, interrupt := context.WithCancel(t.Context())
	status := make(chan int, 1)
	go func() { status <- (&app{stdout: out, stderr: out}).run(ctx, []string{"audit", "tail", "-f", path}) }()
	testenv.Eventually(t, "the old records", printed("c4"))

	log, err := audit.Open(audit.Config{File: path})
	if err == nil {
		err = errors.Join(log.Record(ctx, audit.Event{Type: audit.ToolCall, Tool: "newcomer"}), log.Close())
	}
	if err != nil {
		t.Error(err)
	}
	testenv.Eventually(t, "the new record", printed("newcomer"))
	if interrupt(); <-status != 0 {
		t.Error("Ctrl-C is how following ends, and no failure")
	}
}

func TestAuditVerifyFindsTampering(t *testing.T) {
	path := sampleLog(t)
	data, _ := os.ReadFile(path)
	lines := slices.Collect(strings.Lines(string(data)))
	verify := func(lines []string, wantStatus int, pattern string, flags ...string) string {
		t.Helper()
		if err := os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		status, out := runInProcess(t.Context(), append([]string{"audit", "verify", path}, flags...)...)
		found := regexp.MustCompile(pattern).FindString(out)
		if status != wantStatus || found == "" {
			t.Errorf("status %d, want %d and %s in:\n%s", status, wantStatus, pattern, out)
		}
		return found
	}
	head := verify(lines, 0, `[0-9a-f]{64}`)
	verify(lines, 0, `5 records`, "--head", strings.ToUpper(head))
	verify(lines[:4], statusFailure, `cut short`, "--head", head)
	verify(append(lines[:5:5], `{"time":"20`), 0, `audit.log:6: a torn line`)
	for i := range len(lines) - 1 {
		edited, swapped := slices.Clone(lines), slices.Clone(lines)
		edited[i] = strings.Replace(lines[i], `"container":"c`, `"container":"x`, 1)
		swapped[i], swapped[i+1] = lines[i+1], lines[i]
		here := fmt.Sprintf(`audit.log:[%d%d]:`, i+1, i+2)
		verify(edited, statusFailure, here)
		verify(swapped, statusFailure, here)
		verify(slices.Delete(slices.Clone(lines), i, i+1), statusFailure, `"ok": false`, "--json")
	}
}

func TestAuditSummaryOfALogWithNoProjectsOrSessions(t *testing.T) {
	path := sampleLog(t)
	for args, want := range map[string]string{
		"summary":                  `(?s)^Session: +run-5,.*Project: +not recorded.* 1 call\n`,
		"summary --since 1d":       `(?s)^Project: +any.* 4 calls\n.*failed +exec_command +c2 +npm test\n.*refused +exec_command +c1 +\[no\\n`,
		"summary --container c1":   `^Session: +run-2, of a client with no name as ci`,
		"summary --json --tool no": `(?s)"calls": 0,.*"list": \[\]`,
		"sessions --caller ci":     `(?s)\nrun-1 .*\nrun-2 [^\n]*\n$`,
	} {
		status, out := runInProcess(t.Context(), append(strings.Fields("audit "+args), path)...)
		if status != 0 || !regexp.MustCompile(want).MatchString(out) || strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("audit %s: status %d, want %s in:\n%s", args, status, want, out)
		}
	}
}

func TestTwoProjectsOfOneName(t *testing.T) {
	log := auditLog{projects: []string{"/a/shop", "/b/shop", "/b/blog"}}
	if _, err := findProject("shop", log.projects, false); err == nil || !strings.Contains(err.Error(), "/a/shop, /b/shop") {
		t.Errorf("got %v, want both paths", err)
	}
	if got := log.projectLabel("/a/shop") + " " + log.projectLabel("/b/blog"); got != "/a/shop blog" {
		t.Errorf("got the labels %s", got)
	}
}
