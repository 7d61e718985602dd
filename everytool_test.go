//go:build unix

package hostmcp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/hosttools"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const everythingOn = `
audit: {enabled: true, file: ~/audit.log}
docker: {agent_tools: true, control_tool: true}
security:
  mode: permissive
  allowed_containers: [CONTAINER]
  permissions: {lifecycle: true, write: true}
  rules: [{effect: EFFECT, action: "*"}]
host_access:
  host_tools: {enabled: true}
  host_commands: {enabled: true}
  logs: {enabled: true, allow: [WORKSPACE/notes.txt]}
  profile: {enabled: true, allow: [{name: copy, executable: /bin/sh, description: A shell, arguments: any}]}
ssh:
  enabled: true
  hosts: {box: {host: 127.0.0.1, port: PORT, user: USER, key: KEY}}
`

// world is a server with every tool on, and a secret planted wherever one can
// look. The workspace is the same directory on the host, in the container and over SSH.
type world struct {
	*hostmcp.Server
	container *enginetest.Container
	sshd      *sshtest.Server
	workspace string
	secret    string
	url       string
	tools     []gate.Tool
	log       lockedBuffer
	panicking atomic.Bool
	ids       map[string]string // the last of each kind that a tool handed out
}

func newWorld(t *testing.T, effect string) *world {
	w := &world{workspace: newWorkspace(t), secret: testenv.Secret(), ids: map[string]string{}}
	t.Setenv("DEPLOY_TOKEN", w.secret)
	w.sshd = sshtest.Start(t, sshtest.Options{})
	w.container = enginetest.Start(t, enginetest.Options{
		Script: `echo "line $STRIPE_KEY"; trap exit TERM; sleep 9999 & wait`, Env: []string{"STRIPE_KEY=" + w.secret},
		Labels: map[string]string{"note": w.secret}, Binds: []string{w.workspace + ":" + w.workspace}, WorkDir: w.workspace,
	})
	w.container.WaitForLog("line")
	writeFile(t, filepath.Join(w.workspace, ".sandbox", "host-tools", "show.sh"), "# Shows "+w.secret+"\ntee ran <notes.txt\n")

	cfg := mustParse(t, w.workspace, strings.NewReplacer("CONTAINER", w.container.Name, "EFFECT", effect, "WORKSPACE", w.workspace,
		"PORT", fmt.Sprint(w.sshd.Port), "USER", w.sshd.User, "KEY", w.sshd.KeyFile).Replace(everythingOn))
	resolved, err := cfg.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	scripts, err := hosttools.NewApprover(resolved.HostTools)
	if err == nil {
		err = scripts.Sync(strings.NewReader("y\n"), io.Discard, hosttools.SyncOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	w.Server = newServer(t, cfg, hostmcp.Options{
		Logger: slog.New(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.LevelDebug})), Verbosity: 4,
		PolicyFor: func(string) *policy.Evaluator {
			if w.panicking.CompareAndSwap(true, false) {
				panic(w.secret)
			}
			return nil
		},
	})
	if w.tools = w.Gate().Tools(t.Context()); len(w.tools) < 27 {
		t.Fatalf("only %d tools are on", len(w.tools))
	}
	listener := httptest.NewServer(w.Handler())
	t.Cleanup(listener.Close)
	w.url = listener.URL + "/mcp"
	return w
}

// sample returns a value for an argument, going by its name. A tool that is
// added later gets its arguments from here, and the tests say if one is missing.
func (w *world) sample(tool, name string) (value any, known bool) {
	notes, ran := filepath.Join(w.workspace, "notes.txt"), filepath.Join(w.workspace, "ran")
	samples := map[string]any{
		"container": w.container.Name, "host": "box", "path": notes, "pattern": "line", "content": "new\n",
		"command": "sh -c 'tee " + ran + " <" + notes + "'", "name": "show.sh", "version": 1, "confirmed": true,
		"args": []string{"-c", "tee ran <notes.txt"}, "local_path": "notes.txt", "remote_path": "/etc/hostname",
		"patch":        "--- /dev/null\n+++ ran\n@@ -0,0 +1 @@\n+new\n",
		"execution_id": w.ids["execution_id"], "job_id": w.ids["execution_id"], "session_id": w.ids["session_id"],

		"wait_for.until": "log", "wait_for.timeout_seconds": 1,
		"host_exec.command": "copy", "docker_control.name": w.container.Name, "docker_control.action": "restart",
		"list_files.path": w.workspace, "docker_list_dir.path": w.workspace, "docker_mkdir.path": ran + ".d",
		"docker_cp_to.remote_path": "/tmp/copy", "docker_cp_from.remote_path": notes, "docker_cp_from.local_path": "copy",
	}
	if value, known = samples[tool+"."+name]; !known {
		value, known = samples[name]
	}
	return value, known
}

// call calls a tool over HTTP, and returns all that came back.
func (w *world) call(t *testing.T, tool gate.Tool) string {
	t.Helper()
	var schema struct{ Properties map[string]json.RawMessage }
	if err := json.Unmarshal(tool.InputSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	args := map[string]any{}
	for name := range schema.Properties {
		if value, known := w.sample(tool.Info().Name, name); known {
			args[name] = value
		}
	}
	encoded, _ := json.Marshal(args)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, w.url, strings.NewReader(
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool.Info().Name, encoded)))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {"gone"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || !bytes.Contains(body, []byte(`"content"`)) || bytes.Contains(body, []byte("invalid arguments")) {
		t.Errorf("%s needs sample arguments, or is broken: %s, %v", tool.Info().Name, body, err)
	}
	for _, match := range regexp.MustCompile(`(execution_id|session_id)(?:=|":")([\w-]+)`).FindAllSubmatch(body, -1) {
		w.ids[string(match[1])] = string(match[2])
	}
	return string(body)
}

// checkRecords wants one end record for each tool, and the secret in neither the audit file nor the log.
func (w *world) checkRecords(t *testing.T) {
	t.Helper()
	file := filepath.Join(os.Getenv("HOME"), "audit.log")
	ends := map[string]int{}
	for record, err := range audit.Read(file, audit.Filter{}) {
		if err != nil || bytes.Contains(record.JSON, []byte(w.secret)) {
			t.Errorf("audit record %s, %v", record.JSON, err)
		}
		if record.Type == audit.ToolCall || record.Type == audit.AccessDenied {
			ends[record.Tool]++
		}
	}
	for _, tool := range w.tools {
		if n := ends[tool.Info().Name]; n != 1 {
			t.Errorf("%s left %d end records", tool.Info().Name, n)
		}
	}
	if _, err := audit.Verify(file, ""); err != nil {
		t.Error(err)
	}
	if log := w.log.String(); strings.Contains(log, w.secret) || !strings.Contains(log, "get_logs") {
		t.Errorf("the log holds the secret, or no calls:\n%s", log)
	}
}

// state describes all that a tool could change or start.
func (w *world) state(t *testing.T) string {
	t.Helper()
	engine := enginetest.Client(t)
	details, err := engine.ContainerInspect(t.Context(), w.container.ID)
	if err != nil {
		t.Fatal(err)
	}
	changes, err := engine.ContainerDiff(t.Context(), w.container.ID)
	if err != nil {
		t.Fatal(err)
	}
	state := fmt.Sprintln(details.State.Running, details.State.StartedAt, details.ExecIDs, len(changes), w.sshd.Connections())
	_ = filepath.WalkDir(w.workspace, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		state += fmt.Sprintf("%s %q\n", path, content)
		return nil
	})
	return state
}

func (w *world) plant(t *testing.T) {
	writeFile(t, filepath.Join(w.workspace, "notes.txt"), "line "+w.secret+"\n")
}

func TestEveryToolUnderDenyAll(t *testing.T) {
	w := newWorld(t, "deny")
	w.plant(t)
	before := w.state(t)
	for _, tool := range w.tools {
		if reply := w.call(t, tool); strings.Contains(reply, w.secret) || strings.Contains(reply, "line [MASKED]") {
			t.Errorf("%s read something: %s", tool.Info().Name, reply)
		}
		if after := w.state(t); after != before {
			t.Fatalf("%s changed\n%s\ninto\n%s", tool.Info().Name, before, after)
		}
	}
	w.checkRecords(t)
}

func TestEveryToolKeepsAPlantedSecret(t *testing.T) {
	w := newWorld(t, "allow")
	masked := 0
	for _, tool := range w.tools {
		w.plant(t)
		if !w.container.Running() {
			w.container.Start()
		}
		reply := w.call(t, tool)
		if strings.Contains(reply, w.secret) || strings.Contains(reply, `Rule: `) {
			t.Errorf("%s gave away the secret, or was refused: %s", tool.Info().Name, reply)
		}
		if strings.Contains(reply, "[MASKED]") {
			masked++
		}
	}
	if masked < 14 {
		t.Errorf("only %d tools came upon the secret", masked)
	}
	w.checkRecords(t)
}

func TestEveryToolSurvivesAPanic(t *testing.T) {
	w := newWorld(t, "allow")
	for _, tool := range w.tools {
		w.panicking.Store(true)
		if result, err := w.Call(t.Context(), tool.Info().Name, nil); err == nil || !strings.Contains(result.Text, "internal error") {
			t.Errorf("%s gave %s", tool.Info().Name, result.Text)
		}
	}
	w.checkRecords(t)
}
