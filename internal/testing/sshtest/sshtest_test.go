package sshtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

func TestOpenSSHClientLogsIn(t *testing.T) {
	server := Start(t, Options{})
	link := NewLink(t, server)
	known := filepath.Join(t.TempDir(), "known_hosts")
	must(t, os.WriteFile(known, []byte(link.KnownHosts()), 0o600))
	run := func() ([]byte, error) {
		return exec.Command(Program(t, "ssh"), "-F", os.DevNull, "-i", server.KeyFile, "-p", strconv.Itoa(link.Port),
			"-oBatchMode=yes", "-oIdentityAgent=none", "-oUserKnownHostsFile="+known, server.User+"@"+Host, "echo ~; pwd").Output()
	}

	link.CutAfter(100)
	if _, err := run(); err == nil {
		t.Error("the client got through a link that was cut")
	}
	out, err := run()
	if want := server.Home + "\n" + server.Home + "\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
	if got := server.Connections(); got != 2 {
		t.Errorf("counted %d connections, want 2", got)
	}
}
