// Package configpath finds and reads a configuration file, and places the paths written in it.
package configpath

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/config/configfile"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

// Read reads one byte past the limit on a file's size, so that the parser refuses it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, configfile.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return data, nil
}

// Workspace makes the workspace written in file absolute. For a file in
// DIR/.sandbox/config it starts from DIR, and for any other from the current directory.
func Workspace(file, written string) (string, error) {
	dir, err := filepath.Abs(filepath.Dir(file))
	if project, ok := strings.CutSuffix(dir, filepath.FromSlash("/.sandbox/config")); ok && !filepath.IsAbs(written) {
		return filepath.Join(project+string(filepath.Separator), written), nil
	}
	if err == nil {
		written, err = filepath.Abs(written)
	}
	if err != nil {
		return "", fmt.Errorf("find the workspace of %s: %w", file, err)
	}
	return written, nil
}

// WithHome expands a leading "~", if home is known.
func WithHome(path, home string) string {
	if home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// Default is where a workspace keeps its config.
const Default = ".sandbox/config/hostmcp.yaml"

// A Location holds the flags that choose a config and a workspace. Each may be empty.
type Location struct{ Config, Workspace, WorkspaceRoot string }

// Path returns the config's absolute path, with its symlinks unresolved.
func (l Location) Path() (string, error) {
	return filepath.Abs(cmp.Or(l.Config, filepath.Join(l.Workspace, Default)))
}

// Command returns a command line that acts on the same config, to show to a person.
func (l Location) Command(name ...string) string {
	return shell.Join(slices.Concat([]string{"hostmcp"}, name, l.Flags()))
}

// Flags returns the flags that are set, with their paths made absolute.
func (l Location) Flags() (words []string) {
	for _, flag := range [][2]string{{"--config", l.Config}, {"--workspace", l.Workspace}, {"--workspace-root", l.WorkspaceRoot}} {
		if path, err := filepath.Abs(flag[1]); flag[1] != "" && err == nil {
			words = append(words, flag[0], path)
		}
	}
	return words
}

// ProjectOf returns the directory that has path as its default config, or "".
func ProjectOf(path string) string {
	if project, ok := strings.CutSuffix(path, filepath.FromSlash("/"+Default)); ok {
		return filepath.Clean(project + string(filepath.Separator))
	}
	return ""
}

var notPlain = lazyregexp.New(`[^A-Za-z0-9_-]`)

// ProjectID names a workspace by its last element and a hash of its path. Approved
// scripts are stored under it, so it must not change.
func ProjectID(workspace string) string {
	hash := sha256.Sum256([]byte(workspace))
	return fmt.Sprintf("%s-%x", cmp.Or(notPlain().ReplaceAllString(filepath.Base(workspace), ""), "project"), hash[:4])
}

// BesideSocket says what else a mount of the socket's directory would expose, if anything.
func BesideSocket(socket, stateDir string) string {
	if socket == "" {
		return ""
	}
	dir, name := filepath.Split(socket)
	if realpath.Inside(dir, stateDir) { // which may not have been made yet
		return "hostmcp's state, and with it the power to approve its own calls"
	}
	entries, _ := os.ReadDir(dir) // a missing one exposes nothing
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return phrase.List(slices.DeleteFunc(names, func(other string) bool { return other == name }))
}
