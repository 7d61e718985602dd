//go:build unix

package hostexec_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/testing/proctest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const commands = `
host_access:
  host_commands:
    enabled: true
    whitelist:
      sh: ["*"]
      echo: ["*"]
      env: [""]
      git: ["*"]
      docker: ["*"]
      planted: [""]
      cat: ["docs/*", "moved/*", "build.log", "notes.log", "out.log"]
      head: ["*"]
      grep: ["-r *", "-R x docs/*", "-R x moved"]
    deny: {git: ["push --force*"]}
    dangerously: {enabled: true, commands: {printf: ["ok"]}}
security:
  rules:
    - {effect: ask, action: host.exec, path: "**/payroll.csv"}
`

func TestReplyLayout(t *testing.T) {
	h := newHost(t, setup{yaml: commands})
	for command, want := range map[string]string{
		`echo "a  b" $HOME *`:                     "Exit Code: 0\n\nOutput:\na  b $HOME *\n",
		`sh -c "pwd; cat"`:                        "Exit Code: 0\n\nOutput:\n" + h.ws + "\n",
		`sh -c "echo out; echo err >&2; exit 3"`:  "Exit Code: 3\n\nOutput:\nout\n\n[stderr]\nerr\n\n[exit code: 3]",
		`sh -c "echo err >&2"`:                    "Exit Code: 0\n\nOutput:\n[stderr]\nerr\n",
		`sh -c "sleep 100 & echo started; true "`: "Exit Code: 0\n\nOutput:\nstarted\n",
	} {
		if got, err := h.command(command); err != nil || got != "Command: "+command+"\n"+want {
			t.Errorf("%s: %v\n%s", command, err, got)
		}
	}
	text, _ := h.call("exec_host_command", args{"command": "printf ok", "dangerously": true})
	wantIn(t, text, "⚠️ [DANGEROUS MODE] Command: printf ok\nExit Code: 0")
}

func TestRefusals(t *testing.T) {
	h := newHost(t, setup{yaml: commands})
	h.files(map[string]string{
		".env": "HIDDEN", "../outside": "HIDDEN", "../away/f": "HIDDEN", "other": "HIDDEN", "payroll.csv": "HIDDEN", "notes.log": "fine",
		"docs/a": "fine", "docs/same": "->a", "docs/out": "->../../outside", "docs/side": "->../other", "docs/dir": "->../../away", "docs/sub/out": "->../../other",
		"docs/new": "->../../missing", "docs/loop": "->loop", "moved": "->../away", "innocent": "->.env", "pay": "->payroll.csv",
		"build.log": "->../outside", "out.log": "->.env",
		"clean/a": "fine", "clean/again": "->.", "keys/deep/server.key": "HIDDEN", "linked/x": "->../keys",
	})
	for command, want := range map[string]string{
		`git  push "--force"`:    "command denied",
		"printf ok":              "dangerously=true",
		"uname":                  "command not whitelisted: uname",
		"docker ps":              "docker",
		"echo a | cat":           "without a shell",
		"cat docs/../../outside": "path traversal",
		"cat docs/a ../outside":  "path traversal",
		"cat docs/out":           "leads outside",
		"cat docs/side":          "leads outside",
		"cat docs/dir/f":         "leads outside",
		"cat docs/new":           "leads outside",
		"grep -R x docs/sub":     "leads outside",
		"cat docs/loop":          "too many links",
		"cat moved/f":            "link out of the workspace",
		"cat build.log":          "link out of the workspace",
		"grep -R x moved":        "link out of the workspace",
		"cat out.log":            "path is blocked",
		"head .env":              "path is blocked",
		"head innocent":          "path is blocked",
		"grep -r HIDDEN keys":    "server.key",
		"grep -r HIDDEN linked":  "server.key",
		"grep -r x":              "path is blocked",
		"head pay":               "",
	} {
		text, err := h.command(command)
		if !errors.Is(err, gate.ErrDenied) || !strings.Contains(text, want) || strings.Contains(text, "Output:") {
			t.Errorf("%s: want a refusal with %q, got %v\n%s", command, want, err, text)
		}
	}
	if h.questions != 1 {
		t.Errorf("%d questions, want one about the link to payroll.csv", h.questions)
	}
	for _, command := range []string{"cat docs/a", "cat docs/same", "cat notes.log", "grep -r fine clean", "sh -c 'echo fine' " + strings.Repeat("word-", 400)} {
		text, err := h.command(command)
		if _, output, _ := strings.Cut(text, "Output:"); err != nil || !strings.Contains(output, "fine") {
			t.Errorf("%.40s: %v\n%s", command, err, text)
		}
	}
}

