package programs

import "strings"

// PruneArguments returns the start of an expression with which find does not
// enter the directories that f skips. Another test must follow it.
func (f Filter) PruneArguments() (args []string) {
	for rule := range strings.SplitSeq(string(f), "/") {
		if glob, ok := strings.CutPrefix(rule, markExcludeDir); ok && glob != "" {
			args = append(args, "-type", "d", "-name", glob, "-prune", "-o")
		}
	}
	return args
}
