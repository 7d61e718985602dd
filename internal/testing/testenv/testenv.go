// Package testenv holds what tests in every package need from their machine.
package testenv

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"
	"time"
)

// Skip skips a test that lacks something it needs, saying what. Under CI, where
// everything is installed, it fails the test instead.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	missing := fmt.Sprintf(format, args...)
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run under CI: %s", missing)
	}
	t.Skipf("%s; `make test` provides it", missing)
}

// Home gives the test an empty home directory and no desktop, and returns the directory.
func Home(t testing.TB) string {
	t.Helper()
	home := ShortDir(t)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("HOSTMCP_HOME", "")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
	return home
}

// ShortDir returns a temporary directory whose path leaves room for a Unix
// socket's name, which t.TempDir does not.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "hm")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Secret returns a made-up secret that appears nowhere else.
func Secret() string { return "s3" + rand.Text() }

// Eventually waits up to 30 seconds for done to report true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
