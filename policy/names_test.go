package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/policy"
)

var (
	// generalPatterns match names on the named runtimes as globs, but do not start with one's name.
	generalPatterns = []string{"*", "**", "*/*", "prod*", "far*", "{prod,far}/*", "?rod/*", "[f]ar/*", `\far/*`, "PROD/*", "*api*", "api", "app", "*/api", "other/*"}
	ownPatterns     = []string{"prod/*", "prod/shop/*", "prod/shop/api/app", "far/*", "far/api"}
	namedTargets    = []string{"far/api", "prod/shop/api/app"}
	changingActions = []policy.Action{policy.ContainerExec, policy.ContainerLifecycle, policy.FileWrite, policy.FileDelete}
	readingActions  = []policy.Action{policy.ContainerList, policy.ContainerLogs, policy.ContainerInspect, policy.ContainerStats, policy.FileRead, policy.FileList}
)

// drawGenerous returns a config that allows by every key, through these patterns or none.
func drawGenerous(t *rapid.T, patterns []string) policy.Config {
	pattern := rapid.SampledFrom(patterns)
	commands := rapid.MapOfN(pattern, rapid.Just([]string{"id"}), 0, 3)
	cfg := policy.DefaultConfig()
	cfg.Workspace, cfg.WorkspaceContainers = "/project", true
	cfg.Permissions.Lifecycle, cfg.Permissions.Write = true, true
	cfg.Mode = rapid.SampledFrom([]policy.Mode{policy.Moderate, policy.Permissive}).Draw(t, "mode")
	cfg.Unlisted = rapid.SampledFrom([]policy.Effect{policy.Deny, policy.Ask}).Draw(t, "unlisted")
	cfg.AllowedContainers = rapid.SliceOfN(pattern, 0, 3).Draw(t, "allowed")
	cfg.ExecWhitelist = commands.Draw(t, "whitelist")
	cfg.Dangerous = policy.Dangerous{Enabled: true, Commands: commands.Draw(t, "dangerous")}
	for range rapid.IntRange(0, 3).Draw(t, "rules") {
		cfg.Rules = append(cfg.Rules, policy.Rule{
			Effect:   rapid.SampledFrom([]policy.Effect{policy.Allow, policy.Ask}).Draw(t, "effect"),
			Targets:  rapid.SampledFrom([][]string{nil, {pattern.Draw(t, "target")}}).Draw(t, "targets"),
			Commands: rapid.SampledFrom([][]string{nil, {"id"}}).Draw(t, "commands"),
		})
	}
	return cfg
}

func drawRequestOn(t *rapid.T, targets []string, actions ...[]policy.Action) policy.Request {
	req := policy.Request{
		Action: rapid.SampledFrom(slices.Concat(actions...)).Draw(t, "action"), Target: rapid.SampledFrom(targets).Draw(t, "on"),
		Project: "/project", Mounts: []policy.Mount{{Source: "/project", Target: "/app"}},
	}
	switch {
	case strings.HasPrefix(string(req.Action), "file."):
		req.Path = "/data/file"
	case req.Action != policy.ContainerExec:
	case rapid.Bool().Draw(t, "script"):
		req.Script = rapid.SampledFrom([]string{"id", "id > /data/file", "$X", "> /data/file"}).Draw(t, "text")
	default:
		req.Command, req.Dangerous, req.Interactive = []string{"id"}, rapid.Bool().Draw(t, "dangerously"), rapid.Bool().Draw(t, "interactive")
	}
	return req
}

func effectOf(t *rapid.T, cfg policy.Config, req policy.Request) policy.Effect {
	rules, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return rules.Evaluate(req).Effect
}

func TestOnlyItsOwnPatternOpensANamedRuntime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := drawGenerous(t, generalPatterns)
		if req := drawRequestOn(t, namedTargets, readingActions, changingActions); effectOf(t, cfg, req) != policy.Deny {
			t.Fatalf("%+v is not denied", req)
		}
		cfg.AllowedContainers = append(cfg.AllowedContainers, "far/*", "prod/*")
		if req := drawRequestOn(t, namedTargets, readingActions); effectOf(t, cfg, req) == policy.Deny {
			t.Fatalf("naming the runtime does not allow %+v", req)
		}
		if req := drawRequestOn(t, namedTargets, changingActions); effectOf(t, cfg, req) != policy.Deny {
			t.Fatalf("naming the runtime is enough for %+v", req)
		}
	})
}

