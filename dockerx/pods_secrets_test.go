package dockerx_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ct "github.com/hostmcp/hostmcp/internal/testing/clustertest"
)

// plainWords returns a value that no rule takes for a secret by its looks.
func plainWords() string {
	word := strings.Map(func(r rune) rune { return 'a' + r%26 }, rand.Text())
	return word[:5] + " " + word[5:10] + " " + word[10:15]
}

func dataManifest(kind, name string, pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		entries = append(entries, fmt.Sprintf("%q: %q", pairs[i], pairs[i+1]))
	}
	field := map[string]string{"Secret": "stringData", "ConfigMap": "data"}[kind]
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}, %s: {%s}}", kind, name, field, strings.Join(entries, ", "))
}

func TestPodSecretVolumesAreBlocked(t *testing.T) {
	t.Parallel()
	value := plainWords()
	n := ct.New(t, dataManifest("Secret", "s", "note", value), dataManifest("ConfigMap", "c", "mode", "quite fast"),
		ct.Pod("box", `shareProcessNamespace: true, volumes: [{name: s, secret: {secretName: s}}, {name: c, configMap: {name: c}}, {name: e, emptyDir: {}},
			{name: p, projected: {sources: [{secret: {name: s}}, {configMap: {name: c}}]}},
			{name: t, projected: {sources: [{serviceAccountToken: {path: note}}]}}, {name: pc, projected: {sources: [{configMap: {name: c}}]}}],
			initContainers: [`+ct.Container("link", "mkdir /e/real; ln -s real /e/via", "volumeMounts: [{name: e, mountPath: /e}]")+"], "+containers(
			ct.Container("app", "ln -s /data/s /work/dir; ln -s /data/s/note /work/file; "+idle, `volumeMounts: [{name: s, mountPath: /data/s/}, {name: p, mountPath: /data/p},
				{name: t, mountPath: /data/t}, {name: s, mountPath: /data/one, subPath: note}, {name: c, mountPath: /conf/c}, {name: pc, mountPath: /conf/pc},
				{name: e, mountPath: /e}, {name: s, mountPath: /e/via/s}]`),
			ct.Container("side", "", "volumeMounts: [{name: s, mountPath: /side}]"),
		)))
	n.Ready("pod/box")
	workspace := t.TempDir()
	a := setup{
		policy: strings.Replace(anyPod, "lifecycle: true", "write: true", 1), workspace: workspace,
		docker: clusterConfig(t, n.Kubeconfig(ct.RoleRead, ct.RoleExec), n.Name),
	}.start(t)
	stamped := n.Kubectl("exec", "box", "-c", "app", "--", "readlink", "-f", "/data/s/note")
	contains(t, stamped, "/data/s/..2")

	for _, path := range []string{
		"/data/s/note", "/data/s/..data/note", stamped, "/data/p/note", "/data/t/note", "/data/one", "../data/s/note", "dir/note", "file",
		"/proc/self/root/data/s/note", "/e/via/s/note", "/e/real/s/note", "/proc/1/root/side/note",
	} {
		a.refused("read_file", on(n, "box", "path", path), "secret_volume")
		a.refused("docker_read_file", on(n, "box", "path", path), "secret_volume")
		a.refused("docker_grep", on(n, "box", "path", path, "pattern", "."), "secret_volume")
		a.refused("docker_cp_from", on(n, "box", "remote_path", path, "local_path", "copy"), "secret_volume")
		a.refused("docker_apply_patch", on(n, "box", "dry_run", true, "patch", "--- "+path+"\n+++ "+path+"\n@@ -1 +1 @@\n-a\n+b\n"), "secret_volume")
		a.refused("exec_command", on(n, "box", "command", "cat "+path), "secret_volume")
		a.refused("docker_exec", on(n, "box", "command", "rev <"+path), "secret_volume")
	}
	for _, command := range []string{"grep -r . /data", "tar cf - /e", "cat /data/*/no*", "cd /data/s && cat note", "cp -r /data /tmp/copy"} {
		a.refused("docker_exec", on(n, "box", "command", command), "secret_volume")
	}
	a.refused("list_files", on(n, "box", "path", "/data/s"), "secret_volume")
	a.refused("docker_delete", on(n, "box", "path", "/e/real", "recursive", true), "secret_volume")
	a.ok("docker_cp_from", on(n, "box", "remote_path", "/data", "local_path", "data", "recursive", true))
	must(t, filepath.WalkDir(workspace, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.Errorf("%s was copied", path)
		}
		return err
	}))
	lacks(t, a.ok("docker_grep", on(n, "box", "path", "/data", "pattern", ".")), "note:", "one:", "MASKED")
	contains(t, a.ok("get_blocked_paths", on(n, "box")), `"/data/one"`, "secret_volume")
	contains(t, a.ok("list_files", on(n, "box", "path", "/data")), "one")
	contains(t, a.ok("list_files", on(n, "box", "path", "/conf/pc")), "mode")
	contains(t, a.ok("read_file", on(n, "box", "path", "/conf/c/mode")), "/conf/c/mode")
}

