package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	servicesInStack = 6
	maxReportBytes  = 4000
	// noiseBytes is about 4,500 lines, so a fault between two stretches is within the 10,000 that are read.
	noiseBytes = 400_000
)

// An agent counts its calls, and the bytes of text that it gets.
type agent struct {
	b            *testing.B
	client       *servetest.Client
	calls, bytes int
}

// newAgent sees only the containers whose names start with prefix.
func newAgent(b *testing.B, prefix string) *agent {
	config := fmt.Sprintf(`
server: {auth: {enabled: true}}
security: {allowed_containers: [%s*], permissions: {lifecycle: true}, exec_whitelist: {"*": [sh /test.sh]}}`, prefix)
	return &agent{b: b, client: servetest.Start(b, servetest.Options{Config: config, Binary: *binary, Token: true}).Client()}
}

func (a *agent) call(tool string, in args) string {
	a.b.Helper()
	answer, err := a.client.Call(a.b.Context(), tool, in)
	if err != nil || answer.IsError {
		a.b.Fatalf("%s: %v %s", tool, err, answer.Text)
	}
	a.calls, a.bytes = a.calls+1, a.bytes+len(answer.Text)
	return answer.Text
}

func (a *agent) callsRow(work string, limit int) row {
	if a.calls > limit {
		a.b.Errorf("%s took %d calls", work, a.calls)
	}
	return row{work: work, ours: fmt.Sprintf("%d calls, %d bytes", a.calls, a.bytes), target: fmt.Sprintf("at most %d calls", limit), met: a.calls <= limit}
}

// appDir returns a directory that holds noise.log.
func appDir(b *testing.B, noiseBytes int) string {
	dir := b.TempDir()
	must(b, os.Chmod(dir, 0o755))
	file, err := os.Create(filepath.Join(dir, "noise.log"))
	must(b, err)
	must(b, errors.Join(writeNoise(file, noiseBytes), file.Close()))
	return dir
}

// diagnoseFaults plants the faults in stacks of six services, and asks once about each stack.
func diagnoseFaults(b *testing.B) []row {
	for _, program := range []string{"bin/curl", "bin/node", "bin/python3", "sbin/nginx"} {
		if _, err := os.Stat("/usr/" + program); err != nil {
			b.Skipf("needs /usr/%s", program)
		}
	}
	app := appDir(b, noiseBytes)
	if out, err := exec.Command("go", "build", "-trimpath", "-o", app, "./testdata/crash").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	named, largest := 0, 0
	for planted := range slices.Chunk(faults, servicesInStack-len(healthy)) {
		project, services := enginetest.Name("shop"), slices.Concat(planted, healthy)
		var stack []*enginetest.Container
		for _, s := range services {
			stack = append(stack, s.start(b, project, app))
		}
		report := newAgent(b, project).call("diagnose", nil)
		if testing.Verbose() {
			fmt.Println(report)
		}
		for i, s := range services {
			entry := regexp.MustCompile(`(?m)^` + stack[i].Name + ` - (.*\n( .*\n)*)`).FindStringSubmatch(report)
			switch {
			case entry == nil || !s.isDescribedBy(entry[1]):
				b.Errorf("%s is not described rightly in:\n%s", s.name, report)
			case s.cause != nil:
				named++
			}
			stack[i].Remove()
		}
		largest = max(largest, len(report))
	}
	if largest > maxReportBytes {
		b.Errorf("a report has %d bytes", largest)
	}
	return []row{
		{work: "faults named by one `diagnose` of their stack", ours: fmt.Sprintf("%d of %d", named, len(faults)), target: "all", met: named == len(faults)},
		{work: "the largest such report, for six services", ours: fmt.Sprintf("%d bytes", largest), target: "at most 4 KB", met: largest <= maxReportBytes},
	}
}

// isDescribedBy wants every part of a fault's cause, and one line with no alarm for a healthy service.
func (s service) isDescribedBy(entry string) bool {
	if s.cause == nil {
		return regexp.MustCompile(`^up \w+(, healthy)?; no errors in \d{4,} log lines\n$`).MatchString(entry)
	}
	return !slices.ContainsFunc(s.cause, func(part string) bool { return !strings.Contains(entry, part) })
}

