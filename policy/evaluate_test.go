package policy_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/shell"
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
		"pwd '":                       "deny: cannot parse",
	} {
		checkRows(t, e, []row{{scriptInAPI(text), want}})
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
