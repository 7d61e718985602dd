package docker

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// mock is an engine that speaks exactly one API version.
type mock struct {
	version     atomic.Value
	connections atomic.Int32
	*httptest.Server
}

func newMock(t *testing.T, version string) *mock {
	m := &mock{}
	m.version.Store(version)
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := m.version.Load().(string)
		w.Header().Set("Api-Version", version)
		w.Header().Set("Content-Type", "application/json")
		switch route, spoken := strings.CutPrefix(r.URL.Path, "/v"+version); {
		case r.URL.Path == "/_ping":
		case !spoken:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"message":"client version is too old. Minimum supported API version is %s"}`, version)
		case route == "/version":
			fmt.Fprint(w, `{"Version":"mock"}`)
		case route == "/containers/json":
			fmt.Fprint(w, `[{"Id":"1","Names":["/other/alias","/web"],"Ports":[
				{"PrivatePort":53,"Type":"udp"},{"IP":"0.0.0.0","PublicPort":8080,"PrivatePort":80,"Type":"tcp"}]}]`)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"message":"Multiple IDs found with provided prefix: a"}`)
		}
	}))
	m.Config.ErrorLog = log.New(io.Discard, "", 0)
	m.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	t.Cleanup(m.Close)
	return m
}

func (m *mock) host() string { return "tcp://" + m.Listener.Addr().String() }

func started(t *testing.T, version string) *mock {
	m := newMock(t, version)
	m.Start()
	return m
}

func open(t *testing.T, d Discovery, env map[string]string) *Engine {
	d.Getenv = func(name string) string { return env[name] }
	e := New(d)
	t.Cleanup(e.Close)
	return e
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o700)); err != nil {
		t.Fatal(err)
	}
}

// addContext returns the directory of the context's certificates.
func addContext(t *testing.T, home, name, host string) string {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	write(t, filepath.Join(home, ".docker/contexts/meta", digest, "meta.json"), fmt.Appendf(nil, `{"Endpoints":{"docker":{"Host":%q}}}`, host))
	return filepath.Join(home, ".docker/contexts/tls", digest, "docker")
}

func wantError(t *testing.T, e *Engine, text string) {
	t.Helper()
	if _, err := e.Info(t.Context()); !errors.Is(err, runtime.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an unavailable engine and %q", err, text)
	}
}

func wantSource(t *testing.T, e *Engine, source string) {
	t.Helper()
	if info, err := e.Info(t.Context()); err != nil || info.Source != source {
		t.Errorf("got %+v, %v; want an engine from %s", info, err, source)
	}
}

func TestDiscoveryOrder(t *testing.T) {
	host, home := started(t, "1.44").host(), testenv.ShortDir(t)
	addContext(t, home, "named", host)
	addContext(t, home, "current", host)
	write(t, filepath.Join(home, ".docker/config.json"), []byte(`{"currentContext":"current"}`))
	stale, absent := filepath.Join(home, "stale.sock"), "unix://"+filepath.Join(home, "absent.sock")
	write(t, stale, nil)
	sockets := Discovery{Sockets: []string{absent, "unix://" + stale, host}}

	env := map[string]string{"HOME": home, "DOCKER_HOST": host, "DOCKER_CONTEXT": "named"}
	wantSource(t, open(t, Discovery{Host: host}, env), "docker.host")
	wantSource(t, open(t, sockets, env), "DOCKER_HOST")
	delete(env, "DOCKER_HOST")
	wantSource(t, open(t, sockets, env), "docker context named")
	delete(env, "DOCKER_CONTEXT")
	wantSource(t, open(t, sockets, env), "docker context current")
	env["DOCKER_CONTEXT"] = "default"
	wantSource(t, open(t, sockets, env), "the usual sockets")

	// What is named is never passed over for another engine.
	wantError(t, open(t, sockets, map[string]string{"DOCKER_HOST": absent}), "absent.sock")
	wantError(t, open(t, sockets, map[string]string{"DOCKER_HOST": "/run/engine.sock"}), "not an engine's address")
	wantError(t, open(t, sockets, map[string]string{"HOME": home, "DOCKER_CONTEXT": "typo"}), "no such context")
	wantError(t, open(t, Discovery{Sockets: []string{absent}}, nil), "none of the usual sockets")
}

