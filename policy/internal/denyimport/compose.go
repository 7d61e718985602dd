package denyimport

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// compose collects the mounts of a Compose file whose relative paths start at dir.
func (im *importer) compose(file, text, dir string) {
	for _, document := range im.parseYAML(file, text) {
		services := document.get("services")
		for _, definition := range services.members() {
			im.composeService(im.service(definition.key), definition, services, dir, 0)
		}
		for _, include := range document.list("include") {
			im.composeInclude(include)
		}
	}
}

func (im *importer) composeInclude(include value) {
	paths, dir := []value{include}, ""
	if include.isObject() {
		paths = include.list("path")
		if project := include.get("project_directory").text(); project != "" {
			dir = hostPath(filepath.Dir(include.file), im.Home, project)
		}
	}
	im.composeFiles(paths, dir)
}

// composeFiles reads files that merge into one project. Unless dir is given, its
// relative paths start beside the first.
func (im *importer) composeFiles(names []value, dir string) {
	for _, name := range names {
		file, text, ok := im.readNamed(name)
		dir = cmp.Or(dir, filepath.Dir(file))
		if ok {
			im.compose(file, text, dir)
		}
	}
}

// readNamed reads the Compose file that another file names.
func (im *importer) readNamed(name value) (file, text string, ok bool) {
	file = hostPath(filepath.Dir(name.file), im.Home, interpolate(name.text()))
	if text, ok = im.read(file); !ok {
		im.warn(name.position(), "%q does not exist, so nothing is imported from it", name.text())
	}
	return file, text, ok
}

// maxExtendsDepth bounds a chain of services that extend each other.
const maxExtendsDepth = 16

func (im *importer) composeService(s *service, definition, siblings value, dir string, depth int) {
	s.workdir = cmp.Or(interpolate(definition.get("working_dir").text()), s.workdir)
	for _, item := range definition.list("volumes") {
		var m mount
		if item.isObject() {
			m = objectMount(item, interpolate)
		} else {
			m = shortMount(interpolate(item.text()))
		}
		im.addMount(s, m, item, dir, composeReasons)
	}
	for _, item := range definition.list("tmpfs") {
		im.addMount(s, tmpfsMount(interpolate(item.text())), item, dir, composeReasons)
	}

	parent := definition.get("extends")
	if parent.node == nil {
		return
	}
	if depth == maxExtendsDepth {
		im.fail(parent.position(), "services extend each other more than %d deep, or in a circle", maxExtendsDepth)
		return
	}
	places := []value{siblings}
	if parent.isObject() {
		if name := parent.get("file"); name.node != nil {
			file, text, _ := im.readNamed(name)
			places, dir = nil, filepath.Dir(file)
			for _, document := range im.parseYAML(file, text) {
				places = append(places, document.get("services"))
			}
		}
		parent = parent.get("service")
	}
	for _, services := range places {
		im.composeService(s, services.get(parent.text()), services, dir, depth+1)
	}
}

// variable matches $$, $NAME, and a ${NAME...} that holds no other.
var variable = regexp.MustCompile(`\$(?:\$|(\w+)|\{(\w+)(?::?([-+?])([^{}]*))?\})`)

// maxVariableDepth bounds the nesting of defaults, as in ${A:-${B:-x}}.
const maxVariableDepth = 8

// interpolate gives each variable its default. One that has none stays as a
// placeholder, so that two paths that use it still compare.
func interpolate(text string) string {
	const dollar = "\x01" // a "$" that is not to be read again
	for range maxVariableDepth {
		if !strings.Contains(text, "$") {
			break
		}
		text = variable.ReplaceAllStringFunc(text, func(match string) string {
			switch m := variable.FindStringSubmatch(match); {
			case match == "$$":
				return dollar
			case m[3] == "-":
				return m[4]
			case m[3] == "+":
				return ""
			default:
				return placeholder(m[1] + m[2])
			}
		})
	}
	return strings.ReplaceAll(text, dollar, "$")
}
