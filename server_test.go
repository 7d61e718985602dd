package hostmcp_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func greeter() hostmcp.Plugin {
	return hostmcp.Plugin{Name: "greeter", Setup: func(env *hostmcp.PluginEnv) ([]gate.Tool, error) {
		settings := struct {
			Word string `config:"word"`
		}{"hello"}
		err := env.DecodeConfig(&settings)
		return []gate.Tool{gate.NewTool(gate.ToolInfo{Name: "greet"}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
			return gate.Plan{Run: func(context.Context) (gate.Result, error) { return gate.Result{Text: settings.Word}, nil }}, nil
		})}, err
	}}
}

func TestPluginMistakesStopTheStart(t *testing.T) {
	workspace := newWorkspace(t)
	bare := hostmcp.Plugin{Name: "bare", Setup: func(*hostmcp.PluginEnv) ([]gate.Tool, error) { return nil, nil }}
	twin := greeter()
	twin.Name = "twin"
	for _, tt := range []struct {
		yaml, want string
		plugins    []hostmcp.Plugin
	}{
		{"plugins: {greeter: {wrod: hi}}", "word", []hostmcp.Plugin{greeter()}},
		{"plugins: {bare: {word: hi}}", "hostmcp.yaml:1", []hostmcp.Plugin{bare}},
		{"", "another plugin", []hostmcp.Plugin{bare, bare}},
		{"", "already registered", []hostmcp.Plugin{greeter(), twin}},
		{"", "Setup", []hostmcp.Plugin{{Name: "Bad Name"}}},
	} {
		if _, err := hostmcp.New(mustParse(t, workspace, tt.yaml), hostmcp.Options{Plugins: tt.plugins}); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func TestReload(t *testing.T) {
	workspace := newWorkspace(t)
	const base = "plugins: {greeter: {word: good day}}\nsecurity:\n  allowed_containers: [app]\n"
	var veto error
	server := newServer(t, mustParse(t, workspace, base), hostmcp.Options{
		Plugins: []hostmcp.Plugin{greeter()}, Accept: func(*policy.Evaluator) error { return veto },
	})
	if _, err := server.Call(t.Context(), "greet", nil); !errors.Is(err, gate.ErrDenied) {
		t.Fatalf("with no rule: %v", err)
	}

	restart, err := server.Reload(mustParse(t, workspace, "\n"+base+`
  rules: [{effect: allow, action: greet}, {effect: deny, action: gret}]
  output_masking: {patterns: [day]}
server: {port: 1}
ssh: {enabled: true}
`))
	if err != nil || !slices.Equal(restart, []string{"ssh.enabled", "server.port"}) {
		t.Errorf("Reload gave %q, %v", restart, err)
	}
	if _, off := server.Gate().Policy().Disabled(policy.SSHExec); !off {
		t.Error("a reload turned SSH on, past the check for a token")
	}
	if warnings := server.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0].String(), `"gret"`) {
		t.Errorf("warnings: %v", warnings)
	}

	_, failedTest := server.Reload(mustParse(t, workspace, base+"  tests: [{action: greet, expect: allow}]"))
	veto = errors.New("not trusted")
	if _, vetoed := server.Reload(mustParse(t, workspace, base)); failedTest == nil || !errors.Is(vetoed, veto) {
		t.Errorf("bad reloads gave %v and %v", failedTest, vetoed)
	}
	if result, err := server.Call(t.Context(), "greet", nil); err != nil || result.Text != "good [MASKED]" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestReloadSaysWhenHostCommandsNeedARestart(t *testing.T) {
	workspace := newWorkspace(t)
	const profile = "host_access:\n  profile: {enabled: true}\n"
	server := newServer(t, mustParse(t, workspace, profile), hostmcp.Options{})
	restart, err := server.Reload(mustParse(t, workspace, profile+"  host_commands: {enabled: true}"))
	if err != nil || !slices.Equal(restart, []string{"host_access.host_commands.enabled"}) {
		t.Errorf("Reload gave %q, %v", restart, err)
	}
}

func TestStrongToolsetsNeedATokenOverHTTP(t *testing.T) {
	workspace := newWorkspace(t)
	for _, yaml := range []string{"docker: {agent_tools: true}", "ssh: {enabled: true}", "host_access: {profile: {enabled: true}}"} {
		server := newServer(t, mustParse(t, workspace, "server: {port: 0}\n"+yaml), hostmcp.Options{})
		if err := server.Serve(t.Context()); err == nil || !strings.Contains(err.Error(), "server.auth") {
			t.Errorf("%s gave %v", yaml, err)
		}
	}
}

func TestOnlyAnHTTPServerRotatesTheAuditLogAtItsStart(t *testing.T) {
	cfg := mustParse(t, newWorkspace(t), "server: {port: 0}\naudit: {enabled: true, file: ~/audit.log, events: {security_policy: true}}")
	file := filepath.Join(os.Getenv("HOME"), "audit.log")
	for _, overHTTP := range []bool{false, false, true} {
		server := newServer(t, cfg, hostmcp.Options{})
		ctx, stop := context.WithCancel(t.Context())
		listeners, err := server.Listen(ctx)
		if stop(); err != nil {
			t.Fatal(err)
		}
		if overHTTP {
			err = server.Serve(ctx, listeners...)
		} else {
			err = errors.Join(listeners[0].Close(), server.ServeStdio(t.Context(), strings.NewReader(""), t.Output()))
		}
		_, asked := server.Call(t.Context(), "get_security_policy", nil)
		if err := errors.Join(err, asked, server.Close()); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(file + ".1"); (err == nil) != overHTTP {
			t.Errorf("over HTTP %t: the rotated file: %v", overHTTP, err)
		}
	}
	var policyEvents int
	for record := range audit.Read(file, audit.Filter{}) {
		if record.Type == audit.SecurityPolicy {
			policyEvents++
		}
	}
	if policyEvents != 6 {
		t.Errorf("%d policy events, want one for each load and each query", policyEvents)
	}
}
