//go:build unix

package environ

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkspaceCannotPlantPrograms(t *testing.T) {
	ws, out, good := t.TempDir(), t.TempDir(), t.TempDir()
	program := func(path, first string) { must(t, os.WriteFile(path, []byte(first+"\n"), 0o700)) }
	for _, name := range []string{"tool", "only", "interp"} {
		program(filepath.Join(ws, name), "#!/bin/sh")
	}
	program(good+"/tool", "#!/usr/bin/env sh")
	program(out+"/direct", "#!"+ws+"/interp")
	program(out+"/relative", "#!interp")
	program(out+"/byenv", "#!/usr/bin/env -S X=1 interp")
	program(out+"/itself", "#!"+out+"/itself")
	for link, target := range map[string]string{out + "/dir": ws, out + "/tool": ws + "/tool", out + "/interp": ws + "/interp", ws + "/hop": "/bin/sh", out + "/hop": ws + "/hop"} {
		must(t, os.Symlink(target, link))
	}
	t.Chdir(ws)
	trusted := out + ":" + good + ":/bin"
	e := New(ws, []string{"PATH=:.:" + ws + ":" + out + "/dir:" + trusted, "LD_LIBRARY_PATH=:lib", "PYTHONPATH=/opt/py:", "PWD=/x"}, func(string) bool { return true })

	if got, err := e.LookPath("tool"); got != good+"/tool" {
		t.Errorf("tool: %s, %v", got, err)
	}
	for _, name := range []string{"only", "interp", "hop", "direct", "relative", "byenv", "itself"} {
		if got, err := e.LookPath(name); !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
	if got, err := e.LookPath("./only"); got != ws+"/./only" {
		t.Errorf("a program named by its path: %s, %v", got, err)
	}
	if got, want := e.Vars(ws)[1:], []string{"PATH=" + trusted, "PYTHONPATH=/opt/py", "PWD=" + ws}; !slices.Equal(got, want) {
		t.Errorf("Vars = %q, want %q", got, want)
	}
}

func TestTokenIsNeverPassedOn(t *testing.T) {
	e := New(t.TempDir(), []string{"HOSTMCP_TOKEN=" + testenv.Secret(), "B=1", "A=2", "PATH=/bin"}, func(name string) bool { return name != "PATH" })
	if got := e.Vars("/"); !slices.Equal(got, []string{"PATH=" + SystemPath, "B=1", "A=2"}) || !slices.Equal(e.Names(), []string{"A", "B"}) {
		t.Errorf("Vars = %q, Names = %q", got, e.Names())
	}
}
