// Package compose works out what Docker Compose will call a project's containers.
// The agent may have written the files, so it returns only valid container names.
package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/internal/files/regular"
	"github.com/hostmcp/hostmcp/internal/learn"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

const (
	// ProjectVariable overrides a project's name, from the environment or .env.
	ProjectVariable = "COMPOSE_PROJECT_NAME"
	maxFileBytes    = 1 << 20
)

var (
	containerName  = lazyregexp.New(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,127}$`)
	notProjectName = lazyregexp.New(`^[^a-z0-9]+|[^a-z0-9_-]`)
)

// A Container stands for the containers of one service.
type Container struct {
	// Name is the name of the first.
	Name string
	// Pattern matches every replica, as Compose 1 and 2 name them.
	Pattern string
}

type file struct {
	Name     string
	Services map[string]struct {
		ContainerName string `yaml:"container_name"`
	}
}

// Containers reads the Compose file in dir and its override file. It returns none if
// there is no such file. project is the value of [ProjectVariable] in the environment.
func Containers(dir, project string) ([]Container, error) {
	var files []file
	for _, kind := range []string{"", ".override"} {
		f, err := readFirst(dir, "compose"+kind+".yaml", "compose"+kind+".yml", "docker-compose"+kind+".yml", "docker-compose"+kind+".yaml")
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	project = cmp.Or(project, projectInDotEnv(dir), expand(cmp.Or(files[1].Name, files[0].Name), ""), filepath.Base(dir))
	return containersOf(project, files), nil
}

func readFirst(dir string, names ...string) (f file, err error) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		data, _, err := regular.Read(path, maxFileBytes)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case len(data) > maxFileBytes:
			err = errors.New("it is larger than 1 MiB")
		case err == nil:
			err = yaml.Unmarshal(data, &f)
		}
		if err != nil {
			return file{}, fmt.Errorf("read %s: %w", path, err)
		}
		break
	}
	return f, nil
}

func projectInDotEnv(dir string) (project string) {
	data, _, _ := regular.Read(filepath.Join(dir, ".env"), maxFileBytes) // most projects have none
	for _, pair := range learn.Pairs(".env", data) {
		if value, ok := strings.CutPrefix(pair, ProjectVariable+"="); ok {
			project = value
		}
	}
	return project
}

func containersOf(project string, files []file) (containers []Container) {
	if strings.Contains(project, "$") {
		project = "" // so that no name which depends on it is valid
	}
	project = notProjectName().ReplaceAllString(strings.ToLower(project), "")
	fixedNames := map[string]string{}
	for _, f := range files {
		for service, definition := range f.Services {
			fixedNames[service] = cmp.Or(definition.ContainerName, fixedNames[service])
		}
	}
	for _, service := range slices.Sorted(maps.Keys(fixedNames)) {
		c := Container{project + "-" + service + "-1", project + "[-_]" + service + "[-_][0-9]*"}
		if fixed := fixedNames[service]; fixed != "" {
			name := expand(fixed, project)
			c = Container{name, name}
		}
		if containerName.MatchString(c.Name) {
			containers = append(containers, c)
		}
	}
	return containers
}

// expand fills in the project's name and the defaults, and leaves a "$" for any other
// variable. Its value could be a secret, and the names go where the agent can read them.
func expand(text, project string) string {
	return os.Expand(text, func(reference string) string {
		name, fallback, _ := strings.Cut(strings.Replace(reference, ":-", "-", 1), "-")
		if name == ProjectVariable {
			return cmp.Or(project, fallback, "$")
		}
		return cmp.Or(fallback, "$")
	})
}
