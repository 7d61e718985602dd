package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/projects"
	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/mcpserver"
)

// neighbourTimeout keeps a suspended server from holding up the commands of other projects.
const neighbourTimeout = 2 * time.Second

// A localServer is one of this user's servers that listens for clients now.
type localServer struct {
	projects.Project
	config, url string
	pid         int
}

func (s localServer) String() string {
	return fmt.Sprintf("the server of %s (process %d)", cmp.Or(s.Workspace, "a config with no workspace"), s.pid)
}

// neighbours are the user's projects and running servers.
type neighbours struct {
	projects.Registry
	running []localServer
}

func registryOf(cfg *hostmcp.Config) projects.Registry {
	return projects.Registry{State: state.At(cfg.StateDir), Home: cfg.Policy.Home}
}

// userRegistry returns the registry in $HOSTMCP_HOME or ~/.hostmcp, if there is such a place.
func userRegistry() (_ projects.Registry, ok bool) {
	var cfg hostmcp.Config
	err := cfg.UseEnvironment()
	return registryOf(&cfg), err == nil
}

// findNeighbours asks the servers over their private sockets, so that no route
// which an agent can reach has to name a project.
func findNeighbours(ctx context.Context, registry projects.Registry) neighbours {
	n := neighbours{Registry: registry}
	ctx, cancel := context.WithTimeout(ctx, neighbourTimeout)
	defer cancel()
	statuses, _ := control.Directory(registry.State.Path(desksDir)).Servers(ctx) // one that does not answer counts as a stranger
	for _, status := range statuses {
		address, err := url.Parse(status.Address)
		if err != nil || status.Address == "" {
			continue
		}
		port, _ := strconv.Atoi(address.Port())
		at := projects.Project{Workspace: status.Project, Host: address.Hostname(), Port: port, Socket: status.Socket}
		if net.ParseIP(at.Host).IsUnspecified() {
			address.Host = net.JoinHostPort("127.0.0.1", address.Port())
		}
		n.running = append(n.running, localServer{at, status.Config, "http://" + address.Host, status.PID})
	}
	return n
}

// addressOf returns where a server with this config listens.
func addressOf(cfg *hostmcp.Config) projects.Project {
	if resolved, err := cfg.Resolve(); err == nil {
		cfg = &resolved
	}
	return projects.Project{Workspace: cfg.Policy.Workspace, Host: cfg.Server.Host, Port: cfg.Server.Port, Socket: cfg.Server.Socket}
}

func (n neighbours) find(matches func(localServer) bool) (_ localServer, found bool) {
	if i := slices.IndexFunc(n.running, matches); i >= 0 {
		return n.running[i], true
	}
	return localServer{}, false
}

// serverOf returns the running server of a workspace.
func (n neighbours) serverOf(workspace string) (_ localServer, found bool) {
	return n.find(func(s localServer) bool { return projects.Same(s.Workspace, workspace) })
}

// holder returns the running server, of any project, that has own's port or socket.
func (n neighbours) holder(own projects.Project) (_ localServer, found bool) {
	return n.find(func(s localServer) bool { return own.Shares(s.Project) != "" })
}

// clash reports another project that has own's port or socket. It is a failure if
// that project's server is running, and otherwise a warning.
func (n neighbours) clash(own projects.Project) (_ hostmcp.Finding, found bool) {
	finding := func(grade hostmcp.Grade, other projects.Project, format string, whose any) (hostmcp.Finding, bool) {
		shared := own.Shares(other)
		remedy := "Give this project its own server.socket, such as " + n.Socket(own.Workspace) + "."
		if strings.HasPrefix(shared, "port") {
			remedy = "Give this project its own server.port (with no config, run `hostmcp init`), and register its agent again."
		}
		return hostmcp.Finding{Check: "port", Status: grade, Detail: fmt.Sprintf(format, shared, whose), Remedy: remedy}, true
	}
	for _, s := range n.running {
		if own.Clashes(s.Project) {
			return finding(hostmcp.GradeFail, s.Project, "%s is held by %s, which is another project", s)
		}
	}
	all, err := n.All()
	if err != nil {
		return hostmcp.Finding{Check: "port", Status: hostmcp.GradeWarn, Detail: "other projects' ports were not checked: " + err.Error()}, true
	}
	for _, other := range all {
		if own.Clashes(other) {
			return finding(hostmcp.GradeWarn, other, "%s also belongs to the project %s, so the agent of each reaches whichever is served", other.Workspace)
		}
	}
	return hostmcp.Finding{}, false
}

// listening returns where the running servers listen.
func (n neighbours) listening() (all []projects.Project) {
	for _, s := range n.running {
		all = append(all, s.Project)
	}
	return all
}

// useOwnPort sets the port of a project that has no config: that of its running
// server, or else the one that it has been given, if any.
func (n neighbours) useOwnPort(cfg *hostmcp.Config) (err error) {
	if cfg.File != "" {
		return nil
	}
	if s, found := n.serverOf(cfg.Policy.Workspace); found {
		cfg.Server.Port = s.Port
		return nil
	}
	cfg.Server.Port, err = n.Port(cfg.Policy.Workspace, cfg.Server.Port)
	return err
}

// noteOwnPort tells of a port that a sandbox cannot guess, as there is no config to read it from.
func (a *app) noteOwnPort(cfg *hostmcp.Config) {
	if usual := mcpserver.DefaultConfig().Port; cfg.File == "" && cfg.Server.Port != usual {
		a.notef("This project's port is %d, not the usual %d. In its sandbox, give `hostmcp client` that port in HOSTMCP_SERVER_URL.", cfg.Server.Port, usual)
	}
}

// warnIfUnservable says so if serve could not start with a trusted config, by
// building its server and listening for a moment.
func (a *app) warnIfUnservable(ctx context.Context, p *hostmcp.Project) {
	cfg := p.Config()
	n, own := findNeighbours(ctx, registryOf(&cfg)), addressOf(&cfg)
	if p.HasFile() {
		if clash, found := n.clash(own); found {
			a.warnf("%s", clash)
		}
	}
	if _, held := n.holder(own); held || !p.HasFile() {
		cfg.Server.Port, cfg.Server.Socket = 0, "" // the rest can still be tried
	}
	server, err := hostmcp.New(cfg, a.serverOptions())
	if err != nil {
		a.warnf("serve cannot start with this config: %v", err)
		return
	}
	defer server.Close()
	listeners, err := server.Listen(ctx)
	if err != nil {
		a.warnf("serve cannot start with this config, except with --stdio: %v", err)
	}
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
