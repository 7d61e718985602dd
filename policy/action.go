package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/text/typo"
)

func (a Action) domain() string {
	name, _, _ := strings.Cut(string(a), ".")
	return name
}

// reserved reports whether a is in a namespace that no plugin may use.
func (a Action) reserved() bool { return a.site() != sitePlugin }

// maxTypoDistance is how near to a built-in action a name must be to count as a typo.
const maxTypoDistance = 2

// checkAction refuses a glob of actions that looks built in but matches none
// that is, since a misspelt deny rule would silently deny nothing.
func checkAction(pattern string) error {
	if pattern == "" {
		return errors.New("the action is missing: name one, such as container.exec")
	}
	if err := checkRuleGlob(pattern); err != nil {
		return err
	}
	builtin := builtinActions()
	if slices.ContainsFunc(builtin, func(a Action) bool { return glob.Name(pattern).Match(string(a)) }) {
		return nil
	}
	lower := strings.ToLower(pattern)
	distance := func(a Action) int {
		_, verb, _ := strings.Cut(string(a), ".")
		if lower == verb {
			return 0
		}
		return min(typo.Distance(lower, string(a)), typo.Distance(lower, a.domain()+".*")+1)
	}
	nearest := slices.MinFunc(builtin, func(a, b Action) int { return distance(a) - distance(b) })
	if Action(lower).reserved() || distance(nearest) <= maxTypoDistance {
		return fmt.Errorf("%q is not an action; did you mean %s? The built-in ones are %s",
			pattern, nearest, strings.Join(asStrings(builtin), ", "))
	}
	return nil
}
