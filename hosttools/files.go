package hosttools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
	"github.com/hostmcp/hostmcp/internal/files/regular"
)

const (
	//doc:limit Files | A host script or helper | It is refused
	maxScriptBytes = 1 << 20
	// maxStagedFiles and maxStagedBytes hold for each staging directory.
	maxStagedFiles = 1000
	maxStagedBytes = 32 << 20
)

var errLink = errors.New("it is a symbolic link: put the file itself there")

// file is a script or helper, as read at one moment.
type file struct {
	name, path string
	content    []byte
	info       fs.FileInfo
	staged     bool  // the agent can change a staged file
	problem    error // why it cannot be used
	pins       []pin // the workspace's for a staged script, else the approved ones; read only where needed
}

// privateMode is the mode of a copy that only the user may touch.
func (f *file) privateMode() fs.FileMode {
	if f.info == nil { // a pinned file, which is never executable
		return 0o600
	}
	return 0o600 | f.info.Mode()&0o100
}

// same reports whether approving one of the files would approve the other.
func (f *file) same(other *file) bool {
	return bytes.Equal(f.content, other.content) && slices.EqualFunc(f.pins, other.pins, pin.equal)
}

// read fills in f from the results of an open, and closes the file.
func (f *file) read(opened *os.File, info fs.FileInfo, err error) {
	f.info, f.problem = info, err
	if err != nil {
		return
	}
	defer opened.Close()
	f.content, f.problem = io.ReadAll(io.LimitReader(opened, maxScriptBytes+1))
	if len(f.content) > maxScriptBytes {
		f.content, f.problem = nil, fmt.Errorf("it is over %d bytes, too large to review", maxScriptBytes)
	}
}

// firstOfEachName sorts files by name, and drops those that an earlier one hides.
func firstOfEachName(files []file) []file {
	slices.SortStableFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(files, func(a, b file) bool { return a.name == b.name })
}

// staged reads the wanted files of all staging directories.
func (a *Approver) staged(want func(name string) bool) (files []file, err error) {
	for _, dir := range a.config.StagingDirs {
		found, err := a.stagedIn(dir, want)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading the staging directory %s: %w", dir, err)
		}
		files = append(files, found...)
	}
	return firstOfEachName(files), nil
}

func (a *Approver) stagedIn(dir string, want func(name string) bool) (files []file, err error) {
	root, err := a.openDir(dir, false)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err := realpath.Names(root, maxStagedFiles)
	if err != nil {
		return nil, err
	}
	if len(names) > maxStagedFiles {
		return nil, fmt.Errorf("it holds over %d files: remove those that are not host tools", maxStagedFiles)
	}
	total := 0
	for _, name := range names {
		if !a.needsReview(name) || !want(name) {
			continue
		}
		info, err := root.Lstat(name)
		if err != nil || info.IsDir() {
			continue
		}
		f := file{name: name, path: filepath.Join(dir, name), staged: true, problem: checkName(name)}
		if info.Mode()&fs.ModeSymlink != 0 {
			f.problem = errLink
		}
		if f.problem == nil {
			f.read(regular.OpenIn(root, name))
		}
		if total += len(f.content); total > maxStagedBytes {
			return nil, fmt.Errorf("its scripts add up to over %d bytes: remove some", maxStagedBytes)
		}
		files = append(files, f)
	}
	return files, nil
}

// openDir opens a configured directory. Below the workspace no symlink is
// followed, because the agent could have put it there.
func (a *Approver) openDir(dir string, create bool) (*os.Root, error) {
	workspace := a.config.Workspace
	if !realpath.Inside(workspace, dir) {
		if realpath.Through(workspace, dir) {
			return nil, errors.New("it is reached through the workspace: give it relative to the workspace")
		}
		if create {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, err
			}
		}
		return os.OpenRoot(dir)
	}
	rel, err := filepath.Rel(workspace, dir)
	if err != nil {
		return nil, err
	}
	return realpath.OpenDir(workspace, strings.Split(rel, string(filepath.Separator)), create)
}
