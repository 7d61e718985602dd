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

	"github.com/hostmcp/hostmcp/internal/privatefile"
)

// A File is a [Sink] that appends to a chained log. It is safe for concurrent
// use, and any number of processes may have the same log open.
//
// A record is handed to the operating system before Record returns, so it
// survives the death of the process. It is not forced to the disk until Close,
// so a power cut can lose the newest records.
type File struct {
	config   Config
	path     string
	encoder  zapcore.Encoder
	turn     privatefile.Lock // held while writing or rotating
	presence privatefile.Lock // shared by all who have the log open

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
	f.turn = privatefile.NewLock(companion(f.path, "lock"))
	f.presence = privatefile.NewLock(companion(f.path, "open"))
	return f.inTurn(func(t *tail) error {
		_ = f.resume(t) // a full disk must not stop a start; Record tries again
		return f.presence.Shared(time.Now().Add(privatefile.LockWait))
	})
}

func makePrivate(path string) error {
	file, info, err := privatefile.Open(path, os.O_RDWR|os.O_APPEND)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it may be in mid-rotation, so it is created only under the lock
	} else if err != nil {
		return err
	}
	defer file.Close()
	if privatefile.Exposed(info) {
		return file.Chmod(privatefile.FileMode)
	}
	return nil
}

// Record appends e, with long values abridged, unless the config turns its
// type off. It does so even if the context has ended: a cancelled call belongs
// on the record too. After an error, such as a full disk, the log stays usable.
func (f *File) Record(_ context.Context, e Event) error {
	if e.Type == "" || e.Type == LogRotated {
		return fmt.Errorf("write the audit log: cannot record an event of type %q", e.Type)
	}
	if !f.config.records(e.Type) {
		return nil
	}
	e = e.abridged()
	if err := f.inTurn(func(t *tail) error { return f.record(t, e) }); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

func (f *File) record(t *tail, e Event) error {
	if err := f.resume(t); err != nil {
		return err
	}
	line, err := encode(f.encoder, t.next(), e)
	if err != nil {
		return err
	}
	if limit := f.config.MaxBytes; limit > 0 && t.size+int64(len(line)) > limit && f.canRotate(t) {
		_ = f.rotate(t) // better a large file than a lost record
		if err := f.load(t); err != nil {
			return err
		}
		if err := f.resume(t); err != nil {
			return err
		}
		if line, err = encode(f.encoder, t.next(), e); err != nil {
			return err
		}
	}
	return f.append(t, line, false)
}

// append writes the next record's line, or leaves the file as it was.
func (f *File) append(t *tail, line []byte, begins bool) error {
	data := line
	if t.midLine {
		data = append([]byte{'\n'}, line...)
	}
	if _, err := t.file.Write(data); err != nil {
		_ = t.file.Truncate(t.size) // failing that, the next record accounts for a torn line
		return err
	}
	f.head = newHead(t.head.seq+1, line[:len(line)-1], begins)
	*t = tail{file: t.file, size: t.size + int64(len(data)), head: f.head}
	return nil
}

// inTurn calls do with the end of the log, while no one else can change it.
// The file is opened anew each time, because another process may have rotated
// it, and because Windows cannot rename an open file.
func (f *File) inTurn(do func(*tail) error) error {
	deadline := time.Now().Add(privatefile.LockWait)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open {
		return fs.ErrClosed
	}
	err := f.turn.Exclusive(deadline)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(f.path), privatefile.DirMode); err == nil {
			err = f.turn.Exclusive(deadline)
		}
	}
	if err != nil {
		return err
	}
	defer f.turn.Release()
	var t tail
	if err = f.load(&t); err == nil {
		err = do(&t)
	}
	return errors.Join(err, t.close())
}

// Close forces the log to the disk and ends its use. Later calls of Record
// fail with [fs.ErrClosed].
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.open {
		return nil
	}
	f.open = false
	f.presence.Release()
	file, _, err := privatefile.Open(f.path, os.O_RDWR|os.O_APPEND)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("close the audit log: %w", err)
	}
	return nil
}

// companion names a hidden file beside the log, which "audit.log*" does not match.
func companion(path, suffix string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+suffix)
}
