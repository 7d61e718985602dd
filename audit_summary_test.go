//go:build unix

package hostmcp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/operator/history"
)

// The summary reads what the tools record, so the two are tested together.
func TestTheSummaryKnowsWhatEachBackEndDid(t *testing.T) {
	w := newWorld(t, "allow")
	writeFile(t, filepath.Join(w.workspace, "tree", "sub", "f"), "text\n")
	var terminal string
	for line := range strings.Lines(`docker_write_file "container":"BOX","path":"/tmp/a","content":"one\n"
docker_mkdir "container":"BOX","path":"/tmp/d"
docker_apply_patch "container":"BOX","dry_run":true,"patch":"--- /dev/null\n+++ /tmp/dry\n@@ -0,0 +1 @@\n+new\n"
docker_apply_patch "container":"BOX","patch":"--- /dev/null\n+++ /tmp/b\n@@ -0,0 +1 @@\n+new\n--- /tmp/a\n+++ /tmp/a\n@@ -1 +1 @@\n-one\n+two\n"
docker_delete "container":"BOX","path":"/tmp/b"
docker_cp_to "container":"BOX","local_path":"tree","remote_path":"/tmp/d","recursive":true
docker_cp_from "container":"BOX","local_path":"back","remote_path":"/tmp/d/tree/sub","recursive":true
file_put "host":"box","path":"WS/dry","content":"new\n","mode":"644","dry_run":true
file_put "host":"box","path":"WS/put","content":"new\n","mode":"644","confirmed":true
exec_command "container":"BOX","command":"false"
docker_exec "container":"BOX","command":"exit 2"
ssh_exec "host":"box","command":"sh -c 'exit 3'","confirmed":true
exec_host_command "command":"sh -c 'exit 4'"
docker_interactive_exec "container":"BOX","command":"sh","quiet_ms":100
docker_interactive_input "session_id":"TERMINAL","input":"exit 5","quiet_ms":5000
docker_interactive_exec "container":"BOX","command":"cat","quiet_ms":100
docker_interactive_close "session_id":"TERMINAL"
docker_exec "container":"BOX","command":"sleep 999","background":true`) {
		tool, args, _ := strings.Cut(strings.NewReplacer("BOX", w.container.Name, "WS", w.workspace, "TERMINAL", terminal).Replace(line), " ")
		result, err := w.Call(t.Context(), tool, json.RawMessage("{"+args+"}"))
		if err != nil {
			t.Fatalf("%s: %v", tool, err)
		}
		if match := regexp.MustCompile(`session_id=(\S+)`).FindStringSubmatch(result.Text); match != nil {
			terminal = match[1]
		}
	}
	summary, err := history.Summarize(filepath.Join(os.Getenv("HOME"), "audit.log"), audit.Filter{Project: w.workspace})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(summary.Calls, "calls")
	for _, e := range append(summary.Files.List, summary.Commands.List...) {
		if e.ExitCode != nil {
			e.Outcome = fmt.Sprint(*e.ExitCode)
		}
		got += fmt.Sprintln(e.Target, e.Subject+":", e.Outcome)
	}
	const want = `18 calls
BOX /tmp/a: write
BOX /tmp/d: mkdir
BOX /tmp/b: create
BOX /tmp/a: modify
BOX /tmp/b: delete
BOX /tmp/d/tree: mkdir
BOX /tmp/d/tree/sub: mkdir
BOX /tmp/d/tree/sub/f: write
host WS/back: mkdir
host WS/back/f: write
box WS/put: write
BOX false: 1
BOX exit 2: 2
box sh -c 'exit 3': 3
host sh -c "exit 4": 4
BOX sh: 5
BOX cat: cancelled
BOX sleep 999: unfinished
`
	if got = strings.NewReplacer(w.container.Name, "BOX", w.workspace, "WS").Replace(got); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
