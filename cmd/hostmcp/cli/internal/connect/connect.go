// Package connect writes the steps that connect an MCP client to a hostmcp
// server. It only makes text: see [Steps].
package connect

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

const (
	serverName = "hostmcp"
	// mountPoint is where a sandbox sees the socket's directory.
	mountPoint = "/run/hostmcp"
	hostAlias  = "host.docker.internal"
	tokenVar   = "HOSTMCP_TOKEN"
)

// Setup is what the steps depend on.
type Setup struct {
	// OS is the host's, as in runtime.GOOS.
	OS string
	// Local says that the client runs on the host, not in a sandbox.
	Local bool
	// Host, Port, Socket, Bridge and Auth are the server's settings. Socket is absolute.
	Host         string
	Port         int
	Socket       string
	Bridge, Auth bool
	// SocketHasCompany says that the socket's directory holds more, and must not be mounted.
	SocketHasCompany bool
	// OwnSocket is the socket to suggest, which no other project has.
	OwnSocket string
	// OtherProjects says that the user has more projects than this one.
	OtherProjects bool
	// Start is the shell command that starts the server.
	Start string
	// Serve is the command that serves this config over stdio, and Env what it needs.
	Serve []string
	Env   map[string]string
}

// Guide is what a person must do.
type Guide struct {
	// Before are the preparations, a paragraph each.
	Before []string
	// Where says what to do with Entry.
	Where string
	// Entry is the shell command or JSON that registers the server.
	Entry string
}

// String returns the guide with all but its entry as comments.
func (g Guide) String() string {
	var out strings.Builder
	for i, step := range append(g.Before[:len(g.Before):len(g.Before)], g.Where) {
		if i > 0 {
			out.WriteString("#\n")
		}
		fmt.Fprintf(&out, "# %d. %s\n", i+1, strings.ReplaceAll(step, "\n", "\n#    "))
	}
	return out.String() + g.Entry + "\n"
}

// route is how a client reaches the server: at a URL, or through a command.
type route struct {
	url     string
	command []string
	token   bool
}

// Dials reports whether name is a client that connects to a port or socket, instead of starting the server.
func Dials(name string) bool {
	_, ok := clients()[name]
	return ok
}

// Steps returns the guide for one of [Clients].
func Steps(name string, s Setup) (Guide, error) {
	if name == desktop {
		return desktopGuide(s), nil
	}
	c, ok := clients()[name]
	if !ok {
		return Guide{}, fmt.Errorf("unknown client %q: choose one of %s", name, strings.Join(Clients(), ", "))
	}
	r, before := s.route()
	place := "in the sandbox"
	if s.Local {
		place = "on this machine"
	}
	if r.token = s.Auth; r.token {
		use := "set " + tokenVar + " to it " + place
		if c.asksForToken {
			use = "paste it in when you are asked"
		}
		before = append(before, fmt.Sprintf("On the host, make a token, and %s:\n  hostmcp token create %s", use, name))
	}
	if c.caveat != "" {
		before = append(before, c.caveat)
	}
	if c.perUser && s.Local && s.OtherProjects {
		before = append(before, sharedSettings)
	}
	return Guide{Before: before, Where: fmt.Sprintf(c.where, place), Entry: c.entry(r)}, nil
}

func (s Setup) route() (route, []string) {
	startServer := "On the host, start the server: " + s.Start
	address, _ := netip.ParseAddr(s.Host)
	loopback := s.Host == "" || s.Host == "localhost" || address.IsLoopback()
	switch {
	case s.Local && (s.Host == "" || address.IsUnspecified()):
		return s.at("127.0.0.1"), []string{startServer}
	case s.Local:
		return s.at(s.Host), []string{startServer}
	case s.Socket != "" && s.OS == "linux": // elsewhere the engine is in a VM, which a socket does not cross
		r, mount := s.throughSocket()
		return r, []string{startServer, mount}
	case !loopback && !address.IsUnspecified() && !s.Bridge:
		return s.at(s.Host), []string{startServer}
	case s.OS != "linux":
		return s.at(hostAlias), []string{startServer}
	}
	first := startServer
	if loopback && !s.Bridge {
		first = `On Linux a container cannot reach the host's 127.0.0.1, which is all that this config
listens on. Unless you use Docker Desktop, set server.socket or server.bridge, and run this again:
  server:
    socket: ` + s.OwnSocket + `   # the sandbox then needs no network
    # or bridge: true, with auth: {enabled: true}
For a client outside a container, use --local. Then start the server: ` + s.Start
	}
	entry := hostAlias + ":host-gateway"
	return s.at(hostAlias), []string{first, fmt.Sprintf(`Give the sandbox a name for the host:
  docker run          --add-host=%[1]s
  Compose             extra_hosts: ["%[1]s"]
  devcontainer.json   "runArgs": ["--add-host=%[1]s"]`, entry)}
}

func (s Setup) at(host string) route {
	return route{url: "http://" + net.JoinHostPort(host, strconv.Itoa(s.Port)) + "/mcp"}
}

func (s Setup) throughSocket() (r route, mount string) {
	inSandbox := path.Join(mountPoint, filepath.Base(s.Socket))
	what, source, target := "the socket's directory", filepath.Dir(s.Socket), mountPoint
	if s.SocketHasCompany {
		what, source, target = "the socket (again after each restart of the server)", s.Socket, inSandbox
	}
	volume := source + ":" + target + ":ro"
	mount = fmt.Sprintf(`Mount %s into the sandbox, and put the Linux hostmcp binary on its PATH:
  docker run          -v %s
  Compose             volumes: [%q]
  devcontainer.json   "mounts": [%q]`, what, shell.Quote(volume), volume, "type=bind,source="+source+",target="+target+",readonly")
	return route{command: []string{"hostmcp", "client", "stdio", "--url", "unix://" + inSandbox}}, mount
}
