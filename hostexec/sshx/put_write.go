package sshx

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// writeSteps counts the steps of a write, each of which gets the call's timeout:
	// the wait for the lock, the write, the test, and the test after a rollback.
	writeSteps = 4
	// repairTimeout bounds each step that must be taken even if the call has ended.
	repairTimeout = 30 * time.Second
	// retestSeconds bounds the second run of a test that hung, so that the client
	// learns of the rollback before it gives up.
	retestSeconds = 10
)

// writeResult is the part of a result that only an attempt to write has.
type writeResult struct {
	Backup              *string       `json:"backup"`
	Result              *attributes   `json:"result"`
	Verify              *verifyResult `json:"verify,omitempty"`
	VerifyFailed        bool          `json:"verify_failed,omitempty"`
	RolledBack          *bool         `json:"rolled_back,omitempty"`
	VerifyAfterRollback *verifyResult `json:"verify_after_rollback,omitempty"`
}

// write makes the change. The audit notes report the outcome even after an error.
func (p *put) write(ctx context.Context) (gate.Result, error) {
	p.out.writeResult = &writeResult{}
	err := p.writeLocked(ctx)
	if p.change.Backup != "" {
		p.out.Backup = &p.change.Backup
	}
	if p.out.Written {
		p.out.Result = attributesOf(p.change.Result)
		p.out.Warnings = append(p.out.Warnings, p.change.Warnings...)
	}
	result, _ := p.buildResult(ctx)
	if errors.Is(err, errOutcomeUnknown) {
		result.Notes["written"] = "unknown"
	}
	return result, err
}

func (p *put) writeLocked(ctx context.Context) error {
	// One write's test must not see, nor its rollback undo, another's change.
	waiting, cancel := context.WithTimeout(ctx, p.args.timeout())
	defer cancel()
	done, err := p.writeLocks.lock(waiting, p.endpoint.Address())
	if err != nil {
		return fmt.Errorf("another write to the host is under way: %w; %s was not changed", p.wrapTimeout(ctx, err), p.in.Path)
	}
	defer done()
	// Detect a dead pooled connection now, before anything is sent. The lease is
	// held to the end, so that a full pool cannot prevent a rollback.
	p.held, err = p.withLease(waiting, func(lease *remote.Lease) error { return useFiles(waiting, lease, p.checkDir) })
	if err != nil {
		return fmt.Errorf("%w; %s was not changed", p.wrapTimeout(ctx, err), p.in.Path)
	}
	defer p.held.Release()

	if err := p.replace(ctx); err != nil {
		return err
	}
	p.out.Written = true
	if p.verify == nil {
		return nil
	}
	var interrupted error
	p.out.Verify, interrupted = p.runVerify(ctx)
	if p.out.Verify.passed() {
		p.cleanUp(ctx)
		return nil
	}
	p.out.VerifyFailed, p.out.RolledBack = true, new(false)
	if !p.in.Rollback {
		p.cleanUp(ctx)
		if interrupted != nil {
			return fmt.Errorf("verify_cmd did not finish: %w; %s was written and not rolled back", interrupted, p.in.Path)
		}
		return nil
	}
	return p.rollBack(ctx, interrupted)
}

var errOutcomeUnknown = errors.New("it is whole, but may be either the old or the new one")

// replace stages and commits the file. It never retries, even if the connection is lost.
func (p *put) replace(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, p.args.timeout())
	defer cancel()
	staged := false
	err := useFiles(limited, p.held, func(ctx context.Context, files *remote.Files) error {
		if err := p.change.Stage(ctx, files); err != nil {
			return err
		}
		staged = true
		return p.change.Commit(ctx, files)
	})
	if err == nil {
		return nil
	}
	err = p.wrapTimeout(ctx, err)
	if staged && !errors.Is(err, remote.ErrChanged) { // the rename may have happened, and its answer been lost
		var committed bool
		unknown := p.repair(ctx, func(ctx context.Context, files *remote.Files) (err error) {
			committed, err = p.change.Committed(ctx, files)
			return err
		})
		if unknown != nil {
			return fmt.Errorf("%w while %s was being replaced: %w. Read it before you try again (%s)", err, p.in.Path, errOutcomeUnknown, unknown.Error())
		}
		if committed {
			p.out.Warnings = append(p.out.Warnings, err.Error()+", but the file had been replaced by then")
			return nil
		}
	}
	if !p.cleanUp(ctx) {
		return fmt.Errorf("%w; %s was not changed, but hidden .hostmcp-* files may be left beside it", err, p.in.Path)
	}
	return fmt.Errorf("%w; %s was not changed", err, p.in.Path)
}

func (p *put) checkDir(ctx context.Context, files *remote.Files) error {
	return files.CheckDir(ctx, path.Dir(p.change.Path))
}

// rollBack restores the old file. interrupted is the error from runVerify, if any.
func (p *put) rollBack(ctx context.Context, interrupted error) error {
	if err := p.repair(ctx, p.change.Undo); err != nil {
		remedy := "remove it"
		if old := p.change.UndoCopy(); old != "" {
			remedy = "move " + old + " back over it"
		}
		return fmt.Errorf("verify_cmd did not pass, and the rollback failed: %w. %s may still hold the new content: %s", err, p.in.Path, remedy)
	}
	p.out.Written, p.out.RolledBack = false, new(true)
	p.cleanUp(ctx)
	if interrupted != nil {
		return fmt.Errorf("verify_cmd did not finish: %w; the write to %s was rolled back", interrupted, p.in.Path)
	}
	if p.out.Verify.ExitCode == nil {
		p.args.Timeout = min(p.args.Timeout, retestSeconds)
	}
	after, _ := p.runVerify(ctx)
	p.out.VerifyAfterRollback = after
	if p.old.masked {
		// A test such as "jq .password" prints a bare value, which the masker cannot recognise.
		after.Stdout, after.Stderr, after.Note = "", "", "The output is withheld, because the restored file holds masked values."
	}
	return nil
}

// cleanUp removes the temporary files, and reports whether it succeeded.
func (p *put) cleanUp(ctx context.Context) bool {
	err := p.repair(ctx, func(ctx context.Context, files *remote.Files) error {
		return p.change.Finish(ctx, files, p.out.Written)
	})
	if err != nil {
		warning := "hidden .hostmcp-* files may be left beside " + p.change.Path + ": " + err.Error()
		p.out.Warnings = append(p.out.Warnings, warning)
		p.cfg.Logger.WarnContext(ctx, "could not clear up after a write", "host", p.endpoint.Name, "detail", p.call.Masker().WithLearned(warning).String(warning))
	}
	return err == nil
}

// repair runs an idempotent step, even after the call is cancelled, reconnecting if necessary.
func (p *put) repair(ctx context.Context, step func(context.Context, *remote.Files) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), repairTimeout)
	defer cancel()
	lease, err := p.withLease(ctx, func(lease *remote.Lease) error { return useFiles(ctx, lease, step) })
	if err == nil {
		lease.Release()
	}
	return err
}

// keyedMutex is a set of mutexes, one for each name. The zero value is ready to use.
type keyedMutex struct {
	held sync.Map // from a name to a channel that is closed at its unlock
}

func (t *keyedMutex) lock(ctx context.Context, name string) (done func(), err error) {
	unlocked := make(chan struct{})
	for {
		other, busy := t.held.LoadOrStore(name, unlocked)
		if !busy {
			return func() {
				t.held.Delete(name)
				close(unlocked)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
