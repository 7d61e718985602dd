package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

func TestPermissiveMode(t *testing.T) {
	e := evaluatorFor(t, `security:
  mode: permissive
  permissions: {write: true}
  exec_dangerously: {enabled: true}
  rules:
    - {effect: deny, command: "rm -rf*", reason: too final}
    - {effect: ask, command: "git push*"}
    - {effect: deny, action: file.write, path: /etc}
`)
	checkRows(t, e, []row{
		{inAPI("anything at all"), "allow: security.mode"},
		{dangerously(inAPI("anything at all")), "deny"},
		{interactively(setting("PATH", inAPI("sh"))), "allow"},
		{inAPI("cp .env /tmp/x"), "deny: path is blocked"},
		{inAPI("git push"), "ask"},
		{inAPI("sudo /usr/bin/git push"), "ask"},
		{inAPI("sudo git rm -rf x"), "allow"},
		{inAPI("echo rm -rf"), "allow"},
		{scriptInAPI(`for f in $(ls); do "$f" > /tmp/out; done`), "allow"},
		{scriptInAPI("echo x > .env"), "deny: path is blocked"},
		{scriptInAPI("echo x >> /etc/hosts"), "deny: hostmcp.yaml:8"},
		{scriptInAPI("echo $(cat .env)"), "deny: path is blocked"},
	})
	for _, text := range []string{
		"rm   -rf /", `"rm" '-rf' /`, `r\m -r""f`, "/bin/rm -rf /", "../bin/RM -rf", "/bin/r? -rf /", "rm -r? /",
		"{rm,-rf,/}", "ls && (rm -rf /)", "echo $(rm -rf /)", "X=1 rm -rf $Y", "env A=1 rm -rf /",
		"sudo -u root nice -n 5 rm -rf /", "timeout 5 busybox rm -rf /", `bash -ec "ls; sh -c 'rm -rf /'"`, "eval rm -rf /",
	} {
		checkRows(t, e, []row{{scriptInAPI(text), "deny: too final"}})
	}
}

func TestAnAllowRuleLiftsNoGuard(t *testing.T) {
	const allowAll = "\n  rules: [{effect: allow}, {effect: allow, command: cat /app/.env}]"
	for yaml, rows := range map[string][]row{
		"mode: strict\n  permissions: {lifecycle: true, write: true}": {
			{inAPI("pwd"), "deny: strict"},
			{on(policy.ContainerLifecycle, "a", ""), "deny: strict"},
			{on(policy.FileDelete, "a", "/x"), "deny: strict"},
			{on(policy.FileRead, "a", "/x"), "allow"},
		},
		"permissions: {logs: false, inspect: false, stats: false, exec: false, files: false}": {
			{inAPI("pwd"), "deny: permissions.exec"},
			{on(policy.ContainerLogs, "a", ""), "deny: permissions.logs"},
			{on(policy.ContainerList, "", ""), "deny: permissions.inspect"},
			{on(policy.ContainerStats, "a", ""), "deny: permissions.stats"},
			{on(policy.FileList, "a", "/"), "deny: permissions.files"},
			{onHost("pwd"), "deny: host_commands.enabled"},
			{viaProfile("make"), "deny: profile.enabled"},
			{on(policy.HostTool, "a.sh", ""), "deny: host_tools.enabled"},
			{overSSH("a", "ls"), "deny: ssh.enabled"},
		},
		"allowed_containers: [app-*]\n  protected_containers: [app-db]": {
			{inAPI("pwd"), "allow"},
			{at("other", inAPI("pwd")), "deny"},
			{at("app-db", inAPI("pwd")), "deny"},
			{inAPI("cat /app/.env"), "deny: path is blocked"},
			{on(policy.FileRead, "app-api", "/app/.env"), "deny: path is blocked"},
			{scriptInAPI("$CMD"), "deny"},
		},
	} {
		checkRows(t, evaluatorFor(t, "security:\n  "+yaml+allowAll), rows)
	}
}

