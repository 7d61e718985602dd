package dockerx_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/kubernetes"
	"github.com/hostmcp/hostmcp/internal/testing/clustertest"
)

// anyPod lets the agent do anything to the pods of cluster k.
const anyPod = `
security:
  allowed_containers: ["k/*"]
  permissions: {exec: true, lifecycle: true}
  exec_whitelist: {"k/*": ["*"]}
  rules:
    - {effect: allow, action: "container.*", target: "k/*"}
    - {effect: allow, action: "file.*", target: "k/*"}
`

// clusterConfig has one cluster, called k, and no engine.
func clusterConfig(t testing.TB, kubeconfig string, namespaces ...string) dockerx.Config {
	return dockerx.Config{
		Host: "unix://" + filepath.Join(t.TempDir(), "none"), AgentTools: true, ControlTool: true, ClusterDriver: kubernetes.Driver(),
		Clusters: map[string]dockerx.Cluster{"k": {Kubeconfig: kubeconfig, Context: clustertest.Context, Namespaces: namespaces}},
	}
}

// podAgent reaches a namespace with some of the shipped Roles. NS in the policy stands for its name.
func podAgent(t testing.TB, n *clustertest.Namespace, policyYAML string, roles ...string) *agent {
	t.Helper()
	config := clusterConfig(t, n.In(t).Kubeconfig(roles...), n.Name)
	return setup{policy: strings.ReplaceAll(policyYAML, "NS", n.Name), docker: config}.start(t)
}

// on returns arguments for the container k/NAMESPACE/name, with further keys and values.
func on(n *clustertest.Namespace, name string, more ...any) args {
	in := args{"container": "k/" + n.Name + "/" + name}
	for i := 0; i < len(more); i += 2 {
		in[more[i].(string)] = more[i+1]
	}
	return in
}

// serveTLS serves handler as an API server.
func serveTLS(t testing.TB, handler http.Handler) clustertest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	authority := filepath.Join(t.TempDir(), "authority")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return clustertest.Server{URL: server.URL, Authority: authority}
}

// A meddler is what a proxy in front of the cluster does. Each part may be nil.
type meddler struct {
	request  func(*http.Request)
	response func(*http.Response)
}

// proxiedAgent has every Role, and reaches the cluster through whichever meddler was last stored.
func proxiedAgent(t testing.TB, n *clustertest.Namespace) (*agent, *atomic.Pointer[meddler]) {
	upstream := clustertest.APIServer(t)
	address, err := url.Parse(upstream.URL)
	must(t, err)
	authority, err := os.ReadFile(upstream.Authority)
	must(t, err)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}}
	transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authority)
	t.Cleanup(transport.CloseIdleConnections)

	current := new(atomic.Pointer[meddler])
	current.Store(&meddler{})
	proxy := serveTLS(t, &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			if m := current.Load(); m.request != nil {
				m.request(r.Out)
			}
			r.SetURL(address)
		},
		ModifyResponse: func(r *http.Response) error {
			if m := current.Load(); m.response != nil {
				m.response(r)
			}
			return nil
		},
	})
	token := n.In(t).Token(clustertest.RoleRead, clustertest.RoleExec, clustertest.RoleRestart)
	return setup{policy: anyPod, docker: clusterConfig(t, proxy.Kubeconfig(t, "token: "+token), n.Name)}.start(t), current
}

func replaceBody(r *http.Response, change func([]byte) []byte) {
	body, _ := io.ReadAll(r.Body) // what is left of it fails the call
	_ = r.Body.Close()
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(change(body))), -1
	r.Header.Del("Content-Length")
}

// cutAfter passes on the units of a response until one holds word. Then it sends last, and ends with err.
func cutAfter(r *http.Response, word string, unit func(*bufio.Reader) ([]byte, error), last string, err error) {
	body := r.Body
	source := bufio.NewReader(body)
	out, in := io.Pipe()
	go func() {
		for {
			data, readErr := unit(source)
			_, writeErr := in.Write(data)
			if readErr != nil || writeErr != nil {
				_ = in.CloseWithError(readErr)
				return
			}
			if bytes.Contains(data, []byte(word)) {
				_, _ = io.WriteString(in, last)
				_ = in.CloseWithError(err)
				return
			}
		}
	}()
	upgraded, _ := body.(io.Writer)
	r.Body = struct {
		io.Reader
		io.Writer
		io.Closer
	}{out, upgraded, closers{out, body}}
	r.Header.Del("Content-Length")
}

type closers []io.Closer

func (all closers) Close() error {
	for _, c := range all {
		_ = c.Close()
	}
	return nil
}

func textLine(r *bufio.Reader) ([]byte, error) { return r.ReadBytes('\n') }

// websocketFrame reads a server's frame of less than 64 KiB.
func websocketFrame(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(2)
	if err != nil {
		return nil, err
	}
	size := 2 + int(header[1])
	if header[1] == 126 {
		if header, err = r.Peek(4); err != nil {
			return nil, err
		}
		size = 4 + int(binary.BigEndian.Uint16(header[2:]))
	}
	frame := make([]byte, size)
	_, err = io.ReadFull(r, frame)
	return frame, err
}
