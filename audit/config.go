package audit

import (
	"fmt"
	"strings"

	"github.com/hostmcp/hostmcp/internal/config/keyerr"
)

// maxKeep bounds the rotated files, which a reader holds open all at once.
const maxKeep = 1000

// Config holds the settings below the key "audit". With only File set, the log
// takes every event but [SecurityPolicy] and is never rotated.
type Config struct {
	// Enabled makes the server keep an audit log.
	Enabled bool `config:"enabled"`
	// File is the path of the log. Rotated files and lock files sit beside it.
	File string `config:"file"`
	// Keep is how many rotated files are kept. With 0 the log is never rotated.
	Keep int `config:"rotation.keep"`
	// MaxBytes is the size at which the log is rotated. With 0, size does not count.
	MaxBytes int64 `config:"rotation.max_bytes"`
	// Whether an HTTP server also rotates the log when it starts, so that a few restarts discard all history.
	SkipRotationOnStart bool `config:"!rotation.on_start"`
	// Whether the starts and ends of calls and jobs are recorded.
	SkipToolCalls bool `config:"!events.tool_calls"`
	// Whether refusals and failed authentication are recorded.
	SkipAccessDenied bool `config:"!events.access_denied"`
	// Whether the starts and ends of client sessions are recorded.
	SkipClientConnections bool `config:"!events.client_connections"`
	// SecurityPolicy records each query and each load of the policy.
	SecurityPolicy bool `config:"events.security_policy"`
}

// DefaultConfig returns the values of keys that a config file leaves out.
func DefaultConfig() Config { return Config{Keep: 3, MaxBytes: 10 << 20} }

// Validate reports the first setting that cannot be used.
func (c Config) Validate() error {
	switch {
	case c.Enabled && c.File == "":
		return keyerr.New("audit.file", " is ", "empty: name the log, for example ~/.hostmcp/audit.log")
	case c.Keep < 0 || c.Keep > maxKeep:
		return keyerr.New("audit.rotation.keep", " is ", "%d: use 0 to %d", c.Keep, maxKeep)
	case c.MaxBytes < 0:
		return keyerr.New("audit.rotation.max_bytes", " is ", "%d: use 0 or more", c.MaxBytes)
	}
	return nil
}

func (c Config) validateForOpen() error {
	if strings.HasPrefix(c.File, "~/") {
		return fmt.Errorf("audit.file is %q: replace ~ with the home directory", c.File)
	}
	c.Enabled = true
	return c.Validate()
}

func (c Config) records(t Type) bool {
	switch t {
	case ToolStart, ToolCall, JobEnd:
		return !c.SkipToolCalls
	case AccessDenied, AuthFailure:
		return !c.SkipAccessDenied
	case ClientConnect, ClientDisconnect:
		return !c.SkipClientConnections
	case SecurityPolicy:
		return c.SecurityPolicy
	default:
		return true
	}
}
