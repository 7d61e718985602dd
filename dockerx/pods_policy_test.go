package dockerx_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// lazyReplicas is a cluster that has only prod/shop/api, and counts how often it is asked for a working directory.
type lazyReplicas struct {
	replicas
	asked int
}

func (r *lazyReplicas) Inspect(ctx context.Context, ref string) (*runtime.Container, error) {
	if ref != "shop/api" {
		return nil, runtime.ErrNotFound
	}
	c, err := r.replicas.Inspect(ctx, "shop/api-1/app")
	c.Runtime = r
	return c, err
}

func (r *lazyReplicas) FindWorkDir(context.Context, *runtime.Container) (string, error) {
	r.asked++
	return "/work", nil
}

// onFakeCluster takes the keys under security, beside allowed_containers.
func onFakeCluster(t *testing.T, security string) (*agent, *lazyReplicas) {
	cluster := &lazyReplicas{}
	driver := runtime.NewDriver(func(runtime.Cluster) (runtime.Runtime, error) { return cluster, nil }, func(runtime.Cluster) []string { return nil })
	return setup{
		policy: "security: {allowed_containers: [prod/*], " + security + "}", runtime: &minimalRuntime{},
		docker: dockerx.Config{
			Clusters:      map[string]dockerx.Cluster{"prod": {Context: "c", Namespaces: []string{"shop"}}},
			ClusterDriver: dockerx.ClusterDriver(driver),
		},
	}.start(t), cluster
}

func TestARefusalRunsNothingUnlessTheDirectoryMatters(t *testing.T) {
	const (
		anyCommand = `exec_whitelist: {prod/*: ["*"]}, `
		blocks     = "blocked_paths: {manual: {api: [/work/private]}}"
		byPath     = "rules: [{effect: deny, path: /work/private}]"
	)
	for _, c := range []struct {
		security, tool, key, value string
		asked                      int
	}{
		{anyCommand + byPath + ", protected_containers: [api]", "exec_command", "command", "id", 0},
		{anyCommand + byPath + ", permissions: {exec: false}", "exec_command", "command", "id", 0},
		{anyCommand + byPath + ", mode: strict", "exec_command", "command", "id", 0},
		{blocks, "exec_command", "command", "id", 0},
		{blocks, "read_file", "path", "/work/private", 0},
		{blocks, "read_file", "path", "private", 1},
		{anyCommand + blocks, "exec_command", "command", "cat private", 1},
		{anyCommand + byPath, "exec_command", "command", "cat private", 1},
	} {
		a, cluster := onFakeCluster(t, c.security)
		a.refused(c.tool, args{"container": "prod/shop/api", c.key: c.value})
		if cluster.asked != c.asked {
			t.Errorf("%+v: asked %d times", c, cluster.asked)
		}
	}

	// What would be refused at the root is allowed where the container really starts.
	for _, security := range []string{"blocked_paths: {manual: {api: [/note]}}", "rules: [{effect: deny, path: /note}]"} {
		a, _ := onFakeCluster(t, anyCommand+security)
		for tool, in := range map[string]args{"read_file": {"path": "note"}, "exec_command": {"command": "cat note"}} {
			in["container"] = "prod/shop/api"
			a.fails(tool, in, "the shell in the container ended") // policy let it through to a runtime that runs nothing
		}
	}
}

func TestAllowedCommandsAreThoseThatHoldInACluster(t *testing.T) {
	a, _ := onFakeCluster(t, `mode: permissive, protected_containers: [app], exec_whitelist: {"*": [pwd], prod/*: [id]}, rules: [
		{effect: allow, command: untargeted}, {effect: allow, command: general, target: "*"}, {effect: allow, command: bare, target: api},
		{effect: allow, command: own, target: prod/*}, {effect: ask, command: everywhere}, {effect: deny, command: workload, target: api},
		{effect: deny, command: other, target: db}, {effect: allow, exact: true, action: container.exec, command: exact, target: prod/shop/api/app}]`)
	var shown struct {
		Allowed []string `json:"allowed_commands"`
		Rules   []struct{ Commands []string }
		Note    string
	}
	must(t, json.Unmarshal([]byte(a.ok("get_allowed_commands", args{"container": "prod/shop/api"})), &shown))
	commands := shown.Allowed
	for _, rule := range shown.Rules {
		commands = append(commands, rule.Commands...)
	}
	equal(t, strings.Join(commands, " "), "id workload * everywhere own exact")
	lacks(t, shown.Note, "permissive")
}

func TestAMistypedPodGetsASuggestion(t *testing.T) {
	a, _ := onFakeCluster(t, "mode: moderate")
	for _, name := range []string{"shop/apo", "shop/api-3", "shop/api/ap", "shop/api-1/apx", "shpo/api"} {
		a.fails("get_logs", args{"container": "prod/" + name}, "Did you mean prod/shop/api/app?")
	}
	lacks(t, a.fails("get_logs", args{"container": "prod/shop/db"}), "Did you mean")
}
