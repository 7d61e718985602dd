//go:build unix

package sshx_test

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/hostmcp/hostmcp/hostexec/sshx"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// login runs a command with the given connection arguments.
func (r *rig) login(a args) reply {
	a["command"] = "echo in"
	return r.call("ssh_exec", a)
}

func (r reply) loggedIn(more ...any) {
	r.t.Helper()
	r.want("stdout", "in\n").want(more...)
}

func (r *rig) hangUp() { r.call("ssh_sessions", args{"action": "close"}) }

func direct(s *sshtest.Server) string {
	return fmt.Sprintf("host: %s, port: %d, user: %s, key: %s", sshtest.Host, s.Port, s.User, s.KeyFile)
}

func TestKnownHosts(t *testing.T) {
	r := newRig(t, sshtest.Options{HostKeyTypes: []string{"ed25519", "ecdsa", "rsa"}}).start("")
	address := fmt.Sprintf("[%s]:%d", sshtest.Host, r.link.Port)
	for _, key := range r.server.HostKeys {
		r.local(".ssh/known_hosts", "not a line\n"+knownhosts.Line([]string{knownhosts.HashHostname(address)}, key)+"\n")
		r.hangUp()
		r.login(args{}).loggedIn("host_key.mode", "strict")
	}
	r.login(args{"verify_host_key": false}).loggedIn("host_key.mode", "strict", "host_key.warnings", "~ignored")

	// None of these may be served by the connection that is still pooled.
	stranger := sshtest.PublicKey(t, sshtest.WriteKey(t, r.home+"/stranger", "ed25519"))
	for text, want := range map[string]string{
		knownhosts.Line([]string{address}, stranger):                                             "host key has changed",
		knownhosts.Line([]string{"elsewhere.test"}, stranger):                                    "unknown host key",
		r.link.KnownHosts() + "@revoked " + knownhosts.Line([]string{"*"}, r.server.HostKeys[0]): "revoked",
		"garbage": "no valid entries",
	} {
		file := r.local(".ssh/known_hosts", text+"\n")
		r.login(args{"verify_host_key": false}).want("error", "~"+want)
		if read(file) != text+"\n" || exists(r.home+"/.hostmcp/pins") {
			t.Error("a key was recorded")
		}
	}
}

func TestHostCertificate(t *testing.T) {
	dir := t.TempDir()
	authority := sshtest.WriteKey(t, dir+"/ca", "ed25519")
	write(t, dir+"/host-cert.pub", sshtest.Certify(t, authority, sshtest.WriteKey(t, dir+"/host", "ecdsa"), ssh.HostCert, sshtest.Host))
	r := newRig(t, sshtest.Options{Config: []string{"HostKey " + dir + "/host", "HostCertificate " + dir + "/host-cert.pub"}}).start("")
	r.login(args{}).loggedIn() // by its plain key
	r.local(".ssh/known_hosts", "@cert-authority "+knownhosts.Line([]string{fmt.Sprintf("%s:%d", sshtest.Host, r.link.Port)}, sshtest.PublicKey(t, authority)))
	r.login(args{}).loggedIn("connection", "new")
}

func TestFirstKeyIsPinned(t *testing.T) {
	r := started(t, "")
	r.local(".ssh/known_hosts", "# nothing yet\n")
	r.login(args{"verify_host_key": true}).want("error", "~unknown host key")
	r.login(args{}).loggedIn("host_key.mode", "warn", "host_key.known_hosts_loaded", false, "host_key.warnings", "~now pinned")
	r.login(args{"verify_host_key": true}).want("error", "~unknown host key")

	pins := r.home + "/.hostmcp/pins"
	r.start("").login(args{}).loggedIn("host_key.warnings", "~matches the one pinned")
	impostor := sshtest.Start(t, sshtest.Options{HostKeyTypes: []string{"ecdsa"}})
	impostor.Authorize(t, r.server.Key)
	r.link.Redirect(impostor)
	r.start("").login(args{"verify_host_key": false}).want("error", "~host key has changed")
	if mode := must(os.Stat(pins)).Mode(); mode != 0o600 {
		t.Errorf("the pins have mode %v", mode)
	}

	check(t, exec.Command(sshtest.Program(t, "ssh-keygen"), "-f", pins, "-R", fmt.Sprintf("[%s]:%d", sshtest.Host, r.link.Port)).Run())
	r.login(args{}).loggedIn("host_key.warnings", "~now pinned")
	write(t, pins, strings.Replace(read(pins), "version 1", "version 2", 1))
	r.start("").login(args{}).want("error", "~upgrade hostmcp")
}

func TestZeroConfigReachesNoHost(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.cfg = sshx.Config{}
	r.start("").login(args{}).want("error", "~unknown host key")
}

