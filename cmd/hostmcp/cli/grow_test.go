//go:build unix

package cli

import (
	"strings"
	"testing"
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
