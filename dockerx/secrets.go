package dockerx

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/internal/learn"
)

const (
	secretsDir = "/run/secrets"
	//doc:limit Masking | Entries of a container's /run/secrets that are learned from | The rest are skipped
	maxSecretEntries = 256
	//doc:limit Masking | Time to read a container's /run/secrets | The call goes on with what has been learned
	secretsTimeout = 5 * time.Second
	// secretsRecheck is how soon a container that had no secrets is asked again.
	secretsRecheck = 5 * time.Second
)

// secretsCheck is the last look at one run's secrets.
type secretsCheck struct {
	mu sync.Mutex
	// next is the time after which a call needs a new look.
	next time.Time
}

// learnSecretFiles teaches the masker the files in a container's /run/secrets. Callers
// that wait together share one reading. A failure is no reason to refuse the call, since
// the files may be closed to us while the log is open.
func (b *Backend) learnSecretFiles(ctx context.Context, t *target) {
	if !t.call.Masker().Learns() {
		return
	}
	asked, check := time.Now(), b.secretsChecks.GetOrPut(t.Run(), &secretsCheck{})
	check.mu.Lock()
	defer check.mu.Unlock()
	if asked.Before(check.next) {
		return
	}
	began, found := time.Now(), false
	limited, cancel := context.WithTimeout(ctx, secretsTimeout)
	defer cancel()
	_ = b.readSecrets(limited, t, func(path string, content io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(content, learn.MaxFileBytes+1))
		if err == nil && len(data) <= learn.MaxFileBytes {
			t.call.Masker().Learn(t.Name+":"+path, learn.Pairs(path, data))
		}
		found = true
		return err
	})
	switch {
	case ctx.Err() != nil: // this caller gave up, so the next must look
	case found:
		check.next = began
	default:
		check.next = time.Now().Add(secretsRecheck)
	}
}

// readSecrets follows no symlink. It prefers the archive API, which starts no process
// and can read files that only root may, but which cannot see into a tmpfs.
func (b *Backend) readSecrets(ctx context.Context, t *target, use func(path string, content io.Reader) error) error {
	archive, err := containerfs.NewArchive(ctx, t.Container)
	if err != nil {
		return err
	}
	root, err := archive.Resolve(ctx, secretsDir)
	if err != nil || root.Path != secretsDir {
		return err
	}
	entries := 0
	if root.Type == containerfs.Dir {
		return archive.Scan(ctx, root, func(node containerfs.Node, _ *tar.Header, content io.Reader) error {
			entries++
			switch {
			case entries > maxSecretEntries:
				return fs.SkipAll
			case node.Type != containerfs.File:
				return nil
			}
			return use(node.Path, content)
		})
	}
	if root.Type != containerfs.Hidden || !t.Running() {
		return nil
	}
	return b.files.UseLive(ctx, t.Container, func(live *containerfs.Live) error {
		root, err := live.Resolve(ctx, secretsDir)
		if err != nil || root != (containerfs.Node{Path: secretsDir, Type: containerfs.Dir}) {
			return err
		}
		want := func(node containerfs.Node) bool {
			entries++
			return entries <= maxSecretEntries && slices.Contains([]containerfs.Type{containerfs.Dir, containerfs.File}, node.Type)
		}
		return containerfs.VisitTree(ctx, live, root, want, func(item containerfs.Item) error {
			if item.Type != containerfs.File {
				return nil
			}
			return item.Read(ctx, live, func(content io.Reader) error { return use(item.Path, content) })
		})
	})
}
