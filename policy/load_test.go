package policy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
)

func TestFaultsStopTheLoad(t *testing.T) {
	const (
		security = "security:\n  mode: moderate\n  "
		rules    = "security:\n  rules:\n    - "
		tests    = "security:\n  tests:\n    - "
		commands = "host_access:\n  host_commands:\n    "
		profile  = "host_access:\n  profile:\n    allow: "
	)
	// Each fault is on line 3.
	for yaml, want := range map[string]string{
		security + "allowed_container: [a]":                                     "allowed_containers",
		security + "allowed_containers: ['app-[']":                              "not a valid glob",
		security + "allowed_containers: ['']":                                   "empty",
		security + "protected_containers: '{a'":                                 "not a valid glob",
		security + "allowed_containers: ['" + strings.Repeat("{a,b}", 9) + "']": "alternatives",
		security + "unlisted: allow":                                            "deny or ask",
		security + "exec_whitelist: {'a[': [pwd]}":                              "not a valid glob",
		security + "rules: [{effect: deny, command: 'ps | grep x'}]":            "not a command pattern",
		security + `rules: [{effect: allow, command: 'echo "x'}]`:               "not a command pattern",
		"security:\n\n  mode: lax":                                              "strict, moderate or permissive",
		rules + "{action: file.read}":                                           "no effect",
		rules + "{effect: permit}":                                              "allow, ask or deny",
		rules + "{effect: allow, target: []}":                                   "empty",
		rules + "{effect: allow, target: }":                                     "empty",
		rules + "{effect: allow, command: ''}":                                  "empty",
		rules + "{effect: deny, action: container.exce}":                        "did you mean container.exec",
		rules + "{effect: deny, action: files.read}":                            "did you mean file.read",
		rules + "{effect: deny, action: 'containers.*'}":                        "not an action",
		rules + "{effect: deny, action: exec}":                                  "not an action",
		rules + "{effect: deny, action: ssh}":                                   "not an action",
		rules + "{effect: deny, action: File.Write}":                            "did you mean file.write",
		rules + "{effect: deny, path: '/a/../b'}":                               `".."`,
		rules + "{effect: deny, path: '~/a'}":                                   "~",
		tests + "{action: container.logs, target: a}":                           "expects nothing",
		tests + "{action: container.log, target: a, expect: deny}":              "not an action",
		tests + "{action: container.exec, target: a, expect: deny}":             "needs a command",
		tests + "{action: file.read, path: /x, expect: deny}":                   "needs a target",
		tests + "{action: container.logs, target: a, expect: deny}":             "expected deny, got allow",
		commands + "whitelist: {'*': [--version]}":                              "not a program",
		commands + "deny: {git: ['push; x']}":                                   "not a command pattern",
		profile + "[{name: host, executable: /a, arguments: any}]":              "host itself",
		profile + "[{name: a, executable: make, arguments: any}]":               "absolute",
		profile + "[{name: a, executable: /a}]":                                 "arguments is missing",
		profile + "[&a {name: a, executable: /a, arguments: any}, *a]":          "twice",
		"ssh:\n  hosts:\n    a: {writes: allow}":                                "ask, confirmed or deny",
		"ssh:\n  hosts:\n    a: {port: 70000}":                                  "not a port",
		"host_access:\n  host_tools:\n    enable: true":                         "enabled",
		"host_access:\n  logs:\n    allow: ['/var/log/[']":                      "not a valid glob",
	} {
		_, err := compileYAML(yaml)
		fault, ok := errors.AsType[*policy.ConfigError](err)
		if !ok || !strings.HasPrefix(err.Error(), "hostmcp.yaml:3: ") || !strings.Contains(fault.Problem, want) {
			t.Errorf("%s\nwant a fault on line 3 that says %q, got %v", yaml, want, err)
		}
	}
}

