package remote

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/pkg/sftp"
)

const maxLinks = 40 // in one path, as on Linux

// ErrChanged is returned when a file is no longer the one that was looked at.
var ErrChanged = errors.New("the file changed in the meantime")

var errLoginOutput = errors.New("the host printed text before SFTP began, most likely from a startup file such as ~/.bashrc: " +
	"the user can make it print only in interactive shells, or set \"Subsystem sftp internal-sftp\" in sshd_config")

type sftpSession struct {
	*sftp.Client
	session *session
}

// Files is an SFTP session. It is not safe for concurrent use.
type Files struct {
	conn      *conn
	sftp      *sftpSession
	abandoned bool // a context ended, which closed the session
}

// Files starts an SFTP session, or takes the one that the connection has spare.
func (l *Lease) Files(ctx context.Context) (*Files, error) {
	c := l.conn
	if spare := c.spareSFTP.Swap(nil); spare != nil {
		select {
		case <-spare.session.exited:
			spare.session.Close()
		default:
			return &Files{conn: c, sftp: spare}, nil
		}
	}
	s, err := c.start(ctx, "subsystem", "sftp")
	if err != nil {
		return nil, err
	}
	defer c.closeOnCancel(ctx, s)()
	client, err := sftp.NewClientPipe(&firstPacketReader{Reader: s}, &privateModeWriter{WriteCloser: s}, sftp.UseConcurrentWrites(true))
	if err != nil {
		go s.Close()
		if errors.Is(err, errLoginOutput) {
			err = errLoginOutput // without the library's talk of packets
		}
		return nil, c.rootCause(ctx, fmt.Errorf("starting SFTP: %w", err))
	}
	return &Files{conn: c, sftp: &sftpSession{client, s}}, nil
}

// firstPacketReader tells text from the start of SFTP, whose first byte is the top
// of a small length, and so zero.
type firstPacketReader struct {
	io.Reader
	checked bool
}

func (r *firstPacketReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 && !r.checked {
		r.checked = true
		if p[0] != 0 {
			return 0, errLoginOutput
		}
	}
	return n, err
}

// Close keeps the session for the next call, or ends it.
func (f *Files) Close() {
	if f.abandoned || !f.conn.spareSFTP.CompareAndSwap(nil, f.sftp) {
		go f.sftp.session.Close()
	}
}

// do runs SFTP calls, which take no context, under ctx.
func (f *Files) do(ctx context.Context, calls func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stop := f.conn.closeOnCancel(ctx, f.sftp.session)
	err := calls()
	if !stop() {
		f.abandoned = true
	}
	return f.conn.rootCause(ctx, err)
}

// Resolve returns the real path of an absolute path, which need not exist. It
// follows symlinks itself, because not every server's realpath does. It calls
// visit with each intermediate path, and stops if visit returns an error.
func (f *Files) Resolve(ctx context.Context, name string, visit func(string) error) (resolved string, err error) {
	var refusal error
	err = f.do(ctx, func() error {
		resolved = "/"
		for rest, links := name, 0; rest != ""; {
			var first string
			first, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
			next := path.Join(resolved, first)
			info, err := f.sftp.Lstat(next)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s: %w", name, err)
			}
			if err != nil || info.Mode()&fs.ModeSymlink == 0 {
				resolved = next
				continue
			}
			if links++; links > maxLinks {
				return fmt.Errorf("%s: too many levels of symbolic links", name)
			}
			target, err := f.sftp.ReadLink(next)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if path.IsAbs(target) {
				resolved = "/"
			}
			rest = target + "/" + rest
			if refusal = visit(path.Join(resolved, rest)); refusal != nil {
				return nil
			}
		}
		refusal = visit(resolved)
		return nil
	})
	if err != nil {
		return "", err
	}
	return resolved, refusal
}

// File is a regular file's attributes, and the start of its content.
type File struct {
	Mode     uint32 // permission bits, up to 0o7777
	UID, GID uint32
	Size     int64
	ModTime  time.Time
	Content  []byte
}

// Read reads up to limit bytes of the regular file at a resolved path.
func (f *Files) Read(ctx context.Context, name string, limit int) (file *File, err error) {
	err = f.do(ctx, func() error {
		file, err = f.read(name, limit)
		return err
	})
	return file, err
}

func (f *Files) read(name string, limit int) (*File, error) {
	file, err := f.stat(name) // first, because opening a FIFO would block
	if err != nil {
		return nil, err
	}
	handle, err := f.sftp.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer handle.Close()
	// SFTP cannot report which file was opened. Checking the path again leaves only
	// the open itself as a window in which to swap in a symlink.
	if now, err := f.sftp.RealPath(name); err != nil || now != name {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, ErrChanged), err)
	}
	// The size is only a hint, but one large read is done in parallel.
	content := bytes.NewBuffer(make([]byte, 0, min(file.Size, int64(limit))+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(handle, int64(limit))); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file.Content = content.Bytes()
	if len(file.Content) < limit {
		file.Size = int64(len(file.Content))
	}
	file.Size = max(file.Size, int64(len(file.Content)))
	return file, nil
}

func (f *Files) stat(name string) (*File, error) {
	info, err := f.sftp.Lstat(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory", name)
	case !info.Mode().IsRegular() || info.Size() < 0:
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	raw := info.Sys().(*sftp.FileStat)
	return &File{Mode: raw.Mode & 0o7777, UID: raw.UID, GID: raw.GID, Size: info.Size(), ModTime: info.ModTime()}, nil
}

// CheckDir returns an error unless name is a directory.
func (f *Files) CheckDir(ctx context.Context, name string) error {
	return f.do(ctx, func() error {
		info, err := f.sftp.Stat(name)
		if err == nil && !info.IsDir() {
			err = errors.New("not a directory")
		}
		if err != nil {
			return fmt.Errorf("the parent directory %s: %w", name, err)
		}
		return nil
	})
}

// privateModeWriter rewrites SFTP open packets so that new files start with mode 0600. The library
// sends no mode, and a later chmod would not stop someone who had already opened the file.
type privateModeWriter struct {
	io.WriteCloser
	pending []byte
}

func (w *privateModeWriter) Write(p []byte) (int, error) {
	const (
		typeOpen        = 3
		flagCreate      = 0x08
		attrPermissions = 0x04
	)
	order := binary.BigEndian
	w.pending = append(w.pending, p...)
	for len(w.pending) > 4 {
		end := 4 + int(order.Uint32(w.pending))
		if len(w.pending) < end {
			break
		}
		// An open is: length, type, id, path, flags, and a mask of attributes.
		packet := w.pending[:end:end]
		if packet[4] == typeOpen && order.Uint32(packet[end-8:])&flagCreate != 0 && order.Uint32(packet[end-4:]) == 0 {
			order.PutUint32(packet[end-4:], attrPermissions)
			packet = order.AppendUint32(packet, 0o600)
			order.PutUint32(packet, uint32(len(packet)-4))
		}
		if _, err := w.WriteCloser.Write(packet); err != nil {
			return 0, err
		}
		w.pending = append(w.pending[:0], w.pending[end:]...)
	}
	return len(p), nil
}
