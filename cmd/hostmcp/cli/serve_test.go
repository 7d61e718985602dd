//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// hostConfig allows cat, and note with one argument.
func hostConfig(noteArgument string) string {
	return fmt.Sprintf(`
audit: {enabled: true, file: ~/.hostmcp/audit.log, rotation: {keep: 100}}
host_access: {host_commands: {enabled: true, whitelist: {note: [%q], cat: ["*"]}}}
security:
  allowed_containers: [none]
  blocked_paths: {auto_import: {enabled: true}}
`, noteArgument)
}

func TestReloadFollowsTrust(t *testing.T) {
	p := newProject(t)
	p.trust(hostConfig("a"))
	server, url := p.serve("--allow-exec", "api:from-a-flag", "--allow", "api")
	agent := p.connect(url, "")
	hangUp := func() { p.must(server.Process.Signal(syscall.SIGHUP)) }

	p.write(configpath.Default, hostConfig("b")+"  output_masking: {patterns: [hush-hush]}\nserver: {max_result_bytes: 9999}")
	server.await(t, "old policy stays in force: .* has changed since it was trusted.*`hostmcp trust`")
	hangUp()
	server.await(t, "has changed since it was trusted")
	agent.wantRun(t, "note a")
	agent.wantRefusal(t, "note b", "not whitelisted")

	p.run("trust", "--yes")
	server.await(t, "reloaded the policy")
	server.await(t, "need a restart: server.max_result_bytes\n")
	agent.wantRun(t, "note b")
	agent.wantRefusal(t, "note a", "not whitelisted")
	if p.write("f", "hush-hush"); strings.Contains(agent.wantRun(t, "cat f"), "hush") {
		t.Error("masking was not reloaded")
	}
	if text, err := agent.call("get_allowed_commands", nil); !strings.Contains(text, "from-a-flag") {
		t.Errorf("the reload lost a flag: %s, %v", text, err)
	}

	p.write(configpath.Default, "security:\n  allowed_container: [x]\n")
	server.await(t, "old policy stays in force: .*hostmcp.yaml:2.*allowed_containers")
	p.must(os.Remove(p.dir + "/" + configpath.Default))
	server.await(t, "is gone")
	p.must(syscall.Mkfifo(p.dir+"/"+configpath.Default, 0o600))
	server.await(t, "not a regular file")
	agent.wantRun(t, "note b")

	p.must(server.Process.Signal(syscall.SIGTERM))
	p.must(server.wait())
	if left, _ := os.ReadDir(p.home + "/.hostmcp/" + desksDir); len(left) > 0 {
		t.Errorf("the approval socket is left: %v", left)
	}
}

func TestExemptConfigReloadsOnlyWhenAsked(t *testing.T) {
	p := newProject(t)
	file := p.home + "/.hostmcp/own.yaml"
	p.write(file, hostConfig("a"))
	server, url := p.serve("--config", file)
	agent := p.connect(url, "")

	p.write(file, hostConfig("b"))
	server.await(t, "to apply it, send SIGHUP")
	agent.wantRefusal(t, "note b", "not whitelisted")
	p.must(server.Process.Signal(syscall.SIGHUP))
	server.await(t, "reloaded the policy")
	agent.wantRun(t, "note b")

	p.write(file, hostConfig("c"))
	p.run("trust", "--config", file)
	server.await(t, "reloaded the policy")
	agent.wantRun(t, "note c")

	p.write(file, hostConfig("d")+"  tests: [{action: host.exec, command: note d, expect: deny}]")
	p.must(server.Process.Signal(syscall.SIGHUP))
	server.await(t, "old policy stays in force: .*policy test failed")
	agent.wantRun(t, "note c")
}

