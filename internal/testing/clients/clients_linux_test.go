//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

type args = servetest.Args

// port is free, because the network namespace is new.
const port = 18080

// config has the default tools and the default waits, which must fit within each agent's own timeout.
const config = `
server: {port: %d, socket: %s/hostmcp.sock, auth: {enabled: true}}
security:
  allowed_containers: [%[3]s]
  exec_whitelist: {%[3]s: ["sh /app/*"]}
  rules: [{effect: ask, command: "sh /app/migrate.sh *"}]
`

var files = map[string]string{
	"/app/hello.sh":   "echo hello from the container",
	"/app/migrate.sh": "echo migrated $1",
	"/app/test.sh":    "for i in $(seq 70); do echo test $i; sleep 1; done; echo all passed",
}

func TestMain(m *testing.M) {
	if links, err := net.Interfaces(); err != nil || slices.ContainsFunc(links, func(link net.Interface) bool { return link.Flags&net.FlagUp != 0 }) {
		fmt.Println("These tests need a new network namespace: run `make clients`.")
		os.Exit(1)
	}
	if out, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
		fmt.Printf("Starting loopback: %v\n%s", err, out)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestDocsNameTheVersions(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/connecting.md")
	must(t, err)
	for _, a := range agents {
		version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(newSandbox(t).mustRun(a.name + " --version"))
		if row := "| " + a.title + " | " + version + " |"; !strings.Contains(string(docs), row) {
			t.Errorf("docs/connecting.md lacks %q", row)
		}
	}
}

// host is the server that all agents share, and its one container.
type host struct {
	*servetest.Server
	container, socketDir string
	// expected has a call for each tool that needs no job.
	expected []expectation
	tools    []string
}

// An expectation is a call, and words from the server's own answer to it.
type expectation struct {
	tool  string
	args  args
	words []string
}

func startHost(t *testing.T) *host {
	container := enginetest.Start(t, enginetest.Options{Name: "shop", Files: files, Script: "echo listening on port 80; exec sleep 9999"})
	container.WaitForLog("listening")
	h := &host{container: container.Name, socketDir: testenv.ShortDir(t)}
	h.Server = servetest.Start(t, servetest.Options{Config: fmt.Sprintf(config, port, h.socketDir, h.container), Binary: *binary, Token: true, Port: port})

	client := h.Client()
	reply, err := client.Exchange(t.Context(), []byte(`{"jsonrpc":"2.0","id":"list","method":"tools/list"}`))
	must(t, err)
	var list struct {
		Result struct {
			Tools []struct {
				Name        string
				InputSchema struct{ Required []string }
			}
		}
	}
	must(t, json.Unmarshal(reply, &list))
	for _, tool := range list.Result.Tools {
		h.tools = append(h.tools, tool.Name)
		if !slices.Contains(tool.InputSchema.Required, "execution_id") {
			h.expected = append(h.expected, h.expect(t, client, tool.Name, tool.InputSchema.Required))
		}
	}
	t.Logf("the server lists %d tools in %d bytes: %s", len(h.tools), len(reply), h.tools)
	return h
}

func (h *host) expect(t *testing.T, client *servetest.Client, tool string, required []string) expectation {
	// A tool with a new required argument needs a value here.
	samples := args{"command": "sh /app/hello.sh", "container": h.container, "path": "/app/hello.sh", "pattern": "listening", "until": "running"}
	in := args{}
	for _, name := range required {
		in[name] = samples[name]
	}
	answer, err := client.Call(t.Context(), tool, in)
	// Agents wrap and re-encode results, and numbers change between calls, so only the first words are compared.
	words := regexp.MustCompile(`\b[A-Za-z]{4,}\b`).FindAllString(answer.Text, 6)
	if err != nil || answer.IsError || len(words) == 0 {
		t.Fatalf("%s of %v gave %q, %v", tool, in, answer.Text, err)
	}
	return expectation{tool, in, words}
}

func (h *host) run(t *testing.T, args ...string) string {
	t.Helper()
	out, err := h.Command(args...).Output()
	if err != nil {
		t.Fatalf("hostmcp %q: %v", args, err)
	}
	return strings.TrimSpace(string(out))
}

func TestAgents(t *testing.T) {
	h := startHost(t)
	for _, a := range agents {
		for route, flags := range map[string][]string{"http": {"--local"}, "socket": nil} {
			t.Run(a.name+"/"+route, func(t *testing.T) {
				t.Parallel()
				caller := a.name + "-" + route
				steps := h.run(t, append([]string{"connect", a.name}, flags...)...)
				if !strings.Contains(steps, a.advice) {
					t.Errorf("connect does not teach %q:\n%s", a.advice, steps)
				}
				box := newSandbox(t)
				box.env = append(box.env, "HOSTMCP_TOKEN="+h.run(t, "token", "create", caller))
				box.mustRun(strings.ReplaceAll(steps, "unix:///run/hostmcp", "unix://"+h.socketDir)) // in place of the mount

				c := box.converse(a)
				if !strings.Contains(c.last.whole, "These tools reach outside your sandbox") {
					t.Error("the model is not given the server's instructions")
				}
				h.callTools(c)
				h.waitForApprovals(c, caller)
				h.followJobs(c)
				c.end()
				for _, tool := range h.tools {
					if !slices.Contains(c.called, tool) {
						t.Errorf("%s was not called", tool)
					}
				}
			})
		}
	}
}

func (h *host) callTools(c *conversation) {
	for _, e := range h.expected {
		c.call(e.tool, e.args, e.words...)
	}
	c.call("exec_command", args{"container": h.container, "command": "id"}, "not whitelisted", "security.exec_whitelist")
}

// waitForApprovals approves one call while it waits, and another after it has given up.
func (h *host) waitForApprovals(c *conversation, caller string) {
	question := func() (id string) {
		testenv.Eventually(c.t, "a question", func() bool {
			var open []gate.Question
			must(c.t, json.Unmarshal([]byte(h.run(c.t, "approvals", "--json")), &open))
			at := slices.IndexFunc(open, func(q gate.Question) bool { return q.Caller == caller })
			if at >= 0 {
				id = open[at].ID
			}
			return at >= 0
		})
		return id
	}
	c.begin("exec_command", args{"container": h.container, "command": "sh /app/migrate.sh soon"})
	h.run(c.t, "approve", question())
	c.result("migrated soon")

	late := args{"container": h.container, "command": "sh /app/migrate.sh late"}
	c.begin("exec_command", late)
	id := question()
	c.result("approval_id=" + id)
	h.run(c.t, "approve", id)
	c.call("exec_command", late, "migrated late")
}

// followJobs follows a 70-second run in two calls, and cancels another.
func (h *host) followJobs(c *conversation) {
	start := func(in args) (id string, cursor json.Number) {
		in["container"], in["command"] = h.container, "sh /app/test.sh"
		note := regexp.MustCompile(`execution_id=(\w+) cursor=(\d+)`).FindStringSubmatch(c.call("exec_command", in, "Still running"))
		if note == nil {
			c.t.Fatal("the result names no job")
		}
		return note[1], json.Number(note[2])
	}
	id, cursor := start(args{})
	c.call("host_exec_status", args{"execution_id": id, "cursor": cursor, "until": "end"}, "completed", "all passed")

	id, _ = start(args{"client_timeout_seconds": 2})
	c.call("host_exec_cancel", args{"execution_id": id}, id, "running")
	c.call("host_exec_status", args{"execution_id": id}, "cancelled")
}
