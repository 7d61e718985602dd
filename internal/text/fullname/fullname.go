// Package fullname reads the names of containers, and says which patterns match them.
//
// A name with no slash is on the default engine. Any other starts with the name of
// its runtime: ENGINE/name, or CLUSTER/NAMESPACE/WORKLOAD/CONTAINER.
package fullname

import (
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

// MaxRuntimeBytes bounds the name of an engine or cluster.
const MaxRuntimeBytes = 63

// PodParts is the number of parts in CLUSTER/NAMESPACE/WORKLOAD/CONTAINER.
const PodParts = 4

// ValidRuntime reports whether an engine or cluster may have this name. It has no
// capitals, so that a restriction cannot miss it by its letter case.
func ValidRuntime(name string) bool {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	return name != "" && len(name) <= MaxRuntimeBytes && strings.Contains(first, name[:1]) && strings.Trim(name, first+"_-") == ""
}

var wellFormed = lazyregexp.New(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,254}(/[a-zA-Z0-9][a-zA-Z0-9_.-]{0,254}){0,3}$`)

// Valid reports whether a container of some runtime could have this name.
func Valid(name string) bool { return wellFormed.MatchString(name) }

// Split returns the runtime that a name or pattern starts with, and what follows
// it. The runtime is empty for the default engine.
func Split(name string) (runtime, rest string) {
	if runtime, rest, found := strings.Cut(name, "/"); found && ValidRuntime(runtime) {
		return runtime, rest
	}
	return "", name
}

// Runtime returns the first result of [Split].
func Runtime(name string) string {
	runtime, _ := Split(name)
	return runtime
}

// Join is the inverse of [Split].
func Join(runtime, rest string) string {
	if runtime == "" {
		return rest
	}
	return runtime + "/" + rest
}

// Spellings returns the names that a restriction is matched against: the whole
// name, and then the container's bare name or a pod's workload and container.
func Spellings(name string) []string {
	if !strings.Contains(name, "/") {
		return []string{name}
	}
	parts := strings.Split(name, "/")
	return append([]string{name}, parts[min(2, len(parts)-1):]...)
}

// Selects reports whether typed is name, or a name in a cluster without its container.
func Selects(typed, name string) bool {
	return typed == name || strings.Count(name, "/") == PodParts-1 && typed == path.Dir(name)
}

// Allows reports whether a pattern that allows something applies to a container.
// Beyond the default engine, it must start with the runtime's name, literally.
func Allows(pattern glob.Name, name string) bool {
	runtime, _, named := strings.Cut(name, "/")
	return (!named || ValidRuntime(runtime) && Runtime(string(pattern)) == runtime) && pattern.Match(name)
}

// Restricts reports whether a pattern that restricts something applies to a container.
func Restricts(pattern glob.Name, name string) bool {
	return slices.ContainsFunc(Spellings(name), pattern.Match)
}

// Reached reports whether any of the patterns could allow a container of a named runtime.
func Reached(patterns []string, runtime string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Runtime(pattern) == runtime })
}
