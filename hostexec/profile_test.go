//go:build unix

package hostexec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/testing/proctest"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const profile = `
host_access:
  profile:
    enabled: true
    allow:
      - {name: shell, executable: /bin/sh, description: A shell, arguments: any}
      - {name: nap, executable: /bin/sleep, description: Sleeps, arguments: ["100"], timeout: 1}
`

func execArgs(command string, words ...string) args {
	return args{"version": 1, "command": command, "args": append([]string{}, words...)}
}

func (h *host) start(command string, words ...string) string {
	h.t.Helper()
	return decode[gate.Snapshot](h, "host.exec", execArgs(command, words...)).ExecutionID
}

func TestListedTools(t *testing.T) {
	for yaml, want := range map[string]string{
		"":       "",
		commands: "exec_host_command host_exec_cancel host_exec_status",
		profile:  "host_exec host_exec_cancel host_exec_status host_list_commands",
		logs:     "log_tail",
	} {
		var names []string
		for _, tool := range newHost(t, setup{yaml: yaml}).gate.Tools(t.Context()) {
			names = append(names, tool.Info().Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestListCommands(t *testing.T) {
	h := newHost(t, setup{yaml: profile, config: hostexec.Config{Audited: true, Environ: []string{"ZED=value", "API_TOKEN=value", "HOSTMCP_TOKEN=value"}}})
	got, err := json.Marshal(decode[json.RawMessage](h, "host.list_commands", nil))
	want := `{"version":1,"working_directory":"` + h.ws + `","commands":[` +
		`{"name":"nap","description":"Sleeps","arguments":"patterns","argument_patterns":["100"]},{"name":"shell","description":"A shell","arguments":"any"}],` +
		`"environment":{"mode":"inherit-all","variable_names":["API_TOKEN","ZED"]},"audit_logging":true}`
	if err != nil || string(got) != want {
		t.Errorf("%v\n got %s\nwant %s", err, got, want)
	}
}

func TestOutcomesAreToldApart(t *testing.T) {
	t.Parallel()
	h := newHost(t, setup{yaml: profile})
	last, output := h.follow(h.start("shell", "-c", `printf %s "$1"; exit 5`, "sh", "private; $(words)"))
	if last.State != gate.JobCompleted || *last.ExitCode != 5 || output != "private; $(words)" {
		t.Errorf("%+v, %q", last, output)
	}
	if last, _ = h.follow(h.start("shell", "-c", "kill -9 $$")); last.State != gate.JobCompleted || last.ExitCode != nil {
		t.Errorf("death by a signal: %+v", last)
	}
	if last, _ = h.follow(h.start("nap", "100")); last.State != gate.JobFailed || !strings.Contains(last.Error, "execution timed out") {
		t.Errorf("timeout: %+v", last)
	}
	for _, c := range []struct {
		in   args
		kind error
		text string
	}{
		{execArgs("nap", "private"), gate.ErrDenied, "not whitelisted"},
		{execArgs("/bin/sh"), gate.ErrDenied, "not in the profile"},
		{execArgs("host"), gate.ErrDenied, "not in the profile"},
		{args{"version": 2, "command": "shell", "args": []string{"private"}}, gate.ErrDenied, "unsupported version"},
		{args{"version": 1, "command": "shell"}, gate.ErrInvalid, "args"},
		{args{"version": 1, "command": "shell", "args": []string{}, "cwd": "/"}, gate.ErrInvalid, "cwd"},
	} {
		if text, err := h.call("host_exec", c.in); !errors.Is(err, c.kind) || !strings.Contains(text, c.text) {
			t.Errorf("%v: %v", c.in, err)
		}
	}
	h.shutDown()
	wantIn(t, h.records.String(), "tool_start", "access_denied", "shell", "!private")
}

func TestProfileIsFixedAtStart(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"first", "second"} {
		must(t, os.WriteFile(dir+"/"+name, []byte("#!/bin/sh\necho "+name), 0o700))
	}
	must(t, os.Symlink("first", dir+"/tool"))
	const entry = "    - {name: %s, executable: %s/tool, description: d, arguments: any}\n"
	yaml := "host_access:\n  profile:\n    enabled: true\n    allow:\n" + fmt.Sprintf(entry, "tool", dir)
	h := newHost(t, setup{yaml: yaml})
	must(t, os.Remove(dir+"/tool"))
	must(t, os.Symlink("second", dir+"/tool"))
	h.gate.SetPolicy(h.policy(yaml + fmt.Sprintf(entry, "added", dir)))

	if _, output := h.follow(h.start("tool")); output != "first\n" {
		t.Errorf("ran %q", output)
	}
	if _, err := h.call("host_exec", execArgs("added")); !errors.Is(err, gate.ErrDenied) {
		t.Errorf("an entry added later: %v", err)
	}
	must(t, os.Remove(dir+"/first"))
	if _, err := h.call("host_exec", execArgs("tool")); !errors.Is(err, gate.ErrStart) || errors.Is(err, gate.ErrDenied) {
		t.Errorf("a program that is gone: %v", err)
	}
}

func TestCancelIsReportedOnceTheTreeIsGone(t *testing.T) {
	t.Parallel()
	h := newHost(t, setup{yaml: profile})
	id := h.start("shell", "-c", "trap '' TERM; "+parent)
	pid := proctest.PID(t, h.ws+"/pid")
	text, _ := h.call("host.exec_cancel", args{"execution_id": id})
	wantIn(t, text, `"running"`)
	if last, output := h.follow(id); last.State != gate.JobCancelled || output != "partial\n" || proctest.Running(pid) {
		t.Errorf("%+v, %q, running %v", last, output, proctest.Running(pid))
	}
}

func TestHugeBuildKeepsItsStartAndEnd(t *testing.T) {
	t.Parallel()
	h := newHost(t, setup{yaml: profile})
	// The line's length is odd, so its three-byte characters straddle the pipe's reads.
	line, lines := strings.Repeat("語 ", 250), 50_000
	id := h.start("shell", "-c", fmt.Sprintf("echo begin; yes '%s' | head -n %d; echo the error; exit 1", line, lines))
	h.follow(id)
	last, output := h.follow(id)
	if want := int64(len("begin\nthe error\n") + lines*(len(line)+1)); !last.OutputTruncated || last.StdoutBytes != want || len(output) > 1<<20 {
		t.Errorf("truncated %v, %d bytes of %d, %d kept", last.OutputTruncated, last.StdoutBytes, want, len(output))
	}
	if !strings.HasPrefix(output, "begin\n") || !strings.HasSuffix(output, "the error\n") || strings.Contains(output, "\uFFFD") {
		t.Errorf("kept %.20q ... %q", output, output[len(output)-20:])
	}
}
