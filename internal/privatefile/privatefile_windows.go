package privatefile

import (
	"io/fs"
	"os"
	"time"
)

const openFlags = 0

// Owned reports true: Windows decides access by lists, not by owner.
func Owned(fs.FileInfo) bool { return true }

// Exposed reports false: on Windows a file's mode says nothing about others.
func Exposed(fs.FileInfo) bool { return false }

const renameWait = 2 * time.Second

// rename retries, because Windows cannot replace a file while it is being read.
func rename(from, to string) error {
	for deadline := time.Now().Add(renameWait); ; time.Sleep(lockRetry) {
		if err := os.Rename(from, to); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
