package hosttools

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/hostmcp/hostmcp/internal/files/atomicfile"
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

const (
	// projectFile tells scripts, which read it beside $0, where the workspace is.
	projectFile = ".project"
	// withdrawnDir keeps the last withdrawn copy of each script, which may be the only one.
	withdrawnDir = ".withdrawn"
)

// ErrStale means that a script's approved copy has changed since a [Change] was
// made, so its diff no longer says what approval would do.
var ErrStale = errors.New("the approved copy has changed since this change was shown: review it again")

// State says how a staged file compares with its approved copy.
type State string

// The states of a script or helper.
const (
	// Approved has an approved copy and nothing to review.
	Approved State = "approved"
	// Pending is staged and has no approved copy.
	Pending State = "pending"
	// Changed differs from its approved copy, which still runs unless a pinned file differs.
	Changed State = "changed"
	// Deleted is no longer staged. Its approved copy still runs.
	Deleted State = "deleted"
	// Refused cannot be reviewed or run, as when it is a symlink.
	Refused State = "refused"
)

// Change is one thing for a person to decide. It holds the bytes as they were
// when [Approver.Pending] read them, whatever becomes of the staged file.
type Change struct {
	name             string
	state            State
	staged, approved *file // nil where there is none
}

// Name returns the file's name.
func (c Change) Name() string { return c.name }

// State returns [Pending], [Changed] or [Deleted].
func (c Change) State() State { return c.state }

// Content returns the bytes that approval would install. They come from the
// agent: to show them on a terminal, use [Change.Review]. Approval also covers
// the files that the script pins, and only Review shows those.
func (c Change) Content() []byte {
	if c.staged == nil {
		return nil
	}
	return bytes.Clone(c.staged.content)
}

// Review returns what a person should read: a new script whole, or a changed
// one as a unified diff, and then its pinned files in the same way. Control and
// invisible characters are escaped, and each of a file's lines has a prefix, so
// that none can pass for a prompt.
func (c Change) Review() string {
	var text string
	switch c.state {
	case Pending:
		text = numbered(c.staged.content) + reviewPins(nil, c.staged.pins)
	case Changed:
		text = diff(c.name, c.approved.content, c.staged.content) + reviewPins(c.approved.pins, c.staged.pins)
	default:
		return ""
	}
	shown := termsafe.Text(text)
	if shown != text {
		shown += "Warning: this file holds control or invisible characters. They are shown as escapes, such as \\x1b.\n"
	}
	return shown
}

func diff(name string, approved, staged []byte) string {
	return udiff.Unified("approved/"+name, "staged/"+name, string(approved), string(staged))
}

func numbered(content []byte) string {
	var text strings.Builder
	number := 0
	for line := range bytes.Lines(content) {
		number++
		fmt.Fprintf(&text, "%4d | %s\n", number, bytes.TrimSuffix(line, []byte("\n")))
	}
	return text.String()
}

// problem returns why the file is [Refused].
func (c Change) problem() error {
	for _, f := range []*file{c.staged, c.approved} {
		if f != nil && f.problem != nil {
			return f.problem
		}
	}
	return nil
}

func everyName(string) bool { return true }

// compare pairs each staged file with its approved copy. Files that are only
// approved come last.
func (a *Approver) compare() ([]Change, error) {
	staged, errStaged := a.staged(everyName)
	approved, errApproved := a.approved(a.Dir(), everyName)
	if err := errors.Join(errStaged, errApproved); err != nil {
		return nil, err
	}
	var all []Change
	pinned := 0
	for _, f := range staged {
		if f.problem == nil {
			f.pins, f.problem = a.workspacePins(f)
		}
		if pinned += pinnedBytes(f.pins); pinned > maxStagedBytes {
			return nil, fmt.Errorf("the files that the staged scripts pin add up to over %d bytes: pin fewer", maxStagedBytes)
		}
		all = append(all, Change{name: f.name, state: Pending, staged: &f})
	}
	for _, f := range approved {
		f.pins, _ = a.approvedPins(f) // without them, the pinned files are reviewed afresh
		i := slices.IndexFunc(staged, func(other file) bool { return other.name == f.name })
		switch {
		case i < 0:
			all = append(all, Change{name: f.name, state: Deleted, approved: &f})
		case f.same(all[i].staged):
			all[i].state, all[i].approved = Approved, &f
		default:
			all[i].state, all[i].approved = Changed, &f
		}
	}
	for i := range all {
		if all[i].problem() != nil {
			all[i].state = Refused
		}
	}
	return all, nil
}

