package notify

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/command/environ"
	"github.com/hostmcp/hostmcp/internal/command/proc"
	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/reach"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
)

// ErrUnavailable is matched by the error for a command that is safe, but whose program is missing or cannot run.
var ErrUnavailable = errors.New("its program cannot be run")

var (
	// separator is what may stand beside a path in a script, an option or a variable.
	separator = regexp.MustCompile("[\\s\"'`=,;@|&<>(){}\\[\\]]|file://")
	// ownStream matches the names of a program's own open files, which say nothing of ours.
	ownStream = regexp.MustCompile(`^/(dev/std(in|out|err)|(dev|proc/self)/fd/\d)$`)
)

// A Host is the machine on which notifiers run. They are not confined, so nothing
// that they run or read may come from where the agent can write.
type Host struct {
	// Workspace is the project's absolute path, if there is one.
	Workspace string
	// Writable are the other absolute paths that the agent can write.
	Writable []string
	// Home stands for a leading "~".
	Home string
	// Environ is the server's environment.
	Environ []string
}

// Check refuses a command that the agent could plant. Nothing that the agent puts
// in the workspace changes the result, or it could keep a server from starting.
func (h Host) Check(argv []string) error {
	if len(argv) == 0 {
		return nil
	}
	_, err := h.judge(argv)
	return err
}

// Misplaced returns an argument that names a file in the workspace by its relative
// path, or "". That is harmless, since the command does not run there, but is seldom meant.
func (h Host) Misplaced(argv []string) string {
	for _, word := range argv[min(len(argv), 1):] {
		if info, err := os.Lstat(filepath.Join(h.Workspace, word)); err == nil && !info.IsDir() && filepath.IsLocal(word) && h.Workspace != "" {
			return word
		}
	}
	return ""
}

// judge returns the command for a configured argv, unless the agent controls a
// program that it visibly runs or a path that it names.
func (h Host) judge(argv []string) (proc.Command, error) {
	argv = slices.Clone(argv)
	for i, word := range argv {
		argv[i] = configpath.WithHome(word, h.Home)
	}
	reaches, err := reach.Of([]shell.Command{{Words: shell.Literals(argv)}})
	if err != nil {
		return proc.Command{}, fmt.Errorf("%w: put it in a script outside the workspace", err)
	}
	found, env := reaches[0], h.environment()
	for _, command := range found.Commands {
		word := command.Words[0]
		switch name := h.expand(word.Text); {
		case word.Dynamic && !filepath.IsAbs(name): // what a script's own variable holds is unknown
		case filepath.Base(name) != name && !filepath.IsAbs(name):
			return proc.Command{}, relative(word.Text)
		case env.ControlsProgram(name):
			return proc.Command{}, planted("the program " + word.Text + " or its interpreter")
		}
	}
	texts := slices.Clone(argv)
	for _, file := range found.Files {
		if path := filepath.ToSlash(file.Path); !file.Text && (strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../")) {
			return proc.Command{}, relative(file.Path)
		}
		texts = append(texts, file.Path)
		if file.Glob {
			matches, _ := filepath.Glob(h.expand(file.Path)) // a bad pattern matches nothing
			texts = append(texts, matches...)
		}
	}
	for _, text := range texts {
		if path := h.controlledPath(env, text); path != "" {
			return proc.Command{}, planted(path)
		}
	}
	return h.command(argv)
}

// command finds a program, and gives it a directory and an environment that the agent does not control.
func (h Host) command(argv []string) (proc.Command, error) {
	env := h.environment()
	path, err := env.LookPath(argv[0])
	if errors.Is(err, environ.ErrPlanted) {
		return proc.Command{}, planted("the program " + argv[0])
	} else if notRun, ok := errors.AsType[*exec.Error](err); ok {
		return proc.Command{}, fmt.Errorf("%w: %s: %w", ErrUnavailable, notRun.Name, notRun.Err)
	} else if err != nil {
		return proc.Command{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// Any variable may name code to load, as BASH_ENV and NODE_OPTIONS do. PATH is already clean.
	vars := slices.DeleteFunc(env.Vars(h.rootDir()), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !strings.EqualFold(name, "PATH") && h.controlledPath(env, value) != ""
	})
	return proc.Command{Path: path, Argv: append([]string{path}, argv[1:]...), Dir: h.rootDir(), Env: vars}, nil
}

func (h Host) environment() *environ.Environment {
	return environ.New("", h.Environ, func(string) bool { return true }).Avoiding(append([]string{h.Workspace}, h.Writable...))
}

// controlledPath returns a path in text that the agent controls, or "".
func (h Host) controlledPath(env *environ.Environment, text string) string {
	candidates := []string{text}
	for _, operand := range programs.AnyPaths([]string{"", text}) {
		candidates = append(candidates, operand.Path)
	}
	for _, field := range separator.Split(h.expand(text), -1) {
		candidates = append(append(candidates, field), filepath.SplitList(field)...)
	}
	for _, path := range candidates {
		if path = h.expand(path); path == "" || ownStream.MatchString(path) {
			continue
		}
		if !filepath.IsAbs(path) {
			path = h.rootDir() + path
		}
		if env.Controls(path) {
			return path
		}
	}
	return ""
}

// expand replaces "~" and the server's variables, as a shell in the command would.
func (h Host) expand(text string) string {
	return os.Expand(configpath.WithHome(text, h.Home), func(name string) string { return confine.Lookup(h.Environ, name) })
}

// rootDir is the working directory of every notifier, because interpreters load code from theirs.
func (h Host) rootDir() string {
	return filepath.VolumeName(confine.Lookup(h.Environ, "SystemRoot")) + string(filepath.Separator)
}

func planted(what string) error {
	return fmt.Errorf("the agent could replace %s, which is in, or is reached through, the workspace or host_access.confine.writable: keep it elsewhere, as in ~/bin", what)
}

func relative(path string) error {
	return fmt.Errorf("%s is relative to the workspace, where the agent could replace it: keep it elsewhere, as in ~/bin, and give its full path", path)
}
