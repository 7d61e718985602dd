package guard

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A tree is a directory that is read whole.
type tree struct {
	Place
	filter programs.Filter
	bounds bounds
	// linksOnly leaves the files that are really in it unjudged.
	linksOnly bool
}

// enters reports whether reading t leads into a real directory.
func (t tree) enters(dir string) bool {
	if !within(t.Real, dir) {
		return false
	}
	for name := range strings.SplitSeq(dir[len(t.Real):], "/") {
		if name != "" && t.filter.Skips(name, true) {
			return false
		}
	}
	return true
}

// nameOf returns how the command spells a real path in t.
func (t tree) nameOf(real string) string {
	if !t.linked() {
		return real
	}
	return strings.TrimSuffix(t.Name, "/") + "/" + strings.TrimPrefix(real[len(t.Real):], "/")
}

// checkTree refuses a tree in which a blocked file would be read. It follows
// symlinks, since some programs do.
func (c *Check) checkTree(ctx context.Context, root tree) (err error) {
	for todo := []tree{root}; len(todo) > 0 && err == nil; todo = todo[1:] {
		var beyond []tree
		beyond, err = c.walk(ctx, todo[0])
		todo = append(todo, beyond...)
	}
	if refusal, ok := errors.AsType[*gate.Error](err); ok && refusal.Decision.Blocked != nil {
		refusal.Decision.Hint = "The command would read all that is below " + root.Real + ", which leads to this path. " +
			"Name files, or a subdirectory that holds nothing blocked, or leave the file out with a flag such as --exclude."
	}
	return err
}

// walk judges what is in t, and returns the trees that its symlinks lead to.
func (c *Check) walk(ctx context.Context, t tree) (beyond []tree, err error) {
	for _, done := range c.walked {
		if done.bounds == t.bounds && (done.filter == t.filter || done.filter == "") && (t.linksOnly || !done.linksOnly) && done.enters(t.Real) {
			return nil, nil
		}
	}
	c.walked = append(c.walked, t)
	var links []Word
	err = c.files.Walk(ctx, t.Real, t.filter, func(name string, isLink bool) error {
		switch {
		case !t.enters(path.Dir(name)):
			return nil
		case isLink:
			links = append(links, Word{Path: name})
		case !t.linksOnly && !t.filter.Skips(path.Base(name), false):
			if err := c.judge(ctx, name, t.nameOf(name)); err != nil {
				return err
			}
		}
		return c.count(1)
	})
	if err == nil {
		err = c.resolve(ctx, slices.Clone(links))
	}
	for i := 0; i < len(links) && err == nil; i++ {
		for _, place := range c.known[links[i]] {
			if err != nil || t.filter.Skips(path.Base(place.Name), place.Kind == Dir) {
				continue
			}
			if err = c.checkLink(ctx, t, place); place.Kind == Dir {
				beyond = append(beyond, tree{Place: place, filter: t.filter, bounds: t.bounds})
			}
		}
	}
	return beyond, err
}

func (c *Check) checkLink(ctx context.Context, t tree, link Place) error {
	err := c.judge(ctx, link.Name, t.nameOf(link.Name), link.Real)
	if err == nil && link.Kind == Unseen && c.Protect != nil {
		err = c.Protect(policy.PathUse{}, link)
	}
	if err != nil {
		return err
	}
	return t.bounds.check(link)
}
