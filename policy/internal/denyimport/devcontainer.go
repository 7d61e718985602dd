package denyimport

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// devcontainer collects the mounts of a devcontainer.json, and of the Compose
// files that it names.
func (im *importer) devcontainer(file, text string) {
	root, project := im.parseJSON(file, text), im.devcontainerProject(file)
	vars := devcontainerVars{project: project, folder: "/workspaces/" + filepath.Base(project)}
	defaultMount := mount{kind: "bind", source: ".", target: vars.folder}
	vars.folder = cmp.Or(vars.expand(root.get("workspaceFolder").text()), vars.folder)

	composeFiles := root.list("dockerComposeFile")
	im.composeFiles(composeFiles, "")
	s := im.service(cmp.Or(root.get("service").text(), file))
	s.workdir = vars.folder
	add := func(m mount, from value) { im.addMount(s, m, from, project, devcontainerReasons) }

	if item := root.get("workspaceMount"); item.text() != "" {
		add(flagMount(item, item.text(), vars.expand), item)
	} else if len(composeFiles) == 0 {
		add(defaultMount, root)
	}
	for _, item := range root.list("mounts") {
		if item.isObject() {
			add(objectMount(item, vars.expand), item)
		} else {
			add(flagMount(item, item.text(), vars.expand), item)
		}
	}
	args := root.list("runArgs")
	for i, arg := range args {
		m := mountFlag.FindStringSubmatch(arg.text())
		if m == nil {
			continue
		}
		flag, spec := m[1]+m[2], m[3]
		if spec == "" && i+1 < len(args) {
			arg, spec = args[i+1], args[i+1].text()
		}
		switch flag {
		case "mount":
			add(flagMount(arg, spec, vars.expand), arg)
		case "tmpfs":
			add(tmpfsMount(vars.expand(spec)), arg)
		default:
			add(shortMount(vars.expand(spec)), arg)
		}
	}
}

var mountFlag = regexp.MustCompile(`^(?:--(mount|tmpfs|volume)(?:[= ]|$)|-(v)[= ]?)(.*)$`)

// devcontainerProject returns the folder that a devcontainer.json is for.
func (im *importer) devcontainerProject(file string) string {
	dir := filepath.Dir(file)
	for _, holder := range []string{dir, filepath.Dir(dir)} {
		if filepath.Base(holder) == ".devcontainer" {
			return filepath.Dir(holder)
		}
	}
	if filepath.Base(file) == ".devcontainer.json" {
		return dir
	}
	return im.Workspace
}

type devcontainerVars struct {
	project string // on the host
	folder  string // in the container
}

var devcontainerVariable = regexp.MustCompile(`\$\{(\w+)(?::(\w+)(:[^}]*)?)?\}`)

// expand substitutes the variables of devcontainer.json, as interpolate does for Compose.
func (v devcontainerVars) expand(text string) string {
	text = strings.ReplaceAll(text, "${localEnv:HOME}${localEnv:USERPROFILE}", "${localEnv:HOME}")
	return devcontainerVariable.ReplaceAllStringFunc(text, func(match string) string {
		switch m := devcontainerVariable.FindStringSubmatch(match); {
		case m[1] == "localWorkspaceFolderBasename":
			return filepath.Base(v.project)
		case m[1] == "containerWorkspaceFolder":
			return v.folder
		case m[1] == "containerWorkspaceFolderBasename":
			return filepath.Base(v.folder)
		case m[3] != "":
			return m[3][1:]
		default:
			return placeholder(cmp.Or(m[2], m[1]))
		}
	})
}
