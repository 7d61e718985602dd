// Package sshconfig reads the part of ssh_config that says where a host is and
// how to log in to it. It runs no program that the file names.
//
// The ssh_config library matches the patterns. It does not read the files,
// because it would find Include under the process's own home, and gives up on a
// whole file for one Match line that it does not know.
package sshconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const (
	maxFileBytes = 1 << 20
	maxFiles     = 256 // read for one lookup, which also ends an Include loop
)

// Host is what ssh_config says about one host. What it does not say is empty.
type Host struct {
	HostName       string
	Port           int
	User           string
	IdentityFiles  []string // with "~" and "%" tokens still in them
	IdentitiesOnly bool
	IdentityAgent  string
	HostKeyAlias   string
	StrictHostKey  bool
	ProxyJump      string
	ProxyCommand   bool
}

// Lookup returns the settings of the blocks that match any of names, taking the
// first value of each as ssh does. A file that is missing, or "", says nothing.
func Lookup(file, home string, names ...string) (Host, error) {
	r := reader{home: home, dir: filepath.Dir(file), names: names, first: map[string]string{}}
	if file != "" {
		if err := r.read(yes, file); err != nil {
			return Host{}, err
		}
	}
	host := Host{
		HostName:       r.first["hostname"],
		User:           r.first["user"],
		IdentityFiles:  r.identities,
		IdentitiesOnly: strings.EqualFold(r.first["identitiesonly"], "yes"),
		IdentityAgent:  r.first["identityagent"],
		HostKeyAlias:   r.first["hostkeyalias"],
		StrictHostKey:  strings.EqualFold(r.first["stricthostkeychecking"], "yes"),
	}
	host.Port, _ = strconv.Atoi(r.first["port"]) // checked by set
	if jump := r.first["proxyjump"]; jump != "none" {
		host.ProxyJump = jump
	}
	command := r.first["proxycommand"]
	host.ProxyCommand = command != "" && command != "none"
	return host, nil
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

// A match says whether the lines being read apply.
type match int

const (
	yes   match = iota
	maybe       // it depends on a Match criterion that we cannot evaluate
	no
)

type reader struct {
	home, dir  string
	names      []string
	first      map[string]string
	identities []string
	files      int
}

func (r *reader) read(outer match, file string) error {
	if r.files++; r.files > maxFiles {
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
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s is larger than %d bytes", file, maxFileBytes)
	}
	block := yes
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		key, args := splitLine(line)
		switch applies := max(outer, block); {
		case key == "host":
			block = matchAny(args, r.names...)
		case key == "match":
			block = r.matchCriteria(args)
		case applies == no || len(args) == 0:
		case key == "include":
			err = r.include(applies, args)
		default:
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
		if pattern = ExpandHome(pattern, r.home); pattern == "" {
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
	_, taken := r.first[key]
	if key == "proxyjump" || key == "proxycommand" { // the first of the two wins
		taken = r.first["proxyjump"]+r.first["proxycommand"] != ""
	}
	switch {
	case taken:
	case applies == maybe:
		// A guess about the route could reach the wrong machine.
		if slices.Contains([]string{"hostname", "port", "user", "proxyjump", "proxycommand"}, key) {
			return fmt.Errorf("%s is set under a Match that hostmcp cannot evaluate: set it in a Host block above", key)
		}
	case key == "identityfile":
		r.identities = append(r.identities, value)
	case key == "port":
		if port, err := strconv.ParseUint(value, 10, 16); err != nil || port == 0 {
			return fmt.Errorf("%q is not a port", value)
		}
		fallthrough
	default:
		r.first[key] = value
	}
	return nil
}

func (r *reader) matchCriteria(args []string) match {
	result := yes
	for len(args) > 0 {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		args = args[1:]
		var patterns []string
		if criterion != "all" && criterion != "final" && criterion != "canonical" && len(args) > 0 {
			patterns, args = strings.Split(args[0], ","), args[1:]
		}
		m := maybe
		switch hostName := r.first["hostname"]; {
		case criterion == "all":
			m = yes
		case criterion == "host" && hostName != "":
			m = matchAny(patterns, strings.ReplaceAll(hostName, "%h", r.names[len(r.names)-1]))
		case criterion == "host", criterion == "originalhost":
			m = matchAny(patterns, r.names...)
		case criterion == "user" && r.first["user"] != "":
			m = matchAny(patterns, r.first["user"])
		}
		if negated {
			m = no - m
		}
		result = max(result, m)
	}
	return result
}

// matchAny ignores case, unlike ssh, because host names have been normalised by now.
func matchAny(patterns []string, names ...string) match {
	var host ssh_config.Host
	for _, text := range patterns {
		if pattern, err := ssh_config.NewPattern(strings.ToLower(text)); err == nil {
			host.Patterns = append(host.Patterns, pattern)
		}
	}
	if slices.ContainsFunc(names, func(name string) bool { return host.Matches(strings.ToLower(name)) }) {
		return yes
	}
	return no
}

// splitLine returns a line's keyword, in lower case, and its unquoted arguments.
func splitLine(line string) (key string, args []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 || line[0] == '#' {
		return "", nil
	}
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
