package denyimport

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hostmcp/hostmcp/internal/files/regular"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// read returns a file's text. It reports false if the file is absent, or bad.
func (im *importer) read(file string) (text string, ok bool) {
	if im.err != nil {
		return "", false
	}
	text, err := readText(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", false
	}
	if err != nil {
		im.fail(Position{File: file}, "%w", cause(err))
	}
	if im.files++; im.files > MaxFiles {
		im.fail(Position{File: file}, "there are more than %d files to import, or some include each other", MaxFiles)
	}
	return text, im.err == nil
}

// readText returns a regular file as UTF-8 with LF line ends.
func readText(file string) (string, error) {
	data, info, err := regular.Read(file, MaxFileBytes)
	if err != nil {
		return "", err
	}
	if err := checkLink(file, info); err != nil {
		return "", err
	}
	if len(data) > MaxFileBytes {
		return "", fmt.Errorf("it is larger than %d bytes", MaxFileBytes)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// checkLink refuses a symlink to a file of another kind. Any text is a valid ignore
// file, so a symlink to a secret would publish its lines as blocked patterns.
func checkLink(file string, opened fs.FileInfo) error {
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	if now, err := os.Lstat(target); err != nil || !os.SameFile(now, opened) {
		return errors.New("it changed while it was read; try again")
	}
	if kindOf(target) != kindOf(file) {
		return fmt.Errorf("it is a link to %q, a file of another kind; replace the link with a copy", target)
	}
	return nil
}

func kindOf(file string) string {
	name := strings.ToLower(filepath.Base(file))
	switch ext := filepath.Ext(name); {
	case strings.HasSuffix(name, "ignore"), strings.HasSuffix(name, "exclude"):
		return ".gitignore"
	case ext == ".json", ext == ".jsonc":
		return ".json"
	case ext == ".yml", ext == ".yaml":
		return ".yaml"
	default:
		return name
	}
}

// cause drops the path from an error that is reported beside that path.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
