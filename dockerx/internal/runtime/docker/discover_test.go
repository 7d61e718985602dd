package docker

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
)

// dockerCLI runs the real CLI with only the variables in env.
func dockerCLI(t *testing.T, env map[string]string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), sshtest.Program(t, "docker"), args...)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// plainEngine starts an engine without TLS, and counts the requests that it could read.
func plainEngine(t *testing.T) (address string, requests *atomic.Int32) {
	m, requests := newMock(t, "1.44"), new(atomic.Int32)
	answer := m.Config.Handler
	m.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		answer.ServeHTTP(w, r)
	})
	m.Start()
	return m.Listener.Addr().String(), requests
}

func TestDockerHostIsCompletedAsByTheCLI(t *testing.T) {
	// Nothing is dialled here. These are what Docker CLI 28.2 shows for its default context.
	for host, want := range map[string]string{
		"localhost": "tcp://localhost:2375", "tcp://": "tcp://localhost:2375", ":1": "tcp://localhost:1", "tcp://:1": "tcp://localhost:1",
		"::1": "tcp://[::1]:2375", "[::1]:1": "tcp://[::1]:1", "h:1/base": "tcp://h:1/base", "tcp://h": "tcp://h:2375",
		"unix://": "unix:///var/run/docker.sock", "unix:///a": "unix:///a",
	} {
		complete := completeHost(host)
		if got, _ := (endpoint{host: complete}).dialer(); got != want || CheckHost(complete) != nil {
			t.Errorf("%q: got %q, %v; want %q", host, got, CheckHost(complete), want)
		}
	}
	address, _ := plainEngine(t)
	for _, host := range []string{address, " tcp://" + address + "\r", address + "/"} {
		env := map[string]string{"HOME": t.TempDir(), "DOCKER_HOST": host, "DOCKER_API_VERSION": "1.44"} // whatever the CLI's age
		wantSource(t, open(t, Discovery{}, env), "DOCKER_HOST")
		if out, err := dockerCLI(t, env, "ps", "-q"); err != nil {
			t.Errorf("%q: the CLI disagrees: %s", host, out)
		}
	}
}

func TestTLSNeverFallsBackToPlainText(t *testing.T) {
	address, requests := plainEngine(t)
	secure, home, certs := newMock(t, "1.44"), t.TempDir(), t.TempDir()
	secure.StartTLS()
	write(t, filepath.Join(certs, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	for _, name := range []string{"DOCKER_TLS", "DOCKER_TLS_VERIFY"} {
		for value, dir := range map[string]string{"1": "", "0": certs} {
			env := map[string]string{"HOME": home, "DOCKER_HOST": address, name: value, "DOCKER_CERT_PATH": dir}
			wantError(t, open(t, Discovery{}, env), "does not speak TLS: use its TLS port, or remove "+name+" ")
			if out, err := dockerCLI(t, env, "ps"); err == nil {
				t.Errorf("%v: the CLI disagrees: %s", env, out)
			}
		}
		wantError(t, open(t, Discovery{Host: "tcp://" + address}, map[string]string{"HOME": home, name: "1"}), name)
	}
	wantError(t, open(t, Discovery{}, map[string]string{"DOCKER_HOST": address, "DOCKER_CERT_PATH": certs}), "remove DOCKER_CERT_PATH")
	if n := requests.Load(); n != 0 {
		t.Errorf("%d requests went in plain text", n)
	}

	env := map[string]string{"HOME": home, "DOCKER_HOST": secure.Listener.Addr().String(), "DOCKER_TLS": "1"}
	e := open(t, Discovery{}, env)
	wantSource(t, e, "DOCKER_HOST")
	stream, err := e.current.Load().Dialer()(t.Context()) // as for an attached command
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	if _, encrypted := stream.(*tls.Conn); !encrypted {
		t.Errorf("an attached stream is a %T", stream)
	}
	env["DOCKER_TLS_VERIFY"] = "1"
	wantError(t, open(t, Discovery{}, env), "because of DOCKER_TLS_VERIFY and DOCKER_TLS")
}

func TestTLSVariablesLeaveAContextAlone(t *testing.T) {
	address, _ := plainEngine(t)
	home, certs, secure := t.TempDir(), t.TempDir(), newMock(t, "1.44")
	secure.StartTLS() // for a certificate, without which the CLI does not start
	write(t, filepath.Join(certs, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	addContext(t, home, "plain", "tcp://"+address)
	for _, name := range []string{"DOCKER_TLS", "DOCKER_TLS_VERIFY"} {
		env := map[string]string{"HOME": home, name: "1", "DOCKER_CERT_PATH": certs, "DOCKER_API_VERSION": "1.44"}
		wantSource(t, open(t, Discovery{Sockets: []string{"tcp://" + address}}, env), "the usual sockets")
		env["DOCKER_CONTEXT"] = "plain"
		wantSource(t, open(t, Discovery{}, env), "docker context plain")
		if out, err := dockerCLI(t, env, "ps", "-q"); err != nil {
			t.Errorf("%s: the CLI disagrees: %s", name, out)
		}
	}
}

func TestCLIConfigAsEditorsSaveIt(t *testing.T) {
	home := t.TempDir()
	addContext(t, home, "current", started(t, "1.44").host())
	for _, text := range sshtest.SavedForms(t, "{\n\"currentContext\": \"current\"\n}\n") {
		write(t, filepath.Join(home, ".docker/config.json"), []byte(text))
		wantSource(t, open(t, Discovery{}, map[string]string{"HOME": home}), "docker context current")
	}
}