func TestImportedRulesTightenAtOnceAndLoosenOnTrust(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{"one", "two", "three"} {
		p.write(name, "text")
	}
	p.write(".aiexclude", "one\n")
	config := hostConfig("a") + "  tests: [{action: host.exec, command: cat two, expect: allow}]"
	p.trust(config)
	server, url := p.serve()
	agent := p.connect(url, "")
	agent.wantRefusal(t, "cat one", "blocked")
	agent.wantRun(t, "cat two")

	// Neither an untrusted edit nor a test keeps a new rule out.
	p.write(configpath.Default, hostConfig("b"))
	p.write(".aiexclude", "one\ntwo\n")
	server.await(t, "reloaded the imported deny rules")
	server.await(t, "the next start will fail")
	agent.wantRefusal(t, "cat two", "blocked")
	agent.wantRefusal(t, "note b", "not whitelisted")

	p.write(".aiexclude", "three\n!two\n")
	server.await(t, "the imported rules stay in force: the workspace has lost")
	for _, name := range []string{"one", "two", "three"} {
		agent.wantRefusal(t, "cat "+name, "blocked")
	}
	p.write(".claude/settings.json", "{")
	server.await(t, "the imported rules stay in force: .*settings.json")
	p.write(".claude/settings.json", "{}")
	agent.wantRefusal(t, "cat one", "blocked")

	p.run("trust", "--yes")
	server.await(t, "reloaded the policy")
	agent.wantRun(t, "cat one")
	agent.wantRefusal(t, "cat three", "blocked")

	p.write(".aiexclude", "")
	server.await(t, "has lost")
	agent.wantRefusal(t, "cat three", "blocked")
	p.run("trust", "--yes")
	server.await(t, "reloaded the imported deny rules")
	agent.wantRun(t, "cat three")
}

func TestLogIsMaskedAndEscaped(t *testing.T) {
	p := newProject(t)
	p.trust(hostConfig("a"))
	server, url := p.serve("-vvvv", "--log-file", p.home+"/serve.log", "--log-also-stdout")
	secret := testenv.Secret()
	p.connect(url, "").wantRefusal(t, "note --password "+secret+" \x1b[2J\u202e", "not whitelisted")
	server.await(t, `INFO reply .*not whitelisted`)
	file, err := os.ReadFile(p.home + "/serve.log")
	p.must(err)
	for _, log := range []string{server.transcript.String(), string(file)} {
		if strings.Contains(log, secret) || strings.ContainsAny(log, "\x1b\u202e") || !strings.Contains(log, "test-agent") || !strings.Contains(log, "DEBUG") {
			t.Errorf("the log is:\n%s", log)
		}
	}
}

func TestStdoutCarriesOnlyTheProtocol(t *testing.T) {
	p := newProject(t)
	cmd := p.command("serve", "--stdio", "-vvvv", "--dev", "--dangerously-all", "--log-also-stdout")
	stdout := &transcript{}
	cmd.Stdout = stdout
	stdin, err := cmd.StdinPipe()
	p.must(err)
	server := p.start(cmd)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","clientInfo":{"name":"x"}}}`)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"list_containers"}}`)
	stdout.await(t, `"id":2`)
	p.must(stdin.Close())
	p.must(server.wait())
	for line := range strings.Lines(stdout.String()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("stdout has %q", line)
		}
	}
}

func TestServeDoesNotWaitForTheEngine(t *testing.T) {
	p := newProject(t)
	silent, err := net.Listen("unix", p.home+"/no-engine.sock")
	p.must(err)
	defer silent.Close()
	server, url := p.serve()
	if _, err := p.connect(url, "").call("get_security_policy", nil); err != nil || strings.Contains(server.transcript.String(), "once Docker does") {
		t.Errorf("the call waited for the engine: %v", err)
	}
}

