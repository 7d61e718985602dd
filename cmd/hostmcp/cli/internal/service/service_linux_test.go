package service

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

var oddNames = []string{"shop", "my shop", "100%h", "$HOME${X}$$", `"it's"`, `back\slash\`, "a\nExecStartPre=/x\r", "<a>&amp;]]>", "日本\u202e", "last ", "; #"}

// oddService has name in every path and value. Its program prints where it runs, and its arguments.
func oddService(t *testing.T, name string) Service {
	dir := filepath.Join(t.TempDir(), name)
	program := filepath.Join(dir, "hostmcp")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(program, []byte("#!/bin/sh\nprintf '%s|' \"$PWD\" \"$@\""), 0o700)); err != nil {
		t.Fatal(err)
	}
	return Service{Name: "shop-1", Dir: dir, Command: []string{program, "serve", dir}, Env: map[string]string{"HOSTMCP_HOME": dir}, Home: dir}
}

func TestSystemdReadsTheUnitAsMeant(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		testenv.Skip(t, "needs systemd-analyze")
	}
	if _, err := Systemd(oddService(t, "latin\xfc")); err == nil {
		t.Error("a variable that systemd would drop was accepted")
	}
	for _, name := range append(oddNames, "a\x1b") {
		s := oddService(t, name)
		file, err := Systemd(s)
		unit := filepath.Join(t.TempDir(), filepath.Base(file.Path))
		if err := errors.Join(err, os.WriteFile(unit, []byte(file.Text), 0o644)); err != nil {
			t.Fatal(err)
		}
		verify := func(level string) string {
			cmd := exec.Command("systemd-analyze", "verify", "--user", "--man=no", unit)
			cmd.Env = []string{"HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=" + t.TempDir(), "SYSTEMD_LOG_LEVEL=" + level}
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%q: %v\n%s\n%s", name, err, out, file.Text)
			}
			return string(out)
		}
		if out := verify("warning"); strings.Contains(out, filepath.Base(unit)) {
			t.Errorf("%q: %s", name, out)
		}

		// At this level it prints the unit as parsed, with the command quoted for a shell.
		parsed := verify("debug")
		if !strings.Contains(parsed, "Environment: HOSTMCP_HOME="+s.Dir+"\n") {
			t.Errorf("%q: the variable has changed:\n%s", name, file.Text)
		}
		_, command, _ := strings.Cut(parsed, "-> ExecStart:\n")
		command, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimSpace(command), "Command Line: "), "\n")
		if strings.ContainsAny(name, "\n\x1b") {
			continue // it prints these as escapes that a shell does not read
		}
		run := exec.Command("sh", "-c", strings.ReplaceAll(command, `\$\$`, `\$`)) // it undoes "$$" only at the start
		if strings.Contains(parsed, "WorkingDirectory: "+s.Dir+"\n") {
			run.Dir = s.Dir
		}
		if out, err := run.CombinedOutput(); err != nil || string(out) != s.Dir+"|serve|"+s.Dir+"|" {
			t.Errorf("%q: %s gave %q, %v", name, command, out, err)
		}
	}
}

func TestPythonReadsThePlistAsMeant(t *testing.T) {
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		testenv.Skip(t, "needs /usr/bin/python3")
	}
	type agent struct {
		Label, WorkingDirectory, StandardErrorPath string
		ProgramArguments                           []string
		EnvironmentVariables                       map[string]string
		RunAtLoad                                  bool
	}
	for _, name := range oddNames {
		s := oddService(t, name)
		file, err := Launchd(s)
		if err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("/usr/bin/python3", "-c", "import json, plistlib, sys; json.dump(plistlib.loads(sys.stdin.buffer.read()), sys.stdout)")
		cmd.Stdin = strings.NewReader(file.Text)
		out, err := cmd.CombinedOutput()
		var got agent
		want := agent{"hostmcp.shop-1", s.Dir, filepath.Join(s.Dir, "Library/Logs/hostmcp.shop-1.log"), s.Command, s.Env, true}
		if err := errors.Join(err, json.Unmarshal(out, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %v: %s", name, err, out)
		}
	}
	for _, name := range []string{"a\x1b", "latin\xfc"} {
		if _, err := Launchd(oddService(t, name)); err == nil {
			t.Errorf("%q cannot be written in XML, but was accepted", name)
		}
	}
}
