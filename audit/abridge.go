package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

// Longer values are abridged. Together these limits keep a record under maxLineBytes.
const (
	maxValueChars     = 200
	maxTextChars      = 4096 // errors, paths and rules
	maxCommandChars   = 16384
	maxArgumentsBytes = 32 << 10
	maxRequestBytes   = 8 << 10
	maxArgumentsDepth = 32
	maxItems          = 64 // actions, and notes
	maxListBytes      = 16 << 10
)

// The notes that have a meaning for this package.
const (
	noteContainers = "containers" // names, with spaces between them
	noteFiles      = "files"      // lines, each a verb and a path
)

// moreFormat stands for the items that are left out of a list.
const moreFormat = "<%d more>"

// redacted replaces the value of an environment variable.
const redacted = "***"

// Abridge returns s if it has at most 200 characters, and otherwise
// "<N chars, sha256=HEX>", which identifies s without holding it. A [File]
// abridges by itself; this is for other sinks.
func Abridge(s string) string { return abridge(s, maxValueChars) }

func abridge(s string, limit int) string {
	if len(s) <= limit || utf8.RuneCountInString(s) <= limit {
		return s
	}
	return digest(s)
}

func digest(s string) string {
	return fmt.Sprintf("<%d chars, sha256=%x>", utf8.RuneCountInString(s), sha256.Sum256([]byte(s)))
}

// abridged returns a copy of e with every field bounded. It does not modify e's maps or slices.
func (e Event) abridged() Event {
	d := &e.Details
	for _, s := range []*string{
		(*string)(&e.Type), (*string)(&e.Result), &e.Tool, &e.Container, &e.Caller, &e.Client,
		&e.Session, &e.CallID, &d.ExecutionID, &d.ApprovalID, &d.State,
	} {
		*s = Abridge(*s)
	}
	for _, s := range []*string{&e.Target, &e.Project, &e.Error, &d.Path, &d.Instance, &d.Rule} {
		*s = abridge(*s, maxTextChars)
	}
	d.Command = abridge(d.Command, maxCommandChars)
	d.Arguments = abridgeArguments(d.Arguments)
	if len(d.Request) > maxRequestBytes || !json.Valid(d.Request) {
		d.Request = nil // a part of a request would pass for another request
	}
	d.Actions = abridgeActions(d.Actions)
	d.Notes = abridgeNotes(d.Notes)
	return e
}

func abridgeActions(actions []string) []string {
	var kept []string
	for i, action := range actions {
		if i == maxItems {
			return append(kept, fmt.Sprintf(moreFormat, len(actions)-i))
		}
		kept = append(kept, Abridge(action))
	}
	return kept
}

func abridgeNotes(notes map[string]string) map[string]string {
	if len(notes) == 0 {
		return nil
	}
	kept := map[string]string{}
	for i, key := range slices.Sorted(maps.Keys(notes)) {
		if i == maxItems {
			kept[fmt.Sprintf(moreFormat, len(notes)-i)] = ""
			break
		}
		kept[Abridge(key)] = abridgeNote(key, notes[key])
	}
	return kept
}

func abridgeNote(key, note string) string {
	switch key {
	case noteContainers:
		return abridgeList(note, " ")
	case noteFiles:
		return abridgeList(note, "\n")
	default:
		return Abridge(note)
	}
}

// abridgeList keeps the first items whole and counts the others, so that a reader can still use them.
func abridgeList(list, separator string) string {
	if len(list) <= maxListBytes {
		return list
	}
	end := strings.LastIndex(list[:maxListBytes], separator) + 1
	return list[:end] + fmt.Sprintf(moreFormat, strings.Count(list[end:], separator)+1)
}

// abridgeArguments returns valid JSON on one line, whatever it is given.
func abridgeArguments(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 {
		return nil
	}
	c := argumentCopier{in: json.NewDecoder(bytes.NewReader(raw))}
	c.in.UseNumber()
	if !json.Valid(raw) || !c.value("", 0) {
		return json.RawMessage(`"` + digest(string(raw)) + `"`)
	}
	return c.out.Bytes()
}

// An argumentCopier copies JSON token by token, which preserves key order, numbers
// and repeated keys. Its methods return false when a limit is exceeded.
type argumentCopier struct {
	in  *json.Decoder
	out bytes.Buffer
}

// value copies one JSON value that belongs to the argument called name.
func (c *argumentCopier) value(name string, depth int) bool {
	token, err := c.in.Token()
	if err != nil || depth > maxArgumentsDepth {
		return false
	}
	if open, ok := token.(json.Delim); ok {
		return c.members(open, name, depth)
	}
	text, isText := token.(string)
	switch {
	case isEnvironment(name) && token != nil:
		token = redacted
	case isText && (name == "command" || name == "cmd" || name == "verify_cmd"):
		token = abridge(text, maxCommandChars)
	case isText:
		token = Abridge(text)
	}
	return c.write(token)
}

func (c *argumentCopier) members(open json.Delim, name string, depth int) bool {
	c.out.WriteByte(byte(open))
	for first := true; c.in.More(); first = false {
		if !first {
			c.out.WriteByte(',')
		}
		if open == '{' {
			token, _ := c.in.Token()
			key, ok := token.(string)
			if !ok || !c.write(Abridge(key)) {
				return false
			}
			c.out.WriteByte(':')
			if depth == 0 {
				name = key
			}
		}
		if !c.value(name, depth+1) {
			return false
		}
	}
	token, _ := c.in.Token()
	end, ok := token.(json.Delim)
	c.out.WriteByte(byte(end))
	return ok && c.out.Len() <= maxArgumentsBytes
}

func (c *argumentCopier) write(token json.Token) bool {
	text, err := fit.Marshal(token)
	if err != nil {
		return false
	}
	c.out.Write(text)
	return c.out.Len() <= maxArgumentsBytes
}

func isEnvironment(name string) bool {
	return strings.EqualFold(name, "env") || strings.EqualFold(name, "environment")
}
