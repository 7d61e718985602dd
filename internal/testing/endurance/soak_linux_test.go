package endurance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const (
	soakClients    = 50
	soakContainers = 3
	soakLines      = 100
	// One call in disturbOneIn is cancelled, and one is hung up on.
	disturbOneIn = 25
	// firstSerial keeps the numbers of calls at seven digits, and valid as max_bytes.
	firstSerial = 1_000_000

	soakConfig = `
server: {auth: {enabled: true}, max_calls_per_second: 100000}
security:
  allowed_containers: [soak-*]
  exec_whitelist: {"*": ["echo *", "sleep *"]}
  blocked_paths: {manual: {"*": ["*.key"]}}
host_access:
  host_tools: {enabled: true}
  host_commands: {enabled: true, whitelist: {echo: ["*"]}}
  logs: {enabled: true, allow: [%s]}`
)

// soak is a server, what it serves, and the calls that have been made.
type soak struct {
	t          *testing.T
	server     *servetest.Server
	containers []*enginetest.Container
	secret     string
	hostLog    string
	serial     atomic.Int64

	mu                  sync.Mutex
	answered, abandoned map[string]int // by callKey
	cancelled           int
}

// question is a call, and the text that only its right answer has.
type question struct {
	tool    string
	in      args
	want    string
	isError bool
}

// ask makes up a call. Where the tool has a place for it, the call carries its
// serial number, by which it is found in the audit log.
func (s *soak) ask(random *rand.Rand, serial int64) question {
	name, line := s.containers[random.IntN(soakContainers)].Name, 1+random.IntN(soakLines)
	echo := fmt.Sprintf("echo %d-$", serial)
	echoed := fmt.Sprintf("%d-$\n", serial)
	switch n := random.IntN(100); {
	case n < 25:
		return question{"get_logs", args{"container": name, "tail": line, "max_bytes": serial}, fmt.Sprintf("Z %s line %d is [MASKED]\n", name, soakLines+1-line), false}
	case n < 35:
		return question{"search_logs", args{"container": name, "pattern": fmt.Sprintf("line %d is", line), "max_bytes": serial}, fmt.Sprintf(`Z %s line %d is [MASKED]"`, name, line), false}
	case n < 55:
		return question{"read_file", args{"container": name, "path": "/app/notes", "offset": line, "max_lines": 1, "max_bytes": serial}, fmt.Sprintf("\n\n%s note %d\n", name, line), false}
	case n < 62:
		return question{"list_files", args{"container": name, "path": "/app"}, " " + name + ".txt\n", false}
	case n < 72:
		return question{"inspect_container", args{"container": name, "max_bytes": serial}, `"/` + name + `"`, false}
	case n < 75:
		return question{"list_containers", args{"max_bytes": serial}, name, false}
	case n < 80:
		return question{"get_stats", args{"container": name}, name, false}
	case n < 85:
		return question{"read_file", args{"container": name, "path": "/app/current", "max_bytes": serial}, "Access Blocked", true}
	case n < 89:
		return question{"exec_command", args{"container": name, "command": fmt.Sprint("rm ", serial)}, "Hint:", true}
	case n < 93:
		return question{"log_tail", args{"path": s.hostLog, "lines": line}, fmt.Sprintf(`"host line %d"`, soakLines+1-line), false}
	case n < 95:
		return question{"exec_host_command", args{"command": echo}, echoed, false}
	case n < 97:
		return question{"run_host_tool", args{"name": "echo.sh", "args": []string{fmt.Sprint(serial)}}, echoed, false}
	case n < 98:
		return question{"ssh_exec", args{"host": "box", "command": fmt.Sprintf("echo %d", serial)}, fmt.Sprint(serial, `\n`), false}
	default:
		return question{"exec_command", args{"container": name, "command": echo}, "Output:\n" + echoed, false}
	}
}

var serialNumber = regexp.MustCompile(`[ :"[][12]\d{6}\b`)

// callKey is the same for a call's arguments as sent and as recorded.
func callKey(tool, arguments string) string {
	return tool + " " + strings.TrimLeft(serialNumber.FindString(arguments), ` :"[`)
}

// client makes calls until the last serial number has been taken.
func (s *soak) client(seed uint64, transport servetest.Transport, last int64) {
	random := rand.New(rand.NewPCG(seed, uint64(last)))
	for !s.t.Failed() && s.serial.Load() < last {
		c, err := s.server.Connect(transport)
		if err != nil {
			s.t.Error(err)
			return
		}
		for connected := true; connected && !s.t.Failed(); {
			serial := s.serial.Add(1)
			if serial > last {
				s.serial.Add(-1)
				break
			}
			connected = s.call(c, s.ask(random, serial), random)
		}
		c.Close()
	}
}

