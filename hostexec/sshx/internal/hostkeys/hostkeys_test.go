package hostkeys

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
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
	v, err := store.Verifier(mode, "LocalHost", s.Port, "")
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
	serve := func(name, certificate string) {
		file := write(t, filepath.Join(dir, strconv.Itoa(len(servers))), certificate)
		servers[name] = sshtest.Start(t, sshtest.Options{
			HostKeyTypes: []string{"ecdsa"}, Config: []string{"HostKey " + dir + "/host", "HostCertificate " + file},
		})
	}
	for _, principal := range []string{"localhost", "local*", "elsewhere"} {
		serve(principal, sshtest.Certify(t, authority, host, ssh.HostCert, principal))
	}
	// ssh reads the lines of a key type that the library has dropped.
	number := func(bits uint) *big.Int { return new(big.Int).Lsh(big.NewInt(1), bits-1) }
	dsa := "ssh-dss " + base64.StdEncoding.EncodeToString(ssh.Marshal(struct {
		Type       string
		P, Q, G, Y *big.Int
	}{"ssh-dss", number(1024), number(160), number(1000), number(1000)}))
	rsaAuthority := sshtest.WriteKey(t, filepath.Join(dir, "rsa"), "rsa")
	for name, c := range map[string]struct {
		algorithm     string
		after, before uint64
		options       map[string]string
	}{
		"SHA-2":   {algorithm: ssh.KeyAlgoRSASHA256},
		"SHA-1":   {algorithm: ssh.KeyAlgoRSA},
		"expired": {before: 1},
		"early":   {after: 1 << 40},
		"option":  {options: map[string]string{"force-command": "true"}},
	} {
		signer, _ := ssh.NewSignerFromSigner(rsaAuthority)
		signer, _ = ssh.NewSignerWithAlgorithms(signer.(ssh.AlgorithmSigner), []string{cmp.Or(c.algorithm, ssh.KeyAlgoRSASHA512)})
		certificate := &ssh.Certificate{
			Key: sshtest.PublicKey(t, host), CertType: ssh.HostCert, ValidPrincipals: []string{"localhost"},
			ValidAfter: c.after, ValidBefore: cmp.Or(c.before, ssh.CertTimeInfinity), Permissions: ssh.Permissions{CriticalOptions: c.options},
		}
		if err := certificate.SignCert(rand.Reader, signer); err != nil {
			t.Fatal(err)
		}
		serve(name, string(ssh.MarshalAuthorizedKey(certificate)))
	}
	const known = ""
	for _, c := range []struct{ text, server, want string }{
		{text: "[localhost]:PORT KEY"},
		{text: "[LocalHost]:PORT KEY"},
		{text: "localhost KEY"},
		{text: "localhost KEY", server: "no certificate"},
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
		{text: "@cert-authority * CA", server: "local*", want: "principal"},
		{text: "@cert-authority * OTHER\nlocalhost KEY"},
		{text: "@cert-authority * CA\n[localhost]:PORT KEY", server: "elsewhere"},
		{text: "@cert-authority * CA", server: "elsewhere", want: "principal"},
		{text: "@cert-authority * OTHER", want: "unknown"},
		{text: "@cert-authority * KEY", want: "unknown"},
		{text: "@cert-authority *.test CA", want: "unknown"},
		{text: "* CA", want: "changed"},
		{text: "localhost OTHER", want: "unknown"},
		{text: "localhost? KEY", want: "unknown"},
		{text: "[localhost]:1 KEY", want: "unknown"},
		{text: "*,!*localhost* KEY", want: "unknown"},
		{text: "localhost KEY\n[LOCALHOST]:PORT OTHER", server: "no certificate", want: "known_hosts:2"},
		{text: "localhost KEY\n@revoked * KEY", want: "is revoked"},
		{text: "@cert-authority * CA\n@revoked * KEY", want: "is revoked"},
		{text: "@cert-authority * CA\n@revoked * CA", want: "is revoked"},
		{text: "@cert-authority * ssh-rsa RSA", server: "SHA-2"},
		{text: "@cert-authority * ssh-rsa RSA", server: "SHA-1", want: "signed with SHA-1"},
		{text: "@cert-authority * ssh-rsa RSA\nlocalhost KEY", server: "SHA-1"},
		{text: "@cert-authority * ssh-rsa RSA", server: "expired", want: "has expired"},
		{text: "@cert-authority * ssh-rsa RSA", server: "early", want: "not yet valid"},
		{text: "@cert-authority * ssh-rsa RSA", server: "option", want: "critical option"},
		{text: "@cert-authority * ssh-rsa RSA\n@revoked * rsa-sha2-512 RSA", server: "SHA-2", want: "is revoked"},
		{text: "localhost KEY\n[localhost]:PORT rsa-sha2-256 RSA", server: "no certificate", want: "changed"},
		{text: "localhost KEY\n[localhost]:PORT DSA", server: "no certificate", want: "changed"},
		{text: "[localhost]:PORT DSA\n[localhost]:PORT KEY"},
		{text: "localhost KEY\nHASHED_PORT OTHER", server: "no certificate", want: "changed"},
		{text: "localhost KEY\n@revoked HASHED_BARE KEY", want: "is revoked"},
		{text: "@cert-authority *,![localhost]:PORT,!LOCALHOST CA", want: "unknown"},
	} {
		t.Run(c.text+c.server, func(t *testing.T) {
			t.Parallel()
			s, dir := servers["localhost"], t.TempDir()
			if c.server != "" {
				s = servers[c.server]
			}
			text := strings.NewReplacer("HASHED_BARE", knownhosts.HashHostname("localhost"),
				"HASHED_PORT", knownhosts.HashHostname(fmt.Sprint("[localhost]:", s.Port)), "PORT", strconv.Itoa(s.Port),
				"RSA", strings.Fields(public(t, rsaAuthority))[1], "DSA", dsa,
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

func TestAPinIsFoundAgainUnderAnyAlias(t *testing.T) {
	dir := t.TempDir()
	key := func() ssh.PublicKey {
		return sshtest.PublicKey(t, sshtest.WriteKey(t, filepath.Join(dir, "key"), "ed25519"))
	}
	store, first, second := Store{Pins: filepath.Join(dir, "pins")}, key(), key()
	show := func(alias string, key ssh.PublicKey) error {
		v, err := store.Verifier(Mode{}, "::1", 2222, alias)
		if err != nil {
			t.Fatal(err)
		}
		return v.Verify(key)
	}
	for _, alias := range []string{"", "Web", "web:2222", "[web]:2222", "::2", "me@web"} {
		if err := show(alias, first); err != nil {
			t.Errorf("%q: %v", alias, err)
		}
		if err := show(alias, second); !errors.Is(err, ErrChanged) {
			t.Errorf("%q: another key gives %v", alias, err)
		}
	}
	for _, alias := range []string{"a b", "a,b", "*", "#a", "!a", "@a", "|1|a"} {
		if err := show(alias, first); !strings.Contains(fmt.Sprint(err), "cannot be pinned") {
			t.Errorf("%q: got %v", alias, err)
		}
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

func TestAPortMayBeWrittenAsGoProgramsWriteIt(t *testing.T) {
	for _, c := range []struct {
		hosts, name string
		want        bool
	}{
		{"web:2222", "[web]:2222", true}, {"[web]:22", "web", true}, {"web:22", "web", true}, {"web:2222", "web:2222", true},
		{"web:2222", "web", false}, {"*,!web:22", "web", false}, {"::1", "::1", true},
	} {
		if got := (entry{hosts: c.hosts}).isFor(c.name); got != c.want {
			t.Errorf("%s lists %s: %v", c.hosts, c.name, got)
		}
	}
}
