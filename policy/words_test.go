package policy_test

import (
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

func TestWhichWordsAreFiles(t *testing.T) {
	e := evaluatorFor(t, "security: {mode: permissive, allowed_containers: ['*']}")
	for command, blocked := range map[string]bool{
		"sed -i 's/old.key/new.key/' f": false, "git commit -m 'fix row.key'": false, "psql -c 'select 1 order by u.key'": false,
		"awk -f prog.awk a.key": true, "curl -O https://example.com/ca.pem": false, "curl -T x file:///app/.env": true,
		"timeout 5 grep .env .gitignore": false, "sudo -u app sh -c 'psql -c u.key'": false, "git config user.signing.key": false,
		"cp x new.key": true, "cp x 'a new.key'": true, "cat 'my file.key'": true, "prog 'secrets/a b'": true, "prog 'a b/../.env'": true,
		"sh -c 'cat .env'": true, "sudo -iu app bash -lc 'cd secrets; cat x'": true, "su app -c 'cat .env'": true, "watch -n1 cat .env": true,
		"runuser -u app -- sh -c 'cat <.env'": true, "sh -c 'cat \"$1\"' sh .env": true, "sh -c 'cat .env; ('": true,
		"git show HEAD:.env": true, "git cat-file -p main:a/b.key": true, "find . -name '*.key' -newer .env": true,
	} {
		for _, req := range []policy.Request{inAPI(command), scriptInAPI(command)} {
			if d := e.Evaluate(req); (d.Blocked != nil) != blocked || (d.Effect == policy.Deny) != blocked {
				t.Errorf("%s: %s, %s", command, d.Effect, d.Reason)
			}
		}
	}
	if d := e.Evaluate(inAPI(strings.Repeat("env ", 40) + "true")); d.Effect != policy.Deny || !strings.Contains(d.Reason, "too complex") {
		t.Errorf("a command that was not looked through gave %+v", d)
	}
}

func TestOnlyThreeWrappersLeaveACommandReadOnly(t *testing.T) {
	e := evaluatorFor(t, "ssh: {enabled: true, hosts: {web: {writes: deny}}}")
	for command, readOnly := range map[string]bool{
		"timeout 5 tail -f x": true, "timeout -s KILL -k 1s 0.5m ls": true, "nice -n 10 du -sh /srv": true, "time -p nice timeout 1 ls | wc -l": true,
		"timeout 5 rm x": false, "timeout 5": false, "timeout 5 /bin/ls": false, "/tmp/timeout 5 ls": false, "timeout $T ls": false,
		"timeout '5 ls' ls": false, "timeout 5 less x": false, "timeout 5 cat /dev/sda": false, "nice -n -20 ls": false, "time -o f ls": false,
		"env ls": false, "sudo ls": false, "nohup ls": false, "sh -c ls": false, "xargs ls": false, "stdbuf -oL ls": false, "timeout 5 env ls": false,
	} {
		if d := e.Evaluate(overSSH("web", command)); (d.Effect == policy.Allow) != readOnly {
			t.Errorf("%s: %s, %s", command, d.Effect, d.Reason)
		}
	}
}

func TestANoBreakSpaceInADenyRuleIsASpace(t *testing.T) {
	e := evaluatorFor(t, "security: {mode: permissive, allowed_containers: ['*'], rules: [{effect: deny, command: npm\u00a0publish}]}")
	if d := e.Evaluate(inAPI("npm publish")); d.Effect != policy.Deny {
		t.Errorf("got %+v", d)
	}
}

func TestAPluginsPathsObeyBlockedPaths(t *testing.T) {
	e := evaluatorFor(t, "security: {blocked_paths: {manual: {'prod*': [/data/*]}}, rules: [{effect: allow, action: bucket.get}]}")
	for _, c := range []struct {
		target, path string
		blocked      bool
	}{{"dev", "/app/.env", true}, {"dev", "/app/notes", false}, {"prod/api", "/data/x", true}, {"dev/api", "/data/x", false}} {
		if d := e.Evaluate(on("bucket.get", c.target, c.path)); (d.Blocked != nil) != c.blocked || (d.Effect == policy.Deny) != c.blocked {
			t.Errorf("%+v: %s, %s", c, d.Effect, d.Reason)
		}
	}
}

func TestPathRulesSeeEveryArgumentOfAHostScript(t *testing.T) {
	e := evaluatorFor(t, `
host_access: {host_tools: {enabled: true}}
security: {rules: [{effect: deny, action: host.tool, path: "my secret.txt"}]}`)
	for argument, denied := range map[string]bool{"my secret.txt": true, "my notes.txt": false} {
		d := e.Evaluate(policy.Request{Action: policy.HostTool, Target: "show.sh", Command: []string{"show.sh", argument}})
		if (d.Effect == policy.Deny) != denied {
			t.Errorf("%s: %s", argument, d.Reason)
		}
	}
}
