package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"unicode/utf8"
)

const trustDir = "trust"

// A Snapshot is a config as it is now, in one workspace.
type Snapshot struct {
	// Path is absolute. Leave links unresolved, or a link to another trusted
	// file would pass for this one.
	Path string
	// Workspace is where the rules were imported from: absolute, or empty for
	// nowhere. The content is trusted for every workspace, and the rules for each.
	Workspace string
	// Config is the file's content: the very bytes that are loaded.
	Config []byte
	// Imported identifies the deny rules imported from other files.
	Imported []string
	// Absent says that there is no file at Path, and the defaults apply. That
	// needs trust only where a file was trusted, so that deleting it gains nothing.
	Absent bool
	// Exempt says that the file is out of the agent's reach and needs no trust.
	// The loss of an imported rule still does.
	Exempt bool
}

// Status says whether a config may be used. Only [Trusted] does.
type Status int

// The statuses. Where several hold, the first is given.
const (
	New       Status = iota // no file was trusted here
	Changed                 // the file differs from the trusted one, or is gone
	LostRules               // an imported rule is gone
	Trusted
)

// A Verdict says how a [Snapshot] differs from what was trusted.
type Verdict struct {
	Status Status
	// Previous is the trusted content, to show a difference from.
	Previous []byte
	// Lost are the imported rules that are gone, sorted. Show them whatever
	// the status, because trusting accepts their loss.
	Lost []string
}

type trustRecord struct {
	versioned
	Path string `json:"path"`
	// Config is null if no file was trusted, as opposed to an empty one.
	Config []byte `json:"config"`
	// Imported holds each workspace's rules, sorted.
	Imported map[string][]string `json:"imported"`
}

// CheckTrust compares s with what was trusted. If s is [Trusted], its new
// imported rules are remembered, so that their loss will need trust.
func (d Dir) CheckTrust(s Snapshot) (Verdict, error) {
	verdict, update, err := d.judge(s)
	if update == nil {
		return verdict, err
	}
	err = d.locked(func() (err error) {
		if verdict, update, err = d.judge(s); update == nil { // again, now that it cannot change
			return err
		}
		return d.store(s.recordName(), update)
	})
	if err != nil {
		return Verdict{}, fmt.Errorf("remember the imported rules: %w", err)
	}
	return verdict, nil
}

// judge returns the verdict on s, and the record to store, if any.
func (d Dir) judge(s Snapshot) (Verdict, *trustRecord, error) {
	old, err := d.loadTrust(s)
	if err != nil {
		return Verdict{}, nil, err
	}
	now := s.over(old)
	oldRules, rules := old.Imported[s.workspaceKey()], now.Imported[s.workspaceKey()]
	verdict := Verdict{Previous: old.Config, Lost: Missing(oldRules, rules)}
	same := s.Exempt || (old.Config == nil) == s.Absent && bytes.Equal(old.Config, now.Config)
	switch {
	case !same && old.Config == nil:
		verdict.Status = New
	case !same:
		verdict.Status = Changed
	case len(verdict.Lost) > 0:
		verdict.Status = LostRules
	default:
		verdict.Status = Trusted
		if len(rules) > len(oldRules) {
			now.Config = old.Config // checking never trusts content
			return verdict, &now, nil
		}
	}
	return verdict, nil, nil
}

// Missing returns the rules that the sorted list lacks.
func Missing(rules, list []string) (missing []string) {
	for _, rule := range rules {
		if _, found := slices.BinarySearch(list, rule); !found {
			missing = append(missing, rule)
		}
	}
	return missing
}

// Trust records that a human accepts s: its content, and the loss of any
// imported rule that it lacks.
func (d Dir) Trust(s Snapshot) error {
	return d.locked(func() error {
		old, err := d.loadTrust(s)
		if err != nil {
			return err
		}
		return d.store(s.recordName(), s.over(old))
	})
}

// Amend moves the trust in s to new content, which write puts in its file. It calls
// write only if s is [Trusted], so it accepts no other change and no lost rule.
func (d Dir) Amend(s Snapshot, content []byte, write func() error) error {
	return d.locked(func() error {
		old, err := d.loadTrust(s)
		if err != nil {
			return err
		}
		if verdict, _, err := d.judge(s); err != nil || verdict.Status != Trusted {
			return cmp.Or(err, errors.New("the config or its imported deny rules have changed meanwhile, so nothing was written: try again"))
		}
		if err := write(); err != nil {
			return err
		}
		s.Config = content
		if err := d.store(s.recordName(), s.over(old)); err != nil {
			return fmt.Errorf("it was written, but is not trusted yet: %w", err)
		}
		return nil
	})
}

func (d Dir) loadTrust(s Snapshot) (record trustRecord, err error) {
	if !filepath.IsAbs(s.Path) || s.Workspace != "" && !filepath.IsAbs(s.Workspace) {
		return record, fmt.Errorf("trust needs absolute paths, not config %q and workspace %q", s.Path, s.Workspace)
	}
	data, err := d.readGuarded(s.recordName())
	if err != nil {
		return record, err
	}
	err = d.decode(s.recordName(), data, &record)
	return record, err
}

func (s Snapshot) recordName() string {
	return filepath.Join(trustDir, hashOf(filepath.Clean(s.Path))+".json")
}

func (s Snapshot) workspaceKey() string { return storable(filepath.Clean(s.Workspace)) }

// over returns the record of s, with the rules that old has for other workspaces.
func (s Snapshot) over(old trustRecord) trustRecord {
	record := trustRecord{versioned: versioned{formatVersion}, Path: s.Path, Imported: map[string][]string{}}
	maps.Copy(record.Imported, old.Imported)
	if !s.Absent {
		record.Config = append([]byte{}, s.Config...)
	}
	var rules []string
	for _, rule := range s.Imported {
		rules = append(rules, storable(rule))
	}
	slices.Sort(rules)
	record.Imported[s.workspaceKey()] = slices.Compact(rules)
	return record
}

// storable quotes text that is not UTF-8, which JSON would alter.
func storable(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strconv.Quote(text)
}
