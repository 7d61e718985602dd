package hostmcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
)

func TestBadEnginesAndClusters(t *testing.T) {
	workspace := newWorkspace(t)
	const cluster = "kubernetes: {clusters: {a: {context: c, namespaces: [n]}}}\n"
	for yaml, want := range map[string]string{
		"docker: {engines: {a: {}}}":                            "docker.engines.a: give either host",
		"docker: {engines: {a: {host: unix:///x, context: c}}}": "docker.engines.a: give either host",
		"docker: {engines: {a: {host: example.com}}}":           "docker.engines.a.host: ",
		"docker: {engines: {a: {context: default}}}":            "give host instead",
		"docker: {engines: {Prod: {context: c}}}":               "lower-case",
		"docker: {engines: {a/b: {context: c}}}":                "lower-case",
		"docker: {engines: {'a*': {context: c}}}":               "lower-case",
		"kubernetes: {clusters: {a: {namespaces: [n]}}}":        "context is missing",
		"kubernetes: {clusters: {a: {context: c}}}":             "namespaces is missing",
		cluster + "docker: {engines: {a: {context: c}}}":        "rename one",
	} {
		if _, err := parse(workspace, yaml); !strings.Contains(fmt.Sprint(err), want) || !strings.Contains(fmt.Sprint(err), "hostmcp.yaml:1: ") {
			t.Errorf("%s gave %v, want %q and the line", yaml, err, want)
		}
	}
}

func TestHealthNamesOnlyTheEnginesThatThePolicyDoes(t *testing.T) {
	workspace := newWorkspace(t)
	engine := func(serve http.HandlerFunc) string {
		server := httptest.NewServer(serve)
		t.Cleanup(server.Close)
		return "tcp://" + server.Listener.Addr().String()
	}
	up := engine(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"Version":"1.2.3"}`) })
	frozen := engine(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	spare := engine(func(http.ResponseWriter, *http.Request) { t.Error("an engine that no pattern names was contacted") })
	server := newServer(t, mustParse(t, workspace, fmt.Sprintf(`
docker: {host: %q, engines: {a: {host: %q}, b: {host: %q}, spare: {host: %q}}}
security: {allowed_containers: ["*", a/*, b/*]}`, up, frozen, up, spare)), hostmcp.Options{})

	began, reply := time.Now(), httptest.NewRecorder()
	server.Handler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/health", nil))
	const want = `{"status":"ok","engine":"up","engine_version":"1.2.3","engines":{"a":"down","b":"up"}}` + "\n"
	if got := reply.Body.String(); got != want || time.Since(began) > 5*time.Second {
		t.Errorf("after %s, got %s", time.Since(began), got)
	}
}
