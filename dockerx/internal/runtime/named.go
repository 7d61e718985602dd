package runtime

import (
	"context"
	"fmt"
)

// Cluster is what a [Driver] needs to reach one Kubernetes cluster.
type Cluster struct {
	// Name starts the Name and Instance of each of its containers.
	Name string
	// Kubeconfig may be empty. Context and Namespaces never are.
	Kubeconfig, Context string
	Namespaces          []string
	// Workspace is the directory that the agent can write, or empty.
	Workspace string
	// Getenv reads the environment. It may be nil.
	Getenv func(string) string
}

// Driver makes the runtimes of clusters. Its field is private, so that a public
// type can be defined as a Driver and still be opaque.
type Driver struct {
	functions *driverFunctions
}

type driverFunctions struct {
	open            func(Cluster) (Runtime, error)
	credentialFiles func(Cluster) []string
}

// NewDriver returns a Driver that calls open, which must not wait for the cluster.
func NewDriver(open func(Cluster) (Runtime, error), credentialFiles func(Cluster) []string) Driver {
	return Driver{&driverFunctions{open, credentialFiles}}
}

// Open returns the runtime of a cluster. The zero Driver must not be used.
func (d Driver) Open(cluster Cluster) (Runtime, error) { return d.functions.open(cluster) }

// CredentialFiles returns the absolute paths of the files that give access to a cluster.
func (d Driver) CredentialFiles(cluster Cluster) []string {
	return d.functions.credentialFiles(cluster)
}

// Role names one of the Kubernetes Roles that the manual ships.
type Role string

// The Roles.
const (
	RoleRead    Role = "hostmcp-read"
	RoleExec    Role = "hostmcp-exec"
	RoleRestart Role = "hostmcp-restart"
)

// AccessChecker is a runtime whose server may withhold rights from its credentials.
type AccessChecker interface {
	// MissingRights returns what the credentials lack of a Role, such as "get pods/log".
	MissingRights(ctx context.Context, namespace string, role Role) ([]string, error)
}

// Unavailable returns an [ErrUnavailable] that names its runtime, as in "cluster prod".
func Unavailable(who string, cause error) error { return &unavailableError{who, cause} }

type unavailableError struct {
	who   string
	cause error
}

func (e *unavailableError) Error() string   { return e.who + " is not reachable: " + e.cause.Error() }
func (e *unavailableError) Unwrap() []error { return []error{ErrUnavailable, e.cause} }

// NoAnswer returns the error for a request that was still waiting when ctx ended.
func NoAnswer(ctx context.Context, who string) error {
	return fmt.Errorf("no answer from %s: %w", who, context.Cause(ctx))
}
