package mcpserver

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const insideNamespace = "HOSTMCP_TEST_INSIDE_NAMESPACE"

// inOwnNetwork runs the test again in a new network namespace, and reports
// whether this is that run.
func inOwnNetwork(t *testing.T) bool {
	if os.Getenv(insideNamespace) != "" {
		return true
	}
	if _, err := exec.LookPath("ip"); err != nil {
		testenv.Skip(t, "needs ip, from iproute2")
	}
	var out strings.Builder
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), insideNamespace+"=1"), &out, &out
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := again.Start(); err != nil {
		testenv.Skip(t, "needs the right to make a network namespace: %v", err)
	}
	if err := again.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if strings.Contains(out.String(), "--- SKIP") {
		testenv.Skip(t, "%s", &out)
	}
	contains(t, out.String(), "--- PASS: "+t.Name())
	return false
}

func ip(t *testing.T, args string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), "ip", strings.Fields(args)...).CombinedOutput(); err != nil {
		testenv.Skip(t, "needs ip %s: %v: %s", args, err, out)
	}
}

func TestBridge(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	config := Config{Bridge: true, Auth: true}
	ip(t, "link set lo up")
	listenFails(t, config, "no docker0 interface", "server.socket")
	ip(t, "link add docker0 type bridge")
	listenFails(t, config, "no IPv4 address")
	ip(t, "address add 172.29.0.1/16 dev docker0")
	ip(t, "address add 192.0.2.1/32 dev lo")
	ip(t, "link set docker0 up")

	f := start(t, Options{Config: config})
	_, bearer := f.token("sandbox")
	loopback := f.url
	f.post(ping, bearer).expect(t, http.StatusOK)
	f.url = strings.Replace(loopback, "127.0.0.1", "172.29.0.1", 1)
	f.post(callOf(1, "whoami", "{}"), bearer).expect(t, http.StatusOK, "sandbox via")
	f.post(ping, bearer, "Host: host.docker.internal").expect(t, http.StatusOK)
	f.post(ping).expect(t, http.StatusUnauthorized)
	f.url = strings.Replace(loopback, "127.0.0.1", "192.0.2.1", 1)
	f.post(ping, bearer).expect(t, 0, "connection refused")

	// All interfaces include the bridge.
	config.Host = "0.0.0.0"
	start(t, Options{Config: config})

	open, err := net.Listen("tcp", "172.29.0.1:0")
	check(t, err)
	contains(t, fmt.Sprint(newFixture(t, Options{}).Serve(t.Context(), open)), "server.auth.enabled")
}

func TestSharingTheSocketFollowsNoLink(t *testing.T) {
	private, link := filepath.Join(t.TempDir(), "private"), filepath.Join(t.TempDir(), "socket")
	check(t, os.WriteFile(private, nil, 0o600))
	check(t, os.Symlink(private, link))
	contains(t, fmt.Sprint(shareSocket(link)), "replaced")
	if info, err := os.Stat(private); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the link's target is now %v, %v", info, err)
	}
}
