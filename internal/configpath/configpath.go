// Package configpath reads a configuration file, and places the paths written in it.
package configpath

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/hostmcp/hostmcp/internal/configfile"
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
