//go:build unix

package denyimport

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/files/regular"
)

func TestFIFOIsNotWaitedFor(t *testing.T) {
	opts := write(t, volumes("./pipe:/w/certs"))
	if err := syscall.Mkfifo(filepath.Join(opts.Workspace, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	if rules, _, err := Import(opts); err != nil || rules != nil {
		t.Errorf("as a bind's source: %v, %v", rules, err)
	}
	opts.Ignore.Files = []string{"pipe"}
	if _, _, err := Import(opts); !errors.Is(err, regular.ErrOtherKind) {
		t.Errorf("as an ignore file: %v", err)
	}
}

func TestLinkCannotPublishASecret(t *testing.T) {
	link := func(target string) Options {
		opts := write(t, files{".gitignore": "a", ".env": "KEY=value"})
		if err := os.Symlink(target, filepath.Join(opts.Workspace, ".aiexclude")); err != nil {
			t.Fatal(err)
		}
		return opts
	}
	opts := link(".gitignore")
	if rules, _, err := Import(opts); err != nil || describe(opts, rules) != "a" {
		t.Errorf("link to .gitignore: %v, %v", rules, err)
	}
	if rules, _, err := Import(link(".env")); err == nil || !strings.Contains(err.Error(), "another kind") {
		t.Errorf("link to .env: %v, %v", rules, err)
	}
}
