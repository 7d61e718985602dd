package engine

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
)

const (
	// maxKnownVolumes bounds how many volumes' devices are remembered.
	maxKnownVolumes = 4096
	// guardAttempts allows for ordinary edits that happen to look like a swap.
	guardAttempts = 5
)

// Bind is a path on the engine's host that is mounted in a container.
type Bind struct {
	Source, Target string
	Writable       bool
	// VolumeDir is set for a volume that binds Source. The engine mounts Source
	// there, and that in the container.
	VolumeDir string
}

// MountGuard is called before the engine looks up a container's bind sources by
// name. It may forbid that, and confirm says whether they have stayed the same.
type MountGuard func(context.Context) (confirm func() error, err error)

// guarded makes a request of the archive API, which mounts every source afresh.
// If a source changed meanwhile, the answer is discarded even if it is an error.
func guarded[T any](ctx context.Context, c *Container, request func() (T, error), discard func(T)) (T, error) {
	if c.Guard == nil {
		return request()
	}
	var none T
	for attempt := 1; ; attempt++ {
		confirm, err := c.Guard(ctx)
		if err != nil {
			return none, err
		}
		changed := confirm()
		if changed == nil {
			answer, err := request()
			if changed = confirm(); changed == nil {
				return answer, err
			}
			if err == nil {
				discard(answer)
			}
		}
		if attempt == guardAttempts {
			return none, changed
		}
	}
}

// volumeDevices remembers what each local volume binds, or "". A volume cannot be
// replaced while a container has it, so the key is the container and the volume.
type volumeDevices struct {
	mu    sync.Mutex
	known map[[2]string]string
}

func (v *volumeDevices) find(ctx context.Context, c *connection, containerID, name string) (string, error) {
	key := [2]string{containerID, name}
	v.mu.Lock()
	device, known := v.known[key]
	v.mu.Unlock()
	if known {
		return device, nil
	}
	volume, err := c.VolumeInspect(ctx, name)
	if err != nil {
		return "", fmt.Errorf("inspect the volume %s: %w", name, err)
	}
	options := strings.Split(volume.Options["o"], ",")
	if slices.Contains(options, "bind") || slices.Contains(options, "rbind") {
		if device = volume.Options["device"]; !path.IsAbs(device) && !strings.Contains(device, ":") {
			device = "/" + device // the engine runs in the root directory
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known == nil || len(v.known) >= maxKnownVolumes {
		v.known = map[[2]string]string{}
	}
	v.known[key] = device
	return device, nil
}

// sortMounts returns a container's binds, among them the volumes that only stand
// for one, and its other volumes.
func (e *Engine) sortMounts(ctx context.Context, c *connection, id string, mounts []container.MountPoint) (binds, volumes []Bind, err error) {
	for _, m := range mounts {
		bind, device := Bind{Source: m.Source, Target: m.Destination, Writable: m.RW}, ""
		if m.Type == mount.TypeVolume && (m.Driver == "local" || m.Driver == "") {
			if device, err = e.devices.find(ctx, c, id, m.Name); err != nil {
				return nil, nil, err
			}
		}
		switch {
		case device != "":
			bind.Source, bind.VolumeDir = device, m.Source
			binds = append(binds, bind)
		case m.Type == mount.TypeBind:
			binds = append(binds, bind)
		case m.Type == mount.TypeVolume:
			volumes = append(volumes, bind)
		}
	}
	return binds, volumes, nil
}
