// Package hostreply lays out the text with which host commands and scripts answer.
package hostreply

import (
	"fmt"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// Status is the line that says how a job ended. Only a job that ran to its own
// end has an exit code.
func Status(out gate.JobOutput) string {
	if out.State != gate.JobCompleted {
		return "Status: " + string(out.State)
	}
	return fmt.Sprintf("Exit Code: %d", out.ExitCode)
}

// Body is a job's standard output, then its standard error and a failing exit code.
func Body(out gate.JobOutput) string {
	body := out.Stdout + StderrLabel(out.Stdout != "", out.Stderr != "") + out.Stderr
	if out.State == gate.JobCompleted {
		body += ExitLabel(out.ExitCode)
	}
	return body
}

// StderrLabel is what stands between the two streams.
func StderrLabel(hasStdout, hasStderr bool) string {
	switch {
	case !hasStderr:
		return ""
	case hasStdout:
		return "\n[stderr]\n"
	default:
		return "[stderr]\n"
	}
}

// ExitLabel is what follows the streams.
func ExitLabel(code int) string {
	if code == 0 {
		return ""
	}
	return fmt.Sprintf("\n[exit code: %d]", code)
}
