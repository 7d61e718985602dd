package dockerx_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const onBothEngines = `
security:
  allowed_containers: ["test-*", "far/*"]
  permissions: {lifecycle: true, write: true}
  exec_whitelist: {"*": [pwd], "far/*": [id]}
`

func withFar(host string) dockerx.Config {
	return dockerx.Config{AgentTools: true, Engines: map[string]dockerx.Engine{"far": {Host: host}}}
}

func service(name string) map[string]string {
	return map[string]string{"com.docker.compose.service": name}
}

func TestTwoEngines(t *testing.T) {
	second := enginetest.Second(t)
	name, shared, onlyFar := enginetest.Name("test"), enginetest.Name("svc"), enginetest.Name("svc")
	twin := func(where string) enginetest.Options {
		return enginetest.Options{
			ExactName: name, Labels: service(shared), Files: map[string]string{"/where": where, "/private": "x"},
			Script: "echo ERROR on " + where + "; exec sleep 9999",
		}
	}
	enginetest.Start(t, twin("near"))
	far := enginetest.StartOn(t, second, twin("far"))
	crashed := enginetest.StartOn(t, second, enginetest.Options{Labels: service(onlyFar), Script: "echo FATAL no database; exit 3"})
	a := setup{policy: onBothEngines, docker: withFar(second)}.start(t)
	a.ok("wait_for", args{"container": "far/" + crashed.Name, "until": "exited"})

	t.Run("a name leads to its own engine", func(t *testing.T) {
		a := a.in(t)
		contains(t, a.ok("list_containers", args{"max_bytes": 1 << 20}), `"`+name+`"`, `"far/`+name+`"`)
		lacks(t, a.ok("list_containers", args{"engine": "far"}), `"`+name+`"`)
		for ref, want := range map[string]string{name: "near", shared: "near", "far/" + name: "far", "far/" + far.ID[:12]: "far", "far/" + shared: "far"} {
			equal(t, a.body("read_file", args{"container": ref, "path": "/where"}), want)
			contains(t, a.ok("get_logs", args{"container": ref}), "ERROR on "+want)
		}
		contains(t, a.ok("get_logs", args{"container": onlyFar}), "far/"+crashed.Name, "no database")
		a.refused("get_logs", args{"container": far.ID})
		a.fails("get_logs", args{"container": "far/" + name + "x"}, "no such container", "Did you mean far/"+name)
		a.refused("get_logs", args{"container": "far/x/../" + name}, "invalid container name")
	})

	t.Run("reports span the engines", func(t *testing.T) {
		a := a.in(t)
		all := args{"containers": []string{name, "far/" + name, onlyFar}}
		contains(t, a.ok("diagnose", all), "far/"+crashed.Name, "no database", "on near", "on far")
		contains(t, a.ok("summarize_logs", all), "no database", "on near", "on far")
		only := setup{policy: "security: {allowed_containers: [" + name + ", far/*]}", docker: withFar(second)}.start(t)
		contains(t, only.ok("diagnose", nil), "far/"+crashed.Name, "on near", "on far")
	})

	t.Run("a change needs a pattern of the engine's own", func(t *testing.T) {
		a, ref := a.in(t), "far/"+name
		a.ok("exec_command", args{"container": ref, "command": "id"})
		a.refused("exec_command", args{"container": ref, "command": "pwd"}, `starts with "far/"`)
		a.refused("restart_container", args{"container": ref}, "action: container.lifecycle")
		a.refused("docker_write_file", args{"container": ref, "path": "/new", "content": "x"}, "action: file.write")

		rule := "  rules: [{effect: allow, action: [file.write, container.lifecycle], target: far/*}]\n"
		a = setup{policy: onBothEngines + rule, docker: withFar(second)}.start(t)
		a.ok("docker_write_file", args{"container": ref, "path": "/new", "content": "written"})
		a.ok("restart_container", args{"container": ref})
		equal(t, far.Sh("cat /new"), "written")
		a.fails("read_file", args{"container": name, "path": "/new"})

		limits := "  protected_containers: [" + name + "]\n  blocked_paths: {manual: {" + name + ": [/private]}}\n"
		a = setup{policy: onBothEngines + rule + limits, docker: withFar(second)}.start(t)
		a.refused("restart_container", args{"container": ref}, "protected")
		a.refused("read_file", args{"container": ref, "path": "/private"}, "blocked")
	})

	t.Run("by context, with no default engine", func(t *testing.T) {
		home := t.TempDir()
		meta := filepath.Join(home, ".docker", "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("remote"))))
		must(t, os.MkdirAll(meta, 0o700))
		must(t, os.WriteFile(filepath.Join(meta, "meta.json"), []byte(`{"Endpoints":{"docker":{"Host":"`+second+`"}}}`), 0o600))
		a := setup{policy: "security: {allowed_containers: [far/*]}", docker: dockerx.Config{
			Host: "unix://" + filepath.Join(home, "none.sock"), Engines: map[string]dockerx.Engine{"far": {Context: "remote"}},
			Getenv: func(name string) string { return map[string]string{"HOME": home}[name] },
		}}.start(t)
		lacks(t, a.ok("list_containers", nil), `"error"`)
		contains(t, a.ok("get_logs", args{"container": shared}), "on far")
	})

	// This engine is on this machine, as one behind a tunnel or in Docker Desktop may be.
	t.Run("its paths still restrict", func(t *testing.T) {
		workspace := t.TempDir()
		source, outside := filepath.Join(workspace, "api"), t.TempDir()
		must(t, os.Mkdir(source, 0o755))
		for _, file := range []string{source + "/config.yml", source + "/notes", source + "/hostmcp.yaml", outside + "/notes"} {
			must(t, os.WriteFile(file, []byte("text of "+file), 0o644))
		}
		c := enginetest.StartOn(t, second, enginetest.Options{Binds: []string{source + ":/app"}})
		config := withFar(second)
		config.ProtectedPaths = []string{source + "/hostmcp.yaml"}
		a := setup{workspace: workspace, docker: config, policy: onBothEngines +
			"  rules: [{effect: allow, action: [file.write, container.lifecycle], target: far/*}]\n" +
			"  blocked_paths: {auto_import: {global_patterns: [api/config.yml]}}\n"}.start(t)
		ref := "far/" + c.Name
		a.ok("read_file", args{"container": ref, "path": "/app/notes"})
		a.refused("read_file", args{"container": ref, "path": "/app/config.yml"}, "blocked")
		a.refused("docker_write_file", args{"container": ref, "path": "/app/hostmcp.yaml", "content": "x"}, "protected")
		must(t, errors.Join(os.RemoveAll(source), os.Symlink(outside, source)))
		a.refused("restart_container", args{"container": ref}, "symlink")
	})

	t.Run("a source that is missing here does not hide its secrets", func(t *testing.T) {
		secret := rand.Text()
		source := filepath.Join(t.TempDir(), "data")
		must(t, os.Mkdir(source, 0o755))
		c := enginetest.StartOn(t, second, enginetest.Options{
			Binds: []string{source + ":/data"}, Files: map[string]string{"/run/secrets/db_password": secret}, Script: "echo using $(cat /run/secrets/db_password)",
		})
		a.in(t).ok("wait_for", args{"container": "far/" + c.Name, "until": "exited"})
		must(t, os.Remove(source))
		log := setup{policy: onBothEngines, docker: withFar(second)}.start(t).ok("get_logs", args{"container": "far/" + c.Name})
		contains(t, log, "using [MASKED]")
	})
}

func TestOneEngineUnderTwoNames(t *testing.T) {
	c := enginetest.Start(t, enginetest.Options{Files: map[string]string{"/private": "text"}, Script: "echo started; exec sleep 9999"})
	a := setup{policy: onBothEngines + "  blocked_paths: {manual: {far/*: [/private]}}\n", docker: withFar(enginetest.Host(t))}.start(t)
	for range 2 { // the second round meets the shells that the first has kept
		a.ok("read_file", args{"container": c.ID, "path": "/private"})
		a.refused("read_file", args{"container": "far/" + c.ID, "path": "/private"}, "blocked")
		contains(t, a.ok("list_files", args{"container": "far/" + c.ID}), "Files in far/"+c.Name)
	}
	equal(t, strings.Count(a.ok("summarize_logs", args{"containers": []string{c.Name, "far/" + c.Name}}), c.Name) >= 2, true)
}

func TestClonesAreRememberedApart(t *testing.T) {
	keys := map[string]bool{}
	for _, name := range []string{"api", "far/api", "other/api"} {
		clone := runtime.Container{ID: "same", Name: name, StartedAt: "then"}
		keys[clone.Key()], keys[clone.Run()] = true, true
	}
	equal(t, len(keys), 6)
}

func TestAnEngineThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	frozen, contacts := silentEngine(t)
	engines := map[string]dockerx.Engine{
		"frozen": {Host: frozen}, "down": {Host: "unix://" + filepath.Join(t.TempDir(), "none.sock")},
	}
	start := func(patterns string) *agent {
		return setup{
			policy: "security: {allowed_containers: [" + patterns + "]}", docker: dockerx.Config{Engines: engines},
			runtime: &minimalRuntime{"test-a", "running", []string{"one"}},
		}.start(t)
	}

	// Until a pattern names it, it is neither contacted nor told from one that does not exist.
	a := start(`"*", "frozen*", "*/*", "{frozen,down}/*"`)
	lacks(t, a.ok("list_containers", nil)+a.ok("diagnose", nil), "frozen", "down")
	for _, tool := range []string{"get_logs", "diagnose", "get_allowed_commands", "get_blocked_paths"} {
		equal(t, a.refused(tool, args{"container": "frozen/x"}), strings.ReplaceAll(a.refused(tool, args{"container": "absent/x"}), "absent", "frozen"))
	}
	a.fails("list_containers", args{"engine": "frozen"}, "no engine or cluster that you may reach")
	equal(t, contacts.Load(), 0)

	a = start(`"*", frozen/*, down/*, absent/*`)
	began := time.Now()
	a.ok("get_logs", args{"container": "test-a"})
	a.ok("diagnose", args{"container": "test-a"})
	equal(t, contacts.Load(), 0)
	contains(t, a.ok("list_containers", nil), "test-a", `"frozen/*"`, "engine frozen is not reachable", "engine down is not reachable")
	contains(t, a.ok("diagnose", nil), "test-a", "engine frozen is not reachable")
	if took := time.Since(began); took > 12*time.Second { // the engine itself would be given 15 s
		t.Errorf("two listings took %s", took)
	}
	a.fails("get_logs", args{"container": "absent/x"}, "no engine or cluster is called absent")
	_, err := a.try("get_logs", args{"container": "down/x"})
	equal(t, errors.Is(err, dockerx.ErrUnavailable), true)
	contains(t, err.Error(), "engine down is not reachable", "docker.engines.down")

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	result, _ := a.gate.Call(ctx, "get_logs", args{"container": "frozen/x"})
	contains(t, result.Text, "engine frozen")
}

