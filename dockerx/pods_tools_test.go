package dockerx_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	ct "github.com/hostmcp/hostmcp/internal/testing/clustertest"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

func TestPodEditingSearchingAndCopying(t *testing.T) {
	t.Parallel()
	n := ct.New(t,
		ct.Pod("box", containers(
			ct.Container("app", `echo TODO hidden >.env; printf 'GIF89a\1\0\1\0\0\0\0' >dot.gif; `+idle),
			ct.Container("locked", "", "securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true}"),
			"{name: bare, image: "+ct.NoShell+"}",
		)),
		ct.Pod("ended", "restartPolicy: Never, "+containers(ct.Container("app", "true"))),
	)
	workspace := t.TempDir()
	a := setup{
		policy: strings.Replace(anyPod, "lifecycle: true", "write: true", 1) + "  blocked_paths: {manual: {\"*\": [.env]}}\n", workspace: workspace,
		docker: clusterConfig(t, n.Kubeconfig(ct.RoleRead, ct.RoleExec), n.Name),
	}.start(t)
	n.Ready("pod/box")
	sh := func(script string) string { return n.Kubectl("exec", "box", "-c", "app", "--", "sh", "-c", script) }

	contains(t, a.ok("docker_ping", on(n, "box")), "box")
	a.ok("docker_mkdir", on(n, "box", "path", "src"))
	a.ok("docker_write_file", on(n, "box", "path", "src/a.txt", "content", "one\nTODO two\n"))
	a.ok("docker_apply_patch", on(n, "box", "patch", "--- src/a.txt\n+++ src/a.txt\n@@ -1,2 +1,2 @@\n-one\n+first\n TODO two\n"))
	equal(t, sh("cat src/a.txt"), "first\nTODO two")
	contains(t, a.ok("docker_read_file", on(n, "box", "path", "src/a.txt")), "first")
	contains(t, a.ok("docker_list_dir", on(n, "box", "path", "src")), "a.txt")
	found := a.ok("docker_grep", on(n, "box", "path", "/work", "pattern", "TODO"))
	contains(t, found, "a.txt", "TODO two")
	lacks(t, found, "TODO hidden")
	contains(t, a.ok("docker_read_image", on(n, "box", "path", "dot.gif")), "image/gif")
	a.refused("docker_write_file", on(n, "box", "path", ".env", "content", "x"))
	a.ok("docker_delete", on(n, "box", "path", "src", "recursive", true))
	equal(t, sh("ls"), "dot.gif")

	roundTrip(t, worker{agent: a, c: &enginetest.Container{Name: "k/" + n.Name + "/box/app"}, workspace: workspace})

	opened, err := a.try("docker_interactive_exec", on(n, "box", "command", "sleep 4003"))
	must(t, err)
	contains(t, a.ok("docker_interactive_list", nil), "/box/app")
	a.ok("docker_interactive_close", args{"session_id": strings.TrimPrefix(opened.Handle, "session_id=")})
	lacks(t, sh("ps -o args"), "sleep 4003")

	a.fails("docker_write_file", on(n, "box/locked", "path", "/tmp/x", "content", "x"), "read-only file system")
	n.Await("pod/ended", "{.status.phase}", "Succeeded")
	must(t, os.WriteFile(filepath.Join(workspace, "note"), []byte("x"), 0o600))
	for name, why := range map[string]string{"box/bare": "no /bin/sh", "ended": "is not running"} {
		a.fails("docker_write_file", on(n, name, "path", "/tmp/x", "content", "x"), why)
		a.fails("docker_grep", on(n, name, "path", "/etc", "pattern", "root"), why)
		a.fails("docker_cp_to", on(n, name, "local_path", "note", "remote_path", "/tmp"), why)
		a.fails("docker_cp_from", on(n, name, "local_path", "passwd", "remote_path", "/etc/passwd"), why)
	}
}

func TestPodBesideTwoEngines(t *testing.T) {
	script := func(where string) string {
		return "echo " + where + " >/tmp/where; echo ERROR on " + where + "; " + idle
	}
	n, second := ct.New(t, ct.Pod("box", containers(ct.Container("app", script("pod"))))), enginetest.Second(t)
	near := enginetest.Start(t, enginetest.Options{Script: script("near")})
	far := enginetest.StartOn(t, second, enginetest.Options{ExactName: near.Name, Script: script("far")})
	config := clusterConfig(t, n.Kubeconfig(ct.RoleRead, ct.RoleExec), n.Name)
	config.Host, config.Engines = enginetest.Host(t), withFar(second).Engines
	a := setup{docker: config, policy: "security: {allowed_containers: [" + near.Name + ", far/" + far.Name + `, k/*],
  exec_whitelist: {"*": ["cat *"], "far/*": ["cat *"], "k/*": ["cat *"]}}`}.start(t)
	n.Ready("pod/box")

	var calls sync.WaitGroup
	defer calls.Wait()
	for ref, where := range map[string]string{near.Name: "near", "far/" + far.Name: "far", "k/" + n.Name + "/box/app": "pod"} {
		use := func(t *testing.T) {
			a := a.in(t)
			a.ok("wait_for", args{"container": ref, "until": "log", "pattern": "ERROR on " + where})
			equal(t, a.body("read_file", args{"container": ref, "path": "/tmp/where"}), where+"\n")
			equal(t, a.body("exec_command", args{"container": ref, "command": "cat /tmp/where"}), where+"\n")
			contains(t, a.ok("list_containers", nil), `"`+ref+`"`)
			contains(t, a.ok("diagnose", nil), "3 containers", ref+" - ", "ERROR on "+where)
		}
		calls.Go(func() { t.Run(where, use) })
	}
}
