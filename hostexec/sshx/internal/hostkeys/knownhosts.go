package hostkeys

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hostmcp/hostmcp/hostexec/sshx/internal/sshconfig"
)

const (
	markerNone      = ""
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"

	keyTypeDSA = "ssh-dss"
)

// entry is a line of a known_hosts file. The knownhosts library does not read them
// for us, because it matches hosts unlike ssh: it minds case, and "*" covers only port 22.
type entry struct {
	marker, hosts string
	key           ssh.PublicKey
	place         string // FILE:LINE
}

type entries []entry

// lines yields the lines that are neither empty nor comments, with their numbers.
// The second result reports a failure to read, once the loop is over.
func lines(r io.Reader) (iter.Seq2[int, string], func() error) {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	return func(yield func(int, string) bool) {
		for number := 1; scanner.Scan(); number++ {
			line := strings.TrimSpace(scanner.Text())
			if line == "" || line[0] == '#' {
				continue
			}
			if !yield(number, line) {
				return
			}
		}
	}, scanner.Err
}

func hasEntries(file string) (bool, error) {
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer f.Close()
	all, failure := lines(f)
	for range all {
		return true, nil
	}
	return false, failure()
}

func readEntries(file string) (entries, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return parseEntries(file, f)
}

// parseEntries skips the lines that it cannot read, as ssh does, unless that is all of them.
func parseEntries(file string, r io.Reader) (entries, error) {
	var found entries
	var skipped []int
	all, failure := lines(r)
	for number, line := range all {
		if e, ok := parseEntry(line); ok {
			e.place = fmt.Sprintf("%s:%d", file, number)
			found = append(found, e)
		} else {
			skipped = append(skipped, number)
		}
	}
	if err := failure(); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(found) == 0 && len(skipped) > 0 {
		return nil, fmt.Errorf("%s has no valid entries: line %d is not HOST KEY-TYPE KEY", file, skipped[0])
	}
	return found, nil
}

func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) > 0 && (fields[0] == markerAuthority || fields[0] == markerRevoked) {
		e.marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '@' {
		return entry{}, false
	}
	e.hosts = fields[0]
	keyType := fields[1]
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return entry{}, false
	}
	if keyType == keyTypeDSA { // the library cannot read it, but it still says that the host has another key
		e.key = &agent.Key{Format: keyType, Blob: blob}
		return e, true
	}
	e.key, err = ssh.ParsePublicKey(blob)
	return e, err == nil && (keyType == e.key.Type() || slices.Contains(algorithmsOf(e.key), keyType))
}

// algorithmsOf returns the algorithms with which a server may prove that it holds key.
func algorithmsOf(key ssh.PublicKey) []string {
	switch key.Type() {
	case ssh.KeyAlgoRSA:
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	case keyTypeDSA:
		return nil
	}
	return []string{key.Type()}
}

// isFor reports whether the entry lists name, which is "host" or "[host]:port" in lower case.
func (e entry) isFor(name string) bool {
	hashed, isHashed := strings.CutPrefix(e.hosts, "|1|")
	if !isHashed {
		patterns := strings.Split(strings.ToLower(e.hosts), ",")
		for _, pattern := range patterns {
			patterns = append(patterns, usualSpelling(pattern))
		}
		return sshconfig.Matches(patterns, name)
	}
	encodedSalt, digest, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == digest
}

// usualSpelling rewrites "host:port" and "[host]:22", which ssh does not read but Go programs do.
func usualSpelling(pattern string) string {
	address, negated := strings.CutPrefix(pattern, "!")
	if _, _, err := net.SplitHostPort(address); err != nil {
		return pattern
	}
	if negated {
		return "!" + knownhosts.Normalize(address)
	}
	return knownhosts.Normalize(address)
}

// of returns the entries with marker that list one of names.
func (all entries) of(marker string, names ...string) entries {
	return slices.DeleteFunc(slices.Clone(all), func(e entry) bool {
		return e.marker != marker || !slices.ContainsFunc(names, e.isFor)
	})
}

func (all entries) has(key ssh.PublicKey) bool {
	return slices.ContainsFunc(all, func(e entry) bool { return sameKey(e.key, key) })
}

// revocation returns the place that revokes key or its signer. Unlike ssh, it takes
// a key that is revoked for one host to be revoked for all.
func (all entries) revocation(key ssh.PublicKey) (place string, revoked bool) {
	certificate, isCertificate := key.(*ssh.Certificate)
	for _, e := range all {
		if e.marker == markerRevoked && (sameKey(plain(e.key), plain(key)) || isCertificate && sameKey(plain(e.key), certificate.SignatureKey)) {
			return e.place, true
		}
	}
	return "", false
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// plain returns key without its certificate.
func plain(key ssh.PublicKey) ssh.PublicKey {
	if certificate, ok := key.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}
