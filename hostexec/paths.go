package hostexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/programs"
	"github.com/hostmcp/hostmcp/internal/realpath"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxWalkedFiles bounds the files that are checked for a command that reads whole directories.
const maxWalkedFiles = 200_000

// judge returns the start of a command's plan. Its requests are req, and req again
// for files that its words really lead to, where those need an approval of their
// own. Its preview names the links among those words, so that a human sees where
// they lead, and a grant ends when that changes.
func (e *Executor) judge(ctx context.Context, call *gate.Call, req policy.Request) (plan gate.Plan, err error) {
	req.Dir = e.workspace
	decision, err := call.Decide(req)
	if err != nil {
		return plan, err
	}
	c := pathCheck{executor: e, call: call, requests: []policy.Request{req}, asked: map[policy.Source]bool{}}
	c.asked[decision.Rule] = decision.Effect == policy.Ask
	for _, use := range decision.Paths {
		if err := c.check(ctx, use); err != nil {
			return plan, err
		}
	}
	// For a program that is not in the table, there is no telling which words are files.
	argv := slices.Clone(req.Command)
	if entry, ok := e.entry(req.Target); ok {
		argv[0] = entry.Executable
	}
	argv[0] = filepath.Base(argv[0])
	operands, _ := programs.Inspect(argv)
	for _, operand := range operands {
		if err := c.checkWrittenOut(ctx, operand, decision.Paths); err != nil {
			return plan, err
		}
	}
	return gate.Plan{Requests: c.requests, Preview: strings.Join(c.links, ""), Output: masking.Exec}, nil
}

// pathCheck follows the paths of one command on the real file system.
type pathCheck struct {
	executor *Executor
	call     *gate.Call
	requests []policy.Request // the command's own comes first
	asked    map[policy.Source]bool
	walked   int
	links    []string // a line for each word that is one

	// These belong to the path being checked.
	within string // the real directory that it must stay in, if any
	seen   map[string]bool
}

func (c *pathCheck) check(ctx context.Context, use policy.PathUse) (err error) {
	c.within, c.seen = "", map[string]bool{}
	if use.Within != "" {
		if c.within, err = c.executor.resolveNamed(use.Within); err != nil {
			return err
		}
	}
	real, err := c.follow(ctx, use.Path)
	if err != nil {
		return err
	}
	if c.noteLink(use.Path, real); !use.Recursive {
		return nil
	}
	for dirs := []string{real}; len(dirs) > 0; {
		below, err := c.checkEntries(ctx, dirs[0])
		if err != nil {
			return err
		}
		dirs = append(dirs[1:], below...)
	}
	return nil
}

// checkWrittenOut looks at a file that the policy did not list because the user
// spelled it out, as in "cat build.log". That allows the file, but not whatever
// a link in its place may lead to.
func (c *pathCheck) checkWrittenOut(ctx context.Context, operand programs.Operand, listed []policy.PathUse) error {
	e, path := c.executor, operand.Path
	if operand.NamesOnly || slices.ContainsFunc(listed, func(use policy.PathUse) bool { return use.Path == path || use.Path == e.workspace+"/"+path }) {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = e.realWorkspace + string(filepath.Separator) + path
	}
	if !e.inWorkspace(path) {
		return nil
	}
	real, err := e.resolveNamed(path)
	if err != nil || real == filepath.Clean(path) {
		return err
	}
	c.noteLink(path, real)
	return c.decide(ctx, real)
}

func (c *pathCheck) noteLink(path, real string) {
	e := c.executor
	if rest, ok := strings.CutPrefix(path, e.workspace+"/"); ok {
		path = filepath.Join(e.realWorkspace, rest) // the way to the workspace is no news
	}
	if path = filepath.Clean(path); path != real && path != e.workspace {
		c.links = append(c.links, fmt.Sprintf("%q leads to %q\n", path, real))
	}
}

func (e *Executor) inWorkspace(path string) bool {
	return realpath.Inside(e.workspace, path) || realpath.Inside(e.realWorkspace, path)
}

// resolveNamed resolves a path that a pattern names. The agent can make any path
// of the workspace a link, so one of those may not lead out of it.
func (e *Executor) resolveNamed(path string) (string, error) {
	real, err := resolve(path)
	if err == nil && e.inWorkspace(path) && !realpath.Inside(e.realWorkspace, real) {
		return "", gate.Refuse(fmt.Sprintf("path traversal is not allowed: %s is a link out of the workspace", path),
			"The user can name its real location in the pattern.")
	}
	return real, err
}

func resolve(path string) (string, error) {
	real, err := realpath.Resolve(path)
	if err != nil {
		return "", gate.Refuse(fmt.Sprintf("cannot tell which file %s is: %v", path, err), "Name the file by its real path.")
	}
	return real, nil
}

// follow judges where a path that has passed as written really leads.
func (c *pathCheck) follow(ctx context.Context, path string) (string, error) {
	real, err := resolve(path)
	if err == nil && real != path {
		err = c.decide(ctx, real)
	}
	if err == nil && c.within != "" && !realpath.Inside(c.within, real) {
		err = gate.Refuse(fmt.Sprintf("path traversal is not allowed: %s leads outside %s", path, c.within),
			"Name a file that is really inside what the pattern names.")
	}
	return real, err
}

func (c *pathCheck) decide(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	req := c.requests[0]
	req.Path = path
	decision, err := c.call.Decide(req)
	if decision.Effect == policy.Ask && !c.asked[decision.Rule] {
		c.asked[decision.Rule], c.requests = true, append(c.requests, req)
	}
	return err
}

// checkEntries judges what a directory holds, and returns the directories to
// look into next. It follows links, since some programs do.
func (c *pathCheck) checkEntries(ctx context.Context, dir string) (below []string, err error) {
	if info, err := os.Stat(dir); c.seen[dir] || err == nil && !info.IsDir() {
		return nil, nil
	}
	c.seen[dir] = true
	entries, err := readDir(dir, maxWalkedFiles-c.walked+1)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil // the command can read it no better
	}
	if c.walked += len(entries); c.walked > maxWalkedFiles {
		err = fmt.Errorf("the command would read over %d files", maxWalkedFiles)
	}
	if err != nil {
		return nil, gate.Refuse(fmt.Sprintf("cannot check %s for blocked paths: %v", dir, err), "Name a smaller directory.")
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if err := c.decide(ctx, path); err != nil {
			return nil, err
		}
		if entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
			if path, err = c.follow(ctx, path); err != nil {
				return nil, err
			}
		}
		if !entry.Type().IsRegular() {
			below = append(below, path)
		}
	}
	return below, nil
}

func readDir(path string, limit int) ([]fs.DirEntry, error) {
	dir, err := realpath.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}
