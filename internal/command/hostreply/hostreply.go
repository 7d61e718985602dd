// Package hostreply formats the replies of host commands and scripts.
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

// Body returns a job's stdout, then its stderr, then its exit code if that is not zero.
func Body(out gate.JobOutput) string {
	body := out.Stdout + StderrLabel(out.Stdout != "", out.Stderr != "") + out.Stderr
	if out.State == gate.JobCompleted {
		body += ExitLabel(out.ExitCode)
	}
	return body
}

// StderrLabel returns the separator between stdout and stderr.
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

// ExitLabel returns the line that reports a non-zero exit code after the output.
func ExitLabel(code int) string {
	if code == 0 {
		return ""
	}
	return fmt.Sprintf("\n[exit code: %d]", code)
}
