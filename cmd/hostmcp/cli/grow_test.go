//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const unlistedAsks = `
audit: {enabled: true, file: ~/.hostmcp/audit.log}
server: {wait_seconds: 50ms}
host_access: {host_commands: {enabled: true}}
security:
  allowed_containers: [none] # no containers
  unlisted: ask
  rules:
    - {effect: ask, action: host.exec, command: "note risky*"}
`

func TestApproveAlways(t *testing.T) {
	p := newProject(t)
	p.trust(unlistedAsks)
	_, url := p.serve()
	agent := p.connect(url, "")

	first, second := agent.wantRefusal(t, "note a*", approvalID), agent.wantRefusal(t, "note b", approvalID)
	const rule = `  | +    - {effect: allow, exact: true, action: host.exec, target: host, command: "note 'a*'", client: local}`
	if shown := p.run("approve", first, "--always"); !strings.Contains(shown, rule) {
		t.Errorf("the diff is not shown:\n%s", shown)
	}
	p.run("approve", second, "--always")
	for i, command := range []string{"note a*", "note a*", "note b", "note b"} {
		agent.wantRun(t, command)
		p.awaitRan([]string{"a*", "a*", "b", "b"}[:i+1]...)
	}
	if out := p.run("grants"); strings.Contains(out, first) || strings.Contains(out, second) {
		t.Errorf("a grant is left beside its rule:\n%s", out)
	}
	if out := p.run("trust"); !strings.Contains(out, "trusted already") {
		t.Errorf("the edit is not trusted: %s", out)
	}

	notOffered := func(command, why string) {
		t.Helper()
		id := agent.wantRefusal(t, command, approvalID)
		if out, err := p.command("approve", id, "--always").CombinedOutput(); err == nil || !strings.Contains(string(out), why) {
			t.Errorf("%s: %v: %s", command, err, out)
		}
		agent.wantRefusal(t, command, id)
	}
	notOffered("note risky", "a rule asks")
	p.write(".sandbox/config/hostmcp.yaml", unlistedAsks+"    - {effect: allow}\n")
	notOffered("note ab", "has changed since it was trusted")
}

func TestAlwaysAtThePrompt(t *testing.T) {
	p := newProject(t)
	p.trust(strings.Replace(unlistedAsks, "50ms", "50s", 1))
	term := p.onTerminal(p.command("serve", "--port", "0"))
	agent := p.connect(term.await(t, servingOn), "")
	outcome := make(chan error)
	call := func(command string) {
		_, err := agent.exec(command)
		outcome <- err
	}

	go call("note a")
	term.answer(t, `\[a\]lways.*: `, "a\n")
	term.await(t, `\+ +- \{effect: allow, exact: true, .*command: note a,`)
	term.await(t, "the rule is added")
	p.must(<-outcome)
	agent.wantRun(t, "note a")

	go call("note risky")
	term.answer(t, `once, \[n\]o.*: `, "a\n")
	term.await(t, "not offered.*a rule asks")
	term.answer(t, `Approve\? .*: `, "n\n")
	if err := <-outcome; err == nil {
		t.Error("the denied call ran")
	}
	p.wantRan("a", "a")
}

func TestPolicySuggestWritesOnlyWhatIsConfirmed(t *testing.T) {
	p := newProject(t)
	p.trust(strings.Replace(unlistedAsks, "unlisted: ask", "unlisted: deny", 1) + "\n")
	_, url := p.serve()
	agent := p.connect(url, "")
	for _, command := range []string{"note a", "note a", "note b"} {
		agent.wantRefusal(t, command, "not whitelisted")
	}
	if out := p.run("policy", "suggest", "--since", "1h"); !strings.Contains(out, "Refused 2 times") || !strings.Contains(out, "command: note b") {
		t.Errorf("got:\n%s", out)
	}
	if out := p.run("policy", "suggest", "--write"); !strings.Contains(out, "Nothing has changed") {
		t.Errorf("with no answers:\n%s", out)
	}
	write := p.command("policy", "suggest", "--write")
	write.Stdin = strings.NewReader("n\ny\n")
	if out, err := write.CombinedOutput(); err != nil || !strings.Contains(string(out), "Added and trusted 1 rule") {
		t.Fatalf("%v:\n%s", err, out)
	}
	testenv.Eventually(t, "the reload", func() bool { _, err := agent.exec("note b"); return err == nil })
	agent.wantRefusal(t, "note a", "not whitelisted")
	if out := p.run("policy", "test"); !strings.Contains(out, "1 test passed") {
		t.Errorf("got:\n%s", out)
	}
}
