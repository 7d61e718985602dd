// Package hostkeys decides whether a server is who it claims to be, from the
// user's known_hosts file and, while that is empty, from keys pinned on first use.
package hostkeys

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Errors from [Verifier.Verify].
var (
	ErrUnknown = errors.New("unknown host key")
	ErrChanged = errors.New("host key has changed")
)

// Store names the files that keys are checked against.
type Store struct {
	// KnownHosts is never written. It may be empty or missing.
	KnownHosts string
	// Pins stores the key that each host showed first. If it is "", unknown hosts are refused.
	Pins string
}

// Mode is how a store checks keys at one moment.
type Mode struct {
	// Loaded is set when known_hosts has entries.
	Loaded bool
	// Strict is set when only known_hosts can vouch for a host.
	Strict bool
	// Version changes when known_hosts does.
	Version string
}

// Mode returns the present mode. A caller may tighten it with strict.
func (s Store) Mode(strict bool) (Mode, error) {
	mode := Mode{Strict: strict || s.Pins == ""}
	if s.KnownHosts == "" {
		return mode, nil
	}
	info, err := os.Stat(s.KnownHosts)
	if errors.Is(err, fs.ErrNotExist) {
		return mode, nil
	}
	if err != nil {
		return Mode{}, fmt.Errorf("ssh.known_hosts: %w", err)
	}
	mode.Version = fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	if mode.Loaded, err = hasEntries(s.KnownHosts); err != nil {
		return Mode{}, fmt.Errorf("ssh.known_hosts: %w", err)
	}
	mode.Strict = mode.Strict || mode.Loaded
	return mode, nil
}

// Verifier checks the key of one server.
type Verifier struct {
	// Algorithms are the host key algorithms to offer. Those of the keys on record
	// come first, or a server with several keys would show one that looks changed.
	Algorithms []string
	// Warning is set by Verify when known_hosts did not vouch for the key.
	Warning string

	store Store
	mode  Mode
	// name is how known_hosts writes the address, and host is that without the port.
	name, host string
	entries    entries
}

// Verifier returns a verifier for the server at host and port. An alias, if
// there is one, is the whole name that its key is kept under.
func (s Store) Verifier(mode Mode, host string, port int, alias string) (*Verifier, error) {
	host = strings.ToLower(cmp.Or(alias, host))
	v := &Verifier{store: s, mode: mode, name: host, host: host}
	if alias == "" && port != 22 {
		v.name = fmt.Sprintf("[%s]:%d", host, port)
	}
	var err error
	switch {
	case mode.Loaded:
		v.entries, err = readEntries(s.KnownHosts)
	case !mode.Strict:
		v.entries, _, err = readPins(s.Pins)
	}
	if err != nil {
		return nil, err
	}
	v.Algorithms = v.algorithms()
	return v, nil
}

// Verify accepts or refuses the key that the server has proved to hold.
func (v *Verifier) Verify(key ssh.PublicKey) error {
	err := v.check(key)
	if v.mode.Strict {
		return err
	}
	how := "matches the one pinned on first use"
	if errors.Is(err, ErrUnknown) {
		how, err = "was accepted unverified and is now pinned", v.pin(plain(key))
	}
	if err == nil {
		v.Warning = fmt.Sprintf("known_hosts is empty: the key of %s (%s) %s", v.name, ssh.FingerprintSHA256(key), how)
	}
	return err
}

// keys returns the plain keys on record. As in ssh, those of the bare host serve a
// port that has none of its own. Pins do not, or that port would never get a pin.
func (v *Verifier) keys() (keys entries, own bool) {
	if keys = v.entries.of(markerNone, v.name); len(keys) > 0 || !v.mode.Loaded {
		return keys, true
	}
	return v.entries.of(markerNone, v.host), false
}

func (v *Verifier) authorities() entries { return v.entries.of(markerAuthority, v.name, v.host) }

func (v *Verifier) check(key ssh.PublicKey) error {
	shown := fmt.Sprintf("%s showed the %s key %s", v.name, key.Type(), ssh.FingerprintSHA256(plain(key)))
	if place, revoked := v.entries.revocation(key); revoked {
		return fmt.Errorf("host key refused: %s, which is revoked by %s", shown, place)
	}
	keys, own := v.keys()
	if keys.has(plain(key)) {
		return nil
	}
	if certificate, ok := key.(*ssh.Certificate); ok && v.authorities().has(certificate.SignatureKey) {
		if err := v.checkCertificate(certificate); err != nil {
			return fmt.Errorf("host key refused: %s: %w", shown, err)
		}
		return nil
	}
	if len(keys) == 0 || !own { // another port of a host is often another machine
		return fmt.Errorf("%w: %s, and known_hosts has no entry for it; the user can verify the key and add it to ssh.known_hosts", ErrUnknown, shown)
	}
	return fmt.Errorf("%w: %s, which does not match %s; someone may be intercepting the connection. If the change is expected, the user can remove that line",
		ErrChanged, shown, keys[0].place)
}

func (v *Verifier) checkCertificate(certificate *ssh.Certificate) error {
	if certificate.CertType != ssh.HostCert {
		return errors.New("its certificate is not a host's")
	}
	if certificate.Signature.Format == ssh.KeyAlgoRSA { // the library accepts it, but ssh does not
		return errors.New("its certificate is signed with SHA-1: the user can sign it again with \"ssh-keygen -t rsa-sha2-512\", or add the key to ssh.known_hosts")
	}
	return new(ssh.CertChecker).CheckCert(v.host, certificate)
}

func (v *Verifier) algorithms() []string {
	var preferred, others []string
	certified := len(v.authorities()) > 0
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		if !strings.Contains(algorithm, "-cert-") {
			others = append(others, algorithm)
		} else if certified {
			preferred = append(preferred, algorithm)
		}
	}
	keys, _ := v.keys()
	for _, known := range keys {
		preferred = append(preferred, algorithmsOf(known.key)...)
	}
	var ordered []string
	for _, algorithm := range slices.Concat(preferred, []string{ssh.KeyAlgoED25519}, others) {
		if !slices.Contains(ordered, algorithm) {
			ordered = append(ordered, algorithm)
		}
	}
	return ordered
}
