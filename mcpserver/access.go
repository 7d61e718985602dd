package mcpserver

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

// checkHostAndOrigin refuses a request that a web page could have made a browser send.
func (s *Server) checkHostAndOrigin(r *http.Request) *refusal {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	if !s.opts.allowsHost(r.Host, local) {
		return refuse(http.StatusForbidden, "the host name %s is not allowed; if it is this server's, add it to server.allowed_hosts", quoteUnmasked(r.Host))
	}
	origins := r.Header["Origin"]
	for _, origin := range origins {
		if !s.opts.allowsOrigin(origin) {
			return refuse(http.StatusForbidden, "the origin %s is not allowed; if you trust it, add it to server.allowed_origins", quoteUnmasked(origin))
		}
	}
	// Browsers send no Origin for an image or a frame, either of which could hold a stream open.
	if len(origins) == 0 && r.Header.Get("Sec-Fetch-Site") == "cross-site" {
		return refuse(http.StatusForbidden, "a request from another site needs an Origin that is in server.allowed_origins")
	}
	return nil
}

// quoteUnmasked quotes an unauthenticated client's text unmasked. Masking would confirm a guessed secret.
func quoteUnmasked(text string) string { return termsafe.Line(fit.Start(text, maxNameBytes)) }

// allowsHost checks the Host header of a request that arrived at local, which may be nil.
func (c Config) allowsHost(header string, local net.Addr) bool {
	name, port := splitHost(header)
	if !isHost(name) {
		return false
	}
	switch name {
	case "host.docker.internal", "host.container.internal", "host.containers.internal":
		return true
	}
	if own, _ := splitHost(c.Host); name == own || isLoopback(name) {
		return true
	}
	switch local := local.(type) {
	case *net.TCPAddr:
		if ip := net.ParseIP(name); ip != nil && ip.Equal(local.IP) {
			return true
		}
	case *net.UnixAddr:
		// Unix socket clients invent a host name. A name without a dot cannot be a website's.
		if !strings.ContainsAny(name, ".:") {
			return true
		}
	}
	return slices.ContainsFunc(c.AllowedHosts, func(entry string) bool {
		allowed, allowedPort := splitHost(entry)
		domain, wild := strings.CutPrefix(allowed, "*")
		return (name == allowed || wild && strings.HasSuffix(name, domain)) && (allowedPort == "" || allowedPort == port)
	})
}

func (c Config) allowsOrigin(header string) bool {
	origin, ok := parseOrigin(header)
	if !ok {
		return false
	}
	if (origin.scheme == "http" || origin.scheme == "https") && isLoopback(origin.name) {
		return true
	}
	return slices.ContainsFunc(c.AllowedOrigins, func(entry string) bool {
		allowed, _ := parseOrigin(entry)
		return allowed == origin
	})
}

// splitHost splits NAME[:PORT] and normalizes the name. Malformed input yields an invalid name.
func splitHost(text string) (name, port string) {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = text
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			name = text[1 : len(text)-1]
		}
	} else if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", ""
	}
	return strings.TrimSuffix(strings.ToLower(name), "."), port
}

func isLoopback(name string) bool {
	ip, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && ip.IsLoopback() && ip.Zone() == ""
}

type webOrigin struct{ scheme, name, port string }

func parseOrigin(text string) (webOrigin, bool) {
	u, err := url.Parse(text)
	if err != nil || !strings.EqualFold(strings.TrimSuffix(text, "/"), u.Scheme+"://"+u.Host) {
		return webOrigin{}, false
	}
	name, port := splitHost(u.Host)
	if u.Scheme == "http" && port == "80" || u.Scheme == "https" && port == "443" {
		port = ""
	}
	return webOrigin{u.Scheme, name, port}, isHost(name)
}

// allowCrossOrigin sets the CORS headers for an origin that has passed the check.
func allowCrossOrigin(w http.ResponseWriter, r *http.Request) {
	origin, h := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return
	}
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", sessionHeader+", WWW-Authenticate")
	if r.Method == http.MethodOptions {
		h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID, Mcp-Method, Mcp-Name, "+versionHeader+", "+sessionHeader)
	}
}
