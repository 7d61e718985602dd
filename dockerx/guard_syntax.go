package dockerx

import (
	"context"
	"path"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/internal/shell"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// checkSyntax covers two ways in which what is in the container lets a script
// reach a file that none of its words names.
func (g *guard) checkSyntax(ctx context.Context, script *shell.Script) error {
	for _, redirect := range script.Redirects {
		if err := g.checkRedirect(ctx, redirect); err != nil {
			return err
		}
	}
	if g.judge.call.Policy().Config().Mode == policy.Permissive {
		return nil // any flag may be written out anyway
	}
	for _, command := range script.Commands {
		for _, word := range command.Words {
			if err := g.checkNoFlags(ctx, word, command.Dirs); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRedirect refuses a directory, through which /dev/stdin/NAME would lead on.
func (g *guard) checkRedirect(ctx context.Context, redirect shell.Redirect) error {
	if redirect.Write || redirect.Path.Dynamic {
		return nil
	}
	paths, err := g.expandIn(ctx, redirect.Path, redirect.Dirs)
	for i := 0; i < len(paths) && err == nil; i++ {
		var node containerfs.Node
		if node, err = g.files.Resolve(ctx, paths[i]); node.Type == containerfs.Dir {
			return gate.Refuse("a redirect from a directory is not allowed: "+redirect.Path.Text, "Name a file.")
		}
	}
	return err
}

// checkNoFlags refuses a glob that gives a word such as "-fNAME".
func (g *guard) checkNoFlags(ctx context.Context, word shell.Word, dirs []string) error {
	if !word.Glob || word.Dynamic || !strings.ContainsAny(word.Text[:1], "*?[") {
		return nil
	}
	first, _, _ := strings.Cut(word.Text, "/")
	matches, err := g.expandIn(ctx, shell.Word{Text: first, Glob: true}, dirs)
	for _, match := range matches {
		if name := path.Base(match); strings.HasPrefix(name, "-") {
			return gate.Refuse(word.Text+" matches "+name+", which would be read as a flag", "Write it as ./"+word.Text+".")
		}
	}
	return err
}

// expandIn expands a word in each directory that its command may run in.
func (g *guard) expandIn(ctx context.Context, word shell.Word, dirs []string) (all []string, err error) {
	for _, dir := range dirs {
		if !strings.HasPrefix(dir, "~") {
			dir = containerfs.Abs(g.judge.need.Dir, dir)
		}
		if word.Glob {
			dir = shell.QuotePattern(dir)
		}
		use := policy.PathUse{Path: word.Text, Glob: word.Glob}
		if !word.Tilde {
			use.Path = containerfs.Abs(dir, word.Text)
		}
		paths, err := g.expand(ctx, use)
		if err != nil {
			return nil, err
		}
		all = append(all, paths...)
	}
	return all, nil
}
