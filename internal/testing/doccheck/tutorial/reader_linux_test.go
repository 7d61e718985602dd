package tutorial

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/doccheck"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// sampleApproval is the approval ID that the pages show.
const sampleApproval = "a4ecblkt"

var (
	fileComment = regexp.MustCompile(`\A# (\S+\.\w+)\n`)
	approvalID  = regexp.MustCompile(`Waiting for a human to approve (\w+)`)
	failure     = regexp.MustCompile(`\AError:|"outcome": "refused"`)
	// varying matches what differs between two runs, or with the width of a column.
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b[0-9a-f]{12,64}\b|hostmcp \S+ is serving|open for \w+|\d+[sm] ago|up \d+[sm]|(Less than a|About a|\d+) (second|minute)s?|-{2,}( -{2,})+`)
)

// A reader follows a page. It has a home directory, a port and container names
// of its own, and starts in the clone.
type reader struct {
	t        *testing.T
	home     string
	env      []string
	names    []string // pairs: what the page says, and what stands for it here
	approval string
	running  *process
}

// A step is a command, and the output that the page shows for it.
type step struct {
	command, output string
	keepsRunning    bool
}

func newReader(t *testing.T) *reader {
	image := enginetest.ImageName(t, enginetest.Busybox)
	if _, err := exec.LookPath("make"); err != nil {
		testenv.Skip(t, "needs make")
	}
	r := &reader{t: t, home: testenv.ShortDir(t), approval: sampleApproval}
	r.names = []string{"/home/you", r.home, "shop", enginetest.Name("shop"), "busybox", image, "18080", freePort(t)}
	r.env = []string{"HOME=" + r.home, "PATH=" + os.Getenv("PATH"), "DOCKER_HOST=" + enginetest.Host(t), "GOFLAGS=-buildvcs=false", "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY"} {
		value, err := exec.Command("go", "env", name).Output()
		r.must(err)
		r.env = append(r.env, name+"="+strings.TrimSpace(string(value)))
	}
	r.must(os.WriteFile(filepath.Join(r.home, ".shell-state"), nil, 0o600))
	return r
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// needCompose makes "docker compose" work where Compose is a separate program, as in Debian 12.
func (r *reader) needCompose() {
	if r.start("docker compose version").wait() == nil {
		return
	}
	if _, err := exec.LookPath("docker-compose"); err != nil {
		testenv.Skip(r.t, "needs Docker Compose")
	}
	r.run("the setup", step{command: `docker() { if [ "$1" = compose ]; then docker-compose "${@:2}"; else command docker "$@"; fi; }`})
}

// localize replaces the page's names with the reader's own.
func (r *reader) localize(text string) string {
	return strings.ReplaceAll(strings.NewReplacer(r.names...).Replace(text), sampleApproval, r.approval)
}

func (r *reader) follow(page doccheck.Page) {
	checked := 0
	for _, block := range page.Blocks {
		where := fmt.Sprintf("%s:%d", page.Path, block.Line)
		switch file := fileComment.FindStringSubmatch(block.Text); {
		case file != nil:
			save := r.command(`cat >"$1"`, file[1])
			save.Stdin = strings.NewReader(r.localize(block.Text))
			r.must(save.Run())
		case block.Language == "console finished":
			r.check(where, r.running, "...\n"+block.Text)
		case block.Language == "console" || block.Language == "console running":
			steps := stepsIn(block.Text)
			steps[len(steps)-1].keepsRunning = block.Language == "console running"
			for _, s := range steps {
				r.run(where, s)
				checked++
			}
		case strings.HasPrefix(block.Language, "console"):
			r.t.Fatalf("%s: unknown kind of block %q", where, block.Language)
		}
	}
	if checked == 0 {
		r.t.Fatalf("%s has no commands", page.Path)
	}
}

func stepsIn(text string) (steps []step) {
	for line := range strings.Lines(text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			steps = append(steps, step{command: strings.TrimSpace(command)})
		} else {
			steps[len(steps)-1].output += line
		}
	}
	return steps
}

func (r *reader) run(where string, s step) {
	if !s.keepsRunning {
		r.check(where, r.start(s.command), s.output)
		return
	}
	r.running = r.start("exec " + s.command)
	for deadline := time.Now().Add(time.Minute); !r.shows(s.output, r.running.output()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s: %s printed\n%s\nbut the page shows\n%s", where, s.command, r.running.output(), r.localize(s.output))
		}
	}
}

// check waits for a command to exit, and compares the result with the page.
func (r *reader) check(where string, p *process, want string) {
	err := p.wait()
	if mustFail := failure.MatchString(want); mustFail != (err != nil) {
		r.t.Fatalf("%s: %s: error is %v, with the output\n%s", where, p.text, err, p.output())
	}
	if want != "" && !r.shows(want, p.output()) {
		r.t.Errorf("%s: %s printed\n%s\nbut the page shows\n%s", where, p.text, p.output(), r.localize(want))
	}
}

// shows reports whether the page shows this output. It also remembers an
// approval's ID, which the reader would copy into a later command.
func (r *reader) shows(page, output string) bool {
	if id := approvalID.FindStringSubmatch(output); id != nil {
		r.approval = id[1]
	}
	return matches(r.localize(page), output)
}

func matches(page, output string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(normalize(page)), `\.\.\.`+"\n", `(.*\n)*`)
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(normalize(output))
}

func normalize(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(varying.ReplaceAllString(strings.Join(strings.Fields(line), " "), "_") + "\n")
	}
	return lines.String()
}

// command returns a shell that runs text. The directory, exported variables and
// functions carry over from one shell to the next.
func (r *reader) command(text string, args ...string) *exec.Cmd {
	const prelude = `set -o pipefail; . ~/.shell-state
trap '{ declare -x; declare -f; printf "cd %q\n" "$PWD"; } >~/.shell-state.$$; mv ~/.shell-state.$$ ~/.shell-state' EXIT
`
	cmd := exec.Command("bash", append([]string{"-c", prelude + text, "bash"}, args...)...)
	cmd.Dir, cmd.Env = doccheck.Root(), r.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	return cmd
}

// A process is a command that has been started.
type process struct {
	text, log string
	cmd       *exec.Cmd
	done      chan struct{}
	err       error
}

// start runs a line from a page. If it is still running when the test ends, it is stopped.
func (r *reader) start(text string) *process {
	log, err := os.CreateTemp(r.home, ".output")
	r.must(err)
	defer log.Close()
	p := &process{text: text, log: log.Name(), cmd: r.command(r.localize(text)), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	r.must(p.cmd.Start())
	go func() {
		p.err = p.cmd.Wait()
		close(p.done)
	}()
	r.t.Cleanup(func() {
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails if it has exited
		_ = p.wait()
	})
	return p
}

// wait allows time for "make install" with an empty build cache.
func (p *process) wait() error {
	defer time.AfterFunc(10*time.Minute, func() { _ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) }).Stop()
	<-p.done
	return p.err
}

func (p *process) output() string {
	text, _ := os.ReadFile(p.log) // a missing log shows as missing output
	return string(text)
}

func (r *reader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
