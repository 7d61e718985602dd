package confine

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// seatbeltHead denies every write and Unix socket, and the services through which
// a program could have another process act for it. In a profile, the last rule that matches wins.
const seatbeltHead = `(version 1)
(allow default)
(deny appleevent-send lsopen job-creation)
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(deny network-outbound (remote unix-socket (path-regex #"^/")))
(allow network-outbound (remote unix-socket (subpath "/private/var/run/mDNSResponder")))
(deny file-write*)
(deny file-read-data (regex #"^/dev/(tty.|r?disk)"))
(allow file-write-data (regex #"^/dev/(null|zero|tty|dtracehelper|fd/[0-9]+)$"))
`

// seatbeltProfile returns a finished layout as a profile for macOS's sandbox-exec.
func (l *layout) seatbeltProfile() string {
	var profile strings.Builder
	profile.WriteString(seatbeltHead)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	rule := func(format, path string) { fmt.Fprintf(&profile, format+"\n", `"`+escape.Replace(path)+`"`) }
	const connect = "(allow network-outbound (remote unix-socket (subpath %s)))"
	for _, p := range l.Places {
		switch p.Access {
		case scratch:
			rule(connect, p.Path)
			fallthrough
		case writable:
			rule("(allow file-read-data file-write* (subpath %s))", p.Path)
		case protected:
			rule("(deny file-write* (subpath %s))", p.Path)
		case hidden:
			rule("(deny file-read-data file-write* (subpath %s))", p.Path)
		case readable:
			rule("(allow file-read-data (subpath %s))", p.Path)
		}
	}
	for _, path := range l.Pinned {
		rule("(deny file-write-unlink (literal %s))", path)
	}
	for _, path := range l.Sockets {
		rule(connect, path)
	}
	if l.Offline {
		profile.WriteString("(deny network-outbound (remote ip) (remote unix-socket (subpath \"/private/var/run/mDNSResponder\")))\n(deny network-inbound (local ip))\n")
	}
	return profile.String()
}

// startWithSeatbelt runs cmd through sandbox-exec, on the system goos. It is
// built everywhere, so that it can be tested on Linux.
func startWithSeatbelt(goos string, cmd *exec.Cmd, launch Launcher, layOut func() (*layout, error)) (wait func() (int, error), err error) {
	if goos != "darwin" {
		return nil, fmt.Errorf("%w on %s: run hostmcp on Linux, for example in WSL 2", ErrUnavailable, goos)
	}
	l, err := layOut()
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "hostmcp-")
	if err != nil {
		return nil, err
	}
	l.add(scratch, temp)
	var ended func() (int, error)
	if err = l.finish(); err == nil {
		args := append([]string{"sandbox-exec", "-p", l.seatbeltProfile(), cmd.Path}, cmd.Args[1:]...)
		ended, err = launch(&exec.Cmd{Path: "/usr/bin/sandbox-exec", Args: args, Dir: l.Workspace, Env: environment(cmd.Env, temp, l.Cache)})
	}
	if err != nil {
		_ = os.RemoveAll(temp)
		return nil, err
	}
	return func() (int, error) {
		defer os.RemoveAll(temp)
		return ended()
	}, nil
}
