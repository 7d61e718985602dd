package engine

import (
	"context"
	"io"

	"github.com/docker/docker/api/types/container"
)

// Upload unpacks a tar into a directory as root, with the caveats of [Engine.StatPath].
func (e *Engine) Upload(ctx context.Context, id, dir string, archive io.Reader) error {
	return do(ctx, e, func(c *connection) error {
		return c.CopyToContainer(ctx, id, dir, archive, container.CopyToContainerOptions{})
	})
}
