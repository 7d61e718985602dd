package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// maxSocketPath is the limit on macOS, which is the lowest of the supported systems.
	maxSocketPath = 103
	// socketMode admits a container's user, whose uid is unknown. The modes of the
	// parent directories decide who on the host can reach the socket.
	socketMode    = 0o666
	socketDirMode = 0o755
)

func (s *Server) listenSocket(ctx context.Context) (net.Listener, error) {
	path, err := filepath.Abs(s.opts.Socket)
	if err != nil {
		return nil, err
	}
	if err := s.prepareSocketDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := removeStaleSocket(ctx, path); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", path)
	if err != nil && len(path) > maxSocketPath {
		return nil, fmt.Errorf("%w; choose a path of at most %d bytes", err, maxSocketPath)
	} else if err != nil {
		return nil, err
	}
	if err := shareSocket(path); err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("opening %s to a container's user: %w", path, err)
	}
	return listener, nil
}

// prepareSocketDir makes a missing directory, and leaves the mode of one that exists.
func (s *Server) prepareSocketDir(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return os.Chmod(dir, socketDirMode)
	}
	if err == nil && info.Mode()&0o001 == 0 && runtime.GOOS != "windows" {
		s.opts.Logger.Warn("other users cannot enter the socket's directory, so a container's user may be refused; chmod 755 it", "directory", dir)
	}
	return err
}

// removeStaleSocket removes a socket that nobody listens on, and nothing else.
func removeStaleSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSocket == 0 {
		return fmt.Errorf("%s exists and is not a socket; move it, or choose another path", path)
	}
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "unix", path)
	if errors.Is(err, errConnectionRefused) {
		return os.Remove(path)
	} else if err != nil {
		return fmt.Errorf("cannot tell whether %s is in use: %w; remove it if it is not", path, err)
	}
	_ = conn.Close()
	return fmt.Errorf("another server is listening on %s; stop it, or choose another path", path)
}
