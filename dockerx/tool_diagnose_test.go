package dockerx_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A project's containers have a prefix of their own, since tests share the engine.
type composeProject struct {
	t      *testing.T
	prefix string
}

func newComposeProject(t *testing.T) composeProject {
	t.Parallel()
	return composeProject{t, enginetest.Name("stack")}
}

func (p composeProject) start(service string, opts enginetest.Options) *enginetest.Container {
	opts.ExactName = p.prefix + "-" + service
	opts.Labels = map[string]string{"com.docker.compose.service": strings.TrimRight(service, "12")}
	return enginetest.Start(p.t, opts)
}

// agent takes more of the security section, in which PREFIX stands for the project's.
func (p composeProject) agent(security string) *agent {
	return newAgent(p.t, strings.ReplaceAll("security:\n  allowed_containers: [PREFIX-*]\n  "+security, "PREFIX", p.prefix))
}

const noise = `seq 3000 | sed 's,.*,GET /health 200 &ms,'; `

func TestDiagnose(t *testing.T) {
	p, secret := newComposeProject(t), testenv.Secret()
	p.start("a-web", enginetest.Options{Script: noise + "echo ready; exec sleep 999"}).WaitForLog("ready")
	p.start("b-api", enginetest.Options{
		Script: `for i in 1 2 3; do echo "ERROR retry $i with $API_KEY failed"; done; ` + noise + "echo ready; exec sleep 999", Env: []string{"API_KEY=" + secret},
	}).WaitForLog("ready")
	p.start("c-job", enginetest.Options{Script: "echo 'set DB_URL first'; exit 3"}).Wait()
	sick := p.start("d-token", enginetest.Options{Healthcheck: `printf "\\033[31mno answer\\033[0m\\nfor password=` + secret + `x"; exit 1`})
	a := p.agent("")
	a.fails("wait_for", args{"container": sick.Name, "until": "healthy", "timeout_seconds": 1}, "timed out after 1s")
	testenv.Eventually(t, "it is unhealthy", func() bool {
		return strings.Contains(a.ok("inspect_container", args{"container": sick.Name}), "unhealthy")
	})

	report := a.ok("diagnose", nil)
	want := `^4 containers, 2 failing. Worst first:
P-c-job - FAILING, exited \w+ ago with code 3 .*
  its log ends:
    set DB_URL first
P-d-token - FAILING, up \w+, unhealthy; .*
  health check failed \d+ times? in a row: no answer for password=\[MASKED\]
P-b-api - up \w+
  3× error, last \w+ ago: ERROR retry \d with \[MASKED\] failed
P-a-web - up \w+; no errors in 3001 log lines
$`
	if !regexp.MustCompile(strings.ReplaceAll(want, "P-", p.prefix+"-")).MatchString(report) {
		t.Error(report)
	}
	for _, in := range []args{{"containers": "c-job"}, {"container": "c-job"}, {"containers": []string{"c-job", p.prefix + "-c-job"}}} {
		contains(t, a.ok("diagnose", in), "1 container, 1 failing")
	}
	contains(t, a.ok("diagnose", args{"container": "b-api", "since": time.Now().Format(time.RFC3339Nano)}), "no errors in 0 log lines")

	summary := a.ok("summarize_logs", nil)
	contains(t, summary, "6000× info in "+p.prefix+"-a-web, "+p.prefix+"-b-api")
	first := regexp.MustCompile(`^.*\n3× error in \S+, .*pattern "(.*)"\n`).FindStringSubmatch(summary)
	if first == nil || strings.Contains(summary, secret) {
		t.Fatal(summary)
	}
	contains(t, a.ok("search_logs", args{"container": "b-api", "pattern": first[1], "tail": "all"}), `"matches_count": 3`)
	contains(t, a.ok("summarize_logs", args{"max_bytes": 550}), "did not fit")
	contains(t, a.ok("get_logs", args{"container": "a-web"}), "Use summarize_logs")
}