// silentEngine returns the address of a server that never answers, and a count of its requests.
func silentEngine(t *testing.T) (host string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	return "tcp://" + server.Listener.Addr().String(), requests
}

// replicas is a cluster with two pods of one workload.
type replicas struct{ minimalRuntime }

func (r *replicas) List(context.Context, bool) (pods []runtime.Summary, _ error) {
	for _, pod := range []string{"api-1", "api-2"} {
		pods = append(pods, runtime.Summary{Runtime: r, ID: pod, Name: "prod/shop/api/app", Instance: "prod/shop/" + pod + "/app"})
	}
	return pods, errors.New("only the first 2 pods were read")
}

func (r *replicas) Inspect(_ context.Context, ref string) (*runtime.Container, error) {
	return &runtime.Container{Runtime: r, ID: ref, Name: "prod/shop/api/app", Instance: "prod/" + ref, State: "running"}, nil
}

type recorded struct{ events []audit.Event }

func (r *recorded) Record(_ context.Context, e audit.Event) error {
	r.events = append(r.events, e)
	return nil
}

func TestReplicasAreToldApart(t *testing.T) {
	config := dockerx.Config{Clusters: map[string]dockerx.Cluster{"prod": {Context: "c", Namespaces: []string{"shop"}}}}
	_, err := dockerx.New(config)
	contains(t, fmt.Sprint(err), "kubernetes.clusters.prod", "no driver")

	config.ClusterDriver = dockerx.ClusterDriver(runtime.NewDriver(func(runtime.Cluster) (runtime.Runtime, error) { return &replicas{}, nil }, func(runtime.Cluster) []string { return nil }))
	var log recorded
	a := setup{policy: "security: {allowed_containers: [prod/shop/api/*]}", docker: config, runtime: &minimalRuntime{}, gate: gate.Options{Audit: &log}}.start(t)
	for _, tool := range []string{"list_containers", "diagnose"} {
		contains(t, a.ok(tool, nil), "prod/shop/api-1/app", "prod/shop/api-2/app", "cluster prod: only the first 2")
	}
	log.events = nil
	a.ok("get_logs", args{"container": "prod/shop/api-2/app"})
	a.refused("exec_command", args{"container": "prod/shop/api-2/app", "command": "id"})
	equal(t, len(log.events), 2)
	for _, e := range log.events {
		equal(t, e.Container+" "+e.Details.Instance, "prod/shop/api/app prod/shop/api-2/app")
	}
}
