package policy

import (
	"fmt"
	"strconv"
)

// Effect is the outcome of a rule or a decision. Its zero value is [Deny].
type Effect int

// The effects, strongest first: deny beats ask, and ask beats allow.
const (
	Deny Effect = iota
	Ask
	Allow
)

// String returns "deny", "ask" or "allow".
func (e Effect) String() string {
	switch e {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	default:
		return "deny"
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (e Effect) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Effect) UnmarshalText(text []byte) error {
	for _, known := range []Effect{Deny, Ask, Allow} {
		if string(text) == known.String() {
			*e = known
			return nil
		}
	}
	return fmt.Errorf("%q is not an effect: use allow, ask or deny", text)
}

// Decision is the answer to a [Request]. Its zero value denies.
type Decision struct {
	// Effect is the answer.
	Effect Effect
	// Reason says why, in words fit to show to the caller.
	Reason string
	// Hint says what would be allowed instead, or which key to change.
	Hint string
	// Rule is where the deciding rule was written.
	Rule Source
	// Blocked is set when a blocked path decided.
	Blocked *BlockedPath
	// Paths are the words of the command that may name files. They have been
	// judged as written, except those that are probably text, such as a commit
	// message. Whoever runs the command must also resolve them, and judge the
	// request again with each real location as its Path.
	Paths []PathUse
}

// PathUse is a word of a command that may name a file.
type PathUse struct {
	// Path is absolute, unless it starts with a "~" that a shell will expand.
	// It is not cleaned: a ".." after a symlink is for the file system to resolve.
	Path string
	// Glob is set when a shell will expand Path as a pattern.
	Glob bool
	// Recursive is set when the command may read every file below Path.
	Recursive bool
	// Write is set when the command writes to Path.
	Write bool
	// Within, when set, is the directory that the allowing pattern names. The
	// real location of Path must be inside the real location of Within.
	Within string
	// Exact is set when an exact rule or a whitelist entry spells the word out.
	// On the host, such a path in the workspace must not lead out of it.
	Exact bool
}

// Source is where a rule was written.
type Source struct {
	// File is empty for a default, or for a rule made in code or by a flag.
	File string `json:"file,omitempty"`
	// Line counts from 1, and is 0 when there is none.
	Line int `json:"line,omitempty"`
	// Key is the configuration key, such as "security.rules[2]".
	Key string `json:"key,omitempty"`
}

// String returns "FILE:LINE (KEY)", leaving out the parts that are unknown.
func (s Source) String() string {
	place := s.File
	if place != "" && s.Line > 0 {
		place += ":" + strconv.Itoa(s.Line)
	}
	if place == "" || s.Key == "" {
		return place + s.Key
	}
	return place + " (" + s.Key + ")"
}

// BlockedPath describes a rule that keeps paths from the caller.
type BlockedPath struct {
	// Container is a glob of the containers where the rule holds; "*" is all.
	Container string
	// Pattern is the glob that is blocked.
	Pattern string
	// Reason is the kind of rule, such as "manual_block".
	Reason string
	// Source is where the rule was written.
	Source Source
	// Original is what an imported file says, where that differs from Pattern.
	Original string
	// Path is the path that was refused. It is empty in a listing of rules.
	Path string
}