func TestRestrictionsHoldOnNamedRuntimes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := drawGenerous(t, slices.Concat(generalPatterns, ownPatterns))
		cfg.AllowedContainers = []string{"far/*", "prod/*"}
		cfg.Rules = append(cfg.Rules, policy.Rule{Effect: policy.Allow, Targets: cfg.AllowedContainers})
		req := drawRequestOn(t, namedTargets, readingActions, changingActions)
		before := effectOf(t, cfg, req)
		pattern := rapid.SampledFrom([]string{"*", "api", "a?i", req.Target, "*/api*", req.Target[strings.LastIndex(req.Target, "/")+1:]}).Draw(t, "pattern")
		most := policy.Deny
		switch key := rapid.IntRange(0, 4).Draw(t, "key"); {
		case key == 0 && slices.Contains(changingActions, req.Action):
			cfg.ProtectedContainers = []string{pattern}
		case key == 1 && slices.Contains(changingActions, req.Action):
			cfg.Mode = policy.Strict
		case key == 2 && req.Path != "":
			cfg.BlockedPaths.Manual = map[string][]string{pattern: {"/data"}}
		default:
			most = rapid.SampledFrom([]policy.Effect{policy.Deny, policy.Ask}).Draw(t, "most")
			cfg.Rules = append(cfg.Rules, policy.Rule{Effect: most, Targets: []string{pattern}})
		}
		if after := effectOf(t, cfg, req); after > most {
			t.Fatalf("%+v went from %s to %s", req, before, after)
		}
	})
}

func TestNamingARuntimeChangesNothingOnTheDefaultEngine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, req := drawGenerous(t, generalPatterns), drawRequestOn(t, []string{"api", "prod", "far"}, readingActions, changingActions)
		cfg.WorkspaceContainers = false
		before := effectOf(t, cfg, req)
		cfg.AllowedContainers = slices.Concat(cfg.AllowedContainers, ownPatterns)
		cfg.Rules = append(cfg.Rules, policy.Rule{Effect: policy.Effect(rapid.IntRange(int(policy.Deny), int(policy.Allow)).Draw(t, "own")), Targets: ownPatterns})
		if after := effectOf(t, cfg, req); after != before {
			t.Fatalf("%+v went from %s to %s", req, before, after)
		}
	})
}

func TestOwnPatternsAllowChanges(t *testing.T) {
	cfg, err := policy.Parse("hostmcp.yaml", []byte(`
security:
  mode: permissive
  allowed_containers: [prod/shop/*, far/*]
  permissions: {lifecycle: true, stats: false}
  exec_whitelist: {"*": [pwd], prod/*: [id]}
  exec_dangerously: {enabled: true, commands: {far/*: [tail]}}
  rules:
    - {effect: ask, action: container.lifecycle, target: prod/*}
    - {effect: allow, action: [container.lifecycle, container.stats, file.write], target: far/api}
    - {effect: ask, command: make, target: far/*}
  tests:
    - {action: container.exec, target: prod/shop/api/app, command: id, expect: allow}
    - {action: container.exec, target: far/api, command: id, expect: deny}
    - {action: container.exec, target: far/api, command: tail x, dangerously: true, expect: allow}
    - {action: container.exec, target: far/api, command: make, expect: ask}
    - {action: container.lifecycle, target: prod/shop/api/app, expect: ask}
    - {action: container.lifecycle, target: prod/bank/api/app, expect: deny}
    - {action: container.lifecycle, target: far/api, expect: allow}
    - {action: container.lifecycle, target: far/db, expect: deny}
    - {action: container.stats, target: far/api, expect: deny}
    - {action: file.write, target: far/api, path: /x, expect: deny}
`))
	if err != nil {
		t.Fatal(err)
	}
	rules, err := policy.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	if listed, _ := rules.Commands("prod/shop/api/app"); !slices.Equal(listed, []string{"id"}) {
		t.Errorf("the listed commands are %q", listed)
	}
	if d := rules.Evaluate(policy.Request{Action: policy.ContainerExec, Target: "prod/shop/api/app", Command: []string{"id"}, Interactive: true}); d.Effect != policy.Ask {
		t.Errorf("permissive mode gives %s for a terminal", d.Effect)
	}
}

