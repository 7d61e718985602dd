package proc

import (
	"slices"
	"strings"
)

// With returns a copy of e in which name has this value and no other.
func (e *Environment) With(name, value string) *Environment {
	derived := *e
	derived.vars = slices.DeleteFunc(slices.Clone(e.vars), func(variable string) bool {
		return strings.HasPrefix(canonical(variable), canonical(name)+"=")
	})
	derived.vars = append(derived.vars, name+"="+value)
	return &derived
}
