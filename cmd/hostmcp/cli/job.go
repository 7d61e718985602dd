package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// pageBytes is how much of a job's output is asked for at once.
	pageBytes = 512 << 10
	// pollWait is how long one poll waits for output.
	pollWait = 10 * time.Second
	// tricklePause gathers output that comes a line at a time, since every poll is a recorded call.
	tricklePause = 50 * time.Millisecond
	trickleBytes = 32 << 10
	// eagerPolls have no such pause, and are enough for a short command.
	eagerPolls = 3
	// quickCommand is how long output is held, so that the exit code can come before it.
	quickCommand = 750 * time.Millisecond
	// startGrace lets an interrupted start return the id by which its job is stopped.
	startGrace = time.Second
	// cancelTimeout outlasts the gate's wait for a cancelled job to be gone.
	cancelTimeout = 12 * time.Second

	statusBrokenPipe = 141
)

// streamed, embedded in a tool's arguments, has it answer at once with a job that waits for its reader.
type streamed struct {
	Stream always `json:"stream"`
}

// always encodes as true.
type always struct{}

func (always) MarshalJSON() ([]byte, error) { return []byte("true"), nil }

type jobArgs struct {
	ExecutionID string `json:"execution_id"`
	Cursor      uint64 `json:"cursor,omitempty"`
	WaitMS      int64  `json:"wait_ms,omitempty"`
	MaxBytes    int    `json:"max_bytes,omitempty"`
}

// runJob calls a tool that starts a job, prints its output as it comes, and
// fails with its exit status. If it cannot follow the job to its end, it stops it.
//
// With announce it also prints "Exit Code: N": before the output of a quick
// command, where scripts have always found it, and after that of any other.
func (a *app) runJob(ctx context.Context, tools toolbox, tool string, args any, announce bool) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	// Otherwise a reader that leaves, such as head, would end this process and not the job.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	job, err := startJob(ctx, tools, tool, args)
	if err != nil {
		return err
	}
	out := newJobOutput(a.stdout, a.stderr)
	if announce {
		out.holdUntil = time.Now().Add(quickCommand)
	}
	if job, err = followJob(ctx, tools, job, out); err != nil {
		return a.abandonJob(ctx, tools, job, out, err)
	}
	var note string
	if announce && job.ExitCode != nil {
		note = fmt.Sprintf("Exit Code: %d\n", *job.ExitCode)
	}
	if err := out.finish(note); err != nil {
		return quietPipe(err)
	}
	if job.OutputTruncated {
		a.warnf("some output was dropped")
	}
	return outcomeOf(job)
}

func startJob(ctx context.Context, tools toolbox, tool string, args any) (gate.Snapshot, error) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(startGrace, cancel) })()
	job, _, err := fetch[gate.Snapshot](patient, tools, tool, args)
	if err != nil && ctx.Err() != nil {
		err = exitStatus(statusInterrupted)
	}
	return job, err
}

// followJob returns the last snapshot that it got.
func followJob(ctx context.Context, tools toolbox, job gate.Snapshot, out *jobOutput) (gate.Snapshot, error) {
	for polls := 0; ; polls++ {
		size, err := out.write(job.Chunks)
		if err != nil || job.State != gate.JobRunning && !job.More {
			return job, err
		}
		wait := pollWait
		if held := time.Until(out.holdUntil); held > 0 {
			wait = held + time.Millisecond
		} else if err := out.release(); err != nil {
			return job, err
		}
		if size < trickleBytes && !job.More && polls >= eagerPolls {
			time.Sleep(tricklePause)
		}
		next, _, err := fetch[gate.Snapshot](ctx, tools, "host_exec_status", jobArgs{job.ExecutionID, job.NextCursor, wait.Milliseconds(), pageBytes})
		if err != nil {
			return job, err
		}
		job = next
	}
}

// abandonJob stops a job that can no longer be followed, and returns why.
func (a *app) abandonJob(ctx context.Context, tools toolbox, job gate.Snapshot, out *jobOutput, cause error) error {
	_ = out.finish("") // it may be what failed
	interrupted := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if job.State == gate.JobRunning {
		if _, err := tools.Call(ctx, "host_exec_cancel", jobArgs{ExecutionID: job.ExecutionID}); err != nil {
			a.warnf("could not stop %s. A server stops a job that nobody reads for five minutes.", job.ExecutionID)
		}
	}
	if interrupted {
		return exitStatus(statusInterrupted)
	}
	return quietPipe(cause)
}

// quietPipe ends as other programs do when their reader has gone.
func quietPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return exitStatus(statusBrokenPipe)
	}
	return err
}

func outcomeOf(job gate.Snapshot) error {
	switch {
	case job.State == gate.JobFailed:
		return errors.New(job.Error)
	case job.State == gate.JobCancelled:
		return errors.New("it was cancelled, or the server is shutting down")
	case job.ExitCode == nil:
		return errors.New("it was ended by a signal")
	case *job.ExitCode == 0:
		return nil
	case *job.ExitCode > 255: // from Windows; here it would wrap, perhaps to 0
		return exitStatus(statusFailure)
	}
	return exitStatus(*job.ExitCode)
}
