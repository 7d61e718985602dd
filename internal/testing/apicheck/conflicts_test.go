package apicheck

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/gotool"
)

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|>{7}|\|{7})( |\r?$)`)

func TestNoFileHoldsMergeConflictMarkers(t *testing.T) {
	tree := os.DirFS(strings.TrimSpace(gotool.InCheckout(t).Run(t, "list", "-m", "-f", "{{.Dir}}")))
	read := 0
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == ".git" && entry.IsDir(), path == "dist":
			return fs.SkipDir
		case err != nil, !entry.Type().IsRegular():
			return err
		}
		data, err := fs.ReadFile(tree, path)
		if at := conflictMarker.FindIndex(data); at != nil && !strings.Contains(string(data), "\x00") {
			t.Errorf("%s:%d: a merge conflict is unresolved", path, 1+strings.Count(string(data[:at[0]]), "\n"))
		}
		read++
		return err
	})
	if err != nil || read == 0 {
		t.Errorf("read %d files: %v", read, err)
	}
}
