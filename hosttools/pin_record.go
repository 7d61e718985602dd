package hosttools

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hostmcp/hostmcp/internal/files/regular"
)

const (
	pinRecordVersion = 1
	// maxPinRecordBytes leaves room for base64 and the paths.
	maxPinRecordBytes = 2 * maxPinnedBytes
)

// pinRecord is the stored form of the files that were approved with one script.
// They are kept in one file, so that they change together and none can be taken
// for a script.
type pinRecord struct {
	Version int `json:"version"`
	// Script is the SHA-256 of the script. It voids a record that a crash, or a
	// version that knows no @pin, has left beside another script.
	Script string `json:"script"`
	Files  []pin  `json:"files"`
}

func pinRecordName(script string) string { return "." + script + ".pins" }

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// approvedPins returns the files that were approved with an approved script. It
// fails if the script has a @pin line and they were not.
func (a *Approver) approvedPins(script file) ([]pin, error) {
	if !a.runnable(script.name) {
		return nil, nil
	}
	if paths, err := pinnedPaths(script); len(paths) == 0 {
		return nil, err
	}
	if filepath.Dir(script.path) != a.Dir() {
		return nil, errors.New("a script that all projects share cannot pin files: stage a copy in this workspace")
	}
	var record pinRecord
	path := filepath.Join(a.Dir(), pinRecordName(script.name))
	data, _, err := regular.Read(path, maxPinRecordBytes)
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	switch {
	case record.Version > pinRecordVersion:
		return nil, fmt.Errorf("%s has version %d, and this hostmcp reads version %d", path, record.Version, pinRecordVersion)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	case record.Script != digest(script.content):
		return nil, errors.New("it has a @pin line, but was approved without the files that it pins")
	}
	return record.Files, nil
}

// installPins must precede the script's own installation, which completes the approval.
func (a *Approver) installPins(script *file) error {
	if len(script.pins) == 0 {
		return a.withdrawPins(script.name)
	}
	data, err := json.Marshal(pinRecord{pinRecordVersion, digest(script.content), script.pins})
	if err != nil {
		return err
	}
	return a.install(pinRecordName(script.name), data, 0o600)
}

func (a *Approver) withdrawPins(script string) error {
	if _, err := os.Lstat(filepath.Join(a.Dir(), pinRecordName(script))); err == nil {
		return a.withdraw(pinRecordName(script))
	}
	return nil
}
