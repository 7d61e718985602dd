package hosttools

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/files/regular"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
)

const (
	// maxPins and maxPinnedBytes hold for each script.
	maxPins        = 64
	maxPinnedBytes = 4 << 20
)

// pinComment matches a comment that a reader would take for a @pin line.
var pinComment = regexp.MustCompile(`(?im)^[\s\p{Zs}\x{FEFF}]*(#|//)[#/\t\p{Zs}]*@pin([:\s\p{Zs}]|$)`)

// pin is a workspace file that is approved with a script, as read at one moment.
type pin struct {
	// Path starts at the workspace, and has slashes.
	Path    string `json:"path"`
	Content []byte `json:"content"`
}

func (p pin) equal(other pin) bool {
	return p.Path == other.Path && bytes.Equal(p.Content, other.Content)
}

// pinnedPaths returns the sorted paths that a script pins. A @pin line that would
// have no effect is an error, because a reviewer would rely on it.
func pinnedPaths(script file) ([]string, error) {
	var paths []string
	lines := 0
	for _, line := range headerComments(filepath.Ext(script.name), string(script.content)) {
		if list, ok := strings.CutPrefix(line, pinLabel); ok && list != "" {
			paths, lines = append(paths, strings.Fields(list)...), lines+1
		}
	}
	switch {
	case len(pinComment.FindAllIndex(script.content, lines+1)) > lines:
		return nil, errors.New(`it has a @pin line that pins nothing: write "@pin: FILE..." among the comments at the top, before any empty line`)
	case lines > 0 && isHelper(script.name):
		return nil, errors.New("a helper cannot pin files: move its @pin line to the scripts that use it")
	}
	for i, written := range paths {
		paths[i] = path.Clean(written)
		_, err := filepath.Localize(paths[i])
		if err != nil || strings.Contains(written, `\`) || slices.Contains(strings.Split(written, "/"), "..") || termsafe.Line(written) != written {
			return nil, fmt.Errorf(`cannot pin %+.100q: give a path from the workspace, with no "..", "\" or hidden characters`, written)
		}
	}
	slices.Sort(paths)
	if paths = slices.Compact(paths); len(paths) > maxPins {
		return nil, fmt.Errorf("it pins over %d files: pin fewer", maxPins)
	}
	return paths, nil
}

// workspacePins reads the files that a script pins, as the workspace has them now.
func (a *Approver) workspacePins(script file) (pins []pin, err error) {
	if !a.runnable(script.name) {
		return nil, nil
	}
	paths, err := pinnedPaths(script)
	if err != nil {
		return nil, err
	}
	for _, name := range paths {
		content, err := a.readPinned(name)
		if err != nil {
			return nil, fmt.Errorf("cannot pin %.200s: %w", name, err)
		}
		if pins = append(pins, pin{name, content}); pinnedBytes(pins) > maxPinnedBytes {
			return nil, fmt.Errorf("its pinned files add up to over %d bytes: pin fewer", maxPinnedBytes)
		}
	}
	return pins, nil
}

func pinnedBytes(pins []pin) (total int) {
	for _, p := range pins {
		total += len(p.Content)
	}
	return total
}

// readPinned follows no symlink, so the name that is judged is the file that is read.
func (a *Approver) readPinned(name string) ([]byte, error) {
	if a.config.Blocker == nil {
		return nil, errors.New("the blocked paths are unknown: set Blocker in hosttools.Config")
	}
	request := policy.Request{Action: policy.HostExec, Target: policy.HostTarget, Path: filepath.Join(a.config.Workspace, name)}
	if blocked := a.config.Blocker().Check(request); blocked != nil {
		return nil, fmt.Errorf("it is blocked by the pattern %s: keep secrets outside the workspace, and have the script read them there", blocked.Pattern)
	}
	var f file
	names := strings.Split(name, "/")
	dir, err := realpath.OpenDir(a.config.Workspace, names[:len(names)-1], false)
	if err == nil {
		defer dir.Close()
		base := path.Base(name)
		if info, err := dir.Lstat(base); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, errLink
		}
		f.read(regular.OpenIn(dir, base))
		err = f.problem
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the workspace has no such file; @pin takes paths from the workspace, separated by spaces")
	}
	return f.content, err
}

// reviewPins shows how the pinned files differ from those approved before.
func reviewPins(approved, staged []pin) string {
	var text strings.Builder
	for _, p := range staged {
		switch i := indexOfPin(approved, p.Path); {
		case i < 0:
			fmt.Fprintf(&text, "New pinned file: %s\n%s", p.Path, numbered(p.Content))
		case p.equal(approved[i]):
			fmt.Fprintf(&text, "Pinned file, as you approved it: %s\n", p.Path)
		default:
			fmt.Fprintf(&text, "Changed pinned file: %s\n%s", p.Path, diff(p.Path, approved[i].Content, p.Content))
		}
	}
	for _, p := range approved {
		if indexOfPin(staged, p.Path) < 0 {
			fmt.Fprintf(&text, "No longer pinned: %s\n", p.Path)
		}
	}
	return text.String()
}

func indexOfPin(pins []pin, name string) int {
	return slices.IndexFunc(pins, func(p pin) bool { return p.Path == name })
}
