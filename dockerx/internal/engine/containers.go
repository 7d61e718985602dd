package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
)

// maxNameBytes bounds a container's name or ID.
const maxNameBytes = 255

// Container is what one inspection saw. Callers may share one: do not change it.
type Container struct {
	ID      string
	Name    string
	Labels  map[string]string
	Binds   []Bind
	Env     []string
	WorkDir string
	User    string
	TTY     bool
	// State is "running", "paused", "exited" and so on.
	State string
	// StartedAt tells one run of the container from the next.
	StartedAt string
	// LastDown is a time before this run's mounts were made: when the run
	// before it ended, or else when the container was created.
	LastDown time.Time
	// PID is the main process on the engine's host, or 0.
	PID int
	// AutoRemove is set if the engine removes the container when it stops.
	AutoRemove bool
	// Volumes are the volumes that are not among Binds.
	Volumes []Bind
	// Guard is set, on a copy, by a caller who cannot trust the names of the bind sources.
	Guard MountGuard
	// Covered lists the paths that a tmpfs or /dev/null is mounted over.
	Covered []string
	// Podman is set if that is the engine, whose logs and mounts differ from Docker's.
	Podman bool
	// Raw is the engine's own document.
	Raw json.RawMessage
}

// Running reports whether a process can be started in the container.
func (c *Container) Running() bool { return c.State == "running" }

// Run identifies this run of this container. Whatever is remembered about a
// container is keyed by it, so that a restart or a namesake starts afresh.
func (c *Container) Run() string { return c.ID + "@" + c.StartedAt }

// CheckName reports whether ref could be a container's name or ID. The client
// puts it in a URL as it is, where "a/../b" would reach b.
func CheckName(ref string) error {
	valid := ref != "" && len(ref) <= maxNameBytes
	for i, r := range ref {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		valid = valid && (alphanumeric || i > 0 && strings.ContainsRune("_.-", r))
	}
	if !valid {
		return fmt.Errorf("invalid container name %.80q: use a name or ID from list_containers (letters, digits, and _ . - after the first)", ref)
	}
	return nil
}

// Inspect looks a container up by name, ID or ID prefix. A prefix that fits
// several containers is [ErrNotFound].
func (e *Engine) Inspect(ctx context.Context, ref string) (*Container, error) {
	if err := CheckName(ref); err != nil {
		return nil, err
	}
	return e.inspections.do(ctx, ref, func() (*Container, error) { return e.inspect(ctx, ref) })
}

// inspection is the part that is needed of the engine's document. Every call
// decodes one, and the client's own type takes three times as long.
type inspection struct {
	ID, Name string
	Created  string
	State    *struct {
		Status, StartedAt, FinishedAt string
		PID                           int
	}
	Mounts []container.MountPoint
	Config *struct {
		Labels     map[string]string
		Env        []string
		WorkingDir string
		User       string
		Tty        bool
	}
	HostConfig struct {
		Tmpfs       map[string]string
		MaskedPaths []string
		AutoRemove  bool
	}
}

func (e *Engine) inspect(ctx context.Context, ref string) (*Container, error) {
	return query(ctx, e, func(c *connection) (*Container, error) {
		raw, err := c.get(ctx, "/containers/"+ref+"/json")
		if err != nil { // the client knows how to word and class it
			_, raw, err = c.ContainerInspectWithRaw(ctx, ref, false)
		}
		if err != nil {
			if isAmbiguous(err) {
				return nil, ErrNotFound
			}
			return nil, err
		}
		var info inspection
		if json.Unmarshal(raw, &info) != nil || info.Config == nil || info.State == nil || CheckName(info.ID) != nil {
			return nil, errors.New("the engine's description of the container is incomplete")
		}
		binds, volumes, err := e.sortMounts(ctx, c, info.ID, info.Mounts)
		if err != nil {
			return nil, err
		}
		return &Container{
			ID: info.ID, Name: strings.TrimPrefix(info.Name, "/"), Labels: info.Config.Labels,
			Binds: binds, Volumes: volumes, Env: info.Config.Env, WorkDir: path.Join("/", info.Config.WorkingDir),
			User: info.Config.User, TTY: info.Config.Tty, State: info.State.Status, StartedAt: info.State.StartedAt,
			LastDown: lastDown(info), PID: info.State.PID, AutoRemove: info.HostConfig.AutoRemove,
			Covered: covered(info), Podman: c.podman.Load(), Raw: raw,
		}, nil
	})
}

