// Package kubernetes lets the container tools reach the pods of Kubernetes clusters.
// It is a package of its own, so that a program with no clusters does not compile
// Kubernetes' client.
package kubernetes

import (
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime/kube"
)

// Driver returns the value for the ClusterDriver field of [dockerx.Config] or of the server's options.
func Driver() dockerx.ClusterDriver { return dockerx.ClusterDriver(kube.Driver()) }
