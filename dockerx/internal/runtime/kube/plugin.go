package kube

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/command/environ"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

// securePlugin changes a credential plugin so that it takes nothing from the workspace,
// or else refuses it. client-go would run it in the server's directory, which is
// usually the workspace, and with the server's PATH. It runs in dir instead.
func securePlugin(cluster runtime.Cluster, plugin *api.ExecConfig, dir string) error {
	plugin.StdinUnavailable, plugin.StdinUnavailableMessage = true, "a server cannot ask; log in first"
	if cluster.Workspace == "" {
		return nil
	}
	inherited, texts := os.Environ(), slices.Clone(plugin.Args)
	for _, variable := range plugin.Env {
		inherited, texts = append(inherited, variable.Name+"="+variable.Value), append(texts, variable.Value)
	}
	for _, text := range texts {
		if path := workspacePathIn(cluster, text, dir); path != "" {
			return fmt.Errorf("the credential plugin is given %s, which %w", path, errInWorkspace)
		}
	}
	env := environ.New(cluster.Workspace, inherited, func(string) bool { return true })
	program, err := findPlugin(env, plugin.Command)
	if err != nil {
		return err
	}

	// client-go adds these to the server's own variables, so one that is withheld must be emptied.
	plugin.Env = nil
	for _, variable := range inherited {
		if name, _, _ := strings.Cut(variable, "="); name != "" {
			plugin.Env = append(plugin.Env, api.ExecEnvVar{Name: name})
		}
	}
	for _, variable := range env.Vars(dir) {
		name, value, _ := strings.Cut(variable, "=")
		plugin.Env = append(plugin.Env, api.ExecEnvVar{Name: name, Value: value})
	}

	if goruntime.GOOS == "windows" { // it has no shell that can be given a directory safely
		plugin.Command = program
		current, err := os.Getwd()
		if err != nil {
			return err
		}
		return checkOutside(cluster, "the credential plugin runs where the server was started, and", current)
	}
	plugin.Command, plugin.Args = "/bin/sh", slices.Concat([]string{"-c", `cd "$0" && exec "$@"`, dir, program}, plugin.Args)
	return nil
}

func findPlugin(env *environ.Environment, command string) (string, error) {
	planted := fmt.Errorf("the credential plugin %s, or its interpreter, %w", command, errInWorkspace)
	if filepath.IsAbs(command) && env.ControlsProgram(command) {
		return "", planted
	}
	program, err := env.LookPath(command)
	switch {
	case errors.Is(err, environ.ErrPlanted), err == nil && env.ControlsProgram(program):
		return "", planted
	case err != nil:
		return "", fmt.Errorf("cannot find the credential plugin: %w", err)
	}
	return program, nil
}

// workspacePathIn returns a path in the workspace that text names, or "". The text may be
// a path, an option with a value, a search path or shell text.
func workspacePathIn(cluster runtime.Cluster, text, dir string) string {
	text = os.ExpandEnv(text)
	_, value, _ := strings.Cut(text, "=")
	words := strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == filepath.ListSeparator || strings.ContainsRune("\"'`=,;|&<>()", r)
	})
	if strings.Contains(text, cluster.Workspace+string(filepath.Separator)) { // its name may hold spaces
		return cluster.Workspace
	}
	for _, word := range append(words, text, value) {
		if below, found := strings.CutPrefix(word, "~/"); found {
			word = filepath.Join(os.Getenv("HOME"), below)
		}
		path := word
		if !filepath.IsAbs(word) {
			// Under kubectl it would have been a file of the project. A bare word such as get-token is not taken for one.
			meant := filepath.Join(cluster.Workspace, word)
			if info, err := os.Stat(meant); err == nil && info.Mode().IsRegular() && strings.ContainsAny(word, `./\`) && inWorkspace(cluster, meant) {
				return meant
			}
			path = dir + string(filepath.Separator) + word
		}
		// A word that is no path, such as a long token, may fail to resolve.
		if _, err := realpath.Resolve(path); (err == nil || filepath.IsAbs(word)) && inWorkspace(cluster, path) {
			return path
		}
	}
	return ""
}
