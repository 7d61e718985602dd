package reach

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// findFilter returns what the tests of an expression certainly keep from every
// action in it. If any of it is not understood, that is nothing.
func findFilter(expression []shell.Word) programs.Filter {
	if slices.ContainsFunc(expression, func(w shell.Word) bool { return w.Glob || w.Dynamic }) {
		return ""
	}
	p := findParser{rest: shell.Command{Words: expression}.Argv()}
	selected := p.alternatives(0)
	if p.lost || len(p.rest) > 0 {
		return ""
	}
	filter := p.depth
	for _, name := range selected.names {
		filter += programs.Include(name)
	}
	return filter + selected.excludes
}

// A selection is the files that a part of an expression can be true of, or act on.
type selection struct {
	names    []string // globs, of which one must match; nil is no limit
	excludes programs.Filter
	acts     bool
}

type findParser struct {
	rest  []string
	depth programs.Filter
	lost  bool
}

func (p *findParser) take() (word string) {
	if len(p.rest) == 0 {
		p.lost = true
		return ""
	}
	word, p.rest = p.rest[0], p.rest[1:]
	return word
}

func (p *findParser) at(words list) bool { return len(p.rest) > 0 && words.has(p.rest[0]) }

// alternatives reads tests that are joined by -o.
func (p *findParser) alternatives(nesting int) selection {
	all := p.conjunction(nesting)
	for !p.lost && p.at("-o -or") {
		p.take()
		next := p.conjunction(nesting)
		if all.names == nil || next.names == nil {
			all.names, next.names = nil, nil
		}
		all = selection{names: append(all.names, next.names...), acts: all.acts || next.acts}
	}
	return all
}

// conjunction reads tests that must all hold. Those after an action do not limit it.
func (p *findParser) conjunction(nesting int) (all selection) {
	for !p.lost && len(p.rest) > 0 && !p.at("-o -or )") {
		next := p.primary(nesting)
		if !all.acts {
			if all.excludes += next.excludes; all.names == nil {
				all.names = next.names
			}
		}
		all.acts = all.acts || next.acts
	}
	return all
}

func (p *findParser) primary(nesting int) selection {
	if nesting > maxNesting {
		p.lost = true
	}
	switch word := p.take(); {
	case p.lost:
	case word == "(":
		group := p.alternatives(nesting + 1)
		p.take()
		return group
	case word == "!", word == "-not":
		if p.at("-name") {
			p.take()
			return selection{excludes: programs.Exclude(p.take())}
		}
		return selection{acts: p.primary(nesting + 1).acts}
	case findRuns.has(word):
		p.rest = p.rest[min(commandEnd(shell.Literals(p.rest))+1, len(p.rest)):]
		return selection{acts: true}
	case list("-print -print0 -delete -ls").has(word):
		return selection{acts: true}
	case word == "-printf": // It can print any path.
		p.lost = true
	case findPatterns.has(word), findValues.has(word):
		return p.test(word, p.take())
	case !findBare.has(word):
		p.lost = true
	}
	return selection{}
}

func (p *findParser) test(name, value string) selection {
	switch base := path.Base(value); {
	case name == "-name":
		return selection{names: []string{value}}
	case name == "-iname" && !strings.Contains(value, "["):
		return selection{names: []string{eitherCase(value)}}
	case name == "-path" && !strings.ContainsAny(strings.TrimPrefix(base, "*"), `*?[]\`):
		return selection{names: []string{base}}
	case name == "-type" && value == "d":
		return selection{excludes: programs.Exclude("*")}
	case name == "-maxdepth":
		if p.depth = ""; value == "1" {
			p.depth = programs.ExcludeDir("*")
		}
	}
	return selection{}
}

func eitherCase(glob string) string {
	var both strings.Builder
	for _, r := range glob {
		if unicode.IsLetter(r) {
			both.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + "]")
		} else {
			both.WriteRune(r)
		}
	}
	return both.String()
}