func TestNoConfigShowsOnlyTheWorkspaceContainers(t *testing.T) {
	p := newProject(t)
	p.write("private.txt", "text")
	p.write("public.txt", "text")
	p.write(".aiexclude", "private.txt\n")
	own := enginetest.Start(t, enginetest.Options{Binds: []string{p.dir + ":/app"}})
	other := enginetest.Start(t, enginetest.Options{})
	p.env = append(p.env, "DOCKER_HOST="+enginetest.Host(t))
	server, url := p.serve()
	server.await(t, "claude mcp add --transport http hostmcp "+url)
	server.await(t, "Visible containers: "+own.Name+"\n\\d+ other containers? hidden.*--allow GLOB")

	agent := p.connect(url, "")
	for _, c := range []struct {
		tool, container, key, value string
		allowed                     bool
	}{
		{"read_file", own.Name, "path", "/app/public.txt", true},
		{"read_file", own.Name, "path", "/app/private.txt", false},
		{"exec_command", own.Name, "command", "ls", false},
		{"get_logs", other.Name, "tail", "1", false},
	} {
		if text, err := agent.call(c.tool, map[string]any{"container": c.container, c.key: c.value}); (err == nil) != c.allowed {
			t.Errorf("%v gave %q, %v", c, text, err)
		}
	}
	if denied := p.run("audit", "show", "--result", "denied"); strings.Count(denied, "access_denied") != 3 {
		t.Errorf("the audit log has:\n%s", denied)
	}
}

func TestEveryCommandThatRanHasAStartRecordAfterKills(t *testing.T) {
	const rounds, callers = 50, 4
	p := newProject(t)
	p.trust(hostConfig("*"))
	for round := range rounds {
		server, url := p.serve()
		agent := p.connect(url, "")
		var load sync.WaitGroup
		for caller := range callers {
			load.Go(func() {
				for n, err := 0, error(nil); err == nil; n++ {
					_, err = agent.exec(fmt.Sprintf("note %d-%d-%d", round, caller, n))
				}
			})
		}
		enough := len(p.ran()) + 1 + round%7
		testenv.Eventually(t, "some commands to run", func() bool { return len(p.ran()) >= enough })
		p.must(server.Process.Kill())
		_ = server.wait()
		load.Wait()
	}

	started := map[string]bool{}
	for record, err := range audit.Read(p.home+"/.hostmcp/audit.log", audit.Filter{}) {
		if p.must(err); record.Type == audit.ToolStart {
			started[record.Details.Command] = true
		}
	}
	ran := p.ran()
	for _, argument := range ran {
		if !started["note "+argument] {
			t.Errorf("note %s ran with no start record", argument)
		}
	}
	t.Logf("%d commands ran, and %d have start records\n%s", len(ran), len(started), p.run("audit", "verify"))
}

func TestCallsAreAnsweredAtSIGTERM(t *testing.T) {
	const config = `
host_access: {host_commands: {enabled: true, whitelist: {slow: [""]}}}
security: {allowed_containers: [none], rules: [{effect: ask, action: host.exec, command: "note *"}]}
`
	for name, connect := range map[string]func(*project) (*process, agent){
		"http": func(p *project) (*process, agent) {
			server, url := p.serve()
			return server, p.connect(url, "")
		},
		"stdio": func(p *project) (*process, agent) {
			cmd := p.command("serve", "--stdio")
			stdin, err := cmd.StdinPipe()
			p.must(err)
			stdout, err := cmd.StdoutPipe()
			p.must(err)
			return p.start(cmd), p.connectTo(&mcp.IOTransport{Reader: stdout, Writer: stdin})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.write(p.home+"/bin/slow", "#!/bin/sh\necho so far; note slow; exec sleep 600\n")
			p.must(os.Chmod(p.home+"/bin/slow", 0o700))
			p.trust(config)
			server, agent := connect(p)
			var calls sync.WaitGroup
			for command, want := range map[string]string{
				"slow":    `(?s)so far.*the server is shutting down, so the command was stopped`,
				"note it": `nothing was run: the server is shutting down`,
			} {
				calls.Go(func() {
					if _, err := agent.exec(command); !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
						t.Errorf("%s gave %v, want %s", command, err, want)
					}
				})
			}
			testenv.Eventually(t, "both calls to wait", func() bool { return len(p.ran()) == 1 && len(p.pending()) == 1 })
			p.must(server.Process.Signal(syscall.SIGTERM))
			calls.Wait()
			p.must(server.wait())
		})
	}
}
