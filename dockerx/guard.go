package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxRereadings bounds how often one path may climb out of a missing directory.
const maxRereadings = 8

// processLink finds a path that a new process would turn into a way to any file.
var processLink = regexp.MustCompile(`^/proc/\d+/(task/\d+/)?(root|cwd)(/|$)`)

// startGuarded starts a shell, checks the command's paths with it, and lets the
// command take its place. That costs no second exec, and the command inherits
// the very files that were judged: see [guard.pin].
func (b *Backend) startGuarded(ctx context.Context, t *target, cmd engine.Command) (*process.Process, []alias, error) {
	shell, err := b.runner.StartShell(ctx, t.Container, cmd)
	if errors.Is(err, process.ErrNoShell) {
		if err := b.useFiles(ctx, t, func(files containerfs.FS, judge pathJudge) error {
			return b.newGuard(files, judge).checkAll(ctx, t.decision.Paths)
		}); err != nil {
			return nil, nil, err
		}
		p, err := b.runner.Start(ctx, t.Container, cmd)
		return p, nil, err
	} else if err != nil {
		return nil, nil, err
	}

	argv, aliases, err := b.guardWith(ctx, t, containerfs.NewLive(t.Container, shell), cmd.Argv)
	var p *process.Process
	switch {
	case err != nil:
	case cmd.TTY, len(aliases) == 0 && !process.ShellKeepsEnv(t.Container):
		shell.Close()
		p, err = b.runner.Start(ctx, t.Container, cmd)
		return p, nil, err
	default:
		if p, err = shell.Become(ctx, argv, cmd.Stdin); err == nil {
			return p, aliases, nil
		}
	}
	if shell.Broken() {
		_ = shell.Kill() // the caller's error matters more
	}
	shell.Close()
	return nil, nil, err
}

// guardWith returns the argv to run in the shell of live.
func (b *Backend) guardWith(ctx context.Context, t *target, live *containerfs.Live, argv []string) ([]string, []alias, error) {
	judge, err := t.judge(ctx, live)
	if err != nil {
		return nil, nil, err
	}
	g := b.newGuard(live, judge)
	if err := g.checkAll(ctx, t.decision.Paths); err != nil {
		return nil, nil, err
	}
	if t.script != nil {
		return argv, nil, g.checkSyntax(ctx, t.script)
	}
	return g.pin(ctx, live, argv, t.decision.Paths)
}

// guard judges the real locations behind the words of one command.
type guard struct {
	files  containerfs.FS
	judge  pathJudge
	writes func(realPath string) error
	walked []string
	budget int // of entries still to be walked
}

func (b *Backend) newGuard(files containerfs.FS, judge pathJudge) *guard {
	writes := func(realPath string) error { return b.changeJudge(judge.as(policy.FileWrite)).check(realPath) }
	return &guard{files: files, judge: judge, writes: writes, budget: containerfs.MaxWalkEntries}
}

func (g *guard) checkAll(ctx context.Context, uses []policy.PathUse) error {
	for _, use := range uses {
		paths, err := g.expand(ctx, use)
		for i := 0; i < len(paths) && err == nil; i++ {
			err = g.checkPath(ctx, use, paths[i])
		}
		if errors.Is(err, gate.ErrDenied) {
			return err
		} else if errors.Is(err, containerfs.ErrUnforeseeable) {
			return gate.Refuse(use.Path+": "+err.Error(), "Name the file by its own path.")
		} else if err != nil {
			return fmt.Errorf("cannot check %s against the blocked paths: %w", use.Path, err)
		}
	}
	return nil
}

// expand does to a word what the shell will.
func (g *guard) expand(ctx context.Context, use policy.PathUse) ([]string, error) {
	word := use.Path
	if !use.Glob && !strings.HasPrefix(word, "~") {
		return []string{word}, nil
	}
	live, ok := g.files.(*containerfs.Live)
	if !ok {
		return nil, process.ErrNoShell
	}
	if user, rest, _ := strings.Cut(word, "/"); user == "~" {
		home, err := live.Home(ctx)
		if err != nil {
			return nil, err
		}
		word = home + "/" + rest
	} else if user != "" {
		return nil, errors.New("write another user's home directory out in full")
	}
	if !use.Glob {
		return []string{word}, nil
	}
	matches, err := live.Glob(ctx, word)
	// "missing/../*" matches nothing now, but will once the command has made the directory.
	if i := strings.LastIndex(word, "/../"); i >= 0 && len(matches) == 0 && err == nil {
		if beside, err := live.Glob(ctx, word[:i]+"/../*"); err != nil || len(beside) == 0 {
			return nil, cmp.Or(err, containerfs.ErrUnforeseeable)
		}
	}
	return append(matches, word), err // a pattern that matches nothing stays as it is
}

func (g *guard) checkPath(ctx context.Context, use policy.PathUse, written string) error {
	// What is missing may exist once the command runs, and "missing/../link" then leads on.
	next := written
	for range maxRereadings {
		node, err := g.files.Resolve(ctx, next)
		if err == nil {
			err = g.checkNode(ctx, use, written, node)
		}
		switch {
		case err != nil, node.Type != containerfs.Missing:
			return err
		case processLink.MatchString(node.Path):
			return containerfs.ErrUnforeseeable
		case node.Path == next:
			return nil
		}
		next = node.Path
	}
	return containerfs.ErrLoop
}

func (g *guard) checkNode(ctx context.Context, use policy.PathUse, written string, node containerfs.Node) error {
	if err := g.judge.check(node.Path); err != nil {
		return err
	}
	if node.Type == containerfs.Hidden && node.Path != "/dev/null" {
		return node.Problem()
	}
	if use.Write {
		if err := g.writes(node.Path); err != nil {
			return err
		}
	}
	if use.Within != "" {
		within, err := g.files.Resolve(ctx, use.Within)
		if err != nil {
			return err
		}
		if !containerfs.Within(within.Path, node.Path) {
			return gate.Refuse(fmt.Sprintf("%s leads outside %s", written, use.Within), "Name a file that is really in that directory.")
		}
	}
	if node.Type != containerfs.Dir {
		return nil
	}
	// Policy has seen the path as written, but not a link to a blocked directory.
	if list := g.judge.as(policy.FileList); node.Path != path.Clean(written) && list.blocks(node.Path) {
		return list.check(node.Path)
	}
	if use.Recursive {
		return g.checkTree(ctx, node.Path)
	}
	return nil
}

// checkTree refuses a tree that holds a blocked file, or a link to one.
func (g *guard) checkTree(ctx context.Context, dir string) error {
	for _, walked := range g.walked {
		if containerfs.Within(walked, dir) {
			return nil
		}
	}
	g.walked = append(g.walked, dir)
	var links []string
	err := g.files.Walk(ctx, dir, func(node containerfs.Node) error {
		if g.budget--; g.budget < 0 {
			return containerfs.ErrTooMany
		}
		if node.Type == containerfs.Link {
			links = append(links, node.Path)
		}
		return g.judge.check(node.Path)
	})
	for i := 0; i < len(links) && err == nil; i++ {
		if err = g.checkPath(ctx, policy.PathUse{Recursive: true}, links[i]); errors.Is(err, containerfs.ErrLoop) {
			err = nil // it leads nowhere for the command either
		}
	}
	if refusal, ok := errors.AsType[*gate.Error](err); ok && refusal.Decision.Blocked != nil {
		refusal.Decision.Hint = "The command would read all that is below " + dir + ", which leads to this path. Name files, or a subdirectory that holds nothing blocked."
	}
	return err
}
