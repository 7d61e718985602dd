// Package sshtest starts real OpenSSH servers on loopback for tests.
//
// A server has its own configuration, host keys, client key and home directory,
// all temporary, and logs in the user who runs the test. It changes no account
// and nothing in /etc. Run as root, sshd insists on an empty /run/sshd, which
// [Start] makes if the machine's own SSH service has not.
package sshtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// Host is the address that every server listens on.
const Host = "127.0.0.1"

// Options adjusts a server. The zero value is a server with one Ed25519 host key.
type Options struct {
	// HostKeyTypes lists the host keys to make: "ed25519", "ecdsa" or "rsa".
	HostKeyTypes []string
	// Config holds sshd_config lines, which win over the defaults.
	Config []string
}

// Server is a running OpenSSH server. It stops when its test ends.
type Server struct {
	// Port is its port on [Host].
	Port int
	// User is the account that it logs in.
	User string
	// KeyFile holds a private key that it accepts, and Key is that key.
	KeyFile string
	Key     crypto.Signer
	// Home is $HOME and the working directory of its sessions.
	Home string
	// HostKeys are its public keys, in the order of Options.HostKeyTypes.
	HostKeys []ssh.PublicKey

	dir      string
	accepted atomic.Int64
}

// Start starts a server, or skips the test if OpenSSH is not installed.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	sshd := Program(t, "sshd")
	account, err := user.Current()
	must(t, err)
	if os.Geteuid() == 0 && runtime.GOOS == "linux" {
		must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	dir, err := filepath.EvalSymlinks(testenv.ShortDir(t))
	must(t, err)
	s := &Server{User: account.Username, dir: dir, Home: filepath.Join(dir, "home"), KeyFile: filepath.Join(dir, "client")}
	must(t, os.Mkdir(s.Home, 0o700))
	s.Key = WriteKey(t, s.KeyFile, "ed25519")
	s.Authorize(t, s.Key)

	config := append([]string{}, opts.Config...)
	if len(opts.HostKeyTypes) == 0 {
		opts.HostKeyTypes = []string{"ed25519"}
	}
	for _, kind := range opts.HostKeyTypes {
		file := filepath.Join(dir, "host_"+kind)
		s.HostKeys = append(s.HostKeys, PublicKey(t, WriteKey(t, file, kind)))
		config = append(config, "HostKey "+file)
	}
	config = append(config,
		"AuthorizedKeysFile "+filepath.Join(dir, "authorized"),
		"StrictModes no", "UsePAM no", "UseDNS no", "PermitUserRC no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no",
		"PermitOpen "+Host+":*",
		"Subsystem sftp "+Program(t, "sftp-server"),
		// Sessions stay out of the account's real home directory.
		"SetEnv HOME="+s.Home,
		`ForceCommand cd && eval "$SSH_ORIGINAL_COMMAND"`,
	)
	configFile := filepath.Join(dir, "sshd_config")
	must(t, os.WriteFile(configFile, []byte(strings.Join(config, "\n")+"\n"), 0o600))
	if out, err := exec.Command(sshd, "-t", "-f", configFile).CombinedOutput(); err != nil {
		t.Fatalf("sshd -t: %v: %s", err, out)
	}

	logFile := filepath.Join(dir, "log")
	t.Cleanup(func() {
		if log, _ := os.ReadFile(logFile); t.Failed() {
			t.Logf("sshd on port %d:\n%s", s.Port, log)
		}
	})
	// One sshd for each connection, as under inetd: the port is ours from the
	// start, so there is no race for it and nothing to wait for.
	s.Port = serve(t, func(conn *net.TCPConn) {
		s.accepted.Add(1)
		_ = conn.SetNoDelay(false) // as a socket that sshd accepted itself
		socket, err := conn.File()
		if err != nil {
			return
		}
		defer socket.Close()
		cmd := exec.Command(sshd, "-i", "-f", configFile, "-E", logFile)
		cmd.Stdin, cmd.Stdout = socket, socket
		_ = cmd.Run() // it fails whenever a client hangs up
	})
	return s
}

// Addr returns "127.0.0.1:PORT".
func (s *Server) Addr() string { return address(s.Port) }

// Connections returns how many connections the server has accepted.
func (s *Server) Connections() int { return int(s.accepted.Load()) }

// KnownHosts returns the known_hosts lines for the server.
func (s *Server) KnownHosts() string { return knownHosts(s.Addr(), s.HostKeys) }

// Authorize makes the server accept one more key.
func (s *Server) Authorize(t testing.TB, key crypto.Signer) {
	t.Helper()
	f, err := os.OpenFile(filepath.Join(s.dir, "authorized"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer f.Close()
	_, err = f.Write(ssh.MarshalAuthorizedKey(PublicKey(t, key)))
	must(t, err)
}

// WriteKey makes an "ed25519", "ecdsa" or "rsa" key and stores it in file.
func WriteKey(t testing.TB, file, kind string) crypto.Signer {
	t.Helper()
	var key crypto.Signer
	var err error
	switch kind {
	case "ed25519":
		_, key, err = ed25519.GenerateKey(rand.Reader)
	case "ecdsa":
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case "rsa":
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	default:
		err = fmt.Errorf("unknown key type %q", kind)
	}
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	return key
}

// PublicKey returns the public half of key.
func PublicKey(t testing.TB, key crypto.Signer) ssh.PublicKey {
	t.Helper()
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	return public
}

// Program returns the path of a program such as ssh, sshd or nginx, or skips
// the test if it is not installed.
func Program(t testing.TB, name string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		testenv.Skip(t, "%s is needed, on a Unix system", name)
	}
	for _, dir := range []string{"", "/usr/sbin", "/usr/lib/openssh", "/usr/libexec/openssh", "/usr/lib/ssh", "/usr/libexec"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	testenv.Skip(t, "%s is not installed", name)
	return ""
}

// serve handles connections to a new loopback port until the test ends. It then
// hangs up on them and waits for the handlers.
func serve(t testing.TB, handle func(*net.TCPConn)) (port int) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(Host)})
	must(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			// A shutdown, unlike a close, also reaches a child that holds the socket.
			defer conn.CloseRead()  //nolint:errcheck // most are closed by then
			defer conn.CloseWrite() //nolint:errcheck // likewise
			running.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func address(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }

func knownHosts(addr string, keys []ssh.PublicKey) string {
	var lines strings.Builder
	for _, key := range keys {
		lines.WriteString(knownhosts.Line([]string{addr}, key) + "\n")
	}
	return lines.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