// isAmbiguous knows Docker's and Podman's words, since neither has a code.
func isAmbiguous(err error) bool {
	message := strings.ToLower(err.Error())
	return strings.Contains(message, "multiple ids found") || strings.Contains(message, "more than one result")
}

// lastDown returns the zero time, before which nothing is, if the engine does not tell.
func lastDown(info inspection) time.Time {
	created, _ := time.Parse(time.RFC3339Nano, info.Created)
	if finished, _ := time.Parse(time.RFC3339Nano, info.State.FinishedAt); finished.After(created) {
		return finished
	}
	return created
}

func covered(info inspection) []string {
	var paths []string
	for _, m := range info.Mounts {
		if m.Type == mount.TypeTmpfs || m.Source == "/dev/null" {
			paths = append(paths, m.Destination)
		}
	}
	for target := range info.HostConfig.Tmpfs {
		paths = append(paths, target)
	}
	return append(paths, info.HostConfig.MaskedPaths...)
}

// Summary is a container as a listing shows it.
type Summary struct {
	ID, Name, Image, State, Status string
	Created                        int64
	Labels                         map[string]string
	Binds                          []Bind
	// Ports holds "IP:PUBLIC->PRIVATE/tcp" or "PRIVATE/tcp".
	Ports []string
}

// List returns the running containers, or all of them, newest first.
func (e *Engine) List(ctx context.Context, all bool) ([]Summary, error) {
	return query(ctx, e, func(c *connection) ([]Summary, error) {
		listed, err := c.ContainerList(ctx, container.ListOptions{All: all})
		summaries := make([]Summary, 0, len(listed))
		for _, item := range listed {
			binds, _, err := e.sortMounts(ctx, c, item.ID, item.Mounts)
			if errdefs.IsNotFound(err) { // the container has just gone, with its volume
				continue
			} else if err != nil {
				return nil, err
			}
			summaries = append(summaries, Summary{
				ID: item.ID, Name: ownName(item.Names), Image: item.Image, State: item.State, Status: item.Status,
				Created: item.Created, Labels: item.Labels, Binds: binds, Ports: ports(item.Ports),
			})
		}
		return summaries, err
	})
}

// ownName skips the "/other/alias" names that links give a container.
func ownName(names []string) string {
	for _, name := range names {
		if name = strings.TrimPrefix(name, "/"); !strings.Contains(name, "/") {
			return name
		}
	}
	return ""
}

func ports(list []container.Port) []string {
	var shown []string
	for _, p := range list {
		text := fmt.Sprintf("%d/%s", p.PrivatePort, p.Type)
		if p.PublicPort != 0 {
			text = net.JoinHostPort(p.IP, strconv.Itoa(int(p.PublicPort))) + "->" + text
		}
		shown = append(shown, text)
	}
	slices.Sort(shown)
	return shown
}

// Start starts a container. One that is running is left alone.
func (e *Engine) Start(ctx context.Context, id string) error {
	return do(ctx, e, func(c *connection) error { return c.ContainerStart(ctx, id, container.StartOptions{}) })
}

// Stop stops a container, killing it after graceSeconds. Nil is its own default.
func (e *Engine) Stop(ctx context.Context, id string, graceSeconds *int) error {
	return do(ctx, e, func(c *connection) error {
		return c.ContainerStop(ctx, id, container.StopOptions{Timeout: graceSeconds})
	})
}

// Restart stops a container as [Engine.Stop] does, and starts it.
func (e *Engine) Restart(ctx context.Context, id string, graceSeconds *int) error {
	return do(ctx, e, func(c *connection) error {
		return c.ContainerRestart(ctx, id, container.StopOptions{Timeout: graceSeconds})
	})
}