func TestPodSecretValuesAreMasked(t *testing.T) {
	t.Parallel()
	byKey, prefixed, dotted, bare, file, nested, inner := plainWords(), plainWords(), plainWords(), plainWords(), plainWords(), plainWords(), rand.Text()
	pin, rotated := "7"+fmt.Sprint(time.Now().UnixNano())[12:15], plainWords()
	files := func(note string) string {
		return dataManifest("Secret", "files", "note", note, "deep", nested, "app.json", `{"password": "`+inner+`"}`)
	}
	const show = `echo "saw $COLOUR, $X_SHAPE, $FLAVOUR, $MIXED, $(cat /in/note), $(cat /in/a/b), $(cut -d'"' -f4 /in/app.json), $MODE, $(cat /p/mode) on $HOSTNAME"`
	n := ct.New(t, files(file), dataManifest("ConfigMap", "c", "mode", "quite public"),
		dataManifest("Secret", "keys", "k", byKey, "pin", pin), dataManifest("Secret", "more", "SHAPE", prefixed, "a.b", dotted), dataManifest("Secret", "bare", "FLAVOUR", bare),
		ct.Pod("values-box", `volumes: [{name: f, secret: {secretName: files, items: [{key: note, path: note}, {key: deep, path: a/b}, {key: app.json, path: app.json}]}},
			{name: p, projected: {sources: [{secret: {name: bare}}, {configMap: {name: c, items: [{key: mode, path: mode}]}}]}}], `+containers(
			ct.Container("app", show+` | tee /work/copy; printf %s "$COLOUR" | base64; tr '\0' '\n' </proc/1/environ | grep X_a; sh -c "sleep 9999; : $COLOUR" &
				until [ "$(cat /in/note)" != "${first:=$(cat /in/note)}" ]; do sleep 0.2; done; echo "then $(cat /in/note)"; `+idle,
				`env: [{name: COLOUR, valueFrom: {secretKeyRef: {name: keys, key: k}}}, {name: PIN, valueFrom: {secretKeyRef: {name: keys, key: pin}}},
					{name: MIXED, value: "door $(PIN)"}, {name: MODE, value: very fast}]`,
				"envFrom: [{prefix: X_, secretRef: {name: more}}, {secretRef: {name: bare}}]", "volumeMounts: [{name: f, mountPath: /in}, {name: p, mountPath: /p}]"))),
		ct.Pod("crashed", "restartPolicy: Never, "+containers(ct.Container("app", `echo "saw $COLOUR"; exit 1`, "envFrom: [{secretRef: {name: crash}}]"))),
		dataManifest("Secret", "crash", "COLOUR", byKey),
		ct.Pod("no-shell", containers("{name: app, image: "+ct.NoShell+", envFrom: [{secretRef: {name: crash}}]}")),
		ct.Pod("plain", containers(ct.Container("app", ""))),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: secrets}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}`)
	n.Ready("pod/values-box", "pod/plain", "pod/no-shell")
	n.Await("pod/crashed", "{.status.phase}", "Failed")
	n.Apply(dataManifest("Secret", "keys", "k", plainWords(), "pin", pin)) // the environment keeps the old value
	n.Kubectl("annotate", "pod/values-box", "remark=has "+file)
	secrets := []string{byKey, prefixed, dotted, bare, file, nested, inner, "door " + pin, base64.StdEncoding.EncodeToString([]byte(byKey))}
	advice := func(a *agent, tool, pod string) string {
		result, err := a.try(tool, on(n, pod))
		must(t, err)
		return result.Advice
	}

	// Each tool is the first that its server runs.
	config := clusterConfig(t, n.Kubeconfig(ct.RoleRead, ct.RoleExec), n.Name)
	for _, call := range []struct {
		tool string
		in   []any
		want string
	}{
		{"get_logs", nil, "very fast, quite public on values-box"},
		{"search_logs", []any{"pattern", "saw"}, "very fast"},
		{"summarize_logs", nil, "values-box"},
		{"inspect_container", nil, "has [MASKED]"},
		{"diagnose", nil, "values-box"},
		{"list_processes", nil, "sleep 9999; : [MASKED]"},
		{"read_file", []any{"path", "copy"}, "very fast"},
		{"docker_exec", []any{"command", "env"}, "KUBERNETES_PORT=tcp://10."},
	} {
		result, err := setup{policy: anyPod, docker: config}.start(t).try(call.tool, on(n, "values-box", call.in...))
		must(t, err)
		contains(t, result.Text, call.want)
		lacks(t, result.Text, secrets...)
		lacks(t, result.Advice, "could not be learned")
	}

	a, meddling := proxiedAgent(t, n)
	var execs atomic.Int32
	meddling.Store(&meddler{request: func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/exec") {
			execs.Add(1)
		}
	}})
	a.ok("get_logs", on(n, "plain"))
	equal(t, execs.Load(), 0)
	for range 3 {
		a.ok("get_logs", on(n, "values-box"))
	}
	equal(t, execs.Load(), 1)

	// A right guess looks like a wrong one.
	contains(t, a.ok("exec_command", on(n, "values-box", "command", "echo "+byKey)), "\n"+byKey)
	lacks(t, a.ok("search_logs", on(n, "values-box", "pattern", byKey[:8])), "very fast")

	n.Apply(files(rotated))
	n.Kubectl("annotate", "pod/values-box", "refresh=now") // the node then updates its volumes at once
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(n.Kubectl("logs", "values-box"), "then "+rotated); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the volume was not updated")
		}
	}
	time.Sleep(time.Second) // for which a volume is taken to be unchanged
	log := a.ok("get_logs", on(n, "values-box"))
	contains(t, log, "then [MASKED]")
	lacks(t, log, append(secrets, rotated)...)

	contains(t, advice(a, "get_logs", "crashed"), "crashed/app could not be learned", "not running", "may be unmasked")
	contains(t, advice(a, "diagnose", "crashed"), "may be unmasked")
	contains(t, advice(a, "get_logs", "no-shell"), "/bin/sh", "may be unmasked")
	reader := podAgent(t, n, anyPod, ct.RoleRead)
	contains(t, advice(reader, "get_logs", "values-box"), "pods/exec", "may be unmasked")
	equal(t, advice(reader, "get_logs", "plain"), "")

	privileged := podAgent(t, n, anyPod, ct.RoleRead, "secrets")
	contains(t, privileged.ok("get_logs", on(n, "crashed")), "saw [MASKED]")
	contains(t, advice(privileged, "get_logs", "crashed"), "earlier values may not be")
}

// Charts commonly give a container a whole ConfigMap and a whole Secret.
func TestPodSettingsBesideASecretStayReadable(t *testing.T) {
	t.Parallel()
	colour, overriding, misplaced := plainWords(), plainWords(), rand.Text()
	n := ct.New(t, dataManifest("Secret", "s", "COLOUR", colour, "SHAPE", overriding, "DB_USER", "checkout-api"),
		dataManifest("ConfigMap", "c", "DB_HOST", "orders-db", "SHAPE", "quite round", "DB_PASSWORD", misplaced),
		ct.Pod("checkout-api", containers(ct.Container("app", `echo "$DB_USER at $DB_HOST: $COLOUR, $SHAPE, $DB_PASSWORD."; `+idle,
			"envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}]"))))
	n.Ready("pod/checkout-api")
	a := podAgent(t, n, anyPod, ct.RoleRead, ct.RoleExec)
	contains(t, a.ok("get_logs", on(n, "checkout-api")), "checkout-api at orders-db: [MASKED], [MASKED], [MASKED].")
	contains(t, a.ok("diagnose", on(n, "checkout-api")), "/checkout-api/app")
}
