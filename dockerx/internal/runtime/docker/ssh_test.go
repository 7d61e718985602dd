//go:build unix

package docker

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestAnEngineIsReachedOverSSH(t *testing.T) {
	socket, local := strings.CutPrefix(enginetest.Host(t), "unix://")
	ssh, noSSH := exec.LookPath("ssh")
	if _, noDocker := exec.LookPath("docker"); !local || noSSH != nil || noDocker != nil {
		testenv.Skip(t, "needs ssh, the docker CLI and an engine on a Unix socket")
	}
	c, server, bin := enginetest.Start(t, enginetest.Options{}), sshtest.Start(t, sshtest.Options{}), t.TempDir()
	// ssh finds its files through the user database, so HOME cannot redirect it.
	write(t, filepath.Join(bin, "known_hosts"), []byte(server.KnownHosts()))
	write(t, filepath.Join(bin, "ssh"), fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$@\"\n", shell.Join([]string{
		ssh, "-F", "none", "-i", server.KeyFile, "-o", "IdentitiesOnly=yes", "-o", "UserKnownHostsFile=" + filepath.Join(bin, "known_hosts"),
	})))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	address := func(user string) string {
		return fmt.Sprintf("ssh://%s@%s:%d%s", user, sshtest.Host, server.Port, socket)
	}

	x, err := open(t, Discovery{Host: address(server.User)}, nil).Exec(t.Context(), &runtime.Container{ID: c.ID}, runtime.Command{Argv: []string{"cat"}, Stdin: true})
	if err != nil {
		t.Fatal(err)
	}
	defer x.Close()
	_, _ = io.WriteString(x, "hello")
	_ = x.CloseWrite()
	if _, echoed, err := x.Next(); string(echoed) != "hello" {
		t.Errorf("got %q, %v", echoed, err)
	}
	if code, err := x.ExitCode(t.Context()); code != 0 || err != nil {
		t.Errorf("got exit code %d, %v", code, err)
	}
	wantError(t, open(t, Discovery{Host: address("nobody-here")}, nil), "Permission denied")
}

func TestUsualSocketsFollowTheEnvironment(t *testing.T) {
	sockets := UsualSockets(func(name string) string { return map[string]string{"HOME": "/h", "XDG_RUNTIME_DIR": "/r"}[name] })
	for _, want := range []string{"/r/docker.sock", "/h/.colima/default/docker.sock", "/h/.orbstack/run/docker.sock", "/r/podman/podman.sock"} {
		if !slices.Contains(sockets, "unix://"+want) {
			t.Errorf("%s is not among %q", want, sockets)
		}
	}
	if bare := UsualSockets(func(string) string { return "" }); len(bare) != 2 {
		t.Errorf("with no environment: %q", bare)
	}
}
