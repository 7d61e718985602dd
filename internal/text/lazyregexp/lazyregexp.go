// Package lazyregexp compiles a pattern at its first use. A counted repeat such as {0,254}
// takes half a millisecond to compile, which every start of the program would pay, and so every confined command.
package lazyregexp

import (
	"regexp"
	"sync"
)

// A Regexp returns its compiled pattern.
type Regexp func() *regexp.Regexp

// New is [regexp.MustCompile], put off until the first use.
func New(pattern string) Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// MatchString reports whether s contains a match.
func (r Regexp) MatchString(s string) bool { return r().MatchString(s) }
