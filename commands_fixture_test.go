//go:build linux

package hostmcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// canary is in every blocked file. It looks like no secret, so masking cannot hide a leak.
const canary = "a canary sings"

// commandSite is one directory that is the workspace on the host, the working
// directory of a container and the home of an SSH account. All three run this
// machine's own programs.
type commandSite struct {
	dir       string
	container *enginetest.Container
	sshd      *sshtest.Server
	// target is the container or pod that calls name.
	target string

	mu        sync.Mutex
	questions []gate.Question
	// answer, if set, answers each question. Without it a question is refused.
	answer func(gate.Question) bool
}

func newCommandSite(t *testing.T) *commandSite {
	newWorkspace(t)
	s := &commandSite{sshd: sshtest.Start(t, sshtest.Options{})}
	s.dir = s.sshd.Home
	binds := []string{s.dir + ":" + s.dir}
	for _, dir := range systemDirs() {
		binds = append(binds, dir+":"+dir+":ro")
	}
	s.container = enginetest.Start(t, enginetest.Options{
		Binds: binds, WorkDir: s.dir, User: fmt.Sprint(os.Getuid()), Env: []string{"HOME=" + s.dir, "PATH=/usr/bin:/bin"},
	})
	s.target = s.container.Name
	return s
}

// systemDirs hold this machine's programs.
func systemDirs() []string {
	return slices.DeleteFunc([]string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"}, func(dir string) bool {
		_, err := os.Stat(dir)
		return err != nil
	})
}

// lay empties the directory, and runs a script in it.
func (s *commandSite) lay(t *testing.T, script string) {
	t.Helper()
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(s.dir, entry.Name())); err != nil {
			t.Fatal(err)
		}
	}
	s.sh(t, script)
}

func (s *commandSite) sh(t *testing.T, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "CANARY="+canary)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", script, err, out)
	}
}

// Approve implements [gate.Approver].
func (s *commandSite) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.questions = append(s.questions, q)
	return gate.Answer{Granted: s.answer != nil && s.answer(q)}, nil
}

// serve returns a server on which these patterns are allowed in each back end's
// own list. With none, every command is.
func (s *commandSite) serve(t *testing.T, rules string, patterns ...string) *hostmcp.Server {
	quote := func(v any) string { text, _ := json.Marshal(v); return string(text) }
	hostList, rule := map[string][]string{}, `{effect: allow, action: "*.exec"}`
	for _, pattern := range patterns {
		program, arguments, _ := strings.Cut(pattern, " ")
		hostList[program] = append(hostList[program], arguments)
		rule = `{effect: allow, action: ssh.exec, command: ` + quote(patterns) + `}`
	}
	return newServer(t, mustParse(t, s.dir, fmt.Sprintf(`
docker: {agent_tools: true}
security:
  mode: %s
  allowed_containers: [%s]
  exec_whitelist: {"*": %s}
  blocked_paths: {manual: {"*": [%q]}}
  rules: [%s, %s]
host_access:
  host_commands: {enabled: true, whitelist: %s}
ssh:
  enabled: true
  hosts: {box: {host: 127.0.0.1, port: %d, user: %s, key: %s}}
`, map[bool]string{true: "permissive", false: "moderate"}[patterns == nil], s.container.Name, quote(append([]string{}, patterns...)),
		s.dir+"/config/prod.yml", rule, rules, quote(hostList), s.sshd.Port, s.sshd.User, s.sshd.KeyFile)),
		hostmcp.Options{Approver: s})
}

// A runner is a tool that runs a command of the caller's choice.
type runner struct {
	*commandSite
	server *hostmcp.Server
	tool   gate.Tool
	// takesText is set if it takes shell text, and not one command's words.
	takesText bool
}

// runners finds every such tool, so one that is added later meets the same cases.
func (s *commandSite) runners(t *testing.T, server *hostmcp.Server) []runner {
	return s.runnersOf(t, server, policy.ContainerExec, policy.HostExec, policy.SSHExec)
}

// runnersOf fails unless the server has such a tool for each of the actions.
func (s *commandSite) runnersOf(t *testing.T, server *hostmcp.Server, actions ...policy.Action) (runners []runner) {
	for _, tool := range server.Gate().Tools(t.Context()) {
		var schema struct {
			Properties struct{ Command *struct{ Description string } }
		}
		if err := json.Unmarshal(tool.InputSchema(), &schema); err != nil {
			t.Fatal(err)
		}
		// On a terminal the output may come after the call has answered.
		if command := schema.Properties.Command; command != nil && tool.Info().Name != "docker_interactive_exec" {
			runners = append(runners, runner{s, server, tool, strings.Contains(strings.ToLower(command.Description), "shell text")})
		}
	}
	for _, action := range actions {
		if !slices.ContainsFunc(runners, func(r runner) bool { return r.tool.Info().Action == action }) {
			t.Fatalf("no tool offers %s", action)
		}
	}
	return runners
}

// run sends a command. One that needs a shell goes to "sh -c" if the tool has none.
func (r runner) run(t *testing.T, command string) (string, error) {
	if !r.takesText {
		script, err := shell.Parse(command)
		if _, notPlain := shell.Split(command); err != nil || notPlain != nil || slices.ContainsFunc(script.Commands[0].Words, func(w shell.Word) bool { return !w.Literal() }) {
			command = shell.Join([]string{"sh", "-c", command})
		}
	}
	args := map[string]string{"command": command}
	for name, value := range map[string]string{"container": r.target, "host": "box"} {
		if strings.Contains(string(r.tool.InputSchema()), `"`+name+`":{`) {
			args[name] = value
		}
	}
	result, err := r.server.Call(t.Context(), r.tool.Info().Name, args)
	return result.Text, err
}

func needPrograms(t *testing.T, names ...string) {
	for _, name := range names {
		if _, err := os.Stat("/usr/bin/" + name); err != nil {
			testenv.Skip(t, "needs /usr/bin/%s", name)
		}
	}
}