// Pending returns what awaits a decision: new and changed scripts and helpers
// by name, then deleted ones. [Approver.Status] also lists refused files.
func (a *Approver) Pending() ([]Change, error) {
	all, err := a.compare()
	return slices.DeleteFunc(all, func(c Change) bool { return c.state == Approved || c.state == Refused }), err
}

// Approve carries out a change from [Approver.Pending]: it installs the bytes
// that the change holds, or withdraws a deleted script. It may return [ErrStale].
func (a *Approver) Approve(c Change) error {
	if c.state != Pending && c.state != Changed && c.state != Deleted {
		return errors.New("only a change that Pending returned can be approved")
	}
	now, err := a.approved(a.Dir(), func(name string) bool { return name == c.name })
	if err != nil {
		return err
	}
	exists := len(now) > 0
	if exists {
		now[0].pins, _ = a.approvedPins(now[0]) // as in compare
	}
	if exists != (c.approved != nil) || exists && !now[0].same(c.approved) {
		return fmt.Errorf("%s: %w", c.name, ErrStale)
	}
	if c.state == Deleted {
		return a.Revoke(c.name)
	}
	if err := a.writeProject(); err != nil {
		return err
	}
	if err := a.installPins(c.staged); err != nil {
		return err
	}
	return a.install(c.name, c.staged.content, c.staged.privateMode())
}

// Revoke withdraws the approval of a script or helper, or returns
// [ErrNotFound]. The copy moves to the folder .withdrawn, where nothing runs.
func (a *Approver) Revoke(name string) error {
	if a.projectID == "" {
		return errZeroApprover
	}
	if err := checkName(name); err != nil {
		return err
	}
	if info, err := os.Lstat(filepath.Join(a.Dir(), name)); err != nil || info.IsDir() || strings.HasPrefix(name, ".") {
		shared := filepath.Join(a.config.ApprovedDir, commonDir, name)
		if _, err := os.Lstat(shared); err == nil {
			return fmt.Errorf("%w: %s is shared by all projects: delete %s to withdraw it", ErrNotFound, name, shared)
		}
		return fmt.Errorf("%w: %s is not approved for this workspace", ErrNotFound, name)
	}
	if err := a.withdraw(name); err != nil {
		return err
	}
	return a.withdrawPins(name)
}

func (a *Approver) withdraw(name string) error {
	keep := filepath.Join(a.Dir(), withdrawnDir)
	if err := os.MkdirAll(keep, 0o700); err != nil {
		return err
	}
	return os.Rename(filepath.Join(a.Dir(), name), filepath.Join(keep, name+".bak"))
}

func (a *Approver) writeProject() error {
	// Scripts read this with sed as often as with jq, so it stays on one line and unescaped.
	path, err := fit.Marshal(a.config.Workspace)
	if err != nil {
		return err
	}
	return a.install(projectFile, fmt.Appendf(nil, "{\"workspace\": %s}\n", path), 0o600)
}

func (a *Approver) install(name string, content []byte, mode fs.FileMode) error {
	dir, err := a.openDir(a.Dir(), true)
	if err == nil {
		defer dir.Close()
		err = atomicfile.Write(dir, name, bytes.NewReader(content), mode)
	}
	if err != nil {
		return fmt.Errorf("writing %s to %s: %w", name, a.Dir(), err)
	}
	return nil
}
