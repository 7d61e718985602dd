package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

// Alternatives cost exponential time to match, so globs are bounded.
const (
	maxRuleGlobBytes    = 1024
	maxRuleGlobBranches = 64
)

const ruleGlobSyntax = `*?[{\`

func checkRuleGlob(glob string) error {
	branches := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		branches = min(branches*max(2, strings.Count(group, ",")+1), maxRuleGlobBranches+1)
	}
	switch {
	case glob == "":
		return errors.New(`the glob is empty: write a name, or "*" for all`)
	case len(glob) > maxRuleGlobBytes:
		return fmt.Errorf("the glob is longer than %d bytes", maxRuleGlobBytes)
	case strings.ContainsRune(glob, utf8.RuneError):
		return fmt.Errorf("%q is not valid UTF-8", glob)
	case branches > maxRuleGlobBranches:
		return fmt.Errorf("%q has more than %d alternatives: write them as a list", glob, maxRuleGlobBranches)
	case !doublestar.ValidatePattern(glob):
		return fmt.Errorf("%q is not a valid glob: close each [ and {, or put a backslash before it", glob)
	}
	return nil
}

// nameGlob is a valid glob of actions, targets or callers.
type nameGlob string

func (g nameGlob) literal() bool { return !strings.ContainsAny(string(g), ruleGlobSyntax) }

func (g nameGlob) match(name string) bool {
	if g.literal() {
		return string(g) == name
	}
	// A name is not a path, so a wildcard covers a slash in it too.
	if !strings.ContainsAny(string(g), `?[{\`) {
		return matchStars(string(g), name)
	}
	return doublestar.MatchUnvalidated(strings.ReplaceAll(string(g), "/", edge), strings.ReplaceAll(name, "/", edge))
}

// matchesName reports whether any glob matches. No globs at all match every name.
func matchesName(globs []nameGlob, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(g nameGlob) bool { return g.match(name) })
}

// matchStars matches text against a pattern whose only wildcard is "*".
func matchStars(pattern, text string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return head == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// pathGlob is a valid glob of clean, slash-separated paths.
type pathGlob string

// newPathGlob makes a relative glob hold at any depth, and one that ends in a
// slash hold for all that is below it.
func newPathGlob(glob string) (pathGlob, error) {
	if err := checkRuleGlob(glob); err != nil {
		return "", err
	}
	if hasDotDot(glob) {
		return "", fmt.Errorf(`%q holds "..": write the path that it leads to`, glob)
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	if glob = path.Clean(glob); !isRooted(glob) {
		glob = "**/" + glob
	}
	return pathGlob(glob), nil
}

func (g pathGlob) match(name string) bool { return doublestar.MatchUnvalidated(string(g), name) }

// covers reports whether g matches name or a directory above it.
func (g pathGlob) covers(name string) bool {
	return g.match(name) || doublestar.MatchUnvalidated(strings.TrimSuffix(string(g), "/")+"/**", name)
}

// globLiterals returns the runs of plain text that every match of glob contains.
func globLiterals(glob string) []string {
	var runs []string
	for {
		i := strings.IndexAny(glob, ruleGlobSyntax)
		if i < 0 {
			return append(runs, glob)
		}
		runs = append(runs, glob[:i])
		if glob[i] != '*' && glob[i] != '?' {
			// Skip to the end of the last class, group or escape.
			i = min(max(i, strings.LastIndexAny(glob, "]}"), strings.LastIndexByte(glob, '\\')+1), len(glob)-1)
		}
		glob = glob[i+1:]
	}
}

// escapeRuleGlob makes text stand for itself in a glob.
func escapeRuleGlob(text string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`).Replace(text)
}