func TestJumpHosts(t *testing.T) {
	r, bastion := newRig(t, sshtest.Options{}), sshtest.Start(t, sshtest.Options{Config: []string{"MaxSessions 0"}})
	r.start("    gate: {" + direct(bastion) + "}\n    inner: {" + direct(r.server) + ", jump: gate}\n")
	r.login(args{"host": "inner"}).want("error", "~jump host", "error", "~unknown host key")
	if n := r.server.Connections(); n != 0 {
		t.Errorf("%d connections went on past a jump host with an unknown key", n)
	}

	r.local(".ssh/known_hosts", r.link.KnownHosts()+r.server.KnownHosts()+bastion.KnownHosts())
	via := bastion.User + "@gate"
	r.login(args{"host": "inner"}).loggedIn("host_key.via", via)
	r.put(r.path("f"), "x", args{"mode": "600", "jump_host": "gate", "jump_user": bastion.User, "jump_port": 22}).want("written", true, "host_key.via", via)
	r.login(args{"host": "inner", "jump_host": "web"}).refused("reached through gate")
	r.login(args{"jump_host": sshtest.Host}).refused("not in allowed list")
	r.login(args{"jump_host": "gate", "jump_port": r.server.Port}).refused("configured for port")
	r.login(args{"host": "inner", "jump_user": "other"}).refused("configured for the user")
	r.login(args{"jump_user": "other"}).want("error", "~need jump_host")
	if n := bastion.Connections(); n != 2 {
		t.Errorf("the jump host had %d connections, want one refused and one shared", n)
	}

	r.call("ssh_sessions", args{}).want("enabled", true, "open", 3, "idle_ttl_seconds", 300, "max_connections", 20,
		"connections", "~via:"+via, "connections", "~alive:true", "connections", "~credential:key:"+bastion.KeyFile)
	r.call("ssh_sessions", args{"action": "close", "user": "other"}).want("closed", 0, "remaining", 3, "scope.host", "any")
	r.call("ssh_sessions", args{"action": "close", "host": "gate"}).want("closed", 3, "remaining", 0, "scope.user", "any")
	r.login(args{"host": "inner"}).loggedIn("connection", "new")
}

func TestSessionsHideOtherCallersHosts(t *testing.T) {
	r := started(t, "security:\n  rules:\n    - {effect: deny, action: 'ssh.*', client: guest}\n")
	r.login(args{}).loggedIn()
	guest := gate.WithCaller(t.Context(), gate.Caller{Name: "guest"})
	r.callWith(guest, "ssh_sessions", args{}).want("open", 0)
	r.callWith(guest, "ssh_sessions", args{"action": "close"}).want("closed", 0)
	r.call("ssh_sessions", args{}).want("open", 1)
}

func TestSSHConfigFillsTheGaps(t *testing.T) {
	r, bastion := newRig(t, sshtest.Options{}), sshtest.Start(t, sshtest.Options{})
	r.local(".ssh/known_hosts", r.server.KnownHosts()+bastion.KnownHosts()+knownhosts.Line([]string{"nickname"}, r.server.HostKeys[0]))
	r.local(".ssh/key_"+r.server.User, read(r.server.KeyFile))
	r.local(".ssh/config", "Include conf.d/*\nHost *\n HostName "+sshtest.Host+"\n User "+r.server.User+
		fmt.Sprintf("\n Port %d\n IdentityFile ~/.ssh/absent\n IdentityFile ~/.ssh/key_%%r\n", r.server.Port))
	r.local(".ssh/conf.d/apps", fmt.Sprintf(`
Host app-far
  ProxyJump gate:%d,app-near
Host gate
  IdentityFile %s
Host app-stray
  ProxyJump unlisted
Host app-loop
  ProxyJump app-loop
Host app-command
  ProxyCommand touch %s/ran
Host app-alias
  Port %d
  HostKeyAlias nickname
`, bastion.Port, bastion.KeyFile, r.home, r.link.Port))
	r.start("    'app-*': {}\n    gate: {}\n    short: {host: app-near}\n    '127.0.0.*': {}\n")
	for _, host := range []string{"app-near", "short", "app-alias", sshtest.Host} {
		r.login(args{"host": host}).loggedIn("host", host)
	}
	r.login(args{"host": "app-far"}).loggedIn("host_key.via", r.server.User+"@app-near")
	r.login(args{"host": "app-near", "user": r.server.User}).loggedIn()
	r.login(args{"host": "app-near", "user": "other"}).refused("configured for the user")
	r.login(args{"host": "app-stray"}).refused("not in allowed list")
	r.login(args{"host": "127.0.0.example.test"}).refused("not in allowed list")
	r.login(args{"host": "app-loop"}).want("error", "~loop")
	r.login(args{"host": "app-command"}).want("error", "~does not run")
	if exists(r.home+"/ran") || bastion.Connections() != 1 {
		t.Errorf("ProxyCommand ran, or the jump host had %d connections", bastion.Connections())
	}
}

