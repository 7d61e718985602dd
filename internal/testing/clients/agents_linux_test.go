//go:build clients

package clients

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

var (
	agentsDir = flag.String("agents", "", "the directory that holds claude, codex and gemini")
	binary    = flag.String("binary", "", "a built hostmcp")
)

// patience is how long one turn may take, on a busy machine, before it counts as hung.
const patience = 3 * time.Minute

// An agent is a real client.
type agent struct {
	name    string // of its program, and for `hostmcp connect`
	title   string
	dialect dialect
	// start is shell text that runs it with no account and no terminal, against the model at $MODEL.
	start string
	// advice is the part of start that `hostmcp connect` must teach.
	advice string
}

var agents = []agent{{
	name: "claude", title: "Claude Code", dialect: anthropicMessages,
	start: `ANTHROPIC_BASE_URL=$MODEL ANTHROPIC_API_KEY=none ENABLE_TOOL_SEARCH=false CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
		claude -p go --permission-mode default --allowedTools mcp__hostmcp`,
}, {
	name: "codex", title: "Codex", dialect: openAIResponses, advice: "-c mcp_servers.hostmcp.default_tools_approval_mode=approve",
	start: `codex exec --skip-git-repo-check -m mock -c model_provider=mock -c analytics.enabled=false -c check_for_update_on_startup=false \
		-c "model_providers.mock={name='mock',base_url='$MODEL/v1',wire_api='responses'}" \
		-c mcp_servers.hostmcp.default_tools_approval_mode=approve go`,
}, {
	name: "gemini", title: "Gemini CLI", dialect: geminiContent, advice: "GEMINI_CLI_TRUST_WORKSPACE=true",
	start: `GOOGLE_GEMINI_BASE_URL=$MODEL GEMINI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true \
		gemini -m gemini-2.5-pro -p go --allowed-mcp-server-names hostmcp`,
}}

const geminiSettings = `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`

// A sandbox is an agent's empty home and project. It has none of the user's environment but PATH.
type sandbox struct {
	t   *testing.T
	dir string
	env []string
}

func newSandbox(t *testing.T) *sandbox {
	home := testenv.ShortDir(t)
	must(t, os.Mkdir(home+"/.gemini", 0o700))
	must(t, os.WriteFile(home+"/.gemini/settings.json", []byte(geminiSettings), 0o600))
	must(t, os.Mkdir(home+"/bin", 0o700))
	must(t, os.Symlink(*binary, home+"/bin/hostmcp"))
	path := strings.Join([]string{*agentsDir, home + "/bin", os.Getenv("PATH")}, ":")
	return &sandbox{t, testenv.ShortDir(t), []string{"HOME=" + home, "TMPDIR=" + testenv.ShortDir(t), "PATH=" + path}}
}

// run returns the output of shell text. When ctx ends, it kills all that the text started.
func (s *sandbox) run(ctx context.Context, script string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = s.dir, s.env, &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *sandbox) mustRun(script string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	out, err := s.run(ctx, script)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// A conversation is a running agent whose model is the test.
type conversation struct {
	t       *testing.T
	dialect dialect
	prompts chan prompt
	calls   chan toolCall
	exited  chan struct{}
	last    prompt
	called  []string
}

// converse starts an agent, and returns once it waits for the model's first reply.
func (s *sandbox) converse(a agent) *conversation {
	t := s.t
	c := &conversation{t: t, dialect: a.dialect, prompts: make(chan prompt), calls: make(chan toolCall), exited: make(chan struct{})}
	model := httptest.NewServer(c)
	t.Cleanup(model.Close)
	s.env = append(s.env, "MODEL="+model.URL)
	go func() {
		defer close(c.exited)
		if out, err := s.run(t.Context(), a.start); err != nil || t.Failed() {
			t.Errorf("%s ended with %v:\n%s", a.name, err, out)
		}
	}()
	t.Cleanup(func() { <-c.exited })
	c.awaitPrompt()
	return c
}

// ServeHTTP hands each request of the conversation to the test. One with no tools, such as for a title, is not part of it.
func (c *conversation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || !strings.HasSuffix(r.URL.Path, c.dialect.route) {
		http.NotFound(w, r)
		return
	}
	p, err := c.dialect.read(body)
	if err != nil {
		c.t.Errorf("reading a request to the model: %v", err)
	}
	p.whole = string(body)
	var call toolCall
	if len(p.tools) > 0 {
		select {
		case c.prompts <- p:
		case <-c.exited:
		}
		select {
		case call = <-c.calls:
		case <-c.exited:
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	c.dialect.write(w, call)
}

func (c *conversation) awaitPrompt() {
	c.t.Helper()
	select {
	case c.last = <-c.prompts:
	case <-c.exited:
		c.t.Fatalf("the agent exited after the calls %q", c.called)
	case <-time.After(patience):
		c.t.Fatalf("the agent hangs after the calls %q", c.called)
	}
	if len(c.last.results) != len(c.called) {
		c.t.Fatalf("the model got %d results for the calls %q", len(c.last.results), c.called)
	}
}

func (c *conversation) reply(call toolCall) {
	select {
	case c.calls <- call:
	case <-c.exited: // the next wait reports it
	}
}

// begin has the agent call one of the server's tools.
func (c *conversation) begin(tool string, args servetest.Args) {
	c.t.Helper()
	at := slices.IndexFunc(c.last.tools, func(f function) bool {
		return strings.Contains(f.Namespace+f.Name, "hostmcp") && strings.HasSuffix("_"+f.Name, "_"+tool)
	})
	if at < 0 {
		c.t.Fatalf("the model is not offered %s, only %v", tool, c.last.tools)
	}
	encoded, err := json.Marshal(args)
	must(c.t, err)
	c.called = append(c.called, tool)
	c.reply(toolCall{c.last.tools[at], fmt.Sprint("call_", len(c.called)), encoded})
}

// result returns what the model is told of the call that was begun, which must contain each of wants.
func (c *conversation) result(wants ...string) string {
	c.t.Helper()
	c.awaitPrompt()
	tool, text := c.called[len(c.called)-1], c.last.results[len(c.called)-1]
	for _, want := range wants {
		if !strings.Contains(text, want) {
			c.t.Errorf("the result of %s lacks %q: %.2000s", tool, want, text)
		}
	}
	return text
}

func (c *conversation) call(tool string, args servetest.Args, wants ...string) string {
	c.t.Helper()
	c.begin(tool, args)
	return c.result(wants...)
}

// end has the model finish, and waits for the agent to exit.
func (c *conversation) end() {
	c.t.Helper()
	c.reply(toolCall{})
	select {
	case <-c.exited:
	case <-time.After(patience):
		c.t.Fatal("the agent does not exit")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
