package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/examples/internal/agent"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"platform": main}) }

// user sends requests with a key.
type user struct{ url, key string }

func (u user) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Api-Key", u.key)
	return http.DefaultTransport.RoundTrip(r)
}

func (u user) agent(t *testing.T) *agent.Agent {
	return agent.Connect(t, &mcp.StreamableClientTransport{Endpoint: u.url + "/agents/mcp", HTTPClient: &http.Client{Transport: u}, MaxRetries: -1})
}

func (u user) send(t *testing.T, method, path string, wantStatus int) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, u.url+path, nil)
	must(t, err)
	reply, err := u.RoundTrip(request)
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != wantStatus {
		t.Fatalf("%s %s: status %d (%v), want %d: %s", method, path, reply.StatusCode, err, wantStatus, body)
	}
	return body
}

// start runs the program. stop ends it, and returns its audit records.
func start(t *testing.T, keys string) (url string, stop func() []byte) {
	t.Helper()
	testenv.Home(t)
	t.Setenv("PLATFORM_KEYS", keys)
	var records bytes.Buffer
	cmd := exec.Command("platform", "-listen", "127.0.0.1:0", "-wait", "1s")
	cmd.Stdout = &records
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	stop = sync.OnceValue(func() []byte {
		must(t, cmd.Process.Signal(os.Interrupt))
		must(t, cmd.Wait())
		return records.Bytes()
	})
	t.Cleanup(func() { stop() })
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	_, url, ok := strings.Cut(strings.TrimSpace(line), "serving on ")
	if !ok {
		t.Fatalf("it did not start: %s", line)
	}
	return url, stop
}

func TestTeamsApprovalsAndRecords(t *testing.T) {
	api := enginetest.Start(t, enginetest.Options{Name: "shop", Script: "echo ready password=" + testenv.Secret() + "; exec sleep 9999"})
	api.WaitForLog("ready")
	keys := []string{testenv.Secret(), testenv.Secret(), testenv.Secret()}
	url, stop := start(t, "shop="+keys[0]+" billing="+keys[1]+" operator="+keys[2])
	shop, billing, operator := user{url, keys[0]}, user{url, keys[1]}, user{url, keys[2]}

	user{url, ""}.send(t, "POST", "/agents/mcp", http.StatusUnauthorized)
	target, a := agent.Args{"container": api.Name}, shop.agent(t)
	a.Gets("get_logs", target, "ready password=[MASKED]")
	billing.agent(t).IsRefused("get_logs", target, "allowed_containers")
	operator.agent(t).IsRefused("get_logs", target)

	halt := agent.Args{"container": api.Name, "timeout": 0}
	a.IsRefused("stop_container", halt, "approval")
	var open map[string]gate.Question
	testenv.Eventually(t, "a question", func() bool {
		must(t, json.Unmarshal(operator.send(t, "GET", "/approvals", http.StatusOK), &open))
		return len(open) == 1
	})
	for id, q := range open {
		if q.Caller != "shop" || q.Requests[0].Target != api.Name || !api.Running() {
			t.Fatalf("asked %+v; the container runs: %t", q, api.Running())
		}
		shop.send(t, "POST", "/approvals/"+id+"/yes", http.StatusForbidden)
		operator.send(t, "POST", "/approvals/"+id+"/yes", http.StatusOK)
	}
	a.Gets("stop_container", halt)
	if api.Running() {
		t.Error("the approved stop did not happen")
	}

	var events []string
	for line := range bytes.Lines(stop()) {
		var e audit.Event
		must(t, json.Unmarshal(line, &e))
		events = append(events, strings.Join([]string{e.Caller, string(e.Type), e.Tool}, " "))
	}
	for _, want := range []string{"shop tool_call get_logs", "billing access_denied get_logs", "shop approval stop_container", "shop tool_start stop_container"} {
		if !slices.Contains(events, want) {
			t.Errorf("no record of %q in %q", want, events)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
