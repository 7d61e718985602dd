package cli

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/state"
	"github.com/hostmcp/hostmcp/policy"
)

// A server polls its config and the files it imports from, since file events
// do not cross every mount. It rests restFactor times as long as a look takes.
const (
	minRest    = 250 * time.Millisecond
	maxRest    = 2 * time.Second
	restFactor = 20
)

// reloader keeps a server's policy in step with what is trusted. Only the
// goroutine in run uses it, once the server is built.
type reloader struct {
	*serving
	inForce *config
	// accept judges the policy that is being loaded.
	accept func(*policy.Evaluator) error
	// attached says that the server is to end with its terminal.
	attached bool
	// The problems last reported, which are not repeated at each look.
	fileProblem, importProblem string
}

func (r *reloader) judge(rules *policy.Evaluator) error { return r.accept(rules) }

// run returns when ctx ends, or when a SIGHUP means that the terminal has closed.
func (r *reloader) run(ctx context.Context, hangUps <-chan os.Signal) {
	var lastLook time.Duration
	for rest := minRest; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		case <-hangUps:
			if r.attached && !isTerminal(r.stdin) {
				return
			}
			asked, r.fileProblem = true, ""
		}
		start := time.Now()
		r.report(&r.fileProblem, "not reloaded, so the old policy stays in force", r.followFile(asked))
		r.report(&r.importProblem, "the imported rules stay in force", r.followImports())
		look := time.Since(start)
		rest = min(max(restFactor*min(look, lastLook), minRest), maxRest) // one slow look, such as a reload, does not count
		lastLook = look
	}
}

func (r *reloader) report(last *string, outcome string, err error) {
	problem := ""
	if err != nil {
		problem = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	if problem != "" && problem != *last {
		r.log.Warn(outcome + ": " + problem)
	}
	*last = problem
}

// followFile loads the config if it has changed and is trusted, or if asked to.
func (r *reloader) followFile(asked bool) error {
	src, err := r.where.read()
	if err != nil || !asked && src.absent == r.inForce.absent && bytes.Equal(src.data, r.inForce.data) {
		return err
	}
	next, err := r.where.parse(src, forAgent)
	if err != nil {
		return err
	}
	if next.exempt && !asked {
		// It may be half written, and an empty file allows every container.
		next.exempt = false
		if review, err := next.verdict(); err != nil || review.Status != state.Trusted {
			return fmt.Errorf("the config %s has changed: to apply it, send SIGHUP or run `%s`", next.path, r.where.command("trust"))
		}
	}
	if err := r.flags.apply(&next.Config); err != nil {
		return err
	}
	r.accept = r.acceptTrusted(next)
	needRestart, err := r.server.Reload(next.Config)
	if err != nil {
		return err
	}
	next.Policy.Workspace, r.inForce = r.inForce.Policy.Workspace, next
	r.log.Info("reloaded the policy and masking", "config", next.path)
	if len(needRestart) > 0 {
		r.log.Warn("these changes need a restart: " + strings.Join(needRestart, ", "))
	}
	for _, warning := range r.server.Warnings() {
		r.log.Warn(warning.String())
	}
	return nil
}

// followImports applies new deny rules from the workspace, whatever has become
// of the config file. A rule that is gone holds until its loss is trusted.
func (r *reloader) followImports() error {
	blocker := r.server.Gate().Policy().Blocker()
	held := blocker.Imported()
	imported, err := r.inForce.imported()
	if err != nil || slices.Equal(imported, held) {
		return err
	}
	next := *r.inForce
	next.exempt = true      // these bytes are in force already
	next.Policy.Tests = nil // a test that expects "allow" must not keep a deny rule out
	review, err := next.compare(imported)
	if err != nil {
		return err
	}
	added := countMissing(imported, held)
	var loss error
	r.accept = r.acceptTrusted(&next)
	if review.Status != state.Trusted {
		if loss = r.untrusted(&next, review.Verdict); added == 0 {
			return loss
		}
		next.Policy.BlockedPaths.Retain = blocker
		r.accept = func(rules *policy.Evaluator) error {
			_, err := next.compare(rules.Blocker().Imported()) // to remember the new rules
			return err
		}
	}
	if _, err := r.server.Reload(next.Config); err != nil {
		return err
	}
	rules := r.server.Gate().Policy()
	r.log.Info("reloaded the imported deny rules", "added", added, "removed", countMissing(held, rules.Blocker().Imported()))
	for _, result := range rules.RunTests(r.inForce.Policy.Tests) {
		if result.Err != nil {
			r.log.Warn("the next start will fail: " + result.Err.Error())
		}
	}
	return loss
}

// countMissing counts the rules that the sorted list lacks.
func countMissing(rules, list []string) (n int) {
	for _, rule := range rules {
		if _, found := slices.BinarySearch(list, rule); !found {
			n++
		}
	}
	return n
}
