package mcpserver

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/hostmcp/hostmcp/internal/config/keyerr"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

const (
	defaultHost = "127.0.0.1"
	defaultPort = 18080
)

// Config says where a [Server] listens and whom it serves. Its keys are those
// below "server" in the configuration file. The zero value listens on a free
// port of the loopback address.
type Config struct {
	// Host is the address to listen on. Any but a loopback address needs auth.
	Host string `config:"host"`
	// Port is the TCP port. 0 picks a free one.
	Port int `config:"port"`
	// Socket is the path of a Unix socket to listen on as well. A sandbox mounts
	// its directory, which should hold nothing else.
	Socket string `config:"socket"`
	// Bridge also listens on the gateway of Docker's default bridge (Linux). It needs auth.
	Bridge bool `config:"bridge"`
	// AllowedHosts are further names by which clients may reach the server:
	// NAME, NAME:PORT or *.DOMAIN.
	AllowedHosts []string `config:"allowed_hosts"`
	// AllowedOrigins are the web pages, beyond those on loopback, that may call
	// the server, such as https://app.example.com.
	AllowedOrigins []string `config:"allowed_origins"`
	// Auth requires a bearer token on every route but /health.
	Auth bool `config:"auth.enabled"`
	// ToolNames is the spelling in the tool list: underscore (host_exec) or
	// dotted (host.exec). Both can always be called.
	ToolNames ToolNames `config:"tool_names"`
}

// ToolNames is a spelling of tool names. Empty means [Underscore].
type ToolNames string

// The spellings of tool names.
const (
	// Underscore lists each tool by its name, which every client accepts.
	Underscore ToolNames = "underscore"
	// Dotted lists a tool by its alias, if it has one.
	Dotted ToolNames = "dotted"
)

// DefaultConfig returns the values of absent keys.
func DefaultConfig() Config {
	return Config{Host: defaultHost, Port: defaultPort, ToolNames: Underscore}
}

var hostName = lazyregexp.New(`^[A-Za-z0-9_]([A-Za-z0-9_.-]{0,252})$`)

// Validate reports every invalid value, each on a line that starts with its key.
// It leaves [Server.Listen] to check whether the address requires auth.
func (c Config) Validate() error {
	var problems []error
	bad := func(key string, value any, remedy string) {
		problems = append(problems, keyerr.New("server."+key, ": ", "%#v is not valid; %s", value, remedy))
	}
	if c.Host != "" && !isHost(strings.Trim(c.Host, "[]")) {
		bad("host", c.Host, "give a name or an address, with no scheme or port")
	}
	if c.Port < 0 || c.Port > 65535 {
		bad("port", c.Port, "use 1 to 65535, or 0 for a free port")
	}
	if c.ToolNames != "" && c.ToolNames != Underscore && c.ToolNames != Dotted {
		bad("tool_names", c.ToolNames, "use underscore or dotted")
	}
	for i, entry := range c.AllowedHosts {
		if name, _ := splitHost(entry); !isHost(strings.TrimPrefix(name, "*.")) {
			bad(fmt.Sprintf("allowed_hosts[%d]", i), entry, "use NAME, NAME:PORT or *.DOMAIN")
		}
	}
	for i, entry := range c.AllowedOrigins {
		if _, ok := parseOrigin(entry); !ok {
			bad(fmt.Sprintf("allowed_origins[%d]", i), entry, "use SCHEME://NAME or SCHEME://NAME:PORT")
		}
	}
	return errors.Join(problems...)
}

func isHost(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || hostName.MatchString(name)
}
