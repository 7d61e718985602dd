// Package confine runs a host program so that the kernel keeps it from the files
// that the policy blocks or protects, whatever the program does.
//
// For each command, a [Confiner] walks the workspace and makes a layout: a list of
// real paths, each with what the command may do there. On Linux a copy of this
// program builds that layout in new namespaces, and starts the command in them.
// On macOS the layout becomes a profile for sandbox-exec.
package confine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// ErrUnavailable means that this machine or program cannot confine a command. The error's text has the remedy.
var ErrUnavailable = errors.New("confinement is unavailable")

// Settings are what holds for every command. All paths are absolute.
type Settings struct {
	// Workspace is the real path of the directory in which commands run.
	Workspace string
	// Home is the user's home directory, if there is one.
	Home string
	// Environ is the server's environment, which says where its caches and sockets are.
	Environ []string
	// Offline cuts the network.
	Offline bool
	// Writable and Sockets list what a command may change, and connect to, beyond the defaults.
	Writable, Sockets []string
	// Hide lists globs of what a command cannot open, beyond the defaults.
	Hide []string
	// Protected lists further files that decide policy, and so are read-only.
	Protected []string
}

// A Request is what differs from one command to the next.
type Request struct {
	// Rules is the caller's policy.
	Rules *policy.Evaluator
	// Readable lists directories that the command may read although they are hidden.
	Readable []string
}

type requestKey struct{}

// Job has the executor confine every program that it starts for job.
func Job(job *gate.Job, req Request) {
	start := job.Start
	job.Confined = true
	job.Start = func(ctx context.Context, stdout, stderr io.Writer) (func() (int, error), error) {
		return start(context.WithValue(ctx, requestKey{}, &req), stdout, stderr)
	}
}

// Without returns a context in which the executor starts a program unconfined.
func Without(ctx context.Context) context.Context { return context.WithValue(ctx, requestKey{}, nil) }

// From returns the request of the [Job] that ctx belongs to, or nil.
func From(ctx context.Context) *Request {
	req, _ := ctx.Value(requestKey{}).(*Request)
	return req
}

// A Launcher starts the process that cmd describes, and returns a function that waits for its exit code.
type Launcher func(cmd *exec.Cmd) (wait func() (int, error), err error)

// A Confiner starts confined commands. It is safe for concurrent use.
type Confiner struct {
	settings Settings
	proven   func() error
	lastWalk atomic.Pointer[walk]
}

// New returns a Confiner. It touches no file.
func New(settings Settings) *Confiner {
	c := &Confiner{settings: settings, proven: func() error { return nil }}
	if needsCanary {
		c.proven = sync.OnceValue(func() error { return Probe(context.Background()) })
	}
	return c
}

// An Exit is how a confined command ended.
type Exit struct {
	// Code is the exit code, or -1 after a signal.
	Code int
	// Created lists the protected files that appeared while the command ran.
	Created []string
	// Unchecked says why Created may be incomplete.
	Unchecked error
}

// Start confines and starts the program that cmd's Path, Args and Env describe.
// After an error, the program has not run.
func (c *Confiner) Start(ctx context.Context, req Request, cmd *exec.Cmd, launch Launcher) (wait func() (Exit, error), err error) {
	if err := c.proven(); err != nil {
		return nil, err
	}
	var before *walk
	ended, err := start(cmd, launch, func() (l *layout, err error) {
		if before, err = walkWorkspace(ctx, c.settings, req.Rules, c.lastWalk.Load()); err != nil {
			return nil, err
		}
		c.lastWalk.Store(before)
		return c.layOut(ctx, req, before)
	})
	if err != nil {
		return nil, err
	}
	return func() (exit Exit, err error) {
		exit.Code, err = ended()
		// A command that was cancelled may have made such files too.
		after, failure := walkWorkspace(context.WithoutCancel(ctx), c.settings, req.Rules, before)
		exit.Created, exit.Unchecked = after.protectedSince(before), failure
		return exit, err
	}, nil
}

// makeCache returns the directory that holds every workspace's cache, and this
// workspace's own. Commands do not share the user's caches, because unconfined
// programs trust what they find there. Both are "" if the user has no home.
func (s Settings) makeCache() (all, own string, err error) {
	base := Lookup(s.Environ, "XDG_CACHE_HOME")
	if !filepath.IsAbs(base) {
		if s.Home == "" {
			return "", "", nil
		}
		base = filepath.Join(s.Home, ".cache")
	}
	all = filepath.Join(base, "hostmcp")
	own = filepath.Join(all, fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.Workspace))))
	if err := os.MkdirAll(own, 0o700); err != nil {
		return "", "", fmt.Errorf("making the cache for confined commands: %w; set XDG_CACHE_HOME to a directory that the server can write to", err)
	}
	return all, own, nil
}

// environment returns env with the variables that lead programs to their private directories.
func environment(env []string, temp, cache string) []string {
	if cache == "" {
		cache = filepath.Join(temp, "cache")
	}
	return append(slices.Clip(env), // a later entry wins
		"TMPDIR="+temp, "XDG_CACHE_HOME="+cache, "GOCACHE="+filepath.Join(cache, "go-build"), "npm_config_cache="+filepath.Join(cache, "npm"))
}

// Lookup returns the value of a variable in a list of NAME=VALUE, in which a later entry wins.
func Lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}
