package hostkeys

import (
	"crypto"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
)

func write(t testing.TB, file, text string) string {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func public(t testing.TB, key crypto.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(sshtest.PublicKey(t, key))))
}

// verify returns what store makes of the server's key, when it is reached as LocalHost.
func verify(store Store, s *sshtest.Server) error {
	mode, err := store.Mode(false)
	if err != nil {
		return err
	}
	v, err := store.Verifier(mode, fmt.Sprint("LocalHost:", s.Port))
	if err != nil {
		return err
	}
	verdict := errors.New("no key was shown")
	_, _ = ssh.Dial("tcp", s.Addr(), &ssh.ClientConfig{ // it fails, with no way to log in
		HostKeyAlgorithms: v.Algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			verdict = v.Verify(key)
			return verdict
		},
	})
	return verdict
}

func TestKnownHostsAgreesWithOpenSSH(t *testing.T) {
	dir := t.TempDir()
	key := func(name string) crypto.Signer { return sshtest.WriteKey(t, filepath.Join(dir, name), "ed25519") }
	authority, host, stranger := key("authority"), key("host"), key("stranger")
	servers := map[string]*sshtest.Server{"no certificate": sshtest.Start(t, sshtest.Options{Config: []string{"HostKey " + dir + "/host"}})}
	for i, principal := range []string{"localhost", "local*", "elsewhere"} {
		certificate := write(t, filepath.Join(dir, strconv.Itoa(i)), sshtest.Certify(t, authority, host, ssh.HostCert, principal))
		servers[principal] = sshtest.Start(t, sshtest.Options{
			HostKeyTypes: []string{"ecdsa"}, Config: []string{"HostKey " + dir + "/host", "HostCertificate " + certificate},
		})
	}
	const known = ""
	for _, c := range []struct{ text, principal, want string }{
		{text: "[localhost]:PORT KEY"},
		{text: "[LocalHost]:PORT KEY"},
		{text: "localhost KEY"},
		{text: "localhost KEY", principal: "no certificate"},
		{text: "a,LOCALHOST\tKEY a comment of many words"},
		{text: "HASHED_BARE KEY"},
		{text: "HASHED_PORT KEY"},
		{text: "* KEY"},
		{text: "[localhos?]:* KEY"},
		{text: "localhost OTHER\n[localhost]:PORT KEY"},
		{text: "[localhost]:PORT OTHER\nnot a line\n\n  [localhost]:PORT KEY"},
		{text: "@cert-authority * CA"},
		{text: "@cert-authority *Host CA"},
		{text: "@cert-authority [localhost]:PORT CA"},
		{text: "@cert-authority * CA", principal: "local*", want: "principal"},
		{text: "@cert-authority * OTHER\nlocalhost KEY"},
		{text: "@cert-authority * CA\n[localhost]:PORT KEY", principal: "elsewhere"},
		{text: "@cert-authority * CA", principal: "elsewhere", want: "principal"},
		{text: "@cert-authority * OTHER", want: "unknown"},
		{text: "@cert-authority * KEY", want: "unknown"},
		{text: "@cert-authority *.test CA", want: "unknown"},
		{text: "* CA", want: "changed"},
		{text: "localhost OTHER", want: "unknown"},
		{text: "localhost? KEY", want: "unknown"},
		{text: "[localhost]:1 KEY", want: "unknown"},
		{text: "*,!*localhost* KEY", want: "unknown"},
		{text: "localhost KEY\n[LOCALHOST]:PORT OTHER", principal: "no certificate", want: "known_hosts:2"},
		{text: "localhost KEY\n@revoked * KEY", want: "revoked"},
		{text: "@cert-authority * CA\n@revoked * KEY", want: "revoked"},
		{text: "@cert-authority * CA\n@revoked * CA", want: "revoked"},
	} {
		t.Run(c.text+c.principal, func(t *testing.T) {
			t.Parallel()
			s, dir := servers["localhost"], t.TempDir()
			if c.principal != "" {
				s = servers[c.principal]
			}
			text := strings.NewReplacer("HASHED_BARE", knownhosts.HashHostname("localhost"),
				"HASHED_PORT", knownhosts.HashHostname(fmt.Sprint("[localhost]:", s.Port)), "PORT", strconv.Itoa(s.Port),
				"KEY", public(t, host), "OTHER", public(t, stranger), " CA", " "+public(t, authority)).Replace(c.text) + "\n"
			store := Store{KnownHosts: write(t, filepath.Join(dir, "known_hosts"), text)}
			config := write(t, filepath.Join(dir, "config"), sshtest.ClientConfig(store.KnownHosts))
			out, _ := sshtest.Client(t, "ssh", config, nil, "-p", strconv.Itoa(s.Port), "LocalHost", "true")
			// With no key to offer, ssh is turned away only once it has accepted the host.
			if strings.Contains(out, "Permission denied") != (c.want == known) {
				t.Errorf("ssh disagrees: %s", out)
			}
			if err := verify(store, s); (err == nil) != (c.want == known) || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestKnownHostsAsEditorsSaveIt(t *testing.T) {
	s, dir := sshtest.Start(t, sshtest.Options{}), t.TempDir()
	store := Store{KnownHosts: filepath.Join(dir, "known_hosts")}
	for form, text := range sshtest.SavedForms(t, knownhosts.Line([]string{"localhost"}, s.HostKeys[0])+"\n") {
		write(t, store.KnownHosts, text)
		if err := verify(store, s); err != nil {
			t.Errorf("%s: %v", form, err)
		}
	}
	for form, text := range sshtest.SavedForms(t, "# nothing yet\n\n") {
		write(t, store.KnownHosts, text)
		if mode, err := store.Mode(false); err != nil || mode.Loaded {
			t.Errorf("%s: a comment gives %+v, %v", form, mode, err)
		}
	}
}

func TestEachPortGetsItsOwnPin(t *testing.T) {
	s := sshtest.Start(t, sshtest.Options{})
	store := Store{Pins: write(t, filepath.Join(t.TempDir(), "pins"), pinsHeader+knownhosts.Line([]string{"localhost"}, s.HostKeys[0]))}
	if err := verify(store, s); err != nil {
		t.Fatal(err)
	}
	if pins, _, err := readPins(store.Pins); len(pins.of(markerNone, fmt.Sprint("[localhost]:", s.Port))) != 1 {
		t.Errorf("the port has no pin: %v, %v", pins, err)
	}
}

func FuzzParseEntry(f *testing.F) {
	key := public(f, sshtest.WriteKey(f, filepath.Join(f.TempDir(), "key"), "ed25519"))
	for _, hosts := range []string{"a,!b", "@revoked *", "@cert-authority [*]:22", "|1|c2FsdA==|eA==", "@other a"} {
		f.Add(hosts + " " + key + " comment")
	}
	f.Fuzz(func(t *testing.T, line string) {
		e, ok := parseEntry(line)
		if !ok {
			return
		}
		again, ok := parseEntry(e.marker + " " + e.hosts + " " + string(ssh.MarshalAuthorizedKey(e.key)))
		if !ok || again.marker != e.marker || !sameKey(again.key, e.key) || again.isFor("a") != e.isFor("a") {
			t.Errorf("%q is read differently when it is written again", line)
		}
	})
}
