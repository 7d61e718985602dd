package hostkeys

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

const (
	// The rest of the file is in known_hosts format, so that "ssh-keygen -R"
	// removes a pin, and a verified one can be copied across.
	pinsHeader   = "# hostmcp pinned host keys, version 1\n"
	maxPinsBytes = 1 << 20
)

func readPins(file string) (entries, []byte, error) {
	data, err := os.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0:
		return nil, []byte(pinsHeader), nil
	case err != nil:
		return nil, nil, fmt.Errorf("reading pinned host keys: %w", err)
	case !bytes.HasPrefix(data, []byte(pinsHeader)):
		return nil, nil, fmt.Errorf("%s is not version 1 of the pinned host keys: upgrade hostmcp, or remove the file", file)
	}
	pins, err := parseEntries(file, bytes.NewReader(data))
	return pins, data, err
}

// pin records key, unless another connection or process has just pinned one.
func (v *Verifier) pin(key ssh.PublicKey) error {
	file := v.store.Pins
	if err := os.MkdirAll(filepath.Dir(file), privatefile.DirMode); err != nil {
		return fmt.Errorf("pinning the host key: %w", err)
	}
	lock := privatefile.NewLock(file + ".lock")
	if err := lock.Exclusive(time.Now().Add(privatefile.LockWait)); err != nil {
		return fmt.Errorf("pinning the host key: %w", err)
	}
	defer lock.Release()

	pins, data, err := readPins(file)
	if err != nil {
		return err
	}
	v.entries = pins
	if err := v.check(key); !errors.Is(err, ErrUnknown) {
		return err
	}
	if len(data) > maxPinsBytes {
		return fmt.Errorf("%s is full: move the keys that are verified to known_hosts", file)
	}
	// A pin that is never found again would let every key pass for the first.
	if strings.ContainsFunc(v.name, unicode.IsSpace) || strings.ContainsAny(v.name, ",*?") || strings.IndexAny(v.name, "#!@|") == 0 {
		return fmt.Errorf("a key cannot be pinned under the name %q: the user can give the host a plain HostKeyAlias", v.name)
	}
	data = fmt.Appendf(bytes.TrimRight(data, "\n"), "\n%s %s", v.name, ssh.MarshalAuthorizedKey(key))
	if err := privatefile.Replace(file, data); err != nil {
		return fmt.Errorf("pinning the host key: %w", err)
	}
	return nil
}