func TestTheVersionIsNegotiatedAgainAfterAnUpgrade(t *testing.T) {
	m := started(t, "1.41")
	e := open(t, Discovery{Host: m.host()}, nil)
	for _, version := range []string{"1.41", "1.44"} {
		m.version.Store(version)
		listed, err := e.List(t.Context(), true)
		if err != nil || listed[0].Name != "web" || !slices.Equal(listed[0].Ports, []string{"0.0.0.0:8080->80/tcp", "53/udp"}) {
			t.Fatalf("at %s: got %+v, %v", version, listed, err)
		}
		if info, _ := e.Info(t.Context()); info.APIVersion != version {
			t.Errorf("speaks %s to an engine of %s", info.APIVersion, version)
		}
	}
	wantError(t, open(t, Discovery{Host: m.host()}, map[string]string{"DOCKER_API_VERSION": "1.41"}), "too old")
	if _, err := e.Inspect(t.Context(), "a"); !errors.Is(err, runtime.ErrNotFound) {
		t.Errorf("an ambiguous prefix gave %v", err)
	}
}

func TestFiftyClientsKeepTheirConnections(t *testing.T) {
	m := started(t, "1.44")
	e := open(t, Discovery{Host: m.host()}, nil)
	for range 10 {
		var clients sync.WaitGroup
		for range 50 {
			clients.Go(func() {
				if _, err := e.List(t.Context(), true); err != nil {
					t.Error(err)
				}
			})
		}
		clients.Wait()
	}
	if n := m.connections.Load(); n > 2*maxIdleConnections {
		t.Errorf("500 calls made %d connections", n)
	}
}

func TestTLS(t *testing.T) {
	m := newMock(t, "1.44")
	m.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	m.StartTLS()
	key, err := x509.MarshalPKCS8PrivateKey(m.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	certs := addContext(t, home, "secure", m.host())
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})
	write(t, filepath.Join(certs, "cert.pem"), certificate)
	write(t, filepath.Join(certs, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	env := map[string]string{"DOCKER_HOST": m.host(), "DOCKER_CERT_PATH": certs, "DOCKER_TLS_VERIFY": "1"}
	wantError(t, open(t, Discovery{}, env), "certificate")
	write(t, filepath.Join(certs, "ca.pem"), certificate)
	wantSource(t, open(t, Discovery{}, env), "DOCKER_HOST")
	wantSource(t, open(t, Discovery{}, map[string]string{"HOME": home, "DOCKER_CONTEXT": "secure"}), "docker context secure")
}

func TestBadAddressesAndNames(t *testing.T) {
	for _, host := range []string{"", "unix://", "http://x", "ssh://-oProxyCommand=x", "ssh://u:p@h", "tcp://:1"} {
		if CheckHost(host) == nil {
			t.Errorf("address %q passed", host)
		}
	}
	for _, name := range []string{"", "a/../b", "/a", "-a", ".", "a b", "a?x", "a%2f", "é", strings.Repeat("a", 256)} {
		if checkName(name) == nil {
			t.Errorf("name %q passed", name)
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x02hi\x02\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x01!"))
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x09cut"))
	f.Fuzz(func(t *testing.T, data []byte) {
		frames, total := newFrameReader(bytes.NewReader(data), false), 0
		for {
			_, payload, err := frames.Next()
			if errors.Is(err, io.EOF) && (len(data)-total)%frameHeaderSize != 0 {
				t.Fatalf("a clean end after %d bytes of payload in %d", total, len(data))
			} else if err != nil {
				return
			}
			if total += len(payload); len(payload) == 0 || !bytes.Contains(data, payload) {
				t.Fatalf("made up the payload %q", payload)
			}
		}
	})
}