func TestEnvironment(t *testing.T) {
	secret := testenv.Secret()
	environ := []string{"PATH=.:" + os.Getenv("PATH"), "HOSTMCP_TOKEN=" + testenv.Secret(), "LC_TIME=C", "OTHER=1", "DEPLOY_TOKEN=" + secret}
	h := newHost(t, setup{yaml: commands, config: hostexec.Config{Environ: environ}})
	text, _ := h.command("env")
	wantIn(t, text, "OTHER=1", "!HOSTMCP_TOKEN", "!PATH=.")
	text, _ = h.command(`sh -c 'echo is $DEPLOY_TOKEN'`)
	wantIn(t, text, "is [MASKED]", "!"+secret)

	h.files(map[string]string{"planted": "#!/bin/sh\necho planted ran"})
	if text, err := h.command("planted"); !errors.Is(err, gate.ErrStart) || errors.Is(err, gate.ErrDenied) {
		t.Errorf("%v\n%s", err, text)
	}
	text, _ = h.command("sh -c planted")
	wantIn(t, text, "Exit Code: 127")

	h = newHost(t, setup{yaml: commands, config: hostexec.Config{Environ: environ, Env: hostexec.Env{Mode: hostexec.Allowlist, Allow: []string{"LC_*", "HOSTMCP_TOKEN"}}}})
	text, _ = h.command("env")
	wantIn(t, text, "LC_TIME=C", "!OTHER", "!TOKEN")
}

func TestBadSetup(t *testing.T) {
	entry := "host_access: {profile: {enabled: true, allow: [{name: x, description: d, arguments: any, executable: %s}]}}"
	for want, s := range map[string]setup{
		"env.mode":         {config: hostexec.Config{Env: hostexec.Env{Mode: "some"}}},
		"env.allow[0]":     {config: hostexec.Config{Env: hostexec.Env{Allow: []string{"A=b"}}}},
		"system's root":    {yaml: "host_access: {workspace_root: /, host_commands: {enabled: true}}"},
		"not a directory":  {yaml: "host_access: {workspace_root: ROOT/none, host_commands: {enabled: true}}"},
		"profile.allow[0]": {yaml: fmt.Sprintf(entry, "ROOT/none")},
		"is a directory":   {yaml: fmt.Sprintf(entry, "ROOT")},
	} {
		_, err := tryHost(t, s)
		wantIn(t, fmt.Sprint(err), want)
	}
}

const parent = `echo partial; sleep 100 & echo $! >pid; wait`

