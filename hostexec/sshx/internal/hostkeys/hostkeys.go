// Package hostkeys decides whether a server is who it claims to be, from the
// user's known_hosts file and, while that is empty, from keys pinned on first use.
package hostkeys

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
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

	store   Store
	mode    Mode
	address string
	check   ssh.HostKeyCallback
}

// Verifier returns a verifier for the server known as address, a host and port.
func (s Store) Verifier(mode Mode, address string) (*Verifier, error) {
	v := &Verifier{store: s, mode: mode, address: strings.ToLower(address)}
	var err error
	switch {
	case mode.Loaded:
		v.check, err = knownhosts.New(s.KnownHosts)
	case mode.Strict:
		v.check, err = knownhosts.New()
	default:
		v.check, _, err = readPins(s.Pins)
	}
	if err != nil {
		return nil, err
	}
	v.Algorithms = v.algorithms()
	return v, nil
}

// Verify accepts or refuses the key that the server has proved to hold.
func (v *Verifier) Verify(key ssh.PublicKey) error {
	err := v.checkKey(v.check, key)
	if v.mode.Strict {
		return err
	}
	how := "matches the one pinned on first use"
	if errors.Is(err, ErrUnknown) {
		how, err = "was accepted unverified and is now pinned", v.pin(key)
	}
	if err == nil {
		v.Warning = fmt.Sprintf("known_hosts is empty: the key of %s (%s) %s", knownhosts.Normalize(v.address), ssh.FingerprintSHA256(key), how)
	}
	return err
}

func (v *Verifier) checkKey(check ssh.HostKeyCallback, key ssh.PublicKey) error {
	err := check(v.address, &net.TCPAddr{}, key)
	if err == nil {
		return nil
	}
	shown := fmt.Sprintf("%s showed the %s key %s", knownhosts.Normalize(v.address), key.Type(), ssh.FingerprintSHA256(key))
	keyErr, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case !ok:
		return fmt.Errorf("host key refused: %s: %w", shown, err)
	case len(keyErr.Want) == 0:
		return fmt.Errorf("%w: %s, and known_hosts has no entry for it; the user can verify the key and add it to ssh.known_hosts", ErrUnknown, shown)
	default:
		want := keyErr.Want[0]
		return fmt.Errorf("%w: %s, which does not match %s:%d; someone may be intercepting the connection. If the change is expected, the user can remove that line",
			ErrChanged, shown, want.Filename, want.Line)
	}
}

func (v *Verifier) algorithms() []string {
	var plain, certificates []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		if strings.Contains(algorithm, "-cert-") {
			certificates = append(certificates, algorithm)
		} else {
			plain = append(plain, algorithm)
		}
	}
	// The library reveals a host's known keys only in the error for a key that does not match.
	dummyKey, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	var preferred []string
	if keyErr, ok := errors.AsType[*knownhosts.KeyError](v.check(v.address, &net.TCPAddr{}, dummyKey)); ok {
		for _, known := range keyErr.Want {
			switch {
			case isAuthority(known):
				preferred = slices.Concat(certificates, preferred)
			case known.Key.Type() == ssh.KeyAlgoRSA:
				preferred = append(preferred, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			default:
				preferred = append(preferred, known.Key.Type())
			}
		}
	}
	var ordered []string
	for _, algorithm := range slices.Concat(preferred, []string{ssh.KeyAlgoED25519}, plain) {
		if !slices.Contains(ordered, algorithm) {
			ordered = append(ordered, algorithm)
		}
	}
	return ordered
}

func isAuthority(known knownhosts.KnownKey) bool {
	found, _ := anyLine(known.Filename, func(number int, line string) bool {
		return number == known.Line && strings.HasPrefix(line, "@cert-authority")
	})
	return found
}

func hasEntries(file string) (bool, error) {
	return anyLine(file, func(_ int, line string) bool { return line != "" && line[0] != '#' })
}

func anyLine(file string, wanted func(number int, line string) bool) (bool, error) {
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for number := 1; lines.Scan(); number++ {
		if wanted(number, strings.TrimSpace(lines.Text())) {
			return true, nil
		}
	}
	return false, lines.Err()
}
