package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
)

// maxTornListed bounds [Report.Torn].
const maxTornListed = 1000

// ErrHeadNotFound means that the chain is intact, but no record has the hash given to [Verify].
var ErrHeadNotFound = errors.New("no record has that hash: the log was cut short or rewritten, or rotation has discarded the record")

// A Position is a line of a file, counted from 1.
type Position struct {
	File string
	Line int
}

// String returns "FILE:LINE".
func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// A ChainError names the first line at which a log differs from what was written.
type ChainError struct {
	Position
	Problem string
}

// Error returns "FILE:LINE: PROBLEM".
func (e *ChainError) Error() string { return e.String() + ": " + e.Problem }

// A Report describes a log, as far as [Verify] followed it.
type Report struct {
	// Files are the log's files, oldest first.
	Files []string
	// Records is the number of records, which run from FirstSeq to LastSeq.
	Records           int
	FirstSeq, LastSeq uint64
	// Head is the hash of the last record, or empty if there is none. If it is stored
	// elsewhere, a later Verify can confirm every record up to that one.
	Head string
	// Torn lists the first 1000 lines that a crash left unfinished. They do not
	// break the chain.
	Torn []Position
}

// Verify checks the chain of the log at path and its rotated files, and returns
// a [*ChainError] if it is broken. The log may be in use.
//
// The chain has no key: whoever can write the log can drop its newest records
// or rewrite it whole. To find that too, pass the [Report.Head] of an earlier
// run as head, which is otherwise empty. If no record has that hash, the error
// is [ErrHeadNotFound].
func Verify(path, head string) (Report, error) {
	head = strings.ToLower(head)
	if sum, err := hex.DecodeString(head); err != nil || head != "" && len(sum) != sha256.Size {
		return Report{}, fmt.Errorf("%.80q is not a head hash: expected 64 hex digits", head)
	}
	all, err := snapshot(path)
	if err != nil {
		return Report{}, fmt.Errorf("read the audit log: %w", err)
	}
	defer all.close()
	v := verifier{wantHash: head, oldest: 1}
	for _, p := range all {
		v.Files = append(v.Files, p.file.Name())
	}
	for _, p := range all {
		at := Position{File: p.file.Name()}
		for line, err := range p.lines(0) {
			if err != nil {
				return v.Report, fmt.Errorf("read the audit log: %w", err)
			}
			at.Line++
			if err := v.line(at, line); err != nil {
				return v.Report, err
			}
		}
	}
	err = v.finish(path)
	return v.Report, err
}

type verifier struct {
	Report
	wantHash    string // the head hash to look for; empty once it is found
	oldest      uint64 // the first seq that the last rotation kept
	first, last Position
	strays      strays
	suspect     *suspect
}

// strays are the non-record lines since the last record. They count as torn lines
// if the next record holds their hash, or if they end the log as a crash would.
type strays struct {
	at           []Position
	hash         hash.Hash
	ended        bool // the last line ends in a newline
	malformed    bool // a complete line is not the start of a record
	trailingData bool // the last line starts with a complete JSON value
}

// A suspect is a record whose Prev is wrong. Either it or the previous record was
// changed, and the next record shows which.
type suspect struct {
	at   Position
	hash string
}

func (v *verifier) line(at Position, text line) error {
	l, err := parseLink(text.text)
	switch {
	case v.suspect != nil:
		return v.changedLineError(err == nil && l.Seq == v.LastSeq+2 && l.Prev != v.suspect.hash)
	case errors.Is(err, errNotRecord):
		v.strays.add(at, text)
		return nil
	case err != nil:
		return &ChainError{at, err.Error()}
	}
	if err := v.checkStrays(at, l); err != nil {
		return err
	}
	sum := hashOf(text.text)
	switch {
	case v.Records == 0 && l.Seq == 1 && l.Prev != noHash:
		return &ChainError{at, "this line was changed: the first record follows no other"}
	case v.Records == 0 && l.Seq != 1 && l.Oldest == 0:
		return &ChainError{at, fmt.Sprintf("the log begins at record %d: lines before it were removed or moved", l.Seq)}
	case v.Records == 0:
		v.first, v.FirstSeq = at, l.Seq
	case l.Seq != v.LastSeq+1:
		return &ChainError{at, fmt.Sprintf("record %d follows record %d: lines were removed, added, moved or changed", l.Seq, v.LastSeq)}
	case l.Prev != v.Head:
		v.suspect = &suspect{at, sum}
		return nil
	}
	if v.wantHash == sum || v.wantHash == l.Prev && l.Seq > 1 {
		v.wantHash = ""
	}
	if l.Oldest != 0 {
		v.oldest = l.Oldest
	}
	v.Records++
	v.last, v.LastSeq, v.Head = at, l.Seq, sum
	return nil
}

func (v *verifier) changedLineError(suspectChanged bool) error {
	if suspectChanged {
		return &ChainError{v.suspect.at, "this line was changed: it fits neither the record before nor the one after"}
	}
	return &ChainError{v.last, fmt.Sprintf("this line was changed: its hash is not the one held at %s", v.suspect.at)}
}

// checkStrays compares the non-record lines before a record with its Torn hash.
func (v *verifier) checkStrays(at Position, l link) error {
	if len(v.strays.at) == 0 {
		// Torn lines before the oldest file were discarded with the file that held them.
		if l.Torn != "" && (v.Records > 0 || l.Oldest == 0) {
			return &ChainError{at, "a torn line before this one was removed"}
		}
		return nil
	}
	if l.Torn != hex.EncodeToString(v.strays.hash.Sum(nil)) {
		return v.strays.broken()
	}
	v.acceptStrays()
	return nil
}

func (v *verifier) acceptStrays() {
	v.Torn = append(v.Torn, v.strays.at[:min(len(v.strays.at), maxTornListed-len(v.Torn))]...)
	v.strays = strays{}
}

func (v *verifier) finish(path string) error {
	switch {
	case v.suspect != nil:
		return v.changedLineError(false)
	case v.FirstSeq > v.oldest:
		return &ChainError{v.first, fmt.Sprintf("records %d to %d are missing: an older file was removed, or is not beside this one", v.oldest, v.FirstSeq-1)}
	case v.strays.ended || v.strays.malformed || v.strays.trailingData:
		return v.strays.broken()
	case v.Records > 0 && v.last.File != path && len(v.strays.at) == 0:
		return &ChainError{Position{path, 1}, "the newest file is empty: its lines were removed"}
	}
	v.acceptStrays()
	if v.wantHash != "" {
		return ErrHeadNotFound
	}
	return nil
}

func (s *strays) add(at Position, l line) {
	if s.hash == nil {
		s.hash = sha256.New()
	}
	s.hash.Write(l.text)
	if l.ended || l.size < maxLineBytes { // otherwise this is a piece of a longer line
		s.hash.Write([]byte{'\n'})
	}
	if len(s.at) < maxTornListed {
		s.at = append(s.at, at)
	}
	err := json.NewDecoder(bytes.NewReader(l.text)).Decode(new(json.RawMessage))
	s.ended, s.trailingData = l.ended, err == nil
	s.malformed = s.malformed || l.ended && !errors.Is(err, io.ErrUnexpectedEOF)
}

func (s *strays) broken() error {
	return &ChainError{s.at[0], "this line was changed or added: it is not a record, nor one cut short by a crash"}
}
