package sshtest

import (
	"crypto"
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
)

// ClientConfig returns the end of an ssh_config with which OpenSSH's clients ask
// nothing, and use no key or known_hosts file of the real account.
func ClientConfig(knownHosts string) string {
	return "\nHost *\n BatchMode yes\n AddressFamily inet\n IdentityFile none\n UpdateHostKeys no\n" +
		" KexAlgorithms curve25519-sha256\n GlobalKnownHostsFile /dev/null\n UserKnownHostsFile " + knownHosts + "\n"
}

// Client runs "ssh" or "sftp" with only the given ssh_config and environment.
func Client(t testing.TB, program, config string, env []string, args ...string) (output string, ok bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Program(t, program), append([]string{"-F", config}, args...)...)
	cmd.Env = append([]string{"PATH=/usr/bin:/bin"}, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

// Certify returns a certificate of key, as a line for a file. kind is [ssh.HostCert] or [ssh.UserCert].
func Certify(t testing.TB, authority, key crypto.Signer, kind uint32, principals ...string) string {
	t.Helper()
	signer, err := ssh.NewSignerFromSigner(authority)
	must(t, err)
	certificate := &ssh.Certificate{Key: PublicKey(t, key), CertType: kind, ValidPrincipals: principals, ValidBefore: ssh.CertTimeInfinity}
	must(t, certificate.SignCert(rand.Reader, signer))
	return string(ssh.MarshalAuthorizedKey(certificate))
}

// SavedForms returns text as editors on Windows may save it, by the form's name.
func SavedForms(t testing.TB, text string) map[string]string {
	t.Helper()
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	must(t, err)
	return map[string]string{"CRLF": crlf, "BOM": "\ufeff" + text, "UTF-16": utf16, "no last newline": strings.TrimSuffix(text, "\n")}
}
