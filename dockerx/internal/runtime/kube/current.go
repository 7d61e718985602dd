package kube

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// Complete fills in the kubeconfig, context and namespace that kubectl would use now.
// It contacts no cluster, and runs no plugin.
func Complete(cluster runtime.Cluster) (runtime.Cluster, error) {
	namespace := ""
	if !inCluster(cluster) {
		paths := kubeconfigs(cluster)
		config, err := loadKubeconfig(cluster)
		if err != nil {
			return cluster, err
		}
		if len(paths) == 1 { // several can be merged only through KUBECONFIG
			cluster.Kubeconfig = paths[0]
		}
		if cluster.Context = cmp.Or(cluster.Context, config.CurrentContext); cluster.Context == "" {
			return cluster, errors.New("the kubeconfig has no current context: name one from `kubectl config get-contexts`")
		}
		context := config.Contexts[cluster.Context]
		if context == nil {
			return cluster, fmt.Errorf("the kubeconfig has no context %q: `kubectl config get-contexts` lists them", cluster.Context)
		}
		namespace = context.Namespace
	}
	if len(cluster.Namespaces) == 0 {
		cluster.Namespaces = []string{cmp.Or(namespace, corev1.NamespaceDefault)}
	}
	// Opening it finds whatever would keep a server from starting.
	opened, err := open(cluster)
	if connection, ok := opened.(runtime.Connection); ok {
		connection.Close()
	}
	return cluster, err
}
