package remote

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

// Kind is a way in which reaching a server fails.
type Kind int

// The kinds of [Problem].
const (
	Broken       Kind = iota // the exchange failed part-way, so a call may have run
	NoName                   // the host's name does not resolve
	Refused                  // nothing listens there
	NoSocket                 // the socket file is missing
	NoAccess                 // the socket's mode keeps this user out
	NoRoute                  // packets do not arrive
	Silent                   // no answer came in time
	Unauthorized             // 401
	Forbidden                // 403
	OverLimit                // 413 or 429
	Stranger                 // what answers is not a hostmcp server
)

// Problem is a failure to speak to the server, with what to do about it.
type Problem struct {
	Kind          Kind
	Cause, Remedy string
}

func (p *Problem) Error() string { return p.Cause + "\n" + p.Remedy }

// Down reports that no server is listening, so the request was never sent.
func (p *Problem) Down() bool { return p.Kind == Refused || p.Kind == NoSocket }

const (
	// maxQuotedBytes bounds what a Problem repeats of the server's words.
	maxQuotedBytes = 400
	// winsockRefused is what Windows reports in place of ECONNREFUSED.
	winsockRefused = syscall.Errno(10061)

	startServer = "Start `hostmcp serve` on the host"
	useSocket   = "set server.socket on the host, mount its directory, and use a unix:// URL (`hostmcp connect` prints the steps)"
	checkLog    = "Check that `hostmcp serve` still runs on the host, and read its log."
)

func problemf(kind Kind, remedy, format string, args ...any) *Problem {
	return &Problem{Kind: kind, Cause: fmt.Sprintf(format, args...), Remedy: remedy}
}

// unreachable diagnoses a request that got no response.
func (e Endpoint) unreachable(err error) *Problem {
	refused := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, winsockRefused)
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case unresolved:
		return problemf(NoName, e.nameRemedy(), "cannot resolve the name %s, in %s", e.base.Hostname(), e)
	case e.socket != "" && errors.Is(err, fs.ErrNotExist):
		return problemf(NoSocket, startServer+" with server.socket set, and mount that socket's directory at "+path.Dir(e.socket)+".",
			"there is no socket at %s", e.socket)
	case e.socket != "" && errors.Is(err, fs.ErrPermission):
		return problemf(NoAccess, "On the host, let other users enter the socket's directory (chmod 755). Under SELinux, add the z option to the mount.",
			"permission denied on the socket %s", e.socket)
	case e.socket != "" && refused:
		return problemf(Refused, startServer+". Mount the socket's directory, not the file: each start makes a new one.",
			"connection refused at %s", e)
	case refused:
		return problemf(Refused, startServer+", and check the port against server.port.\n"+
			"On Linux a container cannot reach the host's 127.0.0.1: set server.bridge, or "+useSocket+".", "connection refused at %s", e)
	case op != nil && op.Op == "dial":
		return problemf(NoRoute, "Let the sandbox reach that port through its firewall and the host's. With no network, "+useSocket+".",
			"cannot connect to %s: %v", e, op.Err)
	case untrusted:
		return problemf(Stranger, "Add the certificate's authority to this system's, or name it in SSL_CERT_FILE.", "cannot trust %s: %v", e, err)
	}
	return e.broken(err)
}

func (e Endpoint) nameRemedy() string {
	if e.base.Hostname() != "host.docker.internal" {
		return "Check the name in --url or HOSTMCP_SERVER_URL."
	}
	return "In a container on Linux, start it with --add-host=host.docker.internal:host-gateway (extra_hosts in Compose).\n" +
		"With no network, " + useSocket + ".\n" +
		"On the host itself, use --url http://" + net.JoinHostPort("127.0.0.1", e.base.Port()) + "."
}

func (e Endpoint) broken(err error) *Problem {
	return problemf(Broken, checkLog, "the exchange with %s failed: %v", e, err)
}

func (e Endpoint) silence() *Problem {
	return problemf(Silent, "Raise --timeout or HOSTMCP_TIMEOUT. If nothing ever answers, look for a firewall between the sandbox and the host.",
		"timed out: no answer from %s in %s", e, e.Timeout)
}

func (e Endpoint) stranger(answer string) *Problem {
	return problemf(Stranger, "Check the URL and server.port: another program may have that port, or an older server that lacks /mcp.",
		"%s does not answer as a hostmcp server does (%s)", e, answer)
}

// rejection diagnoses a response, and returns nil if it is for the protocol to read.
func (e Endpoint) rejection(resp *http.Response) *Problem {
	switch code := resp.StatusCode; {
	case code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusUnauthorized && e.Token == "":
		return problemf(Unauthorized, "On the host, run `hostmcp token create NAME`. Give the result to this client in HOSTMCP_TOKEN or with --token.",
			"%s needs a token (401 Unauthorized)", e)
	case code == http.StatusUnauthorized:
		return problemf(Unauthorized, "It is mistyped or revoked. On the host, see `hostmcp token list`, or make another with `hostmcp token create NAME`.",
			"%s does not accept the token (401 Unauthorized)", e)
	case code == http.StatusForbidden:
		return problemf(Forbidden, "On the host, add "+e.base.Hostname()+" to server.allowed_hosts and restart the server, or use a name that it knows.",
			"%s refuses this request (403 Forbidden): %s", e, quote(resp))
	case code == http.StatusRequestEntityTooLarge, code == http.StatusTooManyRequests:
		return problemf(OverLimit, "Send less at a time.", "%s is at a limit (%s): %s", e, resp.Status, quote(resp))
	case code == http.StatusBadRequest && strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") && resp.Request.Method == http.MethodPost:
		return nil // a JSON-RPC error
	case code < http.StatusBadRequest, code == http.StatusNotFound, code == http.StatusMethodNotAllowed:
		return e.stranger(resp.Status)
	}
	return e.broken(fmt.Errorf("%s: %s", resp.Status, quote(resp)))
}

// quote returns the start of a refusal's body, or its message if it is a JSON-RPC error.
func quote(resp *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxNoticeBytes))
	var refusal struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &refusal) == nil && refusal.Error.Message != "" {
		body = []byte(refusal.Error.Message)
	}
	return fit.Start(strings.Join(strings.Fields(strings.ToValidUTF8(string(body), "?")), " "), maxQuotedBytes)
}

// explain prefers why ctx ended, then a Problem, to the layers wrapped around them.
func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	return err
}