func TestCallsKeyIsConfinedToKeyDir(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.start(fmt.Sprintf("    bare: {host: %s, port: %d}\n", sshtest.Host, r.server.Port))
	with := func(key string) reply { return r.login(args{"host": "bare", "user": r.server.User, "key": key}) }
	private := read(r.server.KeyFile)
	file := r.local(".hostmcp/keys/deploy", private)
	check(t, os.Symlink(r.server.KeyFile, filepath.Dir(file)+"/link"))
	sshtest.WriteKey(t, filepath.Dir(file)+"/wrong", "ed25519")

	r.login(args{"host": "bare", "key": "deploy"}).want("error", "~no user is configured")
	with("").want("error", "~there is no key")
	with("deploy").loggedIn()
	with(file).loggedIn("connection", "reused")
	with("wrong").want("error", "~unable to authenticate")
	with("link").want("error", "~no usable file")
	for _, key := range []string{r.server.KeyFile, "../keys/deploy", "sub/deploy", private} {
		with(key).refused("directly in ssh.key_dir")
	}
	if line := strings.Split(private, "\n")[3]; strings.Contains(r.auditLog(), line) {
		t.Error("a key given by value is on record")
	}
	check(t, os.Remove(file))
	with("deploy").want("error", "~no usable file")
}

// startAgent returns the socket of an SSH agent that holds keys.
func startAgent(t *testing.T, keys agent.Agent) string {
	listener := must(net.Listen("unix", testenv.ShortDir(t)+"/agent"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = agent.ServeAgent(keys, conn)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestAgent(t *testing.T) {
	r, keys := newRig(t, sshtest.Options{}), agent.NewKeyring()
	r.cfg.AgentSocket = startAgent(t, keys)
	locked := r.local("locked", string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(r.server.Key, "", []byte(testenv.Secret()))))))
	sshtest.WriteKey(t, r.home+"/wrong", "ed25519")
	entry := fmt.Sprintf("host: %s, port: %d, user: %s", sshtest.Host, r.server.Port, r.server.User)
	r.start("    any: {" + entry + "}\n    locked: {" + entry + ", key: " + locked + "}\n    wrong: {" + entry + ", key: ~/wrong}\n")

	r.login(args{"host": "any"}).want("error", "~holds no key")
	r.login(args{"host": "locked"}).want("error", "~has a passphrase")
	check(t, keys.Add(agent.AddedKey{PrivateKey: r.server.Key}))
	r.login(args{"host": "any"}).loggedIn()
	r.login(args{"host": "locked"}).loggedIn()
	r.login(args{"host": "wrong"}).want("error", "~unable to authenticate") // a named key is the only one offered
	r.call("ssh_exec", args{"host": "any", "command": "printenv SSH_AUTH_SOCK"}).want("stdout", "", "exit_code", 1)
}

// passwordHost is a jump host to target that takes a password. It is not OpenSSH,
// which could check one only against a real account.
func passwordHost(t *testing.T, password string, target *sshtest.Server) (port int) {
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
		if string(given) != password {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}}
	config.AddHostKey(must(ssh.NewSignerFromSigner(target.Key)))
	listener := must(net.Listen("tcp", sshtest.Host+":0"))
	t.Cleanup(func() { listener.Close() })
	serve := func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for asked := range channels {
			channel, requests, _ := asked.Accept()
			onward := must(net.Dial("tcp", target.Addr()))
			go ssh.DiscardRequests(requests)
			go func() { _, _ = io.Copy(channel, onward); channel.Close() }()
			go func() { _, _ = io.Copy(onward, channel); onward.Close() }()
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestPasswords(t *testing.T) {
	r, password := newRig(t, sshtest.Options{}), testenv.Secret()
	var log bytes.Buffer
	r.options.Logger = slog.New(slog.NewTextHandler(&log, nil))
	r.cfg.Logger = r.options.Logger
	r.local(".ssh/known_hosts", "")
	hosts := fmt.Sprintf("    gate: {host: %s, port: %d, user: ops}\n", sshtest.Host, passwordHost(t, password, r.server))
	through := func(password, command string) reply {
		return r.call("ssh_exec", args{"jump_host": "gate", "jump_password": password, "command": command})
	}
	r.start(hosts)
	through(password, "true").refused("ssh.allow_password")
	r.login(args{"password": password}).refused("ssh.allow_password")

	r.start(hosts + "  allow_password: true\n")
	through("echo "+password[:4], "echo "+password[:4]).want("error", "~unable to authenticate")
	through(password, "echo "+password+" | touch x").lacks(password).refused("confirmed=true")
	through(password, "echo "+password).want("stdout", "[MASKED]\n")
	through(testenv.Secret(), "true").want("error", "~unable to authenticate") // not served from the pool
	r.call("ssh_sessions", args{}).want("connections", "~credential:pw:").lacks(sum(password)[:12])
	record := r.auditLog()
	if strings.Contains(record+log.String(), password) || !strings.Contains(record, "echo "+password[:4]) {
		t.Errorf("the password is on record, or a false one hid a command:\n%s\n%s", record, &log)
	}
}