func TestAnExactRuleNamesTheWorkloadAndNoPod(t *testing.T) {
	cfg := policy.DefaultConfig()
	cfg.AllowedContainers, cfg.Runtimes = []string{"*", "far/*", "prod/*"}, map[string][]string{"far": nil, "prod": {"shop"}}
	cfg.Permissions.Lifecycle, cfg.Permissions.Write = true, true
	compile := func(added ...policy.Rule) *policy.Evaluator {
		cfg.Rules = added
		rules, err := policy.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		return rules
	}
	for _, target := range namedTargets {
		for _, req := range []policy.Request{
			{Action: policy.ContainerExec, Command: []string{"id"}}, {Action: policy.ContainerLifecycle}, {Action: policy.FileWrite, Path: "/data/file"},
		} {
			req.Target, req.Instance = target, "prod/shop/api-1/app"
			rule, err := compile().RuleFor(req)
			if err != nil {
				t.Fatalf("%+v: %v", req, err)
			}
			rules := compile(rule)
			req.Instance = "prod/shop/api-2/app"
			if d := rules.Evaluate(req); d.Effect != policy.Allow {
				t.Errorf("%+v: %s", req, d.Reason)
			}
			for _, req.Target = range []string{"far/app", "prod/shop/api/other", "prod/bank/api/app"} {
				if rules.Evaluate(req).Effect != policy.Deny {
					t.Errorf("the rule for %s allows %+v", target, req)
				}
			}
		}
	}
	// A call on a pod that does not exist is recorded under the name as typed.
	_, err := compile().RuleFor(policy.Request{Action: policy.ContainerLifecycle, Target: "prod/shop/apo"})
	if !strings.Contains(fmt.Sprint(err), "can never match") {
		t.Errorf("a name that policy never judges gave %v", err)
	}
}

func TestWarningsAboutNames(t *testing.T) {
	const allowed, protected, blocked = "allowed_containers: [%q]", "allowed_containers: [prod/*]\n  protected_containers: [%q]", "allowed_containers: [a]\n  blocked_paths: {manual: {%q: [/x]}}"
	for _, c := range []struct{ key, pattern, want string }{
		{allowed, "prod/*", ""},
		{allowed, "prod/shop/api/app", ""},
		{allowed, "prod/*/api/*", ""},
		{allowed, "far/api", ""},
		{allowed, "prod*", "write prod/*"},
		{allowed, "far", "write far/*"},
		{allowed, "*/api", "written out"},
		{allowed, "Prod/*", `have no "Prod"`},
		{allowed, "/api", `have no ""`},
		{allowed, "far/a/b", "far/NAME"},
		{allowed, "prod/bank/*", "not among the namespaces"},
		{protected, "prod/shop/api", "WORKLOAD/CONTAINER"},
		{protected, "*/api", ""},
		{blocked, "stage/api", `have no "stage"`},
		{"allowed_containers: [prod/*]\n  rules: [{effect: deny, action: container.logs, target: %q}]", "api", ""},
		{"allowed_containers: [prod/*]\n  exec_whitelist: {%q: [id]}", "api", "not an allowed target"},
		{"allowed_containers: [a]\n  exec_whitelist: {%q: [id]}", "prod/*", "allowed_containers names nothing"},
	} {
		cfg, err := policy.Parse("hostmcp.yaml", fmt.Appendf(nil, "security:\n  "+c.key, c.pattern))
		if err != nil {
			t.Fatal(err)
		}
		cfg.Runtimes = map[string][]string{"far": nil, "prod": {"shop"}}
		rules, err := policy.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		if got := rules.Warnings(); len(got) != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%s in %s: got %v, want %q", c.pattern, c.key, got, c.want)
		}
	}
}
