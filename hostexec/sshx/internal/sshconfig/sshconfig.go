// Package sshconfig reads the part of ssh_config that says where a host is and
// how to log in to it. It runs no program that the file names.
package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 1 << 20
	maxFiles     = 256 // read in one pass, which also ends an Include loop
)

// Local is what ssh_config may know of this machine.
type Local struct {
	Home, User string
	// Getenv reads a variable. With nil, none is set.
	Getenv func(string) string
}

// Query names a host, as the command line of ssh would.
type Query struct {
	// Name is our name for the host, and Alias the one that ssh would be given.
	// They are often the same. The blocks of both apply.
	Name, Alias string
	// User wins over the file's, and DefaultUser is the login if neither gives one.
	User, DefaultUser string
}

// Host is what ssh_config says about one host. What it does not say is empty.
// Paths and ProxyJump are as written: see [Local.Expand].
type Host struct {
	// HostName is the address to dial, and is never empty.
	HostName         string
	Port             int
	User             string
	IdentityFiles    []string
	CertificateFiles []string
	IdentitiesOnly   bool
	IdentityAgent    string
	HostKeyAlias     string
	StrictHostKey    bool
	ProxyJump        string
	ProxyCommand     bool
}

// Lookup returns the settings of the blocks that match q, taking the first value
// of each as ssh does. A file that is missing, or "", says nothing.
func (l Local) Lookup(file string, q Query) (Host, error) {
	r := reader{local: l, query: q, dir: filepath.Dir(file), names: []string{q.Name, q.Alias}, values: map[string][]string{}}
	if q.User != "" {
		r.values["user"] = []string{q.User}
	}
	if q.Name != q.Alias { // a block for our name must not change the address
		q.Name = q.Alias
		own, err := l.Lookup(file, q)
		if err != nil {
			return Host{}, err
		}
		r.address = own.HostName
	}
	err := r.read(yes, file)
	if err == nil && (r.wantsFinal || r.isOn("canonicalizehostname")) {
		// ssh reads the file again, and now matches the blocks against the address.
		r.address = r.hostName()
		r.final, r.files, r.names = true, 0, []string{r.address}
		err = r.read(yes, file)
	}
	if err != nil {
		return Host{}, err
	}
	host := Host{
		HostName:         r.hostName(),
		User:             r.first("user"),
		IdentityFiles:    r.values["identityfile"],
		CertificateFiles: r.values["certificatefile"],
		IdentitiesOnly:   r.isOn("identitiesonly"),
		IdentityAgent:    r.first("identityagent"),
		HostKeyAlias:     strings.ToLower(r.first("hostkeyalias")),
		StrictHostKey:    r.isOn("stricthostkeychecking"),
	}
	host.Port, _ = strconv.Atoi(r.first("port")) // checked by set
	if jump := r.first("proxyjump"); !strings.EqualFold(jump, "none") {
		host.ProxyJump = jump
	}
	command := r.first("proxycommand")
	host.ProxyCommand = command != "" && !strings.EqualFold(command, "none")
	return host, nil
}

type reader struct {
	local   Local
	query   Query
	dir     string
	names   []string // that Host lines are matched against
	address string   // once it is settled
	values  map[string][]string
	// files counts what was read for this host, and otherFiles what blocks for others include.
	files, otherFiles int
	// wantsFinal is set by "Match final", and final during the pass that it asks for.
	wantsFinal, final bool
}

func (r *reader) first(key string) string { return cmp.Or(r.values[key]...) }

func (r *reader) isOn(key string) bool {
	return slices.Contains([]string{"yes", "true", "always"}, strings.ToLower(r.first(key)))
}

func (r *reader) hostName() string {
	name := strings.NewReplacer("%%", "%", "%h", r.query.Alias).Replace(r.first("hostname"))
	name = cmp.Or(r.address, name, r.query.Alias)
	if strings.Contains(name, ":") { // the zone of an IPv6 address keeps its case
		return name
	}
	return strings.ToLower(name)
}

