package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/fullname"
)

const (
	followInterval = 200 * time.Millisecond

	// fingerprintBytes is how much of a file's first line identifies the file.
	fingerprintBytes = 512
)

// A Filter selects records. A zero field selects all.
type Filter struct {
	Since  time.Time // at or after
	Until  time.Time // before
	Caller string
	Tool   string
	Result Result
	// Container is a container's name. It matches each container of a call on several.
	// In a cluster it may name a workload or a pod, with or without the container.
	Container string
	// Project is a workspace's absolute path, or the last element of that.
	Project string
	// Session is a record's Session or Run.
	Session string
	// Last limits the records already in the log to this many of the newest matches.
	Last int
}

// Matches reports whether f selects a record. It ignores Last.
func (f Filter) Matches(e Record) bool {
	return (f.Since.IsZero() || !e.Time.Before(f.Since)) &&
		(f.Until.IsZero() || e.Time.Before(f.Until)) &&
		(f.Caller == "" || f.Caller == e.Caller) &&
		(f.Tool == "" || f.Tool == e.Tool) &&
		(f.Result == "" || f.Result == e.Result) &&
		(f.Container == "" || e.involves(f.Container)) &&
		(f.Project == "" || e.Project != "" && (f.Project == e.Project || f.Project == filepath.Base(e.Project))) &&
		(f.Session == "" || f.Session == e.Session || f.Session == e.Run)
}

// involves also looks at the notes, where a call on several containers, or on a terminal, names them.
func (e Event) involves(container string) bool {
	notes := e.Details.Notes
	names := append(strings.Fields(notes[noteContainers]), e.Container, e.Details.Instance, notes["container"])
	return slices.ContainsFunc(names, func(name string) bool { return fullname.Selects(container, name) })
}

// Read yields the matching records of the log at path and its rotated files,
// oldest first. An error ends the sequence. Read checks no hashes and skips
// lines that are not records; [Verify] reports those.
//
// Records hold text that an agent chose. Escape it before showing it.
func Read(path string, filter Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reader{path: path, filter: filter, runs: runs{}, yield: yield}
		r.report(r.backlog())
	}
}

// Follow is like [Read], but then yields records as they are written, across
// rotations, until ctx ends. That is not an error. If the log does not exist yet,
// Follow waits for it.
func Follow(ctx context.Context, path string, filter Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		r := reader{path: path, filter: filter, runs: runs{}, yield: func(record Record, err error) bool {
			return ctx.Err() == nil && yield(record, err)
		}}
		r.report(r.follow(ctx))
	}
}

// errStopped means that the consumer wants no more records.
var errStopped = errors.New("stopped")

type reader struct {
	path   string
	filter Filter
	runs   runs
	yield  func(Record, error) bool

	// These say where reading stopped. Rotation renames files and reuses inodes, so a
	// file is identified by its first line.
	fingerprint []byte
	offset      int64
}

func (r *reader) report(err error) {
	if err != nil && !errors.Is(err, errStopped) {
		r.yield(Record{}, fmt.Errorf("read the audit log: %w", err))
	}
}

func (r *reader) emit(record Record) bool { return r.yield(record, nil) }

func (r *reader) backlog() error {
	if r.filter.Last <= 0 {
		return r.readNew(r.emit)
	}
	var newest []Record
	err := r.readNew(func(record Record) bool {
		newest = append(newest, record)
		if len(newest) > r.filter.Last {
			newest = newest[1:]
		}
		return true
	})
	for _, record := range newest {
		if !r.emit(record) {
			return errStopped
		}
	}
	return err
}

func (r *reader) follow(ctx context.Context) error {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	seen, _ := os.Stat(r.path)
	for err := r.backlog(); ; {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if now, _ := os.Stat(r.path); err != nil || !unchanged(seen, now) {
			seen, err = now, r.readNew(r.emit)
		}
	}
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// readNew emits the matching records that were written since its last call.
func (r *reader) readNew(emit func(Record) bool) error {
	all, err := snapshot(r.path)
	if err != nil {
		return err
	}
	defer all.close()
	start, offset := 0, int64(0)
	for i, p := range slices.Backward(all) {
		if r.offset > 0 && bytes.Equal(p.fingerprint(), r.fingerprint) {
			start, offset = i, min(r.offset, p.size)
			break
		}
	}
	for _, p := range all[start:] {
		if offset, err = r.readPart(p, offset, emit); err != nil {
			return err
		}
		if offset > 0 {
			r.fingerprint, r.offset, offset = p.fingerprint(), offset, 0
		}
	}
	return nil
}

// readPart reads p from offset, and returns the offset at which to continue.
func (r *reader) readPart(p part, offset int64, emit func(Record) bool) (int64, error) {
	for line, err := range p.lines(offset) {
		if err != nil {
			return 0, err
		}
		record, err := parseRecord(line.text)
		switch {
		case errors.Is(err, errNotRecord):
			if !line.ended && offset+line.size == p.size {
				return offset, nil // the rest of the line may still be written
			}
		case err != nil:
			return 0, fmt.Errorf("%s: %w", p.file.Name(), err)
		default:
			record.Run = r.runs.of(record)
			if !r.filter.Matches(record) {
				break
			}
			if more := emit(record); !more {
				return 0, errStopped
			}
		}
		offset += line.size
	}
	return offset, nil
}

func (p part) fingerprint() []byte {
	start := make([]byte, min(p.size, fingerprintBytes))
	n, _ := p.file.ReadAt(start, 0) // an error recurs, and is reported, when the lines are read
	first, _, _ := bytes.Cut(start[:n], []byte{'\n'})
	return first
}
