package engine

import (
	"context"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
)

// maxExitPoll is the longest pause between two looks at an exec's state.
const maxExitPoll = 250 * time.Millisecond

// Command is a process to start in a container.
type Command struct {
	Argv []string
	// Env holds NAME=VALUE entries to add to the container's own.
	Env []string
	// Dir and User default to the container's own.
	Dir, User string
	// Stdin keeps standard input open for writing.
	Stdin bool
	// TTY gives the process a terminal of Rows by Columns.
	TTY           bool
	Rows, Columns uint
}

// Exec is an attachment to a started process. Nothing in the engine's API
// ends the process: closing the attachment only closes its input.
type Exec struct {
	*Frames
	engine     *Engine
	id         string
	attachment types.HijackedResponse
}

// Exec starts a process. The context governs only the start.
func (e *Engine) Exec(ctx context.Context, id string, cmd Command) (*Exec, error) {
	return call(ctx, e, func(c *connection) (*Exec, error) {
		created, err := c.ContainerExecCreate(ctx, id, container.ExecOptions{
			Cmd: cmd.Argv, Env: cmd.Env, WorkingDir: cmd.Dir, User: cmd.User, Tty: cmd.TTY,
			AttachStdin: cmd.Stdin, AttachStdout: true, AttachStderr: true,
		})
		if err != nil {
			return nil, err
		}
		attachment, err := c.attach(ctx, created.ID, cmd.TTY)
		if err != nil {
			return nil, err
		}
		if cmd.TTY && cmd.Rows > 0 {
			// This fails if the process has already ended, which Next will tell.
			_ = c.ContainerExecResize(ctx, created.ID, container.ResizeOptions{Height: cmd.Rows, Width: cmd.Columns})
		}
		return &Exec{NewFrames(attachment.Reader, cmd.TTY), e, created.ID, attachment}, nil
	})
}

// attach honours ctx, which the client ignores once it has dialled.
func (c *connection) attach(ctx context.Context, id string, tty bool) (types.HijackedResponse, error) {
	type outcome struct {
		attachment types.HijackedResponse
		err        error
	}
	done := make(chan outcome)
	go func() {
		attachment, err := c.ContainerExecAttach(ctx, id, container.ExecAttachOptions{Tty: tty})
		select {
		case done <- outcome{attachment, err}:
		case <-ctx.Done():
			if err == nil {
				attachment.Close()
			}
		}
	}()
	select {
	case o := <-done:
		return o.attachment, o.err
	case <-ctx.Done():
		return types.HijackedResponse{}, ctx.Err()
	}
}

// Write sends input to the process.
func (x *Exec) Write(p []byte) (int, error) { return x.attachment.Conn.Write(p) }

// CloseWrite ends the process's input.
func (x *Exec) CloseWrite() error { return x.attachment.CloseWrite() }

// Close hangs up, which interrupts Next and Write. It may be called twice.
func (x *Exec) Close() { x.attachment.Close() }

// ExitCode waits for the process to end. Call it when its output has ended.
func (x *Exec) ExitCode(ctx context.Context) (int, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, maxExitPoll) {
		state, err := query(ctx, x.engine, func(c *connection) (container.ExecInspect, error) {
			return c.ContainerExecInspect(ctx, x.id)
		})
		if err != nil || !state.Running {
			return state.ExitCode, err
		}
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
