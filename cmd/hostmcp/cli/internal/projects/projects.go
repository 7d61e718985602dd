// Package projects tells one user's projects apart. It finds the project that a
// directory belongs to, and finds a port for a project that needs its own.
package projects

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/internal/files/privatefile"
	"github.com/hostmcp/hostmcp/internal/operator/state"
)

// portsTried is how many ports, from the usual one up, a project may be given.
const portsTried = 200

// A Registry holds the projects that a state directory knows of.
type Registry struct {
	// State is the state directory.
	State state.Dir
	// Home is the user's home directory, which is never a project.
	Home string
}

// A Project is a workspace, and where its server listens when it runs.
type Project struct {
	// Workspace is absolute.
	Workspace string
	// Host is a name or an address.
	Host string
	// Port is 0 if each start picks another.
	Port int
	// Socket is absolute, or empty.
	Socket string
}

// Same reports whether two paths name one directory, however they are spelled.
func Same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Upwards returns dir and the directories above it, nearest first. It stops below
// the home directory.
func (r Registry) Upwards(dir string) (dirs []string) {
	for !Same(dir, r.Home) && !slices.Contains(dirs, dir) { // the root is its own parent
		dirs, dir = append(dirs, dir), filepath.Dir(dir)
	}
	return dirs
}

// ConfigFor returns the nearest config in or above dir, or "". A trusted config
// counts even if it is gone, so that removing it does not bring another policy
// into force. Any other counts only in a directory that no other user controls.
func (r Registry) ConfigFor(dir string) string {
	for _, dir := range r.Upwards(dir) {
		path := filepath.Join(dir, configpath.Default)
		if _, err := os.Lstat(path); err == nil && isOwn(dir) || r.State.Knows(path) {
			return path
		}
	}
	return ""
}

func isOwn(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && privatefile.Owned(info) && info.Mode()&os.ModeSticky == 0
}

// Around returns the nearest directory above a workspace that has a trusted config, or "".
func (r Registry) Around(workspace string) string {
	for _, dir := range r.Upwards(workspace) {
		if dir != workspace && r.State.Knows(filepath.Join(dir, configpath.Default)) {
			return dir
		}
	}
	return ""
}

// All returns the projects whose workspaces still exist: those with a trusted
// config, and those with only a reserved port. It reads nothing that an agent can write.
func (r Registry) All() ([]Project, error) {
	configs, err := r.State.TrustedConfigs()
	if err != nil {
		return nil, err
	}
	reserved, err := r.State.Ports()
	if err != nil {
		return nil, err
	}
	var all []Project
	for _, trusted := range configs {
		cfg, err := hostmcp.ParseConfig(trusted.Path, trusted.Content)
		if err != nil {
			continue // it cannot be served either
		}
		for _, workspace := range trusted.Workspaces {
			socket := configpath.WithHome(cfg.Server.Socket, r.Home)
			if socket != "" && !filepath.IsAbs(socket) {
				socket = filepath.Join(workspace, socket)
			}
			all = append(all, Project{Workspace: workspace, Host: cfg.Server.Host, Port: cfg.Server.Port, Socket: socket})
		}
	}
	for _, workspace := range slices.Sorted(maps.Keys(reserved)) {
		if !r.State.Knows(filepath.Join(workspace, configpath.Default)) {
			all = append(all, Project{Workspace: workspace, Port: reserved[workspace]})
		}
	}
	return slices.DeleteFunc(all, func(p Project) bool {
		_, err := os.Stat(p.Workspace)
		return err != nil || !filepath.IsAbs(p.Workspace)
	}), nil
}

// Shares returns what keeps p and other from being served at once, such as
// "port 18080", or "".
func (p Project) Shares(other Project) string {
	switch {
	case p.Port != 0 && p.Port == other.Port && mayOverlap(p.Host, other.Host):
		return "port " + strconv.Itoa(p.Port)
	case p.Socket != "" && filepath.Clean(p.Socket) == filepath.Clean(other.Socket):
		return "the socket " + p.Socket
	}
	return ""
}

// Clashes reports whether other is a different project that has p's port or socket.
func (p Project) Clashes(other Project) bool {
	return p.Shares(other) != "" && !Same(p.Workspace, other.Workspace)
}

func mayOverlap(hostA, hostB string) bool {
	a, b := net.ParseIP(strings.Trim(hostA, "[]")), net.ParseIP(strings.Trim(hostB, "[]"))
	return a == nil || b == nil || a.Equal(b) || a.IsUnspecified() || b.IsUnspecified()
}

// Port returns the port that is reserved for a workspace, or else usual.
func (r Registry) Port(workspace string, usual int) (int, error) {
	reserved, err := r.State.Ports()
	for _, dir := range slices.Sorted(maps.Keys(reserved)) {
		if Same(dir, workspace) {
			return reserved[dir], nil
		}
	}
	return usual, err
}

// Claim returns the port of a project that has no config. That is the usual one, p.Port,
// so that one registered URL serves projects that take turns. Only if another project's
// running server holds it is a different one reserved, which then lasts.
func (r Registry) Claim(ctx context.Context, p Project, running []Project) (int, error) {
	port, err := r.Port(p.Workspace, p.Port)
	if err != nil || port != p.Port || !slices.ContainsFunc(running, p.Clashes) {
		return port, err
	}
	return r.State.ReservePort(p.Workspace, func() (int, error) { return r.FreePort(ctx, p, running) })
}

// FreePort returns p.Port unless another project has that. Then it returns the next
// port that no other project has, and that is p's already or not in use.
func (r Registry) FreePort(ctx context.Context, p Project, running []Project) (int, error) {
	all, err := r.All()
	if err != nil {
		return 0, err
	}
	own, taken := map[int]bool{p.Port: true}, map[int]bool{}
	for _, other := range slices.Concat(all, running) {
		if Same(other.Workspace, p.Workspace) {
			own[other.Port] = true
		} else {
			taken[other.Port] = true
		}
	}
	for port := p.Port; port < p.Port+portsTried; port++ {
		if !taken[port] && (own[port] || canListen(ctx, port)) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("ports %d to %d are all taken: choose one with --port", p.Port, p.Port+portsTried-1)
}

func canListen(ctx context.Context, port int) bool {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:"+strconv.Itoa(port))
	return err == nil && listener.Close() == nil
}

// Socket returns a path for a workspace's socket, in a directory that holds no other
// project's, as a person would write it.
func (r Registry) Socket(workspace string) string {
	path := r.State.Path("sockets", ShortName(workspace), "hostmcp.sock")
	if rest, ok := strings.CutPrefix(path, r.Home+string(filepath.Separator)); ok && r.Home != "" {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}

// ShortName returns a name for a workspace that no other has, and that fits in the
// path of a socket or the name of a service.
func ShortName(workspace string) string {
	const maxBytes = 24
	id := configpath.ProjectID(workspace)
	return id[max(0, len(id)-maxBytes):]
}