func (r *reader) read(outer match, file string) error {
	count := &r.files
	if outer == no {
		count = &r.otherFiles
	}
	if *count++; *count > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s is larger than %d bytes", file, maxFileBytes)
	}
	block := yes
	for i, line := range strings.Split(string(data), "\n") {
		key, args := splitLine(line)
		switch applies := max(outer, block); {
		case len(args) == 0 && (key == "match" || key == "host" && !strings.Contains(line, "#")): // ssh allows "Host # old"
			err = fmt.Errorf("%s has no argument", key)
		case key == "host":
			block = matchHost(args, r.names...)
		case key == "match":
			block, err = r.matchCriteria(args)
		case key == "include" && applies == no:
			_ = r.include(no, args) // only a "Match final" counts there, so a fault stops nothing
		case key == "include":
			err = r.include(applies, args)
		case applies != no && len(args) > 0:
			err = r.set(applies, key, args[0])
		}
		if err != nil {
			if r.files > maxFiles {
				return err // do not add a position for every level of an include loop
			}
			return fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	return nil
}

func (r *reader) include(applies match, patterns []string) error {
	for _, pattern := range patterns {
		if pattern = ExpandHome(pattern, r.local.Home); pattern == "" {
			continue
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(r.dir, pattern)
		}
		files, err := filepath.Glob(pattern)
		if err != nil {
			return fmt.Errorf("include %s: %w", pattern, err)
		}
		for _, file := range files {
			if info, err := os.Stat(file); err == nil && info.IsDir() {
				continue
			}
			if err := r.read(applies, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) set(applies match, key, value string) error {
	taken := len(r.values[key]) > 0
	switch key {
	case "identityfile", "certificatefile":
		taken = slices.Contains(r.values[key], value)
	case "hostname":
		taken = taken || r.final
	case "proxyjump", "proxycommand": // the first of the two wins
		taken = r.first("proxyjump")+r.first("proxycommand") != ""
	}
	switch words := choices(key); {
	case taken:
		return nil
	case applies == maybe:
		// A guess about the route could reach the wrong machine.
		if slices.Contains([]string{"hostname", "port", "user", "proxyjump", "proxycommand"}, key) {
			return fmt.Errorf("%s is set under a Match that hostmcp cannot evaluate: set it in a Host block above", key)
		}
		return nil
	case words != nil && !slices.Contains(words, strings.ToLower(value)):
		return fmt.Errorf("%s is %q: use one of %s", key, value, strings.Join(words, ", "))
	case key == "port":
		port, err := net.LookupPort("tcp", value)
		if err != nil || port == 0 {
			return fmt.Errorf("%q is not a port", value)
		}
		value = strconv.Itoa(port)
	}
	r.values[key] = append(r.values[key], value)
	return nil
}

// choices returns the values that a switch may have, or nil for another keyword.
// A misspelt "yes" must not pass for "no".
func choices(key string) []string {
	switch key {
	case "identitiesonly":
		return []string{"yes", "no", "true", "false"}
	case "stricthostkeychecking":
		return []string{"yes", "no", "true", "false", "ask", "accept-new", "off"}
	}
	return nil
}

// splitLine returns a line's keyword, in lower case, and its unquoted arguments.
func splitLine(line string) (key string, args []string) {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' {
		return "", nil
	}
	end := strings.IndexAny(line+" ", " \t=")
	key, line = strings.ToLower(line[:end]), strings.TrimLeft(line[end:], " \t=")
	for line != "" && line[0] != '#' {
		var word strings.Builder
		var quote byte
		for ; line != "" && (quote != 0 || line[0] != ' ' && line[0] != '\t'); line = line[1:] {
			switch c := line[0]; {
			case c == '\\' && len(line) > 1 && strings.Contains(`\"' `, line[1:2]):
				line = line[1:]
				word.WriteByte(line[0])
			case quote != 0 && c == quote:
				quote = 0
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			default:
				word.WriteByte(c)
			}
		}
		args = append(args, word.String())
		line = strings.TrimLeft(line, " \t")
	}
	return key, args
}
