package hostmcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/policy"
)

// A server polls its config and the files that it imports from, because file
// notifications do not cross every mount. Between polls it sleeps intervalFactor
// times as long as a poll takes.
const (
	minInterval    = 250 * time.Millisecond
	maxInterval    = 2 * time.Second
	intervalFactor = 20
)

// A watcher keeps a server's policy in step with what is trusted.
type watcher struct {
	server  *Server
	running sync.Mutex // held by Watch
	mu      sync.Mutex // guards inForce, and is held for the whole of a reload
	inForce *Project
}

// Watch loads each change to the project once it is trusted, and each new deny
// rule in the workspace at once. It logs what it loads and refuses, and returns
// nil when ctx ends. It fails unless the server comes from [Project.NewServer].
//
// A value on reload, which may be nil, loads the file even if it is unchanged or
// [Project.Exempt]. It never loads a file that needs trust and lacks it.
func (s *Server) Watch(ctx context.Context, reload <-chan struct{}) error {
	w := s.watcher
	if w == nil || !w.running.TryLock() {
		return errors.New("only a project's server can be watched, and by one caller at a time")
	}
	defer w.running.Unlock()
	var fileProblem, importProblem string
	var lastPoll time.Duration
	for interval := minInterval; ; {
		asked := false
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		case _, asked = <-reload:
			fileProblem = ""
			if !asked {
				reload = nil // it was closed
			}
		}
		w.mu.Lock()
		start := time.Now()
		w.report(&fileProblem, "not reloaded, so the old policy stays in force", w.followFile(asked))
		w.report(&importProblem, "the imported rules stay in force", w.followImports())
		poll := time.Since(start)
		w.mu.Unlock()
		interval = min(max(intervalFactor*min(poll, lastPoll), minInterval), maxInterval) // one slow poll, such as a reload, does not count
		lastPoll = poll
	}
}

// report logs a problem, unless it is the same as the last one.
func (w *watcher) report(last *string, outcome string, err error) {
	problem := ""
	if err != nil {
		problem = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	if problem != "" && problem != *last {
		w.server.logger.Warn(outcome + ": " + problem)
	}
	*last = problem
}

// followFile loads the config if it has changed and is trusted, or if asked to.
func (w *watcher) followFile(asked bool) error {
	opts, old := w.inForce.opts, w.inForce.file
	file, err := opts.read()
	if err != nil || !asked && file.absent == old.absent && bytes.Equal(file.data, old.data) {
		return err
	}
	next, err := opts.parse(file)
	if err != nil {
		return err
	}
	if next.exempt && !asked {
		// It may be half written, and an empty file allows every container.
		next.exempt = false
		if next.CheckTrust() != nil {
			return fmt.Errorf("the config %s has changed: to apply it, send SIGHUP or run `%s`", file.path, opts.location().Command("trust"))
		}
	}
	if next, err = next.overridden(); err != nil {
		return err
	}
	needRestart, err := w.server.reload(next.cfg, next.acceptTrusted)
	if err != nil {
		return err
	}
	next.cfg.Policy.Workspace, w.inForce = w.inForce.cfg.Policy.Workspace, next
	w.server.logger.Info("reloaded the policy and masking", "config", file.path)
	if len(needRestart) > 0 {
		w.server.logger.Warn("these changes need a restart: " + strings.Join(needRestart, ", "))
	}
	for _, warning := range w.server.Warnings() {
		w.server.logger.Warn(warning.String())
	}
	return nil
}

// followImports applies new deny rules from the workspace, whatever has become
// of the config file. A rule that is gone holds until its loss is trusted.
func (w *watcher) followImports() error {
	blocker := w.server.gate.Policy().Blocker()
	held := blocker.Imported()
	imported, err := w.inForce.importRules()
	if err != nil || slices.Equal(imported, held) {
		return err
	}
	next := *w.inForce
	next.exempt = true          // these bytes are in force already
	next.cfg.Policy.Tests = nil // a test that expects "allow" must not keep a deny rule out
	added, trusted := len(state.Missing(imported, held)), next.acceptTrusted
	loss := next.checkTrust(imported)
	if loss != nil {
		if added == 0 || !errors.Is(loss, ErrUntrusted) {
			return loss
		}
		next.cfg.Policy.BlockedPaths.Retain = blocker
		trusted = func(rules *policy.Evaluator) error {
			_, err := next.compare(rules.Blocker().Imported()) // to remember the new rules
			return err
		}
	}
	if _, err := w.server.reload(next.cfg, trusted); err != nil {
		return err
	}
	rules := w.server.gate.Policy()
	w.server.logger.Info("reloaded the imported deny rules", "added", added, "removed", len(state.Missing(held, rules.Blocker().Imported())))
	for _, result := range rules.RunTests(w.inForce.cfg.Policy.Tests) {
		if result.Err != nil {
			w.server.logger.Warn("the next start will fail: " + result.Err.Error())
		}
	}
	return loss
}