// call makes one call, perhaps disturbs it, and judges the answer.
func (s *soak) call(c *servetest.Client, q question, random *rand.Rand) (connected bool) {
	ctx, hangUp := context.WithTimeout(context.Background(), patience)
	defer hangUp()
	// Delays from 0.1 ms to 0.2 s land in each stage of a call, quick or slow.
	delay := 100 * time.Microsecond << random.IntN(12)
	var cancels, hangsUp bool
	switch random.IntN(disturbOneIn) {
	case 0:
		cancels = true
		defer after(delay, c.Canceller())()
	case 1:
		hangsUp = true
		defer after(delay, hangUp)()
	}
	answer, err := c.Call(ctx, q.tool, q.in)

	s.mu.Lock()
	defer s.mu.Unlock()
	key := callKey(q.tool, fmt.Sprint(q.in))
	if err != nil && (hangsUp && ctx.Err() != nil || cancels && strings.Contains(err.Error(), "cancel")) {
		s.abandoned[key]++ // it may not have arrived
		return false
	}
	s.answered[key]++
	switch {
	case err != nil, strings.Contains(answer.Text, s.secret):
	case cancels && answer.IsError && strings.Contains(answer.Text, "cancel"):
		s.cancelled++
		return true
	case answer.IsError == q.isError && strings.Contains(answer.Text, q.want):
		return !hangsUp
	}
	s.t.Errorf("%s %v (cancelled: %t) should give %q, and gave %v, %+.600v", q.tool, q.in, cancels, q.want, err, answer)
	return false
}

// after runs f later. The function that it returns prevents that, or waits for it.
func after(delay time.Duration, f func()) (settle func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(delay, func() { f(); close(done) })
	return func() {
		if !timer.Stop() {
			<-done
		}
	}
}

func (s *soak) run(calls int64) {
	last := s.serial.Load() + calls
	var clients sync.WaitGroup
	for i := range uint64(soakClients) {
		transport := servetest.Streamable
		if i%5 == 0 {
			transport = servetest.SSE
		}
		clients.Go(func() { s.client(i, transport, last) })
	}
	clients.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}
}

func TestManyMixedCalls(t *testing.T) {
	t.Parallel()
	s := &soak{t: t, secret: testenv.Secret(), hostLog: filepath.Join(t.TempDir(), "app.log"), answered: map[string]int{}, abandoned: map[string]int{}}
	s.serial.Store(firstSerial)
	must(t, os.WriteFile(s.hostLog, []byte(numbered("host line %d\n", soakLines)), 0o600))
	for range soakContainers {
		name := enginetest.Name("soak")
		c := enginetest.Start(t, enginetest.Options{
			ExactName: name, Env: []string{"API_KEY=" + s.secret}, Links: map[string]string{"/app/current": "server.key"},
			Files:  map[string]string{"/app/notes": numbered(name+" note %d\n", soakLines), "/app/" + name + ".txt": "", "/app/server.key": s.secret},
			Script: fmt.Sprintf(`for i in $(seq %d); do echo "%s line $i is $API_KEY"; done; exec sleep 9999`, soakLines, name),
		})
		c.WaitForLog(fmt.Sprint("line ", soakLines))
		s.containers = append(s.containers, c)
	}
	ssh, _, link := sshConfig(t)
	s.server = servetest.Start(t, servetest.Options{
		Config: fmt.Sprintf(soakConfig, s.hostLog) + ssh, Token: true, Scripts: map[string]string{"echo.sh": "# Echoes\necho \"$1-$\"\n"},
	})

	before, began, calls := s.server.Usage(), time.Now(), size[int64](1500, 100_000)
	s.run(calls)
	took := time.Since(began)
	link.Cut() // an idle SSH connection is kept for longer than this run
	after := s.settle(before)
	_, peak := s.server.ResidentBytes()
	events := records(t, s.server)
	s.checkRecords(events)
	t.Logf("%d calls in %s: %d cancelled in time, %d abandoned, %d audit records; at most %d MiB resident\nbefore: %+v\nafter:  %+v",
		calls, took.Round(time.Second), s.cancelled, sum(s.abandoned), len(events), peak>>20, before, after)
}

// settle waits until the server holds no more than it did before. What is kept
// for reuse expires in a minute, which only the full form waits for: the short
// one allows for the most that can be kept.
func (s *soak) settle(before servetest.Usage) servetest.Usage {
	const keptConnections = 64 + soakContainers*(4+1) // idle ones, and each container's shells and stats
	kept, heapSlack := size(keptConnections, 0), size[int64](12<<20, 2<<20)
	for deadline := time.Now().Add(size(patience, 3*patience)); ; time.Sleep(200 * time.Millisecond) {
		now := s.server.Usage()
		if now.Goroutines <= before.Goroutines+2*kept+size(2*soakContainers, 0) && now.Descriptors <= before.Descriptors+kept && now.LiveHeap <= before.LiveHeap+heapSlack {
			break
		} else if time.Now().After(deadline) {
			s.t.Fatalf("began with %+v, and is left with %+v\n%s", before, now, s.server.Probe("/goroutines"))
		}
	}
	for _, c := range s.containers {
		if *full {
			testenv.Eventually(s.t, "only the main process to be left in "+c.Name, func() bool { return len(c.Processes()) == 1 })
		}
	}
	return s.server.Usage()
}

// checkRecords wants one record for each answer, and at most one for an abandoned call.
func (s *soak) checkRecords(events []audit.Event) {
	recorded := map[string]int{}
	for _, e := range events {
		if endsCall(e) {
			recorded[callKey(e.Tool, string(e.Details.Arguments))]++
		}
	}
	for _, keys := range []map[string]int{s.answered, recorded} {
		for key := range keys {
			if n := recorded[key]; n < s.answered[key] || n > s.answered[key]+s.abandoned[key] {
				s.t.Fatalf("%q was answered %d times and abandoned %d times, but has %d records", key, s.answered[key], s.abandoned[key], n)
			}
		}
	}
	if s.cancelled == 0 || len(s.abandoned) == 0 {
		s.t.Error("no call was disturbed in time")
	}
}

func sum(counts map[string]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
