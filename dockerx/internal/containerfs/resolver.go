package containerfs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/internal/command/guard"
	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// Resolver is a container's [guard.Resolver]. Without a shell it expands no
// word and runs no program.
type Resolver struct{ Files FS }

var (
	// processLink matches what a process that the command starts would turn into a way to any file.
	processLink = regexp.MustCompile(`^/proc/\d+/(task/\d+/)?(root|cwd)$`)
	// descriptorLink matches what the command's own redirects may turn into a directory.
	descriptorLink = regexp.MustCompile(`^/proc/\d+/(task/\d+/)?fd/\d+$`)
)

// Place returns where name, which led to node, is for the guard.
func Place(name string, node Node) guard.Place {
	kind := map[Type]guard.Kind{Dir: guard.Dir, Missing: guard.Missing, Hidden: guard.Unseen}[node.Type]
	return guard.Place{Name: name, Real: node.Path, Kind: kind}
}

// Resolve implements [guard.Resolver].
func (r Resolver) Resolve(ctx context.Context, words []guard.Word) ([][]guard.Place, error) {
	look := cachedLook(r.Files.look)
	places := make([][]guard.Place, len(words))
	for i, word := range words {
		names, err := r.expand(ctx, word)
		for j := 0; j < len(names) && err == nil; j++ {
			var place guard.Place
			place, err = resolveAfterMkdir(ctx, names[j], look)
			places[i] = append(places[i], place)
		}
		if errors.Is(err, ErrTooMany) {
			return nil, guard.ErrTooMany
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", word.Path, err)
		}
	}
	return places, nil
}

// cachedLook saves asking again about the directories that many paths share.
func cachedLook(look lookFunc) lookFunc {
	type answer struct {
		kind   Type
		target string
	}
	seen := map[string]answer{}
	return func(ctx context.Context, path string) (Type, string, error) {
		if known, ok := seen[path]; ok {
			return known.kind, known.target, nil
		}
		kind, target, err := look(ctx, path)
		if err == nil {
			seen[path] = answer{kind, target}
		}
		return kind, target, err
	}
}

// resolveAfterMkdir follows a path as the kernel would once the command has made
// the directories that are missing from it, so that "new/../link" reaches link.
func resolveAfterMkdir(ctx context.Context, name string, look lookFunc) (guard.Place, error) {
	assumedDirs := map[string]Type{} // the real type of each path that was treated as a directory
	throughDescriptor, hidden := false, false
	node, err := resolve(ctx, name, func(ctx context.Context, at string) (kind Type, target string, err error) {
		throughDescriptor = throughDescriptor || descriptorLink.MatchString(at)
		if parent, ok := assumedDirs[path.Dir(at)]; ok && parent != Denied {
			kind = Missing
		} else if kind, target, err = look(ctx, at); err != nil || kind == Dir || kind == Link {
			return kind, target, err
		}
		if kind == Missing && processLink.MatchString(at) {
			return kind, "", guard.ErrUnforeseeable
		}
		assumedDirs[at], hidden = kind, hidden || kind == Hidden
		return Dir, "", nil
	})
	if kind, ok := assumedDirs[node.Path]; ok {
		node.Type = kind
		delete(assumedDirs, node.Path)
	}
	switch {
	case errors.Is(err, ErrLoop):
		return guard.Place{Name: name}, nil // It leads nowhere for the command either.
	case err == nil && throughDescriptor && len(assumedDirs) > 0:
		err = guard.ErrUnforeseeable
	case hidden:
		node.Type = Hidden
	}
	place := Place(name, node)
	place.Pending = len(assumedDirs) > 0 && node.Type == Dir
	return place, err
}

// expand does to a word what the shell will.
func (r Resolver) expand(ctx context.Context, word guard.Word) ([]string, error) {
	text := word.Path
	if !word.Glob && !strings.HasPrefix(text, "~") {
		return []string{text}, nil
	}
	live, ok := r.Files.(*Live)
	if !ok {
		return nil, process.ErrNoShell
	}
	if user, rest, _ := strings.Cut(text, "/"); user == "~" {
		home, err := live.Home(ctx)
		if err != nil {
			return nil, err
		}
		if word.Glob {
			home = shell.QuotePattern(home)
		}
		text = home + "/" + rest
	} else if user != "" {
		return nil, errors.New("write another user's home directory out in full")
	}
	if !word.Glob {
		return []string{text}, nil
	}
	matches, err := live.Glob(ctx, text)
	if matches == nil {
		matches = []string{quotedCharacter.ReplaceAllString(text, "$1")}
	}
	return matches, err
}

var quotedCharacter = regexp.MustCompile(`(?s)\\(.)`)

// Walk implements [guard.Resolver].
func (r Resolver) Walk(ctx context.Context, dir string, skip programs.Filter, visit func(string, bool) error) (err error) {
	visitFiles := func(node Node) error {
		if node.Type == Dir {
			return nil
		}
		return visit(node.Path, node.Type == Link)
	}
	if live, ok := r.Files.(*Live); ok {
		err = live.find(ctx, dir, skip.PruneArguments(), visitFiles, File, Link, Special)
	} else {
		err = r.Files.Walk(ctx, dir, visitFiles)
	}
	if errors.Is(err, ErrTooMany) {
		return guard.ErrTooMany
	}
	return err
}

const outputScript process.Script = `(cd -- "$1" && shift && ` + process.ExecTool + ` "$@") 2>/dev/null`

// Output implements [guard.Resolver].
func (r Resolver) Output(ctx context.Context, dir string, argv ...string) (string, int, error) {
	live, ok := r.Files.(*Live)
	if !ok {
		return "", 0, process.ErrNoShell
	}
	var out guard.OutputBuffer
	reply, err := live.shell.Run(ctx, &out, outputScript, append([]string{dir}, argv...)...)
	return out.String(), reply.Status, err
}
