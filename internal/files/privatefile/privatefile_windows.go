package privatefile

import (
	"io/fs"
)

const openFlags = 0

// Owned reports true: Windows decides access by lists, not by owner.
func Owned(fs.FileInfo) bool { return true }

// Exposed reports false: on Windows a file's mode says nothing about others.
func Exposed(fs.FileInfo) bool { return false }