func TestDiagnoseObeysTheRulesOfTheSingleTools(t *testing.T) {
	p := newComposeProject(t)
	for _, service := range []string{"nologs", "noinspect", "asked", "hidden"} {
		p.start(service, enginetest.Options{Script: "echo ERROR in " + service + "; exit 3"}).Wait()
	}
	a := p.agent(`rules:
  - {effect: deny, action: container.logs, target: "*-nologs"}
  - {effect: deny, action: container.inspect, target: "*-noinspect"}
  - {effect: ask, action: container.logs, target: "*-asked"}
  - {effect: deny, action: "*", target: "*-hidden"}`)
	for _, tool := range []string{"diagnose", "summarize_logs"} {
		text := a.ok(tool, nil)
		contains(t, text, "ERROR in noinspect", "it needs a human's approval", "hostmcp.yaml:4")
		lacks(t, text, "hidden", "in nologs", "in asked")
		a.refused(tool, args{"container": p.prefix + "-hidden"})
	}
	contains(t, a.ok("diagnose", args{"container": "noinspect"}), "noinspect - Exited (3)", "not seen: state (inspect_container)")
	a.refused("summarize_logs", args{"container": "asked"}, "needs a human's approval")
	a.refused("wait_for", args{"container": "nologs", "until": "log", "pattern": "ERROR"})
	a.refused("wait_for", args{"container": "noinspect", "until": "exited"})
	a.refused("list_processes", args{"container": "noinspect"})

	logsOnly := p.agent("permissions: {inspect: false}")
	contains(t, logsOnly.ok("summarize_logs", nil), "permissions.inspect", "Name them")
	contains(t, logsOnly.ok("diagnose", args{"container": p.prefix + "-asked"}), "1 not inspected", "ERROR in asked")

	nobody := composeProject{t, enginetest.Name("none")}.agent("")
	contains(t, nobody.ok("diagnose", nil), "No container is visible", "security.allowed_containers")
}

// brokenLog fails with an error that quotes a secret.
type brokenLog struct{ minimalRuntime }

func (r *brokenLog) Inspect(ctx context.Context, ref string) (*runtime.Container, error) {
	c, err := r.minimalRuntime.Inspect(ctx, ref)
	if err == nil {
		c.Runtime = r
	}
	return c, err
}

func (r *brokenLog) Logs(context.Context, *runtime.Container, runtime.LogQuery) (runtime.Log, error) {
	return nil, errors.New("the log driver refused token=" + testenv.Secret())
}

func TestAnErrorInAReportIsMaskedEvenIfLogsAreNot(t *testing.T) {
	t.Parallel()
	masker, err := masking.New(masking.Config{SkipLogs: true})
	must(t, err)
	a := setup{policy: allowed, runtime: &brokenLog{minimalRuntime{name: "test-a", state: "running"}}, gate: gate.Options{Masker: masker}}.start(t)
	for _, tool := range []string{"diagnose", "summarize_logs"} {
		contains(t, a.ok(tool, nil), "refused token=[MASKED]")
	}
}

func TestServiceNamesAndSuggestions(t *testing.T) {
	p := newComposeProject(t)
	for _, service := range []string{"api", "worker1", "worker2", "vault", "cache1", "cache2"} {
		p.start(service, enginetest.Options{})
	}
	a := p.agent(`rules:
  - {effect: deny, action: "*", target: ["*-vault", "*-cache2"]}
  - {effect: deny, action: container.stats, target: "PREFIX-api"}`)
	contains(t, a.ok("get_logs", args{"container": "api"}), p.prefix+"-api")
	contains(t, a.ok("get_logs", args{"container": "cache"}), p.prefix+"-cache1")
	for _, tool := range []string{"get_allowed_commands", "get_blocked_paths"} {
		contains(t, a.ok(tool, args{"container": "api"}), p.prefix+"-api")
		lacks(t, a.refused(tool, args{"container": "vault"}), "-vault")
	}
	report := a.ok("diagnose", args{"container": "cache"})
	contains(t, report, p.prefix+"-cache1 - up")
	lacks(t, report, "cache2", "not seen")
	a.refused("get_stats", args{"container": "api"})
	a.refused("get_logs", args{"container": "worker"}, "name one of "+p.prefix+"-worker1, "+p.prefix+"-worker2")
	a.refused("get_logs", args{"container": "apo"}, "Did you mean "+p.prefix+"-api?")
	a.fails("get_logs", args{"container": p.prefix + "-apj"}, "no such container", "Did you mean "+p.prefix+"-api")
	for _, ref := range []string{"vault", "vaul", p.prefix + "-vaul"} {
		result, _ := a.try("get_logs", args{"container": ref})
		lacks(t, result.Text, "-vault")
	}
}

