// Package regular opens files that someone else may have replaced with a FIFO or
// a device. Opening a FIFO would wait for its other end, and merely opening a
// device can have effects.
package regular

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// NoWait are the flags with which an open neither blocks nor takes over a terminal.
const NoWait = syscall.O_NONBLOCK | syscall.O_NOCTTY

var (
	// ErrOtherKind means that something other than a regular file is at a path.
	ErrOtherKind = errors.New("it is not a regular file")

	errReplaced = errors.New("it was replaced while being opened: try again")
)

// Open opens a regular file for reading. It follows symlinks.
func Open(path string) (*os.File, fs.FileInfo, error) {
	if seen, err := os.Stat(path); err == nil && !seen.Mode().IsRegular() {
		return nil, nil, ErrOtherKind
	}
	return Confirm(os.OpenFile(path, os.O_RDONLY|NoWait, 0))
}

// OpenIn opens a regular file in dir for reading. It refuses a symlink.
func OpenIn(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	seen, err := dir.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, nil, ErrOtherKind
	}
	file, info, err := Confirm(dir.OpenFile(name, os.O_RDONLY|NoWait, 0))
	if err == nil && !os.SameFile(seen, info) {
		_ = file.Close()
		return nil, nil, errReplaced
	}
	return file, info, err
}

// Confirm takes the results of an open. If the file is not a regular one, it closes it and fails.
func Confirm(file *os.File, err error) (*os.File, fs.FileInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrOtherKind
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Read returns the start of a regular file. It reads one byte past limit, so
// that the caller can tell a file that is too large.
func Read(path string, limit int64) ([]byte, fs.FileInfo, error) {
	file, info, err := Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	return data, info, err
}