func TestParseSkipsOtherPackagesKeys(t *testing.T) {
	cfg, err := policy.Parse("f", []byte(`
server: {port: 1}
audit: {enabled: true}
plugins: {db: {dsn: x}}
security:
  output_masking: {patterns: [x]}
  permissions: {logs: false}
host_access:
  env: {mode: allowlist}
  host_tools: {enabled: true, approved_dir: x}
`))
	want := policy.Permissions{Inspect: true, Stats: true, Exec: true, Files: true}
	if err != nil || cfg.Permissions != want || !cfg.HostTools || cfg.ExecTimeout != 30*time.Minute {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func saveFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadFindsTheWorkspace(t *testing.T) {
	home, dir, elsewhere := testenv.Home(t), t.TempDir(), t.TempDir()
	t.Chdir(elsewhere)
	const usual = ".sandbox/config/hostmcp.yaml"
	for _, c := range []struct{ file, yaml, want string }{
		{usual, "", dir},
		{usual, "host_access: {workspace_root: .}", dir},
		{usual, "host_access: {workspace_root: '" + elsewhere + "'}", elsewhere},
		{usual, "host_access: {workspace_root: ~/src}", filepath.Join(home, "src")},
		{usual, "security: {blocked_paths: {auto_import: {workspace_root: api}}}", filepath.Join(dir, "api")},
		{"hostmcp.yaml", "", elsewhere},
	} {
		cfg, err := policy.Load(saveFile(t, filepath.Join(dir, c.file), c.yaml))
		if err != nil || cfg.Workspace != c.want || cfg.Home != home {
			t.Errorf("%s, %q: workspace %q, home %q, %v; want %q", c.file, c.yaml, cfg.Workspace, cfg.Home, err, c.want)
		}
	}
	if _, err := policy.Load("missing.yaml"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := policy.Load(saveFile(t, "big.yaml", strings.Repeat("#\n", 1<<20))); err == nil {
		t.Error("a file over the limit was read")
	}
}

func TestTestsAreReadAsTheToolsWould(t *testing.T) {
	evaluatorFor(t, hostYAML+`  exec_whitelist: {api: [pwd]}
  tests:
    - {action: container.exec, target: api, command: '"pwd"', expect: allow}
    - {action: container.exec, target: api, command: pwd; pwd, expect: deny}
    - {action: container.exec, target: api, script: pwd; pwd, expect: allow}
    - {action: host.exec, command: kill 1, expect: deny}
    - {action: host.exec, command: kill 1, dangerously: true, expect: allow}
    - {action: host.exec, target: build, expect: allow}
    - {action: host.exec, target: build, command: test unit, expect: allow}
    - {action: host.exec, target: build, command: build test unit, expect: allow}
    - {action: host.tool, target: deploy.sh, expect: ask}
    - {action: ssh.exec, target: lab, command: ps | head, expect: allow}
    - {action: ssh.exec, target: lab, command: rm x, confirmed: true, expect: allow}
    - {action: file.read, target: api, dir: /app, path: .env, expect: deny}
ssh: {enabled: true, hosts: {lab: {writes: confirmed}}}
`)
}

func TestLoadTests(t *testing.T) {
	e, path := evaluatorFor(t, containersYAML), filepath.Join(t.TempDir(), "more.yaml")
	const list = `
  - {action: container.logs, target: db, expect: allow}
  - {action: container.lifecycle, target: db, expect: allow}`
	for _, head := range []string{"\n", "\ntests:", "security:\n  tests:"} {
		tests, err := policy.LoadTests(saveFile(t, path, head+list))
		if err != nil {
			t.Fatal(err)
		}
		results := e.RunTests(tests)
		if len(results) != 2 || results[0].Err != nil || results[1].Source.Line != 4 ||
			!strings.Contains(fmt.Sprint(results[1].Err), "decided by hostmcp.yaml:3") {
			t.Errorf("%q: %+v", head, results)
		}
	}
	for _, bad := range []string{"", "test:" + list, "- {action: container.list}"} {
		if _, err := policy.LoadTests(saveFile(t, path, bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestWarnings(t *testing.T) {
	const head = "security:\n  allowed_containers: [app-*]\n  "
	const host = "\nhost_access:\n  host_commands:\n    enabled: true\n    "
	for yaml, want := range map[string]string{
		"":                                    "all are allowed",
		head + "exec_whitelist: {'*': [env]}": "environment variables",
		head + "exec_whitelist: {'*': [printenv *]}":                                      "environment variables",
		head + "exec_whitelist: {'*': [echo *]}":                                          "any text",
		head + "exec_whitelist: {'*': [sh -c *]}":                                         "code of the caller's choice",
		head + "exec_whitelist: {'*': [python3*]}":                                        "code of the caller's choice",
		head + "exec_whitelist: {'*': ['*']}":                                             "does not name",
		head + "exec_whitelist: {'*': [cat .env]}":                                        "blocked path",
		head + "exec_whitelist: {db: [pwd]}":                                              "db is not an allowed target",
		head + "exec_dangerously: {enabled: true, commands: {'*': [bash]}}":               "code of the caller's choice",
		head + "exec_dangerously: {commands: {'*': [tail -f]}}":                           "never match",
		head + "rules: [{effect: allow, target: app-a}]":                                  "every command",
		head + "rules: [{effect: deny, action: container.logs, path: /x}]":                "do not take",
		head + "rules: [{effect: allow, action: file.write}]":                             "security.permissions.write",
		head + "rules: [{effect: deny, command: rm*}]\n  exec_whitelist: {app-a: [rm x]}": "denied by hostmcp.yaml:3",
		head + host + "whitelist: {docker: ['*']}":                                        "never run",
		head + host + "whitelist: {cat: ['*']}":                                           "every file",
		head + host + "deny: {rm: []}":                                                    "denies nothing",

		head + "exec_whitelist: {'*': [find *]}":                    "can write files",
		head + "exec_whitelist: {'*': [sort *]}":                    "can write files",
		head + "rules: [{effect: allow, command: 'sed -n *'}]":      "can write files",
		head + host + "whitelist: {git: ['log *']}":                 "from history",
		head + host + "whitelist: {podman: [ps]}":                   "every container",
		head + host + "whitelist: {nerdctl: ['*']}":                 "every container",
		head + host + "whitelist: {kubectl: ['get *']}":             "every Secret",
		head + "rules: [{effect: deny, command: npm\u00a0publish}]": "no-break",
		head + host + "whitelist: {git: [\"st\u200batus\"]}":        "invisible space",

		head + host + "whitelist: {git: [status, log --oneline, push*], sort: [names], cat: [\"'a\u00a0b'\"]}":   "",
		head + "exec_whitelist: {app-a: [npm test, npm run *, node --version, echo $HOME, printenv TZ]}":         "",
		head + "exec_dangerously: {enabled: true, commands: {'*': [tail, head, cat, grep, less, wc, ls, find]}}": "",
		head + "rules: [{effect: allow, action: db.query, target: x}]":                                           "",
		head + host + "whitelist: {df: [-h], uptime: [''], lsof: [-i *], cat: [docs/*]}":                         "",
	} {
		got := evaluatorFor(t, yaml).Warnings()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].Message, want) || got[0].Source.File == "") {
			t.Errorf("%s\nwant a warning that says %q, got %q", yaml, want, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, yaml := range []string{containersYAML, hostYAML, sshYAML, "security: {rules: [{effect: ask, path: '{a,b}/**', target: '[a-c]\\*'}]}"} {
		f.Add(yaml)
	}
	f.Fuzz(func(t *testing.T, yaml string) {
		cfg, err := policy.Parse("f", []byte(yaml))
		if err != nil {
			return
		}
		cfg.BlockedPaths.Import.Enabled = false // It would read files.
		e, err := policy.New(cfg)
		if err != nil {
			return
		}
		for _, req := range []policy.Request{inAPI("npm test"), onHost("git push"), overSSH("web", "ls *"), on(policy.FileRead, "db", "/a")} {
			if x := e.Explain(req); x.Decision.Reason == "" {
				t.Errorf("%+v got no reason", req)
			}
		}
	})
}

func TestTheManualsSamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	samples := strings.Split(string(page), "```yaml")[1:]
	if err != nil || len(samples) == 0 {
		t.Fatalf("no samples: %v", err)
	}
	for _, sample := range samples {
		yaml, _, _ := strings.Cut(sample, "```")
		evaluatorFor(t, yaml)
	}
}

func TestUnreadableWhitelistEntryWarnsAndAllowsNothing(t *testing.T) {
	cfg, err := policy.Parse("hostmcp.yaml", []byte(`
security: {allowed_containers: [api], exec_whitelist: {api: ["ps | grep x"]}}
host_access: {host_commands: {enabled: true, whitelist: {ps: ["aux | head"]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	rules, err := policy.New(cfg)
	if err != nil || len(rules.Warnings()) != 2 {
		t.Fatalf("got %v, %v", rules, err)
	}
	for action, target := range map[policy.Action]string{policy.ContainerExec: "api", policy.HostExec: policy.HostTarget} {
		if got := rules.Evaluate(policy.Request{Action: action, Target: target, Command: []string{"ps"}}); got.Effect != policy.Deny {
			t.Errorf("%s: %+v", action, got)
		}
	}
}

func TestAFaultThatEditorsHideIsNamed(t *testing.T) {
	const space, encoding = "(U+00A0), which YAML does not read as a space; replace it", "save the file as UTF-8"
	for line, want := range map[string]string{
		"  # M\xfcller":                         encoding,
		"  mode:\u00a0strict":                   space,
		"  mode: \u00a0strict":                  space,
		"  mode\u00a0: strict":                  space,
		"\u00a0\u00a0mode: strict":              space,
		"  permissions:\u00a0\n    exec: false": space,
		"  mode:\u3000strict":                   "U+3000",
	} {
		_, err := policy.Parse("f", []byte("security:\n  allowed_containers: [a]\n"+line+"\n"))
		if err == nil || !strings.HasPrefix(err.Error(), "f:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", line, err)
		}
	}
	for list, warnings := range map[string]int{
		"-\u00a0a": 1, "- a\u00a0": 1, "- a\u00a0# b": 1, "[a,\u00a0b]": 1, "[\u00a0a]": 1, "[a\u00a0]": 1,
		"- a\u00a0b # c:\u00a0d": 0, "- a # b,\u00a0c\u00a0": 0, "- '\u00a0a'": 0, "- 'a\u00a0'": 0,
	} {
		cfg, err := policy.Parse("f", []byte("security:\n  allowed_containers:\n    "+list+"\n"))
		if err != nil {
			t.Fatal(err)
		}
		rules, err := policy.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(rules.Warnings()); strings.Count(got, space) != warnings {
			t.Errorf("%q gave the warnings %s", list, got)
		}
	}
}
