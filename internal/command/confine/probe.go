package confine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/policy"
)

const probeTimeout = 20 * time.Second

// canaryScript succeeds if it can write in the workspace, but not read a blocked file there.
const canaryScript = `echo >../outside; echo >inside && ! read -r line <canary`

// Probe confines a shell in a workspace of its own, and checks that it can
// neither read a blocked file nor write outside. Its error matches [ErrUnavailable].
func Probe(ctx context.Context) error {
	err := probe(ctx)
	if err != nil && !errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("%w: a trial failed: %w", ErrUnavailable, err)
	}
	return err
}

func probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	root, err := os.MkdirTemp("", "hostmcp-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	workspace, err := realpath.Resolve(filepath.Join(root, "workspace"))
	if err != nil {
		return err
	}
	rules, err := policy.New(policy.Config{Workspace: workspace, BlockedPaths: policy.BlockerConfig{Global: []string{"canary"}}})
	if err := errors.Join(err, os.Mkdir(workspace, 0o700), os.WriteFile(filepath.Join(workspace, "canary"), []byte("canary\n"), 0o600)); err != nil {
		return err
	}

	var output bytes.Buffer
	c := &Confiner{settings: Settings{Workspace: workspace}, proven: func() error { return nil }}
	shell := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", canaryScript}}
	wait, err := c.Start(ctx, Request{Rules: rules}, shell, func(cmd *exec.Cmd) (func() (int, error), error) {
		cmd.Stderr = &output
		if err := cmd.Start(); err != nil {
			return nil, err
		}
		stop := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })
		return func() (int, error) {
			defer stop()
			_ = cmd.Wait() // the exit code says all there is to know
			return cmd.ProcessState.ExitCode(), ctx.Err()
		}, nil
	})
	if err != nil {
		return err
	}
	exit, err := wait()
	if _, missing := os.Stat(filepath.Join(root, "outside")); err == nil && (exit.Code != 0 || missing == nil) {
		return fmt.Errorf("the shell was not confined as it should be: it exited with %d, and printed %q", exit.Code, output.String())
	}
	return err
}
