package dockerx_test

import (
	"strings"
	"testing"
	"time"

	ct "github.com/hostmcp/hostmcp/internal/testing/clustertest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestPodFaults(t *testing.T) {
	t.Parallel()
	const scratch = "volumes: [{name: v, emptyDir: {}}], "
	secret := testenv.Secret()
	app := func(script string, fields ...string) string {
		return containers(ct.Container("app", script, fields...))
	}
	// onlyOnce runs a script in the first run, and idles in the next.
	onlyOnce := func(script string, fields ...string) string {
		return scratch + app("if mkdir /v/ran 2>/dev/null; then "+script+"; fi; "+idle, append(fields, "volumeMounts: [{name: v, mountPath: /v}]")...)
	}
	faults := map[string]struct {
		spec string
		want []string
	}{
		"crash":     {app("echo FATAL no database; exit 3"), []string{"FAILING", "CrashLoopBackOff", "code 3", "no database"}},
		"recovered": {onlyOnce("echo FATAL lost the lock; exit 4"), []string{"up ", "code 4", "previous run", "lost the lock"}},
		"oom":       {"restartPolicy: Never, " + app("sleep 1; exec tail /dev/zero", "resources: {limits: {memory: 32Mi}}"), []string{"FAILING", "OOM-killed", "limit 32 MiB"}},
		// The node has no network, so the pull goes no further than its own loopback.
		"image":  {`containers: [{name: app, image: "localhost:1/none:test"}]`, []string{"FAILING", "ImagePull", "localhost:1/none"}},
		"large":  {app("", "resources: {requests: {cpu: 9999}}"), []string{"FAILING", "Unschedulable", "Insufficient cpu"}},
		"config": {app("", "envFrom: [{configMapRef: {name: settings}}]"), []string{"FAILING", "CreateContainerConfigError", `"settings" not found`}},
		"volume": {"volumes: [{name: v, secret: {secretName: certs}}], " + app("", "volumeMounts: [{name: v, mountPath: /v}]"), []string{"FAILING", "FailedMount", `"certs" not found`}},
		"unready": {
			app("", "env: [{name: API_KEY, value: "+secret+"}]", `readinessProbe: {periodSeconds: 2, timeoutSeconds: 20, failureThreshold: 1, exec: {command: [sh, -c, "echo no queue for $API_KEY; false"]}}`),
			[]string{"FAILING", "unhealthy", "Readiness probe failed", "no queue for [MASKED]"},
		},
		"dead": {app("", `livenessProbe: {periodSeconds: 2, timeoutSeconds: 20, failureThreshold: 1, exec: {command: [sh, -c, "echo deadlock; false"]}}`), []string{"restart", "Liveness probe failed", "deadlock"}},
		"init": {"initContainers: [" + ct.Container("migrate", "exit 1") + "], " + app(""), []string{"FAILING", "init container"}},
		"fine": {app("echo serving; " + idle), []string{"0 failing", "no errors in 1 log line"}},
	}
	var manifests []string
	for name, fault := range faults {
		manifests = append(manifests, ct.Pod(name, fault.spec))
	}
	n := ct.New(t, manifests...)
	a := podAgent(t, n, anyPod, ct.RoleRead)

	deadline := time.Now().Add(3 * time.Minute)
	for name, fault := range faults {
		var report string
		for missing := true; missing && time.Now().Before(deadline) || report == ""; time.Sleep(300 * time.Millisecond) {
			report, missing = a.ok("diagnose", on(n, name)), false
			for _, part := range fault.want {
				missing = missing || !strings.Contains(report, part)
			}
			lacks(t, report, secret)
		}
		contains(t, report, fault.want...)
	}
	all := a.ok("diagnose", nil)
	t.Log(all)
	if strings.Index(all, "/fine/") < strings.LastIndex(all, "FAILING") {
		t.Errorf("the worst are not first: %s", all)
	}
	lacks(t, a.ok("diagnose", on(n, "large")), "not seen")
	a.fails("wait_for", on(n, "large", "until", "running", "timeout_seconds", 1), "timed out", "Insufficient cpu")
	a.fails("wait_for", on(n, "oom", "until", "running"), "will not become running", "OOM-killed")

	// Each part needs the permission of the tool that shows it.
	noLogs := podAgent(t, n, "security: {allowed_containers: [k/*], permissions: {logs: false}}", ct.RoleRead)
	lacks(t, noLogs.ok("diagnose", on(n, "recovered")), "lost the lock")
	noState := podAgent(t, n, "security: {allowed_containers: [k/*], permissions: {inspect: false}}", ct.RoleRead)
	lacks(t, noState.ok("diagnose", on(n, "unready")), "no queue")
}

func TestPodWaits(t *testing.T) {
	t.Parallel()
	spec := func(script string) string {
		return containers(ct.Container("app", script+"; "+idle, "readinessProbe: {periodSeconds: 1, timeoutSeconds: 20, exec: {command: [test, -e, /tmp/ready]}}"))
	}
	const starts = "touch /tmp/ready; echo listening on $HOSTNAME"
	n := ct.New(t, ct.Workload("Deployment", "api", 1, spec(starts)), ct.Workload("Deployment", "stuck", 1, spec("true")))
	a := podAgent(t, n, anyPod, ct.RoleRead, ct.RoleRestart)
	n.Ready("deployment/api")
	old := n.Pods("api")[0]
	contains(t, a.ok("wait_for", on(n, "api", "until", "healthy")), old, "is healthy")

	// These waits begin on a pod that will never satisfy them.
	begin := func(in args) *gate.Snapshot {
		job := new(gate.Snapshot)
		in["stream"] = true
		a.json("wait_for", in, job)
		return job
	}
	a.ok("wait_for", on(n, "stuck", "until", "running"))
	first := n.Pods("stuck")[0]
	healthy, logged := begin(on(n, "stuck", "until", "healthy")), begin(on(n, "stuck", "until", "log", "pattern", "listening"))
	byPod, exited := begin(on(n, first, "until", "healthy")), begin(on(n, "stuck", "until", "exited"))
	n.Apply(ct.Workload("Deployment", "stuck", 1, spec(starts)))

	a.ok("restart_container", on(n, "api"))
	lacks(t, a.ok("wait_for", on(n, "api", "until", "healthy")), old)
	lacks(t, a.ok("wait_for", on(n, "api", "until", "log", "pattern", "listening")), old)

	for job, want := range map[*gate.Snapshot]string{healthy: "is healthy", logged: "listening on stuck-"} {
		answer := a.drain(job, "")
		contains(t, answer+show(job), want)
		lacks(t, answer, first)
	}
	contains(t, a.drain(exited, ""), first, "exited")
	contains(t, a.drain(byPod, ""), first, "has been removed")
}
