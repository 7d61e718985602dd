// Package environ gives programs on the host an environment, and finds them, so that
// the workspace can supply neither a program nor what it loads.
package environ

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/files/regular"
)

const (
	// tokenVariable holds the credential of the server's own client.
	tokenVariable = "HOSTMCP_TOKEN"
	// SystemPath stands in for a PATH that is withheld or empty, because a
	// shell's own fallback may include the working directory.
	SystemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
	// maxInterpreters is how many "#!" lines Linux follows.
	maxInterpreters = 5
)

// ErrPlanted is matched by the error for a program that only the workspace supplies.
var ErrPlanted = errors.New("the workspace could have planted it or its interpreter")

// Environment is what commands inherit and where their programs are found. It
// never lets the workspace supply a program that was asked for by name.
type Environment struct {
	workspace string
	avoided   []string // the directories that the agent can write
	path      string   // the server's own, whether or not commands inherit it
	vars      []string // NAME=VALUE
}

// New keeps the variables of environ whose names pass.
func New(workspace string, environ []string, pass func(name string) bool) *Environment {
	e := &Environment{workspace: workspace, avoided: []string{workspace}}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if canonical(name) == "PATH" {
			e.path = value
		}
		if name != "" && canonical(name) != tokenVariable && pass(name) {
			e.vars = append(e.vars, variable)
		}
	}
	return e
}

// Names returns the sorted names of the inherited variables.
func (e *Environment) Names() []string {
	names := make([]string, len(e.vars))
	for i, variable := range e.vars {
		names[i], _, _ = strings.Cut(variable, "=")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Vars returns the environment of a command that runs in dir. Entries that the
// workspace controls are removed from search paths, so that the workspace cannot
// supply the programs and libraries that the command loads either.
func (e *Environment) Vars(dir string) []string {
	vars := []string{"PATH=" + e.searchPath("")} // a later entry wins
	if runtime.GOOS == "windows" {
		vars = append(vars, "NoDefaultCurrentDirectoryInExePath=1")
	}
	for _, variable := range e.vars {
		name, value, _ := strings.Cut(variable, "=")
		switch canonical(name) {
		case "PWD":
			value = dir
		case "PATH":
			value = e.searchPath(value)
		case "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB":
			if value = e.withoutWorkspace(value); value == "" {
				continue
			}
		}
		vars = append(vars, name+"="+value)
	}
	return vars
}

// LookPath finds a program. A name with a directory in it means that very file,
// starting from the workspace. Any other is searched for on the server's PATH,
// passing over whatever the workspace controls.
func (e *Environment) LookPath(name string) (string, error) {
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = e.workspace + string(filepath.Separator) + name
		}
		return exec.LookPath(name)
	}
	skipped := false
	for _, dir := range filepath.SplitList(e.path + string(filepath.ListSeparator) + e.searchPath(e.path)) {
		if !filepath.IsAbs(dir) {
			continue
		}
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if !e.workspaceControls(path, maxInterpreters) {
			return path, nil
		}
		skipped = true
	}
	if skipped {
		return "", fmt.Errorf("%q: %w, except where %w; install it outside the workspace", name, exec.ErrNotFound, ErrPlanted)
	}
	return "", fmt.Errorf("%q: %w", name, exec.ErrNotFound)
}

// workspaceControls reports whether the workspace controls a program or its interpreter.
func (e *Environment) workspaceControls(path string, depth int) bool {
	if depth < 0 || e.Controls(path) {
		return true
	}
	words := shebang(path)
	if len(words) == 0 {
		return false
	}
	if e.workspaceControls(words[0], depth-1) {
		return true
	}
	if filepath.Base(words[0]) != "env" {
		return false
	}
	i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") })
	if i < 0 {
		return false
	}
	return e.controlsProgram(words[1+i], depth-1)
}

// ControlsProgram reports whether the workspace controls the program that a
// command would run under this name, or that program's interpreter.
func (e *Environment) ControlsProgram(name string) bool {
	return e.controlsProgram(name, maxInterpreters)
}

func (e *Environment) controlsProgram(name string, depth int) bool {
	if filepath.Base(name) != name {
		return e.workspaceControls(name, depth)
	}
	for _, dir := range filepath.SplitList(e.searchPath(e.path)) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return e.workspaceControls(found, depth) // env and shells take the first that they find
		}
	}
	return false
}

// Controls reports whether a path is relative, or leads through the workspace.
func (e *Environment) Controls(path string) bool {
	return !filepath.IsAbs(path) || slices.ContainsFunc(e.avoided, func(dir string) bool { return realpath.Through(dir, path) })
}

// shebang returns the words of a script's "#!" line.
func shebang(path string) []string {
	const maxLineBytes = 512
	start, _, _ := regular.Read(path, maxLineBytes-1) // an unreadable file has no such line
	line, _, _ := bytes.Cut(start, []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		return strings.Fields(string(rest))
	}
	return nil
}

// searchPath is like withoutWorkspace, but never returns "", which means the working directory.
func (e *Environment) searchPath(list string) string {
	if list = e.withoutWorkspace(list); list != "" {
		return list
	}
	if runtime.GOOS == "windows" {
		return `C:\Windows\System32`
	}
	return SystemPath
}

// withoutWorkspace drops the entries of a search path that are relative or lead through the workspace.
func (e *Environment) withoutWorkspace(list string) string {
	dirs := slices.DeleteFunc(filepath.SplitList(list), e.Controls)
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// canonical returns the spelling by which the system compares variables' names.
func canonical(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
