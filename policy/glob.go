package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

func checkRuleGlob(text string) error {
	if text == "" {
		return errors.New(`the glob is empty: write a name, or "*" for all`)
	}
	if _, err := glob.Alternatives(text); err != nil {
		return fmt.Errorf("%q is not a valid glob: %w", excerpt(text), err)
	}
	return nil
}

// matchesName reports whether any glob matches. No globs at all match every name.
func matchesName(globs []glob.Name, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(g glob.Name) bool { return g.Match(name) })
}

// pathGlob is the path of a rule.
type pathGlob struct {
	text string
	set  glob.Set // of paths whose first name is "" if they start at the root
}

// escapeOrClass finds each escaped character, and each class whose brackets are not escaped.
var escapeOrClass = regexp.MustCompile(`(?s)\\.|\[(\\.|[^\]\\])+\]`)

// withPlainSlashes respells a match of escapeOrClass so that it hides no slash. A path
// is split at its slashes, so no name can match one in brackets, as in [^/.].
func withPlainSlashes(part string) string {
	switch rest := strings.NewReplacer(`\\`, `\\`, `\/`, "", "/", "").Replace(part); rest {
	case "", "[]":
		return "/"
	case "[^]", "[!]":
		return "?"
	default:
		return rest
	}
}

// newPathGlob makes a relative glob hold at any depth, and one that ends in a
// slash hold for the directory and all that is below it.
func newPathGlob(text string) (*pathGlob, error) {
	g := &pathGlob{}
	if err := checkRuleGlob(text); err != nil {
		return g, err
	}
	if hasDotDot(text) {
		return g, fmt.Errorf(`%q holds "..": write the path that it leads to`, text)
	}
	if strings.HasSuffix(text, "/") {
		text += "**"
	}
	text = path.Clean(text)
	g.text = text
	if !isRooted(text) {
		g.text = "**/" + text
	}
	alternatives, err := glob.Alternatives(escapeOrClass.ReplaceAllStringFunc(text, withPlainSlashes))
	for _, alternative := range alternatives {
		for _, form := range []string{alternative, strings.TrimSuffix(alternative, "/**")} {
			compiled, err := glob.Compile(form)
			if err != nil {
				return g, fmt.Errorf("%q is not a valid glob: %w", text, err)
			}
			if strings.HasPrefix(alternative, "/") {
				compiled = compiled.Under([]string{""})
			} else if !isRooted(alternative) {
				compiled = compiled.Anywhere()
			}
			g.set.Add(compiled, 0)
		}
	}
	return g, err
}

func (g *pathGlob) match(name string) bool {
	names := strings.Split(strings.TrimSuffix(name, "/"), "/")
	return slices.Contains(g.set.Match(nil, names), glob.Hit{Depth: len(names)})
}

// covers reports whether g matches name or a directory above it.
func (g *pathGlob) covers(name string) bool {
	return len(g.set.Match(nil, strings.Split(name, "/"))) > 0
}

// globLiterals returns the runs of plain text that every match of a glob contains.
func globLiterals(text string) []string {
	var runs []string
	for {
		i := strings.IndexAny(text, glob.Syntax)
		if i < 0 {
			return append(runs, text)
		}
		runs = append(runs, text[:i])
		if text[i] != '*' && text[i] != '?' {
			// Skip to the end of the last class, group or escape.
			i = min(max(i, strings.LastIndexAny(text, "]}"), strings.LastIndexByte(text, '\\')+1), len(text)-1)
		}
		text = text[i+1:]
	}
}
