package control

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	protocolVersion = 1
	socketSuffix    = ".sock"
	exchangeTimeout = 5 * time.Second
	maxRequestBytes = 4 << 10
	maxReplyBytes   = 1 << 30
	maxSocketPath   = 100
)

// request answers the question ID, or with no ID asks for the open ones.
type request struct {
	Version int         `json:"v"`
	ID      string      `json:"id,omitempty"`
	Answer  gate.Answer `json:"answer"`
}

type reply struct {
	Version   int             `json:"v"`
	Questions []gate.Question `json:"questions,omitempty"`
	Answered  bool            `json:"answered,omitempty"`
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
