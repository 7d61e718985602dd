package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var placeholder = regexp.MustCompile(`%.?|\$\{[^}]*\}?`)

// Login is what the "%" tokens say of a connection.
type Login struct {
	// Name is the host as ssh would be given it.
	Name                     string
	HostName, KeyAlias, User string
	Port                     int
}

// ExpandHome replaces a leading "~" by home. With no home it returns "".
func ExpandHome(path, home string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	if home == "" {
		return ""
	}
	return filepath.Join(home, path[1:])
}

// Expand replaces the "%" tokens, each "${NAME}" and a leading "~" or "~USER" in text.
// What it puts in is not expanded again. With no home, a path in it becomes "".
func (l Local) Expand(text string, to Login) (string, error) {
	var failure error
	expanded := placeholder.ReplaceAllStringFunc(text, func(found string) string {
		value, err := l.replacement(found, to)
		failure = cmp.Or(failure, err)
		return value
	})
	if failure != nil {
		return "", fmt.Errorf("ssh_config has %s, but %w", text, failure)
	}
	if !strings.HasPrefix(text, "~") {
		return expanded, nil
	}
	name, rest, _ := strings.Cut(expanded[1:], "/")
	if name == "" {
		return ExpandHome(expanded, l.Home), nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", fmt.Errorf("ssh_config has %s: %w", text, err)
	}
	return filepath.Join(account.HomeDir, rest), nil
}

// AgentSocket returns the socket that a value of IdentityAgent names, or "" for
// none. usual stands for $SSH_AUTH_SOCK.
func (l Local) AgentSocket(setting, usual string, to Login) (string, error) {
	if slices.Contains([]string{"", "SSH_AUTH_SOCK", "$SSH_AUTH_SOCK", "${SSH_AUTH_SOCK}"}, setting) {
		return usual, nil
	}
	socket, err := l.Expand(setting, to)
	switch {
	case err != nil, socket == "none":
		return "", err
	case strings.HasPrefix(socket, "$"):
		socket = l.variable(socket[1:]) // for ssh too, unset means no agent
	}
	if socket != "" && !filepath.IsAbs(socket) { // it would start in the workspace
		return "", fmt.Errorf("ssh_config has IdentityAgent %s, which is not an absolute path", setting)
	}
	return socket, nil
}

func (l Local) variable(name string) string {
	if l.Getenv == nil {
		return ""
	}
	return l.Getenv(name)
}

func (l Local) replacement(found string, to Login) (string, error) {
	if name, isVariable := strings.CutPrefix(found, "${"); isVariable {
		name, closed := strings.CutSuffix(name, "}")
		if !closed {
			return "", fmt.Errorf("%s lacks its }", found)
		}
		if value := l.variable(name); value != "" {
			return value, nil
		}
		return "", fmt.Errorf("%s is not set in the environment of hostmcp", name)
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	port := strconv.Itoa(to.Port)
	value, known := map[string]string{
		"%%": "%", "%d": l.Home, "%u": l.User, "%i": strconv.Itoa(os.Getuid()), "%l": machine, "%L": shortMachine,
		"%h": to.HostName, "%n": to.Name, "%k": cmp.Or(to.KeyAlias, to.Name), "%p": port, "%r": to.User,
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(machine+to.HostName+port+to.User))),
	}[found]
	if !known {
		return "", fmt.Errorf("%s is not a token that hostmcp knows: write %%%% for a percent sign", found)
	}
	return value, nil
}
