package sshx

import (
	"context"
	"net"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"
)

func dialAgent(ctx context.Context, socket string) (net.Conn, error) {
	if pipe := filepath.FromSlash(socket); strings.HasPrefix(strings.ToLower(pipe), `\\.\pipe\`) {
		return winio.DialPipeContext(ctx, pipe)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}