func TestTimeoutEndsTheTreeAndKeepsOutput(t *testing.T) {
	t.Parallel()
	h := newHost(t, setup{yaml: commands, config: hostexec.Config{Timeout: 3 * time.Second}})
	out, err := h.Run(t.Context(), "sh", "-c", parent)
	if !errors.Is(err, gate.ErrTimeout) || out.Stdout != "partial\n" || proctest.Running(proctest.PID(t, h.ws+"/pid")) {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestRunOutlastsTheGatesWait(t *testing.T) {
	h := newHost(t, setup{yaml: commands, wait: time.Millisecond})
	out, err := h.Run(t.Context(), "sh", "-c", "sleep 0.7; echo done; exit 2")
	if err != nil || out.ExitCode != 2 || out.Stdout != "done\n" {
		t.Errorf("%+v, %v", out, err)
	}
	wantIn(t, h.records.String(), "tool_start", "job_end", "echo done")
	for want, argv := range map[error][]string{gate.ErrDenied: {"uname"}, gate.ErrStart: {"planted"}, gate.ErrInvalid: {}} {
		if _, err := h.Run(t.Context(), argv...); !errors.Is(err, want) {
			t.Errorf("%q: %v, want %v", argv, err, want)
		}
	}
}

func TestLongCommandIsFollowedToItsExitCode(t *testing.T) {
	h := newHost(t, setup{yaml: commands, wait: time.Millisecond})
	text, err := h.command(`sh -c 'until [ -e go ]; do sleep 0.05; done; echo built; exit 4'`)
	must(t, err)
	wantIn(t, text, "Status: running", "!Exit Code")
	h.files(map[string]string{"go": ""})
	last, output := h.follow(regexp.MustCompile(`execution_id=(\w+)`).FindStringSubmatch(text)[1])
	if last.State != gate.JobCompleted || *last.ExitCode != 4 || output != "built\n" {
		t.Errorf("%+v, %q", last, output)
	}
}

func TestNothingIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		end    func(*host, context.CancelFunc)
	}{
		"the caller leaves":            {parent, func(_ *host, cancel context.CancelFunc) { cancel() }},
		"shutdown":                     {parent, func(h *host, _ context.CancelFunc) { h.shutDown() }},
		"shutdown, after a fast exit ": {"sleep 100 & echo $! >pid", func(h *host, _ context.CancelFunc) { h.shutDown() }},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, setup{yaml: commands})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			done := make(chan struct{})
			go func() { defer close(done); _, _ = h.Run(ctx, "sh", "-c", c.script) }()
			pid := proctest.PID(t, h.ws+"/pid")
			c.end(h, cancel)
			if <-done; proctest.Running(pid) {
				t.Error("a process is left")
			}
		})
	}
}

func TestPluginsUseTheExecutor(t *testing.T) {
	h := newHost(t, setup{yaml: commands})
	type input struct {
		File string `json:"file"`
	}
	must(t, h.gate.Register(
		gate.NewTool(gate.ToolInfo{Name: "doc", StartsJobs: true}, func(ctx context.Context, call *gate.Call, in input) (gate.Plan, error) {
			return h.Plan(ctx, call, "cat", "docs/"+in.File)
		}),
		gate.NewTool(gate.ToolInfo{Name: "own", StartsJobs: true}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
			return gate.Plan{Requests: []policy.Request{{Action: "own.run"}}, Job: h.Job("uname")}, nil
		})))
	h.files(map[string]string{"docs/a": "fine"})
	text, _ := h.call("doc", args{"file": "a"})
	wantIn(t, text, "Output:\nfine")
	text, _ = h.call("doc", args{"file": "../../x"})
	wantIn(t, text, "path traversal")
	text, _ = h.call("own", nil)
	wantIn(t, text, "no rule allows own.run")
	h.gate.SetPolicy(h.policy("security: {rules: [{effect: allow, action: own.run}]}"))
	last, _ := h.follow(decode[gate.Snapshot](h, "own", nil).ExecutionID)
	if last.StdoutBytes == 0 {
		t.Errorf("%+v", last)
	}
}

func BenchmarkCommand(b *testing.B) {
	h := newHost(b, setup{yaml: commands})
	for b.Loop() {
		_, err := h.command("echo hello")
		must(b, err)
	}
}

// The preview is also what binds a grant.
func TestQuestionSaysWhereLinksLead(t *testing.T) {
	h := newHost(t, setup{yaml: "security: {unlisted: ask}\nhost_access: {host_commands: {enabled: true}}"})
	h.files(map[string]string{"plain": "", "notes": "->../private"})
	_, _ = h.command("cp plain notes")
	wantIn(t, h.preview, `/ws/notes" leads to "`, `/private"`, "!plain")
	if _, _ = h.command("cp plain copy"); h.questions != 2 || h.preview != "" {
		t.Errorf("after %d questions, the preview is %q", h.questions, h.preview)
	}
}
