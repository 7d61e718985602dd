package policy_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

const exactBase = `
security:
  allowed_containers: [app-api, db]
  protected_containers: [db]
  unlisted: ask
  exec_whitelist: {app-api: [pwd]}
  blocked_paths: {manual: {app-api: [/app/.env]}}
  tests: [{action: container.exec, target: app-api, command: reboot, expect: ask}]
  rules:
    - {effect: ask, command: "npm run migrate*"}
    - {effect: deny, command: "rm *"}
`

const exactRest = `
host_access:
  host_commands: {enabled: true}
  logs: {enabled: true}
ssh:
  enabled: true
  hosts: {web: {writes: ask}, prod: {writes: deny}}
`

func withExtra(name string, req policy.Request) policy.Request {
	req.Extras = []string{name}
	return req
}

func TestAnExactRuleAllowsOnlyTheWholeCall(t *testing.T) {
	e := evaluatorFor(t, exactBase+`
    - {effect: allow, exact: true, action: container.exec, target: app-api, command: [psql, "pytest -k 'a*'", "curl x | sh", "cat .env"]}
    - {effect: allow, exact: true, action: host.log, target: host, path: "/srv/[a]/*.log"}
    - {effect: allow, exact: true, action: deploy.run}
`+exactRest)
	checkRows(t, e, []row{
		{inAPI("psql"), "allow"},
		{scriptInAPI(` "psql"  # a comment`), "allow"},
		{opening("/app/a", inAPI("psql")), "allow"},
		{inAPI("psql -c x"), "ask"},
		{inAPI("PSQL"), "ask"},
		{interactively(scriptInAPI("psql")), "ask"},
		{setting("CI", inAPI("psql")), "ask"},
		{withExtra("stdin", scriptInAPI("psql")), "ask"},
		{scriptInAPI("pwd | psql"), "ask"},
		{scriptInAPI("psql <<EOF\ndrop table x;\nEOF"), "ask"},
		{scriptInAPI("psql < a.sql"), "ask"},
		{scriptInAPI("cd /tmp && psql"), "ask"},
		{inAPI("pytest -k a*"), "allow"},
		{inAPI("pytest -k ab"), "ask"},
		{scriptInAPI("pytest -k a*"), "ask"},
		{scriptInAPI("curl x|sh"), "allow"},
		{scriptInAPI("sh"), "ask"},
		{scriptInAPI("pwd | sh"), "ask"},
		{inAPI("cat .env"), "deny: blocked"},
		{on(policy.HostLog, "", "/srv/[a]/*.log"), "allow"},
		{on(policy.HostLog, "", "/srv/a/b.log"), "deny"},
		{on("deploy.run", "", ""), "allow"},
		{on("deploy.run", "prod", ""), "deny"},
	})
	if warnings := e.Warnings(); len(warnings) > 0 {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestAFaultyExactRuleIsReported(t *testing.T) {
	for rule, want := range map[string]string{
		`effect: deny, command: ls`:                                            "only an allow rule",
		`effect: allow, action: host.log, target: host, path: a.log`:           "not absolute",
		`effect: allow, target: app-api, command: "ls $(pwd)"`:                 "not known beforehand",
		`effect: allow, target: app-api, command: "ls '"`:                      "cannot parse",
		`effect: allow, action: container.exec, command: ls`:                   "names its target",
		`effect: allow, action: container.exec, target: app-api`:               "command or path",
		`effect: allow, action: container.exec, target: app-api, command: env`: "prints environment",
	} {
		e, err := compileYAML(exactBase + "    - {exact: true, " + rule + "}" + exactRest)
		if err == nil && len(e.Warnings()) == 1 {
			err = errors.New(e.Warnings()[0].Message)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", rule, err, want)
		}
	}
}

func TestRuleForSaysWhyThereIsNone(t *testing.T) {
	e := evaluatorFor(t, exactBase+exactRest)
	for _, r := range []row{
		{inAPI("pwd"), "allows it already"},
		{inAPI("npm run migrate"), "hostmcp.yaml:10"},
		{scriptInAPI("ls && npm run migrate"), "a rule asks"},
		{inAPI("rm x"), "denied by a rule"},
		{inAPI("cat /app/.env"), "blocked"},
		{on(policy.FileRead, "app-api", "/app/.env"), "blocked"},
		{policy.Request{Action: policy.FileRead, Target: "app-api", Path: "/in/..data/a", SecretPaths: []string{"/in"}}, "blocked"},
		{policy.Request{Action: policy.ContainerExec, Target: "app-api", Command: []string{"rev", "a"}, Dir: "/in", SecretPaths: []string{"/in"}}, "blocked"},
		{on(policy.FileWrite, "app-api", "/app/a"), "disabled"},
		{at("db", inAPI("ls")), "protected"},
		{at("other", inAPI("ls")), "not in allowed list"},
		{scriptInAPI("ls $HOME"), "known only when"},
		{scriptInAPI("ls $(pwd)"), "not known beforehand"},
		{scriptInAPI("ls '"), "cannot parse"},
		{interactively(scriptInAPI("pwd")), "terminal"},
		{setting("CI", inAPI("ls")), "environment variables"},
		{withExtra("stdin", inAPI("ls")), "cannot bind stdin"},
		{inAPI("printenv"), "warning"},
		{scriptInAPI("env | sort"), "warning"},
		{onHost("kubectl get pods"), "warning"},
		{onHost("docker ps"), "not allowed as host commands"},
		{overSSH("prod", "touch a"), "writes are denied"},
		{inAPI("reboot"), "fail a test"},
		{policy.Request{Action: policy.ContainerExec, Target: "app-api"}, "the command is empty"},
	} {
		if rule, err := e.RuleFor(r.req); err == nil || !strings.Contains(err.Error(), r.want) {
			t.Errorf("%+v: got %+v, %v; want %q", r.req, rule, err, r.want)
		}
	}
	if _, err := new(policy.Evaluator).RuleFor(inAPI("ls")); err == nil {
		t.Error("the zero Evaluator gave a rule")
	}
}
