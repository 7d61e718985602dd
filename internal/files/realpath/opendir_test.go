//go:build unix

package realpath_test

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

func TestOpenDirFollowsNoLink(t *testing.T) {
	base := t.TempDir()
	if err := errors.Join(os.MkdirAll(base+"/a/b", 0o700), os.Symlink("a", base+"/link"), os.WriteFile(base+"/file", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		names  []string
		create bool
		want   error
	}{
		{[]string{"a", "b"}, false, nil},
		{[]string{"a", "new"}, false, fs.ErrNotExist},
		{[]string{"a", "new", "deeper"}, true, nil},
		{[]string{"link", "b"}, false, realpath.ErrNotDir},
		{[]string{"link"}, true, realpath.ErrNotDir},
		{[]string{"file"}, true, realpath.ErrNotDir},
	} {
		dir, err := realpath.OpenDir(base, c.names, c.create)
		if !errors.Is(err, c.want) {
			t.Errorf("%q: got %v, want %v", c.names, err, c.want)
		}
		if err == nil {
			_ = dir.Close()
		}
	}
}
