package doccheck

import (
	"regexp"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy"
)

// Every yaml block is a whole config, unless its first line is a comment that
// names another file, such as "# compose.yaml".
func TestConfigSamplesLoad(t *testing.T) {
	otherFile := regexp.MustCompile(`\A# \S+\.ya?ml\b`)
	samples := 0
	for _, page := range Pages(t) {
		for _, block := range page.Blocks {
			if name := otherFile.FindString(block.Text); block.Language != "yaml" || name != "" && !strings.HasSuffix(name, "hostmcp.yaml") {
				continue
			}
			samples++
			if err := load(t, block.Text); err != nil {
				t.Errorf("%s:%d: %v", page.Path, block.Line, err)
			}
		}
	}
	if samples == 0 {
		t.Error("no sample was found")
	}
}

// load stops short of a server, which would look for a profile's programs on this machine.
func load(t *testing.T, yaml string) error {
	cfg, err := parse(t, yaml)
	if err == nil {
		cfg, err = cfg.Resolve()
	}
	if err == nil {
		_, err = policy.New(cfg.Policy)
	}
	if err == nil {
		err = validate(t, yaml)
	}
	return err
}

func TestConfigWrittenForHostMCPServesAsItIs(t *testing.T) {
	yaml := read(t, "internal/testing/doccheck/testdata/from-hostmcp.yaml")
	if err := validate(t, yaml); err != nil {
		t.Error(err)
	}
	server := newServer(t, yaml)
	listed := map[string]bool{}
	for _, tool := range server.Gate().Tools(t.Context()) {
		listed[tool.Info().Name] = true
	}
	for name := range strings.FieldsSeq(`list_containers get_logs search_logs get_stats inspect_container exec_command
		get_allowed_commands get_security_policy list_files read_file get_blocked_paths restart_container stop_container
		start_container list_host_tools get_host_tool_info run_host_tool exec_host_command`) {
		if !listed[name] {
			t.Errorf("%s is not listed", name)
		}
	}
	for _, result := range server.Gate().Policy().RunTests([]policy.Test{
		{Action: policy.ContainerExec, Target: "myapp-api", Command: "npm run lint", Expect: policy.Allow},
		{Action: policy.ContainerExec, Target: "myapp-db", Command: "echo $HOME", Expect: policy.Allow},
		{Action: policy.ContainerExec, Target: "myapp-db", Command: "npm test", Expect: policy.Deny},
		{Action: policy.ContainerExec, Target: "myapp-api", Command: "grep -n x /app/a.js", Dangerously: true, Expect: policy.Allow},
		{Action: policy.ContainerLogs, Target: "other", Expect: policy.Deny},
		{Action: policy.FileRead, Target: "myapp-api", Path: "/app/a.js", Expect: policy.Allow},
		{Action: policy.FileRead, Target: "myapp-db", Path: "/app/a.secret", Expect: policy.Deny},
		{Action: policy.HostExec, Command: "uptime", Expect: policy.Allow},
		{Action: policy.HostExec, Command: "lsof -i :8080", Expect: policy.Allow},
		{Action: policy.HostExec, Command: "lsof -i :22", Expect: policy.Deny},
		{Action: policy.HostExec, Command: "kill 4242", Dangerously: true, Expect: policy.Allow},
	}) {
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
}
