// Package kubernetes lets the container tools reach the pods of Kubernetes clusters.
// It is a package of its own, so that a program with no clusters does not compile
// Kubernetes' client.
package kubernetes

import (
	"os"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime/kube"
)

// Driver returns the value for the ClusterDriver field of [dockerx.Config] or of the server's options.
func Driver() dockerx.ClusterDriver { return dockerx.ClusterDriver(kube.Driver()) }

// Complete fills in the empty fields of cluster with what kubectl would use now, so it reads
// the process's environment. It contacts no cluster.
// It fails if the context is unknown, or if it depends on a file in workspace.
func Complete(cluster dockerx.Cluster, workspace string) (dockerx.Cluster, error) {
	found, err := kube.Complete(runtime.Cluster{
		Kubeconfig: cluster.Kubeconfig, Context: cluster.Context, Namespaces: cluster.Namespaces, Workspace: workspace, Getenv: os.Getenv,
	})
	return dockerx.Cluster{Kubeconfig: found.Kubeconfig, Context: found.Context, Namespaces: found.Namespaces}, err
}
