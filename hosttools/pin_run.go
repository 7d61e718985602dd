package hosttools

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/policy"
)

// pinnedVariable names the directory that holds a running script's pinned files.
const pinnedVariable = "HOSTMCP_PINNED"

// under returns a copy of a that takes its blocked paths from rules.
func (a *Approver) under(rules *policy.Evaluator) *Approver {
	bound := *a
	bound.config.Blocker = rules.Blocker
	return &bound
}

// pinsToRun returns the pinned files that a script runs with. For an approved
// script it fails unless the workspace has the very files that were approved.
func (a *Approver) pinsToRun(script file) ([]pin, error) {
	if script.staged {
		return a.workspacePins(script)
	}
	approved, err := a.approvedPins(script)
	if err != nil || len(approved) == 0 {
		return nil, err
	}
	current, err := a.workspacePins(script)
	if err != nil {
		return nil, err
	}
	var changed []string
	for _, p := range current {
		if i := indexOfPin(approved, p.Path); i < 0 || !p.equal(approved[i]) {
			changed = append(changed, p.Path)
		}
	}
	if len(changed) > 0 {
		return nil, fmt.Errorf("the workspace's %s changed since approval", strings.Join(changed, ", "))
	}
	return current, nil
}

// binding identifies all that a run of f reads from us, so that a grant covers no other.
func (f *file) binding() string {
	var text strings.Builder
	text.WriteString(digest(f.content))
	for _, p := range f.pins {
		text.WriteString(" " + digest(p.Content))
	}
	return text.String()
}

// previewPins tells a human who is asked about a run which approved files it uses.
func previewPins(pins []pin) string { return reviewPins(pins, pins) }

// starter gives each run copies of its own, so that neither a later approval nor
// an earlier run can change what it reads.
func (a *Approver) starter(executor *hostexec.Executor, script file, args []string) starter {
	if len(script.pins) == 0 {
		return a.programStarter(executor, script, args)
	}
	var copies []file
	for _, p := range script.pins {
		copies = append(copies, file{name: filepath.FromSlash(p.Path), content: p.Content})
	}
	return a.withCopies(copies, func(dir string) starter {
		return a.programStarter(executor.WithEnv(pinnedVariable, dir), script, args)
	})
}
