package sshx

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/remote"
	"github.com/hostmcp/hostmcp/internal/shell"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// A pathCheck judges the places that one word leads to.
type pathCheck struct {
	word  remote.Word
	judge func([]remote.Place) error
}

// checkPaths asks the shell where the command's words really lead, and has the
// policy judge each of those places.
func (x *execution) checkPaths(ctx context.Context, sh *remote.Shell) error {
	checks := slices.Concat(x.policyChecks(), x.syntaxChecks())
	if len(checks) == 0 {
		return nil
	}
	words := make([]remote.Word, len(checks))
	for i, check := range checks {
		words[i] = check.word
	}
	for _, dir := range x.dirs() {
		places, err := sh.Resolve(ctx, pathWord(dir), words)
		if errors.Is(err, remote.ErrTooManyPaths) {
			return gate.Refuse(err.Error(), "Name a smaller directory, or a narrower pattern.")
		}
		if errors.Is(err, remote.ErrUnforeseeable) {
			return gate.Refuse(err.Error(), "Name the file by its own path, or make the directory in an earlier call.")
		}
		if err != nil {
			return err
		}
		for i, check := range checks {
			if err := check.judge(places[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func pathWord(path string) remote.Word {
	return remote.Word{Path: path, Tilde: strings.HasPrefix(path, "~")}
}

func scriptWord(w shell.Word) remote.Word {
	return remote.Word{Path: w.Text, Tilde: w.Tilde, Glob: w.Glob}
}

// dirs returns the directories that any part of the script may run in.
func (x *execution) dirs() []string {
	dirs := []string{"."}
	for _, c := range x.script.Commands {
		dirs = append(dirs, c.Dirs...)
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// policyChecks covers the words that the policy's decision named.
func (x *execution) policyChecks() []pathCheck {
	passed := map[string]bool{"": true}
	judge := func(places []remote.Place) error {
		for _, place := range places {
			for _, path := range []string{place.Name, place.Real} {
				if passed[path] {
					continue
				}
				req := x.request
				req.Path = path
				if err := x.call.Check(req); err != nil {
					return err
				}
				passed[path] = true
			}
		}
		return nil
	}
	var checks []pathCheck
	for _, use := range x.uses {
		word := pathWord(use.Path)
		word.Glob, word.Recursive = use.Glob, use.Recursive
		checks = append(checks, pathCheck{word, judge})
		if use.Within != "" {
			checks = append(checks, confinement(word, use.Within)...)
		}
	}
	return checks
}

// confinement checks that word really leads into dir, which a rule has named.
func confinement(word remote.Word, dir string) []pathCheck {
	var root string
	findRoot := func(places []remote.Place) error {
		root = places[0].Real
		return nil
	}
	return []pathCheck{{pathWord(dir), findRoot}, {word, func(places []remote.Place) error {
		for _, place := range places {
			if place.Real != "" && (root == "" || !strings.HasPrefix(place.Real+"/", strings.TrimSuffix(root, "/")+"/")) {
				return gate.Refuse("path traversal is not allowed: "+place.Name+" leads out of "+dir, "The rule allows only what is really inside "+dir+".")
			}
		}
		return nil
	}}}
}

// syntaxChecks covers two ways in which what is on the host changes what the
// script means.
func (x *execution) syntaxChecks() []pathCheck {
	var checks []pathCheck
	for _, redirect := range x.script.Redirects {
		// Through it, /dev/stdin/NAME would reach a file that no word names.
		checks = append(checks, pathCheck{scriptWord(redirect.Path), func(places []remote.Place) error {
			if slices.ContainsFunc(places, func(p remote.Place) bool { return p.IsDir }) {
				return gate.Refuse("a redirect from a directory is not allowed: "+redirect.Path.Text, "Name a file.")
			}
			return nil
		}})
	}
	for _, c := range x.script.Commands {
		for _, word := range c.Words {
			if word.Glob && !word.Dynamic && strings.ContainsAny(word.Text[:1], "*?[") {
				checks = append(checks, pathCheck{scriptWord(word), noFlags(word.Text)})
			}
		}
	}
	return checks
}

// noFlags refuses a glob that gives a word such as "-r".
func noFlags(glob string) func([]remote.Place) error {
	return func(places []remote.Place) error {
		for _, place := range places {
			names := strings.Split(place.Name, "/")
			if first := names[max(0, len(names)-1-strings.Count(glob, "/"))]; strings.HasPrefix(first, "-") {
				return gate.Refuse(glob+" matches "+first+", which would be read as a flag", "Write it as ./"+glob+".")
			}
		}
		return nil
	}
}
