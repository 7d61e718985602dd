package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

const bridgeInterface = "docker0"

// Listen opens the configured listeners in this order: host and port, the bridge's
// gateway on the same port, and the socket. It opens all or none. Without
// [Config.Auth] it refuses the bridge and any non-loopback address.
func (s *Server) Listen(ctx context.Context) (listeners []net.Listener, err error) {
	addresses, err := s.opts.addresses(ctx)
	if err != nil {
		return nil, err
	}
	port := uint16(s.opts.Port)
	for _, ip := range addresses {
		listener, err := listenTCP(ctx, netip.AddrPortFrom(ip, port))
		if err != nil {
			closeAll(listeners)
			return nil, err
		}
		listeners, port = append(listeners, listener), listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	if s.opts.Socket != "" {
		listener, err := s.listenSocket(ctx)
		if err != nil {
			closeAll(listeners)
			return nil, fmt.Errorf("server.socket: %w", err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// addresses resolves the host, and checks the result before any listener is opened.
func (c Config) addresses(ctx context.Context) ([]netip.Addr, error) {
	host := strings.Trim(cmp.Or(c.Host, defaultHost), "[]")
	ip, err := netip.ParseAddr(host)
	if err != nil {
		found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return nil, fmt.Errorf("server.host: %w; use an address such as %s", err, defaultHost)
		}
		// Sandboxes reach the host over IPv4.
		ip = found[max(slices.IndexFunc(found, func(ip netip.Addr) bool { return ip.Unmap().Is4() }), 0)]
	}
	ip = ip.Unmap()
	switch {
	case !c.Auth && !ip.IsLoopback():
		return nil, needsAuth("server.host " + host)
	case !c.Auth && c.Bridge:
		return nil, needsAuth("server.bridge")
	case !c.Bridge || ip.IsUnspecified():
		return []netip.Addr{ip}, nil
	}
	gateway, err := bridgeGateway()
	if err != nil {
		return nil, fmt.Errorf("server.bridge: %w; it needs Docker Engine running as root on Linux, so start that or use server.socket", err)
	}
	return slices.Compact([]netip.Addr{ip, gateway}), nil
}

func needsAuth(what string) error {
	return fmt.Errorf("%s would let other machines or containers in with no token: set server.auth.enabled to true and run `hostmcp token create NAME`, or listen on %s only", what, defaultHost)
}

// bridgeGateway reads the address from the interface, so it works while the engine is down.
func bridgeGateway() (netip.Addr, error) {
	bridge, err := net.InterfaceByName(bridgeInterface)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("there is no %s interface", bridgeInterface)
	}
	addresses, err := bridge.Addrs()
	if err != nil {
		return netip.Addr{}, fmt.Errorf("reading the addresses of %s: %w", bridgeInterface, err)
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, fmt.Errorf("%s has no IPv4 address", bridgeInterface)
}

func listenTCP(ctx context.Context, address netip.AddrPort) (net.Listener, error) {
	network := "tcp"
	if address.Addr().Is4() {
		network = "tcp4" // otherwise 0.0.0.0 would also bind every IPv6 address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, network, address.String())
	if errors.Is(err, errAddressInUse) {
		return nil, fmt.Errorf("%w; another hostmcp may be running: stop it, or choose another port with --port or server.port", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w; check server.host and server.port", err)
	}
	return listener, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
