package control

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	protocolVersion = 1
	socketSuffix    = ".sock"
	labelSuffix     = ".json" // after a socket's name: a reply with only the server's project and PID
	exchangeTimeout = 5 * time.Second
	maxExchanges    = 16
	maxRequestBytes = 16 << 10
	maxReplyBytes   = 1 << 30
	maxSocketPath   = 100
	// maxReasonBytes is the gate's own limit, at which it would cut the text.
	maxReasonBytes = 2000
	// MaxGrant is the gate's own limit, which it would apply in silence.
	MaxGrant = 24 * time.Hour
)

// The errors for an ID that no server holds.
var (
	ErrNotPending = errors.New("no such approval is pending")
	ErrNoGrant    = errors.New("no such grant is in force")
	ErrNoJob      = errors.New("no such job is running")
	ErrChanged    = errors.New("that change is gone, or is no longer as it was shown: review it again")
)

// ErrOutdated is matched by the error for what an [Info.Outdated] server cannot do.
var ErrOutdated = errors.New("a running server is older than this command: restart it")

// Info says which server a desk belongs to.
type Info struct {
	// Project is the server's workspace, and is empty if it has none.
	Project string `json:"project,omitempty"`
	// Config is the path of its config, whether or not there is such a file.
	Config string `json:"config,omitempty"`
	// AuditFile is empty if audit is off.
	AuditFile string `json:"audit_file,omitempty"`
	// Address is the URL of the server's first MCP endpoint, and is empty for stdio.
	Address string `json:"address,omitempty"`
	// Socket is the path of the Unix socket that it serves MCP on too, if any.
	Socket string `json:"socket,omitempty"`
	PID    int    `json:"pid,omitempty"`
}

// Outdated reports whether the server is of a release that only lists questions and takes a plain answer.
func (i Info) Outdated() bool { return i.PID == 0 }

// Status is a server at one moment.
type Status struct {
	Info
	Questions []gate.Question `json:"questions,omitempty"`
	Grants    []gate.Grant    `json:"grants,omitempty"`
	Jobs      []gate.JobInfo  `json:"jobs,omitempty"`
}

// indexOf returns the place of a question in Questions, or -1.
func (s Status) indexOf(id string) int {
	return slices.IndexFunc(s.Questions, func(q gate.Question) bool { return q.ID == id })
}

// A request does one thing, chosen by the first field that is set. With none it
// asks for the status. A server ignores fields that are newer than it is, so
// its questions can still be answered after an upgrade.
type request struct {
	Version int `json:"v"`
	// ID is the question that gets Answer. Answer.By names the person in every request.
	ID          string      `json:"id,omitempty"`
	Answer      gate.Answer `json:"answer"`
	RevokeGrant string      `json:"revoke_grant,omitempty"`
	CancelJob   string      `json:"cancel_job,omitempty"`
	Accept      string      `json:"accept,omitempty"`
	Always      string      `json:"always,omitempty"`
	Changes     bool        `json:"changes,omitempty"`
}

type reply struct {
	Version int `json:"v"`
	Status
	Changes []Change `json:"changes,omitempty"`
	// Held says that this server holds the ID in the request. It has done as asked, unless Error is set.
	Held  bool   `json:"answered,omitempty"`
	Error string `json:"error,omitempty"`

	socket string // where it came from
}

// result returns the error that a request about an ID met, or absent if the server does not hold that ID.
func (r reply) result(absent error) error {
	switch {
	case !r.Held:
		return absent
	case r.Error != "":
		return errors.New(r.Error)
	}
	return nil
}

func checkAnswer(answer gate.Answer) error {
	if len(answer.Reason) > maxReasonBytes {
		return fmt.Errorf("the reason has %d bytes: shorten it to %d", len(answer.Reason), maxReasonBytes)
	}
	if answer.For > MaxGrant {
		return fmt.Errorf("a grant can last at most 24h, not %s", answer.For)
	}
	return nil
}

// withAddress calls use with a name for the socket at path. On Linux, a path
// too long for a socket address is reached through its open directory.
func withAddress(path string, use func(address string) error) error {
	if len(path) <= maxSocketPath || runtime.GOOS != "linux" {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use("/proc/self/fd/" + strconv.Itoa(int(dir.Fd())) + "/" + filepath.Base(path))
}
