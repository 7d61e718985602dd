package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/audit"
)

// The built-in tools whose records need more than their action and path to tell what changed.
const (
	toolFilePut  = "file_put"
	toolCopyFrom = "docker_cp_from"
	toolCopyTo   = "docker_cp_to"
	toolMkdir    = "docker_mkdir"

	hostTarget     = "host"
	outcomeUnknown = "unknown"
)

// intendedChange returns the change that a record's action and path stand for, or the zero Entry.
func intendedChange(e audit.Event) Entry {
	has := func(action string) bool { return slices.Contains(e.Details.Actions, action) }
	change := newEntry(e, "write")
	change.Subject = cut(e.Details.Path)
	switch {
	case e.Tool == toolCopyFrom:
		var args struct {
			LocalPath string `json:"local_path"`
		}
		_ = json.Unmarshal(e.Details.Arguments, &args) // abridged arguments leave the path empty
		change.Target, change.Subject = hostTarget, cut(args.LocalPath)
	case e.Tool == toolMkdir:
		change.Outcome = "mkdir"
	case has("file.write"), has("ssh.write"):
	case has("file.delete"):
		change.Outcome = "delete"
	default:
		return Entry{}
	}
	return change
}

// addChanges adds the files that a call changed, from its end record.
func (s *summarizer) addChanges(e audit.Event) {
	change, notes := intendedChange(e), e.Details.Notes
	listed, hasList := notes["files"]
	isCopy := e.Tool == toolCopyTo || e.Tool == toolCopyFrom
	switch {
	case change.Outcome == "":
	case e.Tool == toolFilePut:
		s.addPut(change, notes)
	case e.Result != audit.Success && (!isCopy || !hasList): // only a copy can fail in part
	case hasList && !isDigest(listed):
		s.addListed(change, listed)
	default:
		addRepeatable(&s.files, change)
	}
}

// isDigest reports whether a note is a long one of which an older release kept only the hash.
func isDigest(note string) bool {
	return strings.HasPrefix(note, "<") && strings.Contains(note, " chars, sha256=")
}

// addListed adds the lines of a files note, each a verb and a path.
func (s *summarizer) addListed(change Entry, listed string) {
	for line := range strings.Lines(listed) {
		var more int
		if _, err := fmt.Sscanf(line, "<%d more>", &more); err == nil {
			s.files.Omitted += more
			continue
		}
		verb, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		change.Outcome, change.Subject = strings.Clone(cut(verb)), strings.Clone(cut(path))
		addRepeatable(&s.files, change)
	}
}

func (s *summarizer) addPut(change Entry, notes map[string]string) {
	if notes["verify_failed"] == "true" {
		change.Reason = "verify_cmd failed"
	}
	switch {
	case notes["rolled_back"] == "true":
		change.Outcome = "rolled back"
	case notes["written"] == "unknown":
		change.Outcome = outcomeUnknown
	case notes["written"] != "true":
		return
	}
	addRepeatable(&s.files, change)
	if backup := notes["backup"]; backup != "" {
		change.Outcome, change.Subject, change.Reason = "backup", cut(backup), ""
		addRepeatable(&s.files, change)
	}
}

// addUnfinishedChanges adds the changes of calls that have a start record and no end.
func (s *summarizer) addUnfinishedChanges() {
	inOrder := func(a, b Entry) int { return cmp.Or(a.Time.Compare(b.Time), strings.Compare(a.Subject, b.Subject)) }
	for _, change := range slices.SortedFunc(maps.Values(s.open), inOrder) {
		if change.Outcome != "" {
			change.Outcome, change.Reason = outcomeUnknown, "the call has no end record"
			addRepeatable(&s.files, change)
		}
	}
}
