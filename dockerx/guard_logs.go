package dockerx

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// examineTimeout keeps a container whose shell hangs from holding up its log or its stop.
	examineTimeout = 5 * time.Second
	// maxSubstituteEntries bounds the search for blocked files in what replaced a source.
	maxSubstituteEntries = 200_000
)

// logTrust says how much of one container's log may be shown. An app that had a
// planted symlink mounted may have logged the host's files, and a log spans all
// runs. So it is withheld up to the end of the latest suspect run.
type logTrust struct {
	// starting is held from a start until its sources have been checked.
	starting sync.Mutex

	mu        sync.Mutex
	examined  string          // the runKey of a run that needs no further look
	suspicion *mounts.Problem // nil if no run is suspect
	suspectAt time.Time       // when the latest suspect run started
	cleanAt   time.Time       // when the first run seen after it started, or zero
}

// logTrustOf never forgets a container, so that starting many others cannot erase a suspicion.
func (b *Backend) logTrustOf(key string) *logTrust {
	trust, _ := b.logTrusts.LoadOrStore(key, &logTrust{})
	return trust.(*logTrust)
}

// startTime returns the zero time for a container that has never run.
func startTime(c *runtime.Container) time.Time {
	started, _ := time.Parse(time.RFC3339Nano, c.StartedAt)
	return started
}

// suspect withholds the log of the run that started at a time, and of those before it.
func (l *logTrust) suspect(started time.Time, why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if problem, ok := errors.AsType[*mounts.Problem](why); ok && started.After(l.suspectAt) {
		l.suspicion, l.suspectAt, l.cleanAt = problem, started, time.Time{}
	}
}

// examineRun looks for a sign that t's latest run had something else mounted in
// place of a source. The mount table ends with the run, so this precedes a stop too.
func (b *Backend) examineRun(ctx context.Context, t *target) {
	if !t.survey.Plantable() {
		return
	}
	rules, trust := t.call.Policy(), b.logTrustOf(t.Key())
	key := runKey(rules, t.Container)
	trust.mu.Lock()
	done := trust.examined == key || !startTime(t.Container).After(trust.suspectAt)
	trust.mu.Unlock()
	if _, watched := b.watchedRuns.Get(key); done || watched {
		return
	}
	if t.survey.OlderThan(t.LastDown) && mounts.LocalTable(t.Container) == nil {
		return // the sources have not changed, so a remote engine need not start a shell
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	binds, err := b.realMounts(ctx, rules, t.Container, t.survey, false)
	if binds != nil && err == nil {
		err = checkSubstitutes(rules, t.survey, binds, maxSubstituteEntries)
	} else {
		// If the table is out of reach, a symlink that is still there is the only sign.
		err = errors.Join(t.survey.Check(), err)
	}
	trust.suspect(startTime(t.Container), err)
	if err == nil && t.PID != 0 {
		trust.mu.Lock()
		defer trust.mu.Unlock()
		trust.examined = key
	}
}

// checkSubstitutes fails if a place in the workspace that holds a blocked file is
// mounted in place of a source. Any other place may be the source under a new name.
func checkSubstitutes(rules *policy.Evaluator, survey *mounts.Survey, mounted []runtime.Bind, maxEntries int) error {
	substitutes, replaced := slices.Clone(mounted), false
	for _, source := range survey.Sources {
		isSource := func(bind runtime.Bind) bool { return bind.Source == source.Real }
		substitutes = slices.DeleteFunc(substitutes, isSource)
		replaced = replaced || !slices.ContainsFunc(mounted, isSource)
	}
	var err error
	entries := 0
	for i := 0; i < len(substitutes) && replaced && err == nil; i++ {
		err = filepath.WalkDir(substitutes[i].Source, func(path string, _ fs.DirEntry, _ error) error {
			entries++
			finding := "holds a blocked path"
			if entries > maxEntries {
				finding = "holds too many files to check"
			} else if rules.Blocker().Check(policy.Request{Action: policy.HostExec, Path: path}) == nil {
				return nil
			}
			return &mounts.Problem{
				Cause:  "what is mounted at " + substitutes[i].Target + " is not the source that the container's configuration names, and " + finding,
				Remedy: "Restart the container, which mounts its sources afresh.",
			}
		})
	}
	return err
}

// logAccess says how much of a container's log one call may read.
type logAccess struct {
	// since is the time before which the log is withheld, or zero.
	since     time.Time
	trust     *logTrust       // nil if the container has no guarded source
	suspicion *mounts.Problem // the suspicion that since already accounts for
}

// accessLog refuses if t's latest run is suspect.
func (b *Backend) accessLog(t *target) (logAccess, error) {
	if _, known := b.logTrusts.Load(t.Key()); !known && !t.survey.Plantable() {
		return logAccess{}, nil
	}
	l := b.logTrustOf(t.Key())
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.suspicion != nil {
		started := startTime(t.Container)
		if !started.After(l.suspectAt) {
			return logAccess{}, l.refusal()
		}
		if l.cleanAt.IsZero() {
			l.cleanAt = started
		}
	}
	return logAccess{l.cleanAt, l, l.suspicion}, nil
}

func (l *logTrust) refusal() error {
	return gate.Refuse("the log is withheld, because the app may have logged files that are kept from you: "+l.suspicion.Cause,
		l.suspicion.Remedy+" What is logged after the next clean start is shown, and the user can read the rest with docker logs.")
}

// notice tells the caller what is left out, if anything.
func (a logAccess) notice() string {
	if a.since.IsZero() {
		return ""
	}
	return "Lines before " + a.since.UTC().Format(time.RFC3339) + " are withheld: an earlier run may have had a planted symlink mounted. " +
		"The user can read them with docker logs."
}

// confirm waits for a start that is under way, and fails if a run has become
// suspect since access was given. The lines just read may be that run's.
func (a logAccess) confirm() error {
	if a.trust == nil {
		return nil
	}
	a.trust.starting.Lock()
	defer a.trust.starting.Unlock()
	a.trust.mu.Lock()
	defer a.trust.mu.Unlock()
	if a.trust.suspicion != a.suspicion {
		return a.trust.refusal()
	}
	return nil
}
