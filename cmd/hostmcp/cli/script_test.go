package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestScripts(t *testing.T) { testscript.Run(t, scriptParams(t, "testdata/script")) }

// scriptParams runs each script in a HOME of its own outside $WORK, with
// DOCKER_HOST naming a socket that does not exist.
func scriptParams(t *testing.T, dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, isolated(testenv.ShortDir(t))...)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   scriptExits,
			"await":   scriptAwait,
			"capture": scriptCapture,
		},
	}
}

// isolated returns the variables that keep a hostmcp process within home.
func isolated(home string) []string {
	return []string{
		"HOME=" + home,
		"USERPROFILE=" + home,
		"HOSTMCP_HOME=",
		"DOCKER_HOST=unix://" + filepath.ToSlash(filepath.Join(home, "no-engine.sock")),
		"DBUS_SESSION_BUS_ADDRESS=disabled:",
		"GORACE=atexit_sleep_ms=0",
		"TZ=UTC",
	}
}

// exits STATUS PROGRAM ARGS... is exec, with the exit status checked.
func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM ARGS...")
	}
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// await FILE REGEXP waits until a file matches.
func scriptAwait(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: await FILE REGEXP")
	}
	pattern := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		if pattern.Match(data) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched %s:\n%s", args[0], args[1], data)
		}
	}
}

// capture VARIABLE FILE REGEXP sets a variable to the first group of a match.
// FILE may be stdout or stderr.
func scriptCapture(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: capture VARIABLE FILE REGEXP")
	}
	match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if len(match) < 2 {
		ts.Fatalf("%s does not match %s", args[1], args[2])
	}
	ts.Setenv(args[0], match[1])
}
