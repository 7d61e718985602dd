package programs

import (
	"path"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A Filter says which entries a recursive read leaves out. The zero value skips
// nothing, and filters are joined with +, in the order of their flags.
//
// As in GNU grep, the last glob that matches a file decides. A file that none
// matches is read, unless the first is an [Include].
type Filter string

// A filter is a series of rules. Each is one of these marks, a glob and a slash.
const (
	markInclude    = "+"
	markExclude    = "-"
	markExcludeDir = "!"
)

// plainGlob is a glob that Go and fnmatch read alike in every locale. That rules
// out "?", ranges, classes, negation and backslashes.
var plainGlob = regexp.MustCompile(`^([\w .,:=@#%~+*-]|\[\w+\])+$`)

// Include reads the files that match glob. A doubtful glob matches every file.
func Include(glob string) Filter { return filterRule(markInclude, glob, "*") }

// Exclude skips the files that match glob. A doubtful glob matches none.
func Exclude(glob string) Filter { return filterRule(markExclude, glob, "") }

// ExcludeDir skips the directories that match glob. A doubtful glob matches none.
func ExcludeDir(glob string) Filter { return filterRule(markExcludeDir, glob, "") }

func filterRule(mark, glob, inDoubt string) Filter {
	if !plainGlob.MatchString(glob) {
		glob = inDoubt
	}
	return Filter(mark + glob + "/")
}

// Skips reports whether an entry with this base name, found below the operand,
// is certainly not opened or descended into. It says nothing of the operand itself.
func (f Filter) Skips(name string, isDir bool) bool {
	if !utf8.ValidString(name) {
		return false // Some versions of fnmatch fail on such a name.
	}
	skips, first := false, true
	for rule := range strings.SplitSeq(string(f), "/") {
		if rule == "" || isDir != (rule[:1] == markExcludeDir) {
			continue
		}
		include := rule[:1] == markInclude
		if matched, _ := path.Match(rule[1:], name); matched {
			skips = !include
		} else if first {
			skips = include
		}
		first = false
	}
	return skips
}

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
