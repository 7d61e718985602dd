// Package audit records what an agent asked for and what the outcome was.
//
// Start with [Open], which returns a [File]: a log of JSON lines in which each
// line holds the hash of the one before. [Verify] checks that chain, and [Read]
// and [Follow] return its records. To send events elsewhere, implement [Sink].
//
// The package stores what it is given. Mask secrets first, as the gate does.
package audit

import (
	"context"
	"encoding/json"
	"time"
)

// A Sink stores events.
type Sink interface {
	// Record stores one event, and may be called concurrently. A nil error
	// means that the event will outlive the process, or that the sink is set
	// to ignore its type. After an error the caller must assume that nothing
	// was stored: the gate then refuses to run anything that changes state.
	Record(context.Context, Event) error
}

// Type says what an [Event] is about.
type Type string

// The types of event.
const (
	ToolStart        Type = "tool_start"        // a call is about to change state or run a command
	ToolCall         Type = "tool_call"         // a call ended
	AccessDenied     Type = "access_denied"     // a call was refused
	JobEnd           Type = "job_end"           // a command that outlived its call ended
	Approval         Type = "approval"          // a human answered a request
	GrantRevoked     Type = "grant_revoked"     // a human withdrew an approval
	AuthFailure      Type = "auth_failure"      // a request had no valid token
	ClientConnect    Type = "client_connect"    // a client began a session
	ClientDisconnect Type = "client_disconnect" // a session ended
	SecurityPolicy   Type = "security_policy"   // the policy was queried or loaded
	ProtectedFile    Type = "protected_file"    // a confined command created a file that decides policy, or that the host runs
	LogRotated       Type = "log_rotated"       // a [File] began a new file; only it writes these
)

// Result says how the subject of an [Event] ended.
type Result string

// The results. An event that marks a beginning has none.
const (
	Success Result = "success"
	Denied  Result = "denied"
	Failed  Result = "error"
)

// An Event is one thing that happened. Only Type is required. As JSON it has
// the names that a [File] uses, but its duration is in nanoseconds.
type Event struct {
	Time      time.Time     `json:"time,omitzero"` // zero means now
	Type      Type          `json:"event_type"`
	Tool      string        `json:"tool,omitempty"`
	Container string        `json:"container,omitempty"`
	Target    string        `json:"target,omitempty"` // what was acted on, if not a container: a host, script or program
	Result    Result        `json:"result,omitempty"`
	Project   string        `json:"project,omitempty"`     // the absolute path of the recording server's workspace
	Caller    string        `json:"caller,omitempty"`      // who asked, as authenticated
	Client    string        `json:"client_name,omitempty"` // the name the client gave itself; proves nothing
	Session   string        `json:"session_id,omitempty"`
	CallID    string        `json:"call_id,omitempty"` // shared by all the events of one call
	Duration  time.Duration `json:"duration_ns,omitempty"`
	Error     string        `json:"error,omitempty"` // the cause of a failure, or the reason for a refusal
	Details   Details       `json:"details,omitzero"`
}

// Details holds the parts of an [Event] that depend on the tool.
type Details struct {
	Arguments   json.RawMessage   `json:"arguments,omitempty"` // the call's arguments
	Command     string            `json:"command,omitempty"`   // the command as judged and run
	Path        string            `json:"path,omitempty"`
	Instance    string            `json:"instance,omitempty"` // the pod's container that the event's Container stood for
	Actions     []string          `json:"actions,omitempty"`  // the policy actions that the call needed
	Request     json.RawMessage   `json:"request,omitempty"`  // the policy.Request that was refused or asked about, whole or not at all
	Rule        string            `json:"rule,omitempty"`     // the rule that decided
	ExecutionID string            `json:"execution_id,omitempty"`
	Confined    bool              `json:"confined,omitempty"` // the kernel confined the command
	ApprovalID  string            `json:"approval_id,omitempty"`
	State       string            `json:"state,omitempty"` // how a job or an approval ended
	ExitCode    *int              `json:"exit_code,omitempty"`
	StdoutBytes int64             `json:"stdout_bytes,omitempty"`
	StderrBytes int64             `json:"stderr_bytes,omitempty"`
	Notes       map[string]string `json:"notes,omitempty"` // anything else
}
