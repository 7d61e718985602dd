// Package keyerr is the error for a config key whose value cannot be used.
// Whoever read the config file can find the key's line, and add it to the message.
package keyerr

import (
	"fmt"
)

// An Error says what is wrong with the value of one key.
type Error struct {
	Key     string // dotted, from the top of the file
	Problem string
	joint   string
}

// New returns an error that reads as key, joint and problem, in that order.
// The joint, such as ": " or " is ", is left out where key and problem are shown apart.
func New(key, joint, problem string, args ...any) error {
	return &Error{key, fmt.Sprintf(problem, args...), joint}
}

func (e *Error) Error() string { return e.Key + e.joint + e.Problem }
