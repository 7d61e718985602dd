//go:build unix

package hosttools

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// reviewer grants everything. Its hooks stand for an agent that edits files meanwhile.
type reviewer struct {
	previews               []string
	whileAsking, beforeRun func()
}

func (r *reviewer) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	if r.previews = append(r.previews, q.Preview); len(r.previews) == 1 && r.whileAsking != nil {
		r.whileAsking()
	}
	return gate.Answer{Granted: true}, nil
}

func (r *reviewer) Record(_ context.Context, e audit.Event) error {
	if e.Type == audit.ToolStart && r.beforeRun != nil {
		r.beforeRun()
	}
	return nil
}

func TestAStagedScriptRunsAsItWasShown(t *testing.T) {
	human := &reviewer{}
	s := serveWith(t, newProject(t, func(c *Config) { c.Dev = true }), gate.Options{Approver: human, Audit: human})
	s.stage("_lib.sh", "word=first\n")
	s.stage("asked.sh", ". \"$(dirname \"$0\")/_lib.sh\"\necho $word $1 # \x1b[2J\n")
	human.whileAsking = func() { s.stage("_lib.sh", "word=second\n") }
	human.beforeRun = func() {
		s.stage("_lib.sh", "word=unseen\n")
		s.stage("asked.sh", "echo unseen\n")
	}
	wantIn(t, s.run("asked.sh", "x"), "Output:\nsecond x", "!unseen")
	if len(human.previews) != 2 {
		t.Fatalf("the human saw %q", human.previews)
	}
	wantIn(t, human.previews[0], "1 | word=first", "2 | echo $word $1", "!\x1b")
	wantIn(t, human.previews[1], "1 | word=second")
	if left, _ := filepath.Glob(s.Dir() + "/.run-*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}

	s.stage("long.sh", strings.Repeat("\n", maxScriptBytes))
	wantIn(t, s.run("asked.sh"), "over 2 MiB", "tools sync")
}
