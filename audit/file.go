package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/hostmcp/hostmcp/internal/files/privatefile"
)

// A File is a [Sink] that appends to a chained log. It is safe for concurrent
// use, and any number of processes may have the same log open.
//
// A record is written to the operating system before Record returns, so it
// survives a crash of the process. The file is not synced until Close, so a power
// failure can lose the newest records.
type File struct {
	config    Config
	path      string
	encoder   zapcore.Encoder
	writeLock privatefile.Lock // held exclusively while writing or rotating
	openLock  privatefile.Lock // held shared by every process that has the log open

	mu   sync.Mutex
	open bool
	head head // the newest record that this process has seen
}

// Open opens or creates the log at config.File, whatever config.Enabled says.
// It makes the file private to its owner, and refuses a symbolic link.
func Open(config Config) (*File, error) {
	if err := config.validateForOpen(); err != nil {
		return nil, err
	}
	f := &File{config: config, encoder: newEncoder(), open: true}
	if err := f.start(); err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	return f, nil
}

func (f *File) start() (err error) {
	if f.path, err = filepath.Abs(f.config.File); err != nil {
		return err
	}
	// This comes first, so that a wrong path gets no lock files.
	if err := makePrivate(f.path); err != nil {
		return err
	}
	f.writeLock = privatefile.NewLock(companion(f.path, "lock"))
	f.openLock = privatefile.NewLock(companion(f.path, "open"))
	return f.withLock(func(t *tail) error {
		_ = f.continueChain(t) // a full disk must not prevent startup; Record tries again
		return f.openLock.Shared(time.Now().Add(privatefile.LockWait))
	})
}

func makePrivate(path string) error {
	file, info, err := privatefile.Open(path, os.O_RDWR|os.O_APPEND)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a rotation may be in progress, so the file is created only under the lock
	} else if err != nil {
		return err
	}
	defer file.Close()
	if privatefile.Exposed(info) {
		return file.Chmod(privatefile.FileMode)
	}
	return nil
}

// Record appends e, with long values abridged, unless the config disables its
// type. It ignores the context, because a cancelled call must be recorded too.
// After an error, such as a full disk, the log stays usable.
func (f *File) Record(_ context.Context, e Event) error {
	if e.Type == "" || e.Type == LogRotated {
		return fmt.Errorf("write the audit log: cannot record an event of type %q", e.Type)
	}
	if !f.config.records(e.Type) {
		return nil
	}
	e = e.abridged()
	if err := f.withLock(func(t *tail) error { return f.record(t, e) }); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

func (f *File) record(t *tail, e Event) error {
	if err := f.continueChain(t); err != nil {
		return err
	}
	line, err := encode(f.encoder, t.next(), e)
	if err != nil {
		return err
	}
	if limit := f.config.MaxBytes; limit > 0 && t.size+int64(len(line)) > limit && f.canRotate(t) {
		_ = f.rotate(t) // if rotation fails, the record still goes into the current file
		if err := f.load(t); err != nil {
			return err
		}
		if err := f.continueChain(t); err != nil {
			return err
		}
		if line, err = encode(f.encoder, t.next(), e); err != nil {
			return err
		}
	}
	return f.append(t, line, false)
}

// append writes the next record's line, or leaves the file as it was.
func (f *File) append(t *tail, line []byte, startsFile bool) error {
	data := line
	if t.midLine {
		data = append([]byte{'\n'}, line...)
	}
	if _, err := t.file.Write(data); err != nil {
		_ = t.file.Truncate(t.size) // if this fails too, the next record reports a torn line
		return err
	}
	f.head = newHead(t.head.seq+1, line[:len(line)-1], startsFile)
	*t = tail{file: t.file, size: t.size + int64(len(data)), head: f.head}
	return nil
}

// withLock takes the write lock and calls do with the end of the log. It reopens the
// file each time, because another process may have rotated it, and because Windows
// cannot rename an open file.
func (f *File) withLock(do func(*tail) error) error {
	deadline := time.Now().Add(privatefile.LockWait)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open {
		return fs.ErrClosed
	}
	err := f.writeLock.Exclusive(deadline)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(f.path), privatefile.DirMode); err == nil {
			err = f.writeLock.Exclusive(deadline)
		}
	}
	if err != nil {
		return err
	}
	defer f.writeLock.Release()
	var t tail
	if err = f.load(&t); err == nil {
		err = do(&t)
	}
	return errors.Join(err, t.close())
}

// Close syncs the log to disk and releases it. Later calls to Record fail with
// [fs.ErrClosed].
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open {
		return nil
	}
	f.open = false
	f.openLock.Release()
	file, _, err := privatefile.Open(f.path, os.O_RDWR|os.O_APPEND)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("close the audit log: %w", err)
	}
	return nil
}

// companion returns the path of a hidden file beside the log, which "audit.log*" does not match.
func companion(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+suffix)
}
