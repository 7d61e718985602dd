package denyimport

import (
	"encoding/csv"
	"path"
	"regexp"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/hostpath"
)

// maxServices bounds the services of all Compose files together.
const maxServices = 1000

// service is a container's definition. Services of one name are taken to be one,
// as an override file often holds the masks and its base file the workspace bind.
type service struct {
	name, workdir string
	mounts        []mount
}

type mount struct {
	kind           string // "bind", "volume" or "tmpfs"
	source, target string
	dir            string // where a relative source starts
	at             Position
	reasons        reasons
}

// reasons names the rules that come from binds, and from other mounts.
type reasons struct{ bind, other string }

var (
	composeReasons      = reasons{"volume_mount_to_dev_null", "tmpfs_mount"}
	devcontainerReasons = reasons{"devcontainer_bind_mount", "devcontainer_tmpfs_mount"}
)

func (im *importer) service(name string) *service {
	for _, s := range im.services {
		if s.name == name {
			return s
		}
	}
	s := &service{name: name}
	if len(im.services) == maxServices {
		im.fail(Position{File: im.Workspace}, "its Compose files have more than %d services", maxServices)
		return s
	}
	im.services = append(im.services, s)
	return s
}

func (im *importer) addMount(s *service, m mount, from value, dir string, why reasons) {
	if m.target == "" {
		im.fail(from.position(), "%s has no target", from.key)
	}
	if im.mounts++; im.mounts > MaxRules {
		im.fail(from.position(), "there are more than %d mounts", MaxRules)
	}
	if im.err != nil {
		return
	}
	if m.kind == "" {
		m.kind = "volume"
		if strings.ContainsAny(m.source, `/\`) || strings.IndexAny(m.source, ".~"+placeholderMark) == 0 {
			m.kind = "bind"
		}
	}
	m.target, m.dir, m.at, m.reasons = path.Clean("/"+m.target), dir, from.position(), why
	s.mounts = append(s.mounts, m)
}

// shortMount parses [SOURCE:]TARGET[:OPTIONS].
func shortMount(spec string) mount {
	letter := ""
	if hostpath.HasDrive(spec) && strings.Contains(spec[2:], ":/") {
		letter, spec = spec[:2], spec[2:]
	}
	parts := strings.Split(spec, ":")
	if len(parts) == 1 || len(parts) == 2 && mountOptions.MatchString(parts[1]) {
		return mount{target: parts[0]}
	}
	return mount{source: letter + strings.TrimSpace(parts[0]), target: strings.TrimSpace(parts[1])}
}

var mountOptions = regexp.MustCompile(`^[a-zA-Z,]+$`)

// tmpfsMount parses TARGET[:OPTIONS].
func tmpfsMount(spec string) mount {
	target, _, _ := strings.Cut(spec, ":")
	return mount{kind: "tmpfs", target: target}
}

func objectMount(object value, expand func(string) string) mount {
	return mount{
		kind:   expand(object.get("type").text()),
		source: expand(object.get("source", "src").text()),
		target: expand(object.get("target", "destination", "dst").text()),
	}
}

// flagMount parses the value of docker's --mount.
func flagMount(from value, spec string, expand func(string) string) mount {
	fields, err := csv.NewReader(strings.NewReader(spec)).Read()
	if err != nil {
		from.im.fail(from.position(), "%q is not a list of key=value: %w", spec, err)
	}
	var m mount
	for _, field := range fields {
		key, text, _ := strings.Cut(field, "=")
		switch text = expand(strings.TrimSpace(text)); strings.ToLower(strings.TrimSpace(key)) {
		case "type":
			m.kind = strings.ToLower(text)
		case "source", "src":
			m.source = text
		case "target", "destination", "dst":
			m.target = text
		}
	}
	return m
}

// A placeholder stands for a variable whose value is unknown. It has no
// character that means something in a mount, a path or a default.
const placeholderMark = "\x00"

var anyPlaceholder = regexp.MustCompile(`\x00(\w+)\x00`)

func placeholder(name string) string { return placeholderMark + name + placeholderMark }
