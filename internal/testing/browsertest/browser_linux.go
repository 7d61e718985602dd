package browsertest

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const replyTimeout = time.Minute

// Browser is one Chromium with an empty profile. It can reach only loopback.
type Browser struct {
	mu       sync.Mutex
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	faults   map[string][]string // by session
}

// Start starts a browser, and stops it when the test ends.
func Start(t testing.TB) *Browser {
	t.Helper()
	if _, err := exec.LookPath("chromium"); err != nil {
		testenv.Skip(t, "needs chromium on PATH")
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	defer theirReplies.Close()

	home := testenv.ShortDir(t)
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+home,
		"--no-sandbox", // which root cannot have; it loads only our own page
		"--no-first-run", "--disable-gpu", "--disable-dev-shm-usage", "--disable-extensions", "--lang=en-US",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _ = cmd.Wait(), commands.Close(), replies.Close()
	})
	return &Browser{commands: commands, replies: replies, reader: bufio.NewReader(replies), faults: map[string][]string{}}
}

// params are a command's parameters.
type params map[string]any

type message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

// exchange sends a command and returns its reply. It notes the faults that pages report meanwhile.
func (b *Browser) exchange(t testing.TB, session, method string, p params) message {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastID++
	encoded, err := json.Marshal(p)
	must(t, err)
	command, err := json.Marshal(message{ID: b.lastID, Session: session, Method: method, Params: encoded})
	must(t, err)
	_, err = b.commands.Write(append(command, 0))
	must(t, err)
	must(t, b.replies.SetReadDeadline(time.Now().Add(replyTimeout)))
	for {
		data, err := b.reader.ReadBytes(0)
		if err != nil {
			t.Fatalf("chromium did not answer %s: %v", method, err)
		}
		var m message
		must(t, json.Unmarshal(data[:len(data)-1], &m))
		if m.ID == b.lastID {
			return m
		}
		if isFault(m) {
			b.faults[m.Session] = append(b.faults[m.Session], string(m.Params))
		}
	}
}

// isFault reports an uncaught exception, or a breach of the page's content policy.
func isFault(event message) bool {
	var logged struct{ Entry struct{ Source string } }
	_ = json.Unmarshal(event.Params, &logged) // other events have other shapes
	return event.Method == "Runtime.exceptionThrown" || logged.Entry.Source == "security"
}

func (b *Browser) takeFaults(session string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.faults, session)
	return b.faults[session]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
