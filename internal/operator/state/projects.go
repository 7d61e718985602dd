package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const portsFile = "ports.json"

// A TrustedConfig is a config file as a human last trusted it.
type TrustedConfig struct {
	// Path is absolute. The file may have changed or gone since.
	Path string
	// Content is what was trusted.
	Content []byte
	// Workspaces are the directories that it was used for.
	Workspaces []string
}

// TrustedConfigs returns every trusted config. It leaves out a record that cannot
// be read, because that stops only its own project.
func (d Dir) TrustedConfigs() ([]TrustedConfig, error) {
	if d.path == "" {
		return nil, errNoPath
	}
	entries, err := os.ReadDir(d.Path(trustDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the trusted configs: %w", err)
	}
	var configs []TrustedConfig
	for _, entry := range entries {
		var record trustRecord
		name := filepath.Join(trustDir, entry.Name())
		data, err := d.readGuarded(name)
		if err == nil {
			err = d.decode(name, data, &record)
		}
		if err == nil && record.Config != nil {
			configs = append(configs, TrustedConfig{record.Path, record.Config, slices.Sorted(maps.Keys(record.Imported))})
		}
	}
	return configs, nil
}

// Knows reports whether a config was trusted at path, whatever has become of the
// file. A record that cannot be read counts, so that its fault is then reported.
func (d Dir) Knows(path string) bool {
	record, err := d.loadTrust(Snapshot{Path: path})
	return err != nil || record.Config != nil
}

type portsRecord struct {
	versioned
	Ports map[string]int `json:"ports"`
}

// Ports returns the port that is reserved for each workspace.
func (d Dir) Ports() (map[string]int, error) {
	var record portsRecord
	data, err := d.readGuarded(portsFile)
	if err == nil {
		err = d.decode(portsFile, data, &record)
	}
	return record.Ports, err
}

// ReservePort records the port that choose returns for a workspace. No other
// process reserves one meanwhile. It forgets the port's last holder, and the
// workspaces that are gone.
func (d Dir) ReservePort(workspace string, choose func() (int, error)) (port int, err error) {
	err = d.locked(func() error {
		old, err := d.Ports()
		if err != nil {
			return err
		}
		if port, err = choose(); err != nil || old[workspace] == port {
			return err
		}
		ports := map[string]int{workspace: port}
		for other, theirs := range old {
			if _, err := os.Stat(other); other != workspace && theirs != port && !errors.Is(err, fs.ErrNotExist) {
				ports[other] = theirs
			}
		}
		return d.store(portsFile, portsRecord{versioned{formatVersion}, ports})
	})
	return port, err
}
