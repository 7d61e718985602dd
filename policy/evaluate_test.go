package policy_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/shell"
	"github.com/hostmcp/hostmcp/policy"
)

// workspace is absolute on every system. Nothing is read from it.
func workspace() string {
	dir, _ := filepath.Abs("/srv/project")
	return filepath.ToSlash(dir)
}

func compileYAML(yaml string) (*policy.Evaluator, error) {
	cfg, err := policy.Parse("hostmcp.yaml", []byte(yaml))
	if err != nil {
		return nil, err
	}
	cfg.Workspace, cfg.Home = workspace(), "/home/dev"
	return policy.New(cfg)
}

func evaluatorFor(t testing.TB, yaml string) *policy.Evaluator {
	t.Helper()
	e, err := compileYAML(yaml)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// row is a request and its answer: "allow", "ask" or "deny", then optionally a
// colon and text that the reason, the hint or the rule must hold.
type row struct {
	req  policy.Request
	want string
}

func checkRows(t *testing.T, e *policy.Evaluator, rows []row) {
	t.Helper()
	for _, r := range rows {
		d := e.Evaluate(r.req)
		effect, fragment, _ := strings.Cut(r.want, ": ")
		if d.Effect.String() != effect || !strings.Contains(d.Reason+" "+d.Hint+" "+d.Rule.String(), fragment) || d.Reason == "" {
			t.Errorf("%+v\nwant %s\ngot %s", r.req, r.want, e.Explain(r.req))
		}
	}
}

func argv(command string) []string {
	words, err := shell.Split(command)
	if err != nil {
		panic(err)
	}
	return words
}

func on(action policy.Action, target, path string) policy.Request {
	return policy.Request{Action: action, Target: target, Path: path}
}

func inAPI(command string) policy.Request {
	return policy.Request{Action: policy.ContainerExec, Target: "app-api", Command: argv(command), Dir: "/app"}
}

func scriptInAPI(text string) policy.Request {
	return policy.Request{Action: policy.ContainerExec, Target: "app-api", Script: text, Dir: "/app"}
}

func onHost(command string) policy.Request {
	return policy.Request{Action: policy.HostExec, Target: policy.HostTarget, Command: argv(command)}
}

func viaProfile(command string) policy.Request {
	return policy.Request{Action: policy.HostExec, Target: argv(command)[0], Command: argv(command)}
}

func overSSH(host, text string) policy.Request {
	return policy.Request{Action: policy.SSHExec, Target: host, Script: text}
}

func dangerously(req policy.Request) policy.Request   { req.Dangerous = true; return req }
func confirmed(req policy.Request) policy.Request     { req.Confirmed = true; return req }
func interactively(req policy.Request) policy.Request { req.Interactive = true; return req }

func as(caller string, req policy.Request) policy.Request { req.Caller = caller; return req }
func at(target string, req policy.Request) policy.Request { req.Target = target; return req }

func opening(path string, req policy.Request) policy.Request { req.Path = path; return req }
func setting(name string, req policy.Request) policy.Request { req.Env = []string{name}; return req }

const containersYAML = `security:
  allowed_containers: [app-*, db]
  protected_containers: [db]
  permissions: {lifecycle: true}
  exec_whitelist:
    app-api:
      - npm test
      - npm run *
      - cat /app/tests/*
      - tail /var/log/*.log
      - node --env-file=.env check.js
      - ./bin/*
    "app-w*": [go vet]
    "*": [pwd, echo $HOME, grep "hello world" f]
  exec_dangerously:
    enabled: true
    commands:
      app-api: [tail, head, cat, grep, ls, find, mytool, sed]
  blocked_paths:
    manual:
      "*": [/secrets/*, /app/private]
`

func TestZeroValuesAllowNothing(t *testing.T) {
	empty, err := policy.New(policy.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range []*policy.Evaluator{empty, new(policy.Evaluator)} {
		checkRows(t, e, []row{
			{on(policy.ContainerList, "", ""), "deny"},
			{on(policy.ContainerLogs, "a", ""), "deny"},
			{on(policy.FileRead, "a", "/x"), "deny"},
			{inAPI("pwd"), "deny"},
			{onHost("pwd"), "deny"},
			{on(policy.HostTool, "a.sh", ""), "deny"},
			{on(policy.HostLog, "", "/var/log/syslog"), "deny"},
			{overSSH("a", "ls"), "deny"},
			{on("db.query", "a", ""), "deny"},
		})
		if e.Visible(on("", "a", "")) || len(e.Rules()) > 0 {
			t.Error("a container is visible, or there is a rule")
		}
	}
}

func TestContainers(t *testing.T) {
	checkRows(t, evaluatorFor(t, containersYAML), []row{
		{on(policy.ContainerList, "", ""), "allow"},
		{on(policy.ContainerList, "other", ""), "deny"},
		{on(policy.ContainerLogs, "app-api", ""), "allow"},
		{on(policy.ContainerLogs, "", ""), "deny"},
		{on(policy.ContainerLogs, "App-api", ""), "deny: access denied to container: App-api"},
		{on(policy.ContainerStats, "other", ""), "deny: hostmcp.yaml:2"},
		{on(policy.ContainerLifecycle, "other", ""), "deny: container not in allowed list: other"},
		{at("other", inAPI("pwd")), "deny: container not in allowed list: other"},
		{on(policy.ContainerLifecycle, "app-api", ""), "allow"},
		{on(policy.ContainerLifecycle, "db", ""), "deny: container is protected: db"},
		{at("db", inAPI("pwd")), "deny: hostmcp.yaml:3"},
		{on(policy.FileRead, "db", "/etc/hosts"), "allow"},
		{on(policy.FileRead, "app-api", "/app/.env"), "deny: path is blocked: /app/.env"},
		{policy.Request{Action: policy.FileRead, Target: "db", Dir: "/app", Path: "private/a"}, "deny: hostmcp.yaml:21"},
		{on(policy.FileList, "db", "/secrets"), "deny: path is blocked"},
		{on(policy.FileWrite, "app-api", "/tmp/x"), "deny: security.permissions.write"},
	})
}

func TestMalformedRequests(t *testing.T) {
	e := evaluatorFor(t, "security: {mode: permissive, rules: [{effect: allow}]}\nhost_access: {host_commands: {enabled: true}}")
	for _, req := range []policy.Request{
		{},
		on("container.kill", "a", ""),
		on(policy.ContainerExec, "a", ""),
		on(policy.FileRead, "a", "/x\x00"),
		{Action: policy.ContainerExec, Target: "a", Command: []string{"ls"}, Script: "rm x"},
		{Action: policy.ContainerExec, Target: "a", Command: make([]string, 5000)},
		{Action: policy.FileRead, Target: "a", Command: []string{"ls"}},
		{Action: policy.HostExec, Script: "ls"},
	} {
		checkRows(t, e, []row{{req, "deny: invalid request"}})
	}
}

func TestWorkspaceContainers(t *testing.T) {
	cfg := policy.DefaultConfig()
	cfg.Workspace, cfg.WorkspaceContainers = workspace(), true
	e, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]bool{
		workspace(): true, workspace() + "/api": true,
		workspace() + "2": false, workspace() + "/..": false, "/": false, "": false,
	} {
		bound := policy.Request{Target: "c", Mounts: []policy.Mount{{Source: dir, Target: "/w"}}}
		if e.Visible(bound) != want || e.Visible(policy.Request{Target: "c", Project: dir}) != want {
			t.Errorf("%q: want visible = %v", dir, want)
		}
	}
}

func TestWhitelist(t *testing.T) {
	checkRows(t, evaluatorFor(t, containersYAML), []row{
		{inAPI(`npm   "test"`), "allow: hostmcp.yaml:7 (security.exec_whitelist.app-api[0])"},
		{inAPI("npm test x"), "deny: command not whitelisted: npm test x"},
		{inAPI("npm install"), "deny: Allowed here: npm test, npm run *, "},
		{inAPI("/tmp/npm test"), "deny"},
		{inAPI("'npm test'"), "deny"},
		{inAPI("npm run"), "deny"},
		{inAPI("npm run a -- --b c"), "allow"},
		{inAPI("npm run a --config=.env"), "deny: path is blocked"},
		{inAPI("npm run a " + strings.Repeat("x", 20000)), "allow"},
		{inAPI("echo $HOME"), "allow"},
		{inAPI("grep 'hello world' f"), "allow"},
		{inAPI("grep hello world f"), "deny"},
		{inAPI("go vet"), "deny"},
		{at("app-web", inAPI("go vet")), "allow"},
		{inAPI("cat /app/tests/a/b"), "allow"},
		{inAPI("cat /app/tests/t /app/.env"), "deny: path is blocked: /app/.env"},
		{inAPI("cat /app/tests/../.env"), "deny: path is blocked"},
		{inAPI("cat /app/tests/../main.go"), "deny: path traversal"},
		{inAPI("tail /var/log/app.log"), "allow"},
		{inAPI("tail /var/log/x.txt"), "deny: dangerously=true"},
		{inAPI("tail /var/log/a.log b.log"), "deny"},
		{inAPI("tail /var/log/../../x.log"), "deny"},
		{inAPI("node --env-file=.env check.js"), "allow"},
		{inAPI("./bin/check -v"), "allow"},
		{inAPI("./bin/../../bin/sh"), "deny: path traversal"},
		{opening("/app/tests/real", inAPI("cat /app/tests/link")), "allow"},
		{opening("/secrets/db", inAPI("cat /app/tests/link")), "deny: path is blocked: /secrets/db"},
		{setting("CI", inAPI("npm test")), "allow"},
		{setting("NODE_OPTIONS", inAPI("npm test")), "deny: NODE_OPTIONS"},
		{interactively(inAPI("npm test")), "ask"},
		{interactively(inAPI("sh")), "deny"},
	})
}

func TestDangerousMode(t *testing.T) {
	e := evaluatorFor(t, containersYAML)
	for command, want := range map[string]string{
		"grep a..b notes.txt":         "allow",
		"grep .env notes.txt":         "allow",
		"tail -100 /var/log/app.log":  "allow",
		"head -1 f":                   "allow",
		"ls -la":                      "allow",
		"grep -inC3 x f":              "allow",
		"mytool --any thing":          "allow",
		"sed -i s/a/b/ f":             "allow",
		"cat server.key":              "deny: path is blocked: /app/server.key",
		"grep -f/app/server.key x":    "deny: path is blocked",
		"mytool --in=server.key":      "deny: path is blocked",
		"mytool -fprivate/a":          "deny: path is blocked",
		"ls /secrets":                 "deny: path is blocked",
		"find /app -exec cat {} +":    "deny: not allowed in dangerous mode",
		"cat --frobnicate f":          "deny: --frobnicate",
		"cat /var/log/../../etc/motd": "deny: path traversal",
		"rm x":                        "deny: command not whitelisted",
		"/tmp/cat f":                  "deny",
		"npm test":                    "deny: without dangerously=true",
	} {
		checkRows(t, e, []row{{dangerously(inAPI(command)), want}})
	}
	checkRows(t, evaluatorFor(t, "security: {exec_dangerously: {commands: {'*': [cat]}}}"), []row{
		{dangerously(inAPI("cat f")), "deny: security.exec_dangerously.enabled"},
		{scriptInAPI("cat f"), "deny"},
	})
}

func TestDecisionPaths(t *testing.T) {
	containers, host := evaluatorFor(t, containersYAML), evaluatorFor(t, hostYAML)
	ws := workspace()
	for _, c := range []struct {
		e    *policy.Evaluator
		req  policy.Request
		want []policy.PathUse
	}{
		{containers, inAPI("npm test"), nil},
		{containers, inAPI("cat /app/tests/a b"), []policy.PathUse{{Path: "/app/tests/a"}, {Path: "/app/b"}}},
		{containers, dangerously(inAPI("grep -r X src")), []policy.PathUse{{Path: "/app/src", Recursive: true}}},
		{containers, dangerously(inAPI("grep -r X")), []policy.PathUse{{Path: "/app", Recursive: true}}},
		{containers, dangerously(inAPI("find src")), []policy.PathUse{{Path: "/app/src"}}},
		{containers, scriptInAPI("cat *.md ~/a <in"), []policy.PathUse{{Path: "/app/*.md", Glob: true}, {Path: "~/a"}, {Path: "/app/in"}, {Path: "/app"}}},
		{host, onHost("cat docs/a docs/b"), []policy.PathUse{{Path: ws + "/docs/a", Within: ws + "/docs"}, {Path: ws + "/docs/b", Within: ws + "/docs"}}},
	} {
		if d := c.e.Evaluate(c.req); d.Effect != policy.Allow || !slices.Equal(d.Paths, c.want) {
			t.Errorf("%+v\ngot %s, %+v\nwant %+v", c.req, d.Reason, d.Paths, c.want)
		}
	}
}

func TestScriptsInContainers(t *testing.T) {
	e := evaluatorFor(t, containersYAML)
	for text, want := range map[string]string{
		"npm test 2>&1 | tail -5":     "allow",
		"cd src && CI=1 npm test":     "allow",
		"cat *.md":                    "allow",
		"npm run a *.js":              "allow",
		"npm test; rm x":              "deny: command not whitelisted: rm x",
		`pwd "a\"" ; rm x`:            "deny",
		"pwd # it's\nrm x # '":        "deny: rm x",
		"npm t?st":                    "deny",
		"cd private && pwd":           "deny: path is blocked",
		"cd / && cat secrets/db":      "deny: path is blocked",
		"cd $X && pwd":                "deny",
		"cat .en?":                    "deny: path is blocked",
		"cat < .env":                  "deny: path is blocked",
		"cat < /dev/tcp/localhost/80": "deny",
		"cat < $F":                    "deny",
		"cd /tmp && find *":           "deny",
		"pwd > out":                   "deny: security.permissions.write",
		"cat $F":                      "deny: expands",
		"echo $HOME":                  "deny",
		"cat $(pwd)":                  "deny",
		"PATH=/tmp; pwd":              "deny: PATH",
		"LD_PRELOAD=x.so pwd":         "deny: LD_PRELOAD",
		"pwd() { pwd; }; pwd":         "deny",
		"# nothing":                   "deny",
		"pwd '":                       "deny: cannot be parsed",
	} {
		checkRows(t, e, []row{{scriptInAPI(text), want}})
	}
}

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

const hostYAML = `host_access:
  host_commands:
    enabled: true
    whitelist:
      uptime: [""]
      git: ["*"]
      cat: [docs/*]
      lint: ["--config=conf/*", "src/*"]
      curl: ["http://localhost:8080/*"]
      docker: [ps]
      env: ["*"]
    deny:
      git: ["push --force*"]
    dangerously:
      enabled: true
      commands: {kill: ["*"], brew: [services]}
  host_tools: {enabled: true, timeout: 5}
  profile:
    enabled: true
    allow:
      - {name: vcs, executable: /usr/bin/git, arguments: any}
      - {name: build, executable: /usr/bin/make, arguments: ["", "test *"], timeout: 60}
  logs: {enabled: true, allow: [/var/log/app, "~/logs/*.log", build/out.log]}
security:
  rules:
    - {effect: deny, action: host.exec, command: "git gc*"}
    - {effect: ask, action: host.tool, target: deploy.sh}
    - {effect: deny, action: host.tool, command: "build.sh --release*"}
`

func TestHostCommands(t *testing.T) {
	checkRows(t, evaluatorFor(t, hostYAML), []row{
		{onHost("uptime"), "allow"},
		{onHost("uptime -p"), "deny: command not whitelisted: uptime -p"},
		{onHost("git"), "allow"},
		{onHost("git diff a..b"), "allow"},
		{onHost("git diff .env"), "deny: path is blocked"},
		{onHost("git -C ../other status"), "deny: path traversal"},
		{onHost(`git  push "--force"`), "deny: hostmcp.yaml:13"},
		{dangerously(onHost("/usr/bin/git push --force-with-lease x")), "deny: command denied"},
		{onHost("./git status"), "deny"},
		{onHost("cat docs/a/b.md"), "allow"},
		{onHost("cat docs/../../outside"), "deny: path traversal"},
		{onHost("cat docs/a /etc/passwd"), "deny: outside docs"},
		{onHost("cat docs/a README.md"), "deny: outside docs"},
		{onHost("lint --config=conf/a -v"), "allow"},
		{onHost("lint --config=conf/../../a"), "deny"},
		{onHost("lint src/a src/b --fix quick"), "allow"},
		{onHost("lint src/a .."), "deny"},
		{onHost("lint src/a --out=/etc/x"), "deny"},
		{onHost("curl http://localhost:8080/health"), "allow"},
		{onHost("docker ps"), "deny: docker-compose are not allowed"},
		{onHost("env /usr/local/bin/docker-compose up"), "deny: docker-compose are not allowed"},
		{onHost("kill 12"), "deny: dangerously=true"},
		{dangerously(onHost("kill -9 12")), "allow"},
		{dangerously(onHost("uptime")), "allow"},
		{dangerously(onHost("brew services")), "allow"},
		{dangerously(onHost("brew services restart x")), "allow"},
		{dangerously(onHost("brew servicesx")), "deny"},
		{dangerously(onHost("brew services a/../b")), "deny: path traversal"},
	})
}

func TestProfileToolsAndLogs(t *testing.T) {
	tool := func(command string) policy.Request {
		return policy.Request{Action: policy.HostTool, Target: argv(command)[0], Command: argv(command)}
	}
	checkRows(t, evaluatorFor(t, hostYAML), []row{
		{viaProfile("vcs"), "allow: hostmcp.yaml:21"},
		{viaProfile("vcs -C ../other log"), "allow"},
		{viaProfile("vcs add .env"), "deny: path is blocked"},
		{viaProfile("vcs gc"), "deny: hostmcp.yaml:26"},
		{viaProfile("build"), "allow"},
		{viaProfile("build test unit"), "allow"},
		{viaProfile("build install"), "deny: build, build test *"},
		{viaProfile("git status"), "deny: The profile offers: build, vcs"},
		{at("vcs", viaProfile("sh x")), "deny"},
		{onHost("vcs"), "deny"},
		{tool("build.sh --env .env"), "allow"},
		{tool("build.sh --release"), "deny"},
		{on(policy.HostTool, "deploy.sh", ""), "ask"},
		{on(policy.HostLog, "host", "/var/log/app/a/b.log"), "allow"},
		{on(policy.HostLog, "host", "/home/dev/logs/a.log"), "allow"},
		{on(policy.HostLog, "host", workspace()+"/build/out.log"), "allow"},
		{on(policy.HostLog, "host", "/var/log/app/tls.key"), "deny: path is blocked"},
		{on(policy.HostLog, "host", "/var/log/app/../syslog"), "deny: not in allowed list"},
		{on(policy.HostLog, "host", "/var/log/apple"), "deny"},
	})
	checkRows(t, evaluatorFor(t, "host_access: {logs: {enabled: true}}"), []row{
		{on(policy.HostLog, "", "/var/log/syslog"), "allow"},
		{on(policy.HostLog, "", "/var/log/nginx/error.log"), "allow"},
		{on(policy.HostLog, "", "/var/log/btmp"), "deny: /var/log/syslog"},
	})
}

const sshYAML = `ssh:
  enabled: true
  known_hosts: /dev/null
  hosts:
    web: {host: 127.0.0.1}
    "lab-*": {writes: confirmed}
    "lab-prod-*": {writes: deny}
security:
  rules:
    - {effect: allow, action: ssh.exec, command: systemctl reload nginx}
    - {effect: allow, action: ssh.write, path: /srv/www/**}
    - {effect: deny, action: ssh.exec, command: "reboot*"}
    - {effect: ask, action: ssh.exec, command: ["dmesg*", "apt *"]}
`

func TestSSH(t *testing.T) {
	e := evaluatorFor(t, sshYAML)
	for _, text := range []string{
		"ps aux | grep nginx | head", "journalctl -u x -n 50", "sed -n 1,5p f", "df -h 2>&1", "ls 2>/dev/null",
		"cd /var/log && tail -n 5 *.log", "sort /var/log/*.log", "wc -l < /etc/hosts", "echo $HOME",
	} {
		checkRows(t, e, []row{{overSSH("lab-prod-1", text), "allow"}})
	}
	for _, text := range []string{
		"sort -o f", "uniq a b", "uniq /tmp/a*", "sort *", "sed -ni p f", "find . -fprint f", "date -s now", "hostname x",
		`echo "a\"" ; rm x`, "X=1 ls", "LANG=C ls", "$CMD", "ls $X", "cat $F", "echo ${X:=y}", "/tmp/ls", "LS", "sudo ls", "ls() { id; }", "cat < $F", "less f",
	} {
		checkRows(t, e, []row{
			{confirmed(overSSH("web", text)), "ask: not read-only"},
			{overSSH("lab-1", text), "deny: confirmed=true"},
			{confirmed(overSSH("lab-1", text)), "allow"},
			{confirmed(overSSH("lab-prod-1", text)), "deny: hostmcp.yaml:7"},
		})
	}
	for text, want := range map[string]string{
		"ls $(id)": "substitution", "ls `id`": "substitution", "diff <(ls) f": "substitution",
		"ls > f": "redirect", "ls 2>> f": "redirect", "ls; /sbin/reboot": "hostmcp.yaml:12",
		"cat ~/.ssh/id_rsa": "path is blocked", "cat /etc/shado?": "path is blocked",
		"cp /etc/shadow /tmp": "path is blocked", "cd /etc; wc < shadow": "path is blocked",
	} {
		checkRows(t, e, []row{{confirmed(overSSH("lab-1", text)), "deny: " + want}})
	}
	checkRows(t, e, []row{
		{overSSH("other", "ls"), "deny: host not in allowed list: other"},
		{overSSH("lab-x@other", "ls"), "deny"},
		{overSSH("lab-*", "ls"), "deny"},
		{overSSH("web", "systemctl reload nginx && uptime"), "allow"},
		{overSSH("lab-prod-1", "systemctl reload nginx"), "deny"},
		{overSSH("web", "dmesg"), "ask"},
		{confirmed(overSSH("lab-1", "sudo apt upgrade")), "ask"},
		{overSSH("lab-prod-1", "apt upgrade"), "deny"},
		{on(policy.SSHRead, "web", "/etc/hosts"), "allow"},
		{on(policy.SSHRead, "web", "//etc/shadow"), "deny: path is blocked"},
		{confirmed(on(policy.SSHWrite, "web", "/etc/motd")), "ask"},
		{on(policy.SSHWrite, "web", "/srv/www/a"), "allow"},
		{on(policy.SSHWrite, "lab-1", "/etc/motd"), "deny: confirmed=true"},
		{confirmed(on(policy.SSHWrite, "lab-1", "/etc/motd")), "allow"},
		{confirmed(on(policy.SSHWrite, "lab-prod-1", "/srv/www/a")), "deny"},
	})
	if host, ok := e.SSHHost("web"); !ok || host.Host != "127.0.0.1" || host.Writes != policy.WritesAsk {
		t.Errorf("SSHHost(web) = %+v, %v", host, ok)
	}
}

func TestListings(t *testing.T) {
	e := evaluatorFor(t, containersYAML)
	whitelist, dangerous := e.Commands("app-web")
	if want := []string{"go vet", "pwd", "echo $HOME", `grep "hello world" f`}; !slices.Equal(whitelist, want) || dangerous != nil {
		t.Errorf("Commands = %q, %q", whitelist, dangerous)
	}
	if key, off := e.Disabled(policy.FileDelete); !off || key != "security.permissions.write" {
		t.Errorf("Disabled(file.delete) = %q, %v", key, off)
	}
	if key, off := e.Disabled(policy.ContainerLifecycle); off {
		t.Errorf("lifecycle is off by %s", key)
	}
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
		{scriptInAPI("git [op]*"), "deny: hostmcp.yaml:3"},
	})
	if d := e.Evaluate(inAPI("grep --frobnicate -r X")); !slices.Contains(d.Paths, policy.PathUse{Path: "/app", Recursive: true}) {
		t.Errorf("an unknown flag hid the search of the working directory: %+v", d)
	}
}
