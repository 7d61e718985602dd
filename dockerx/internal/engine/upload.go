package engine

import (
	"cmp"
	"context"
	"io"

	"github.com/docker/docker/api/types/container"
)

// Upload unpacks a tar into a directory as root, with the caveats of [Engine.StatPath].
// It cannot be taken back, so dir must not be where a plantable source could be mounted.
func (e *Engine) Upload(ctx context.Context, c *Container, dir string, archive io.Reader) error {
	if c.Guard == nil {
		return e.upload(ctx, c.ID, dir, archive)
	}
	confirm, err := c.Guard(ctx)
	if err != nil {
		return err
	}
	if err = e.upload(ctx, c.ID, dir, archive); err != nil {
		return cmp.Or(confirm(), err) // the engine's error may describe what a symlink led to
	}
	return nil
}

func (e *Engine) upload(ctx context.Context, id, dir string, archive io.Reader) error {
	return do(ctx, e, func(c *connection) error {
		return c.CopyToContainer(ctx, id, dir, archive, container.CopyToContainerOptions{})
	})
}
