package docker

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// volumeDevice returns the host path that a local volume binds, or "". A volume
// cannot be replaced while a container has it, so the answer is kept for the pair.
func (e *Engine) volumeDevice(ctx context.Context, c *connection, containerID, name string) (string, error) {
	key := containerID + " " + name
	device, known := e.devices.Get(key)
	if known {
		return device, nil
	}
	volume, err := c.VolumeInspect(ctx, name)
	if err != nil {
		return "", fmt.Errorf("inspect the volume %s: %w", name, err)
	}
	options := strings.Split(volume.Options["o"], ",")
	if slices.Contains(options, "bind") || slices.Contains(options, "rbind") {
		device = volume.Options["device"]
		if !path.IsAbs(device) && !strings.Contains(device, ":") {
			device = "/" + device // the engine runs in the root directory
		}
	}
	e.devices.Put(key, device)
	return device, nil
}

// splitMounts returns a container's binds, including the volumes that only bind a
// host path, and its other volumes.
func (e *Engine) splitMounts(ctx context.Context, c *connection, id string, mounts []container.MountPoint) (binds, volumes []runtime.Bind, err error) {
	local := e.discovery.Name == "" && c.local
	for _, m := range mounts {
		bind, device := runtime.Bind{Source: m.Source, Target: m.Destination, Writable: m.RW, Local: local}, ""
		if m.Type == mount.TypeVolume && (m.Driver == "local" || m.Driver == "") {
			if device, err = e.volumeDevice(ctx, c, id, m.Name); err != nil {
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
