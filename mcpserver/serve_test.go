package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func listenFails(t *testing.T, config Config, wants ...string) {
	t.Helper()
	listeners, err := newFixture(t, Options{Config: config}).Listen(t.Context())
	closeAll(listeners)
	contains(t, fmt.Sprint(err), wants...)
}

func TestListenNeedsAuthBeyondLoopback(t *testing.T) {
	for _, config := range []Config{{Host: "0.0.0.0"}, {Host: "::"}, {Host: "192.0.2.1"}, {Bridge: true}} {
		listenFails(t, config, "server.auth.enabled", "hostmcp token create")
	}
	start(t, Options{Config: Config{Host: "localhost"}}).post(ping).expect(t, http.StatusOK)
}

func TestBusyPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	listenFails(t, Config{Port: taken.Addr().(*net.TCPAddr).Port}, taken.Addr().String(), "--port")
}

func TestSocket(t *testing.T) {
	config := Config{Socket: filepath.Join(testenv.ShortDir(t), "run", "s")}
	f := start(t, Options{Config: config})
	f.url, f.http = "http://unix", &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", config.Socket)
	}}}
	for path, want := range map[string]fs.FileMode{config.Socket: 0o666, filepath.Dir(config.Socket): 0o755} {
		info, err := os.Stat(path)
		check(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	listenFails(t, config, "another server is listening")
	f.post(ping).expect(t, http.StatusOK)
	check(t, f.stop())
	if _, err := os.Lstat(config.Socket); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket was left behind: %v", err)
	}

	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: config.Socket})
	check(t, err)
	stale.SetUnlinkOnClose(false)
	check(t, stale.Close())
	check(t, start(t, Options{Config: config}).stop())

	check(t, os.WriteFile(config.Socket, []byte("notes"), 0o600))
	listenFails(t, config, "not a socket")
	kept, _ := os.ReadFile(config.Socket)
	contains(t, string(kept), "notes")
	listenFails(t, Config{Socket: config.Socket + strings.Repeat("x", 120)}, "103 bytes")
}

func TestShutdownLetsCallsFinish(t *testing.T) {
	f := start(t, Options{})
	quiet, changes, working := f.sse().shakeHands(), f.get("/mcp", f.session()), f.sse().shakeHands()
	working.tell(callOf(1, "wait", "{}"))
	waiting := f.postLater(callOf(1, "wait", "{}"))
	f.awaitWaiting(2)
	go func() { _ = f.stop() }() // its error is checked at the end
	quiet.expectEnd()
	changes.expectEnd()
	close(f.release)
	(<-waiting).expect(t, http.StatusOK, "released")
	contains(t, working.next(), "released")
	working.expectEnd()
}

func TestShutdownCancelsWhatOutlastsTheGrace(t *testing.T) {
	f := start(t, Options{})
	f.connect(transportHTTP, statelessRevision, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {}})
	working := f.sse().shakeHands()
	working.tell(callOf(1, "wait", "{}"))
	plain, streamed := f.postLater(callOf(1, "wait", "{}")), f.postLater(strings.Replace(callOf(1, "wait", "{}"), `"name"`, `"_meta":{"progressToken":1},"name"`, 1))
	f.awaitWaiting(3)
	began := time.Now()
	check(t, f.stop())
	for _, reply := range []string{working.next(), (<-plain).expect(t, http.StatusOK).body, (<-streamed).expect(t, http.StatusOK).body} {
		contains(t, reply, `"id":1`, "the server is shutting down", `"isError":true`)
	}
	if took := time.Since(began); took < shutdownWait || len(f.recorded(audit.ToolCall)) != 3 || len(f.recorded(audit.ClientDisconnect)) != 1 {
		t.Errorf("Serve returned after %s, with this log:\n%s", took, f.logged())
	}
}
