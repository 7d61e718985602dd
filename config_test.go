package hostmcp_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/config/configfile"
	"github.com/hostmcp/hostmcp/policy"
)

func TestMistakesStopTheLoadAtTheirLine(t *testing.T) {
	workspace := newWorkspace(t)
	for _, tt := range []struct{ yaml, want string }{
		{"security:\n  allowed_container: [a]", "allowed_containers"},
		{"server:\n  prot: 1", "port"},
		{"server:\n  port: 70000", "1 to 65535"},
		{"server:\n  max_result_bytes: 5", "out of range"},
		{"logging:\n  level: loud", "loud"},
		{"logging:\n  level: ''", "use debug, info, warn or error"},
		{"host_access:\n  host_tools: {enabled: true, allowed_extensions: [.js]}", "cannot run"},
		{"audit:\n  rotation: {keep: -1}", "audit.rotation.keep"},
		{"security:\n  output_masking: {patterns: ['(']}", "missing closing )"},
		{"security:\n  allowed_containers: ['[']", "allowed_containers"},
		{"\nversion: 2\nfuture: 1", "upgrade hostmcp"},
		{"plugins:\n  absent: {a: 1}", "no such plugin"},
		{"audit:\n  file: " + filepath.Join(workspace, "audit.log") + "\n  enabled: true", "contains the audit file"},
		{"host_access:\n  workspace_root: '~'", "contains the state directory"},
	} {
		cfg, err := parse(workspace, tt.yaml)
		if err == nil {
			_, err = hostmcp.New(cfg, hostmcp.Options{})
		}
		fault, ok := errors.AsType[*policy.ConfigError](err)
		if !ok || fault.Source.Line != 2 || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%q gave %v, want line 2 and %q", tt.yaml, err, tt.want)
		}
	}
}

// A policy test must load whatever the server loads.
func TestPolicyAloneAcceptsEveryKey(t *testing.T) {
	for _, key := range configfile.Keys(hostmcp.DefaultConfig()) {
		yaml := strings.ReplaceAll(key.Path, ".", ": {") + ": null" + strings.Repeat("}", strings.Count(key.Path, "."))
		if _, err := policy.Parse("hostmcp.yaml", []byte(yaml)); err != nil {
			t.Errorf("%s: %v", key.Path, err)
		}
	}
}

func TestLoadConfigPlacesTheWorkspaceAsPolicyDoes(t *testing.T) {
	workspace := newWorkspace(t)
	path := filepath.Join(workspace, ".sandbox", "config", "hostmcp.yaml")
	writeFile(t, path, "host_access: {workspace_root: .}")
	cfg, err := hostmcp.LoadConfig(path)
	alone, errAlone := policy.Load(path)
	if err != nil || errAlone != nil || cfg.Policy.Workspace != workspace || alone.Workspace != workspace {
		t.Errorf("got %q, %v and %q, %v", cfg.Policy.Workspace, err, alone.Workspace, errAlone)
	}
}

func TestZeroConfigOffersNothingAndTouchesNoFile(t *testing.T) {
	newWorkspace(t)
	server := newServer(t, hostmcp.Config{}, hostmcp.Options{})
	for _, tool := range server.Gate().Tools(t.Context()) {
		if !tool.Info().ReadOnly {
			t.Errorf("%s is listed", tool.Info().Name)
		}
	}
	if _, err := server.Call(t.Context(), "list_containers", nil); err == nil {
		t.Error("containers were listed")
	}
	if entries, _ := os.ReadDir(os.Getenv("HOME")); len(entries) > 0 {
		t.Errorf("the home directory now holds %s", entries[0].Name())
	}
}