func TestRules(t *testing.T) {
	checkRows(t, evaluatorFor(t, `security:
  permissions: {write: true}
  exec_whitelist: {"*": ["npm *", "cat *"]}
  rules:
    - {effect: ask, command: "npm publish*"}
    - {effect: deny, command: "npm publish*", client: ci-*}
    - {effect: ask, action: container.exec, command: "make deploy"}
    - {effect: allow, action: container.exec, command: [psql, "psql *"], target: "{app,lab}-api"}
    - {effect: ask, action: "file.[wd]*", path: /etc/**}
    - {effect: deny, action: file.read, path: "*.sqlite"}
    - {effect: allow, command: "head *", path: /var/log/**}
    - {effect: allow, path: /tmp/**}
    - {effect: ask, path: /data}
    - {effect: allow, action: db.query, target: reports, client: local}
`), []row{
		{inAPI("npm ci"), "allow"},
		{inAPI("npm publish"), "ask: hostmcp.yaml:5"},
		{as("ci-1", inAPI("npm publish")), "deny: hostmcp.yaml:6"},
		{inAPI("make deploy"), "ask"},
		{inAPI("/tmp/make deploy"), "deny"},
		{interactively(inAPI("psql")), "allow"},
		{at("app-web", inAPI("psql")), "deny"},
		{on(policy.FileWrite, "a", "/etc/a/b"), "ask"},
		{on(policy.FileDelete, "a", "/tmp/../etc"), "ask"},
		{on(policy.FileWrite, "a", "/etcetera"), "allow"},
		{on(policy.FileRead, "a", "/x/db.sqlite"), "deny: hostmcp.yaml:10"},
		{inAPI("cat db.sqlite"), "deny: hostmcp.yaml:10"},
		{opening("/x/db.sqlite", inAPI("cat link")), "deny: hostmcp.yaml:10"},
		{inAPI("head -n 5 /var/log/a"), "allow"},
		{inAPI("head /var/log/a /etc/motd"), "deny"},
		{opening("/etc/motd", inAPI("head /var/log/link")), "deny"},
		{opening("/app", scriptInAPI("head /var/log/a")), "allow"},
		{opening("/etc/motd", scriptInAPI("head /var/log/link")), "deny"},
		{inAPI("sh /tmp/x"), "deny"},
		{inAPI("cat /data/x"), "ask"},
		{inAPI("rm /data/x"), "deny"},
		{on("db.query", "reports", ""), "allow"},
		{as("bot", on("db.query", "reports", "")), "deny: no rule allows db.query reports"},
		{on("db.drop", "reports", ""), "deny"},
	})
}

func TestUnlistedAsk(t *testing.T) {
	checkRows(t, evaluatorFor(t, `security:
  allowed_containers: [app-api]
  unlisted: ask
  exec_whitelist: {"*": [pwd]}
  rules: [{effect: deny, command: "rm *"}]
host_access: {host_commands: {enabled: true}}
`), []row{
		{inAPI("pwd"), "allow"},
		{inAPI("make"), "ask: hostmcp.yaml:3"},
		{scriptInAPI("pwd; $X"), "ask"},
		{scriptInAPI("make; rm x"), "deny"},
		{inAPI("cp .env x"), "deny: path is blocked"},
		{at("other", inAPI("make")), "deny"},
		{onHost("make"), "ask"},
		{onHost("docker ps"), "deny"},
		{on("db.query", "a", ""), "deny"},
		{policy.Request{Action: "db.query", Command: []string{"x"}}, "deny"},
	})
}

func TestExplainListsBeatenRules(t *testing.T) {
	var got []string
	for _, r := range evaluatorFor(t, hostYAML).Explain(onHost("git push --force")).Rules {
		got = append(got, r.Effect.String()+" "+r.Source.String())
	}
	want := []string{
		"deny hostmcp.yaml:13 (host_access.host_commands.deny.git[0])",
		"allow hostmcp.yaml:6 (host_access.host_commands.whitelist.git[0])",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestWildcardsHideNothing(t *testing.T) {
	e := evaluatorFor(t, `security:
  exec_whitelist: {"*": [git *, grep *]}
  rules: [{effect: deny, command: git push origin*}]
`)
	checkRows(t, e, []row{
		{scriptInAPI("git add *.go"), "allow"},
		{scriptInAPI("git pus[h] origin"), "deny: hostmcp.yaml:3"},
		{scriptInAPI("git pus[!x] origin"), "deny: hostmcp.yaml:3"},
		{scriptInAPI("git pus[[:lower:]] origin"), "deny: hostmcp.yaml:3"},
		{scriptInAPI("git [op]*"), "deny: hostmcp.yaml:3"},
	})
	if d := e.Evaluate(inAPI("grep --frobnicate -r X")); !slices.Contains(d.Paths, policy.PathUse{Path: "/app", Recursive: true}) {
		t.Errorf("an unknown flag hid the search of the working directory: %+v", d)
	}
}

func TestTooManyPathsAreRefused(t *testing.T) {
	e := evaluatorFor(t, "security: {mode: permissive}")
	checkRows(t, e, []row{
		{scriptInAPI(strings.Repeat("tool -abcdefgh/i -jklmnopq/r; ", 1000)), "deny: more than 16384 possible paths"},
		{scriptInAPI(strings.Repeat("cat a*.md; ", 1000)), "allow"},
	})
}