// start returns once the engine shows that the service has come up, or failed.
func (s service) start(b *testing.B, project, app string) *enginetest.Container {
	binds := []string{app + ":/app:ro"}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"} {
		if _, err := os.Stat(dir); err == nil {
			binds = append(binds, dir+":"+dir+":ro")
		}
	}
	c := enginetest.Start(b, enginetest.Options{
		ExactName: project + "-" + s.name + "-1", Script: s.script, Command: s.argv, Healthcheck: s.healthcheck, User: s.user,
		Binds: binds, Env: []string{"PATH=/usr/bin:/usr/sbin:/bin", "API_KEY=" + testenv.Secret()}, NoStart: true,
		Customize: func(_ *container.Config, host *container.HostConfig) {
			host.Memory, host.MemorySwap, host.RestartPolicy.Name = s.memoryMiB<<20, s.memoryMiB<<20, s.restart
			host.Tmpfs["/data"] = "size=1m"
		},
	})
	api := enginetest.Client(b)
	if err := api.ContainerStart(b.Context(), c.ID, container.StartOptions{}); s.script != "" {
		must(b, err)
	}
	if strings.Contains(s.script, "ready") {
		c.WaitForLog("ready")
	}
	testenv.Eventually(b, s.name+" to settle", func() bool {
		info, err := api.ContainerInspect(b.Context(), c.ID)
		must(b, err)
		switch {
		case s.restart != "":
			return info.RestartCount >= 3
		case s.healthcheck != "":
			return len(info.State.Health.Log) > 0 && (info.State.Health.Status == container.Healthy) == (s.cause == nil)
		default:
			return strings.Contains(s.script, "ready") || !info.State.Running
		}
	})
	return c
}

func restartAndWait(b *testing.B) []row {
	c := start(b, enginetest.Options{Script: "sleep 5; touch /run/up; " + ready, Healthcheck: "test -e /run/up", Tmpfs: []string{"/run"}})
	c.WaitForLog("ready")
	a := newAgent(b, c.Name)
	a.call("restart_container", args{"container": c.Name})
	a.call("wait_for", args{"container": c.Name, "until": "healthy"})
	c.Sh("test -e /run/up")
	return []row{a.callsRow("restart a service, and wait 5 s until it is healthy", 2)}
}

func followLongRun(b *testing.B) []row {
	const seconds = 70
	c := start(b, enginetest.Options{Files: map[string]string{"/test.sh": fmt.Sprintf("for i in $(seq %d); do echo test $i passed; sleep 1; done; exit 3", seconds)}})
	a := newAgent(b, c.Name)
	output := a.call("exec_command", args{"container": c.Name, "command": "sh /test.sh"})
	job := gate.Snapshot{State: gate.JobRunning}
	_, note, _ := strings.Cut(output, "[Still running: ")
	_, err := fmt.Sscanf(note, "execution_id=%s cursor=%d", &job.ExecutionID, &job.NextCursor)
	must(b, err)
	for job.State == gate.JobRunning || job.More {
		text := a.call("host_exec_status", args{"execution_id": job.ExecutionID, "cursor": job.NextCursor, "until": "end"})
		job = gate.Snapshot{}
		must(b, json.Unmarshal([]byte(text), &job))
		for _, chunk := range job.Chunks {
			output += chunk.Text
		}
	}
	if strings.Count(output, " passed\n") != seconds || job.ExitCode == nil || *job.ExitCode != 3 {
		b.Errorf("the run ended as %+v, with:\n%s", job, output)
	}
	return []row{a.callsRow("follow a 70 s run that prints a line a second", 2)}
}

func summarizeLogs(b *testing.B) []row {
	const rare = "the ledger was rebuilt from a snapshot"
	c := start(b, enginetest.Options{Binds: []string{appDir(b, 50_000_000) + ":/app:ro"}, Script: noise + "echo " + rare + "; " + noise})
	c.Wait()
	server, api := serve(b), enginetest.Client(b)
	timing := compare("`summarize_logs` over 100 MB", 3, 1.3,
		calling(b, server.Client(), "summarize_logs", args{"container": c.Name}, rare),
		func() { must(b, engineLogs(api, c.Name, "all")) })
	_, peak := server.ResidentBytes()
	return []row{timing, memoryRow("peak memory in that summary", peak, 64)}
}
