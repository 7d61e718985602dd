package containerfs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// Uploader adds files through the archive API, where there can be no [Editor].
// That API has root's rights and opens paths by name, so it is used only for a
// container whose user is root, and not in a bind mount, where a directory could
// be swapped for a link from outside. Its writes are not atomic.
type Uploader struct {
	*Archive
	binds []runtime.Bind
}

// NewUploader writes to c, which need not be running.
func NewUploader(ctx context.Context, c *runtime.Container) (*Uploader, error) {
	if user, _, _ := strings.Cut(c.User, ":"); user != "" && user != "0" && user != "root" {
		return nil, fmt.Errorf("to write with the rights of its user, %s, the container must be running and have a shell", user)
	}
	for _, inner := range c.Binds {
		nested := slices.ContainsFunc(c.Binds, func(outer runtime.Bind) bool { return outer != inner && Within(outer.Target, inner.Target) })
		if nested && c.Guard != nil { // a symlink swapped in for its mount point would move it under the upload
			return nil, fmt.Errorf("the mount at %s lies in another bind mount, so the container must be running and have a shell", inner.Target)
		}
	}
	archive, err := NewArchive(ctx, c)
	if err != nil {
		return nil, err
	}
	binds, err := archive.Binds(ctx)
	return &Uploader{archive, binds}, err
}

// MakeDirs makes a directory whose parent exists.
func (u *Uploader) MakeDirs(ctx context.Context, dir string) error {
	if kind, _, err := u.look(ctx, dir); err != nil || kind == Dir {
		return err
	}
	return u.upload(ctx, dir, &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}, Text(""))
}

// Link is [Editor.Link].
func (u *Uploader) Link(ctx context.Context, target, realPath string) error {
	if kind, old, err := u.look(ctx, realPath); err != nil || kind == Link && old == path.Join(path.Dir(realPath), target) {
		return err
	} else if kind != Missing {
		return errors.New("something else is in the link's place")
	}
	return u.upload(ctx, realPath, &tar.Header{Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777}, Text(""))
}

// Apply writes the Content of each change in turn. A file keeps its mode and owner.
func (u *Uploader) Apply(ctx context.Context, changes ...Change) error {
	for _, change := range changes {
		header := &tar.Header{Typeflag: tar.TypeReg, Mode: int64(change.mode(0o644)), Size: change.Content.Size()}
		kind, _, err := u.look(ctx, change.Path)
		if err == nil && kind != Missing {
			err = u.Scan(ctx, Node{change.Path, File}, func(_ Node, old *tar.Header, _ io.Reader) error {
				header.Mode, header.Uid, header.Gid = old.Mode, old.Uid, old.Gid
				return nil
			})
		}
		if err == nil {
			err = u.upload(ctx, change.Path, header, change.Content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *Uploader) upload(ctx context.Context, realPath string, header *tar.Header, content io.Reader) error {
	if u.Hides(realPath) {
		return Node{Type: Hidden}.Problem()
	}
	if inBind(u.binds, realPath) {
		return errors.New("a bind mount can be written only while the container is running and has a shell")
	}
	dir := path.Dir(realPath)
	if header.Typeflag == tar.TypeSymlink {
		dir = "/" // the engine refuses a link that leads out of where it unpacks
	}
	header.Name, header.ModTime = strings.TrimPrefix(realPath[len(dir):], "/"), time.Now()
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		archive := tar.NewWriter(w)
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = io.Copy(archive, content)
		}
		w.CloseWithError(errors.Join(err, archive.Close()))
	}()
	delete(u.seen, realPath)
	delete(u.seen, path.Dir(realPath)) // its time changes
	return u.container.Upload(ctx, dir, r)
}
