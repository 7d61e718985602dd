package engine

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
)

// LogQuery selects log entries. The engine takes the tail first and then
// filters by time, and counts each 16 KiB of a long line as an entry.
type LogQuery struct {
	// Tail is the number of newest entries, or negative for all.
	Tail         int
	Since, Until time.Time
	Follow       bool
	// NoStamps leaves out the timestamp that each entry would start with.
	NoStamps bool
}

// Logs streams both outputs of a container, for [Frames] to read.
func (e *Engine) Logs(ctx context.Context, id string, q LogQuery) (io.ReadCloser, error) {
	options := container.LogsOptions{
		ShowStdout: true, ShowStderr: true, Timestamps: !q.NoStamps, Follow: q.Follow,
		Tail: "all", Since: unixTime(q.Since), Until: unixTime(q.Until),
	}
	if q.Tail >= 0 {
		options.Tail = strconv.Itoa(q.Tail)
	}
	return query(ctx, e, func(c *connection) (io.ReadCloser, error) { return c.ContainerLogs(ctx, id, options) })
}

func unixTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	// The engine reads 0 as "no limit", and nothing was logged before 1970.
	return fmt.Sprintf("%d.%09d", max(t.Unix(), 1), t.Nanosecond())
}

// Stats streams JSON samples, about one a second, or returns just one.
func (e *Engine) Stats(ctx context.Context, id string, stream bool) (io.ReadCloser, error) {
	return query(ctx, e, func(c *connection) (io.ReadCloser, error) {
		response, err := c.ContainerStats(ctx, id, stream)
		return response.Body, err
	})
}

// PathInfo describes a path's last element, which is not followed.
type PathInfo struct {
	Size    int64
	Mode    fs.FileMode
	ModTime time.Time
	// LinkTarget is where a link leads, as the engine resolves it.
	LinkTarget string
}

// StatPath looks at a path through the archive API, which follows links in
// parent directories silently, and sees neither /proc nor a tmpfs.
func (e *Engine) StatPath(ctx context.Context, c *Container, path string) (PathInfo, error) {
	return guarded(ctx, c, func() (PathInfo, error) { return e.statPath(ctx, c.ID, path) }, func(PathInfo) {})
}

func (e *Engine) statPath(ctx context.Context, id, path string) (PathInfo, error) {
	return query(ctx, e, func(c *connection) (PathInfo, error) {
		stat, err := c.ContainerStatPath(ctx, id, path)
		if errdefs.IsInternal(err) { // the answer to HEAD has no body to say why
			err = fmt.Errorf("the engine cannot look at %s, perhaps for too many levels of symbolic links", path)
		}
		return PathInfo{stat.Size, stat.Mode, stat.Mtime, stat.LinkTarget}, err
	})
}

// Archive streams a tar of path, with the caveats of [Engine.StatPath]. The
// engine locks the container until the stream is closed.
func (e *Engine) Archive(ctx context.Context, c *Container, path string) (io.ReadCloser, error) {
	// The sources are mounted before the answer starts, so the guard need not outlast the stream.
	return guarded(ctx, c, func() (io.ReadCloser, error) { return e.archive(ctx, c.ID, path) },
		func(stream io.ReadCloser) { _ = stream.Close() })
}

func (e *Engine) archive(ctx context.Context, id, path string) (io.ReadCloser, error) {
	return query(ctx, e, func(c *connection) (io.ReadCloser, error) {
		archive, _, err := c.CopyFromContainer(ctx, id, path)
		return archive, err
	})
}
