package kubernetes_test

import (
	"fmt"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/kubernetes"
)

func ExampleDriver() {
	backend, err := dockerx.New(dockerx.Config{
		ClusterDriver: kubernetes.Driver(),
		Clusters: map[string]dockerx.Cluster{
			"staging": {Kubeconfig: "/etc/hostmcp/kubeconfig", Context: "staging", Namespaces: []string{"shop"}},
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer backend.Close()
	// The tools are the same. Under a policy that allows "staging/shop/*", they reach its pods.
	fmt.Println(len(backend.Tools()) > 0)
	// Output: true
}