func TestWaitFor(t *testing.T) {
	p, secret := newComposeProject(t), testenv.Secret()
	const script = `echo "run $(date +%s%N) with token=$0"; until [ -e /go ]; do sleep 0.1; done; echo Listening; until [ -e /end ]; do sleep 0.1; done; rm /go /end; exit 4`
	c := p.start("api", enginetest.Options{Command: []string{"sh", "-c", script, secret}, Healthcheck: "test -e /go"})
	plain := p.start("plain", enginetest.Options{})
	a := p.agent("permissions: {lifecycle: true}")
	wait := func(until, pattern string) args { return args{"container": "api", "until": until, "pattern": pattern} }
	briefly := func(in args) args {
		in["timeout_seconds"] = 1
		return in
	}

	contains(t, a.ok("wait_for", wait("running", "")), "is running")
	contains(t, a.ok("wait_for", wait("log", "WITH TOKEN")), "token=[MASKED]")
	a.fails("wait_for", briefly(wait("log", secret[:10])), "timed out")
	a.fails("wait_for", args{"container": plain.Name, "until": "healthy"}, "no health check")
	a.fails("wait_for", wait("log", ""), "pattern is empty")

	hasty := setup{policy: "security: {allowed_containers: [" + c.Name + "]}", gate: gate.Options{Wait: time.Millisecond}}.start(t)
	id := regexp.MustCompile(`exec_\w{22}`).FindString(hasty.ok("wait_for", wait("log", "listening")))
	c.Sh("touch /go")
	testenv.Eventually(t, "the job finds the line", func() bool {
		return strings.Contains(hasty.ok("host_exec_status", args{"execution_id": id}), "Listening")
	})
	contains(t, a.ok("wait_for", wait("healthy", "")), "is healthy")

	time.AfterFunc(300*time.Millisecond, func() { c.Exec("touch", "/end") })
	a.fails("wait_for", wait("log", "never"), "has stopped")
	contains(t, a.ok("wait_for", wait("exited", "")), "code 4")
	a.fails("wait_for", wait("healthy", ""), "will not become healthy", "code 4")

	contains(t, a.ok("start_container", args{"container": "api"}), "wait_for")
	a.fails("wait_for", briefly(wait("log", "listening")), "timed out") // that was the run before
	earlier := wait("log", "listening")
	earlier["since"] = "1h"
	a.ok("wait_for", earlier)
}

func TestListProcesses(t *testing.T) {
	p, secret := newComposeProject(t), testenv.Secret()
	c := p.start("api", enginetest.Options{Command: []string{"sh", "-c", "rm /bin/ps; echo ready; sleep 998; true", "--password", secret}})
	c.WaitForLog("ready")
	a := p.agent("")
	contains(t, a.ok("list_processes", args{"container": "api"}), "PID", "sleep 998", "--password [MASKED]")
	c.Kill()
	contains(t, a.ok("list_processes", args{"container": "api"}), fmt.Sprintf("%s has no processes", c.Name))
}

func TestDiagnoseIsOfferedWhileItCanSeeAnything(t *testing.T) {
	p := newComposeProject(t)
	c := p.start("api", enginetest.Options{Script: "echo ERROR down"})
	c.Wait()
	for _, tool := range []string{"diagnose", "wait_for"} {
		in := args{"container": c.Name}
		if tool == "wait_for" {
			in["until"], in["pattern"] = "log", "down"
		}
		contains(t, p.agent("permissions: {inspect: false}").ok(tool, in), "ERROR down")
		p.agent("permissions: {inspect: false, logs: false}").refused(tool, in, "is disabled by")
	}
}

func TestAWaitReadsTheLastRunWhateverOrderDockerRecordsItIn(t *testing.T) {
	at := func(ms int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(ms) * time.Millisecond) }
	for _, c := range []struct {
		state                string
		finished             time.Time
		earlierLine, ownLine int // the start is recorded at 0
	}{
		{"running", time.Time{}, 0, -5000},
		{"running", at(-400), -390, -50},
		{"running", at(-60_000), -59_990, -3000},
		{"exited", at(200), -5000, -50},
		{"exited", at(-10), -5000, -50},
	} {
		since := dockerx.LogStart(&runtime.Container{State: c.state, StartedAt: at(0).Format(time.RFC3339Nano), Condition: runtime.Condition{FinishedAt: c.finished}})
		if since.After(at(c.ownLine)) || c.earlierLine != 0 && !since.After(at(c.earlierLine)) {
			t.Errorf("%+v: reading starts at %s", c, since.Sub(at(0)))
		}
	}
}
