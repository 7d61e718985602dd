package environ

import (
	"errors"
	"io/fs"
	"os"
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

// Avoiding returns a copy of e that takes each of dirs for the workspace. One that
// does not exist is passed over, as nothing can be in it yet.
func (e *Environment) Avoiding(dirs []string) *Environment {
	derived := *e
	derived.avoided = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
	return &derived
}
