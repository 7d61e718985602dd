package cli

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/dockerx/kubernetes"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
)

const clusterPreset = "kubernetes"

// clusterFlags adds the flags that choose a cluster, and returns where their values go.
func clusterFlags(cmd *cobra.Command) *dockerx.Cluster {
	cluster, flags := new(dockerx.Cluster), cmd.Flags()
	flags.StringVar(&cluster.Kubeconfig, "kubeconfig", "", "for the preset kubernetes: the kubeconfig `FILE` (default kubectl's)")
	flags.StringVar(&cluster.Context, "context", "", "for the preset kubernetes: the context's `NAME` (default the current one)")
	flags.StringSliceVar(&cluster.Namespaces, "namespace", nil, "for the preset kubernetes: a namespace's `NAME`; may be repeated (default the context's)")
	return cluster
}

// useCluster gives the preset a cluster, with what the flags left out taken from the kubeconfig.
func (p *preset) useCluster(workspace string) (err error) {
	if p.cluster, err = kubernetes.Complete(p.asked, workspace); err != nil {
		return fmt.Errorf("%w (see --kubeconfig, --context and --namespace)", err)
	}
	p.firstEdit = fmt.Sprintf("say what the agent may do. It can inspect the pods and read the logs in %s, of the context %q",
		phrase.List(p.cluster.Namespaces), p.cluster.Context)
	return nil
}

// clusterName makes a name of a context, such as prod from arn:aws:eks:REGION:ACCOUNT:cluster/prod.
func clusterName(context string) string {
	name := strings.Map(func(r rune) rune {
		if !fullname.ValidRuntime("a" + string(r)) {
			return '-'
		}
		return r
	}, strings.ToLower(path.Base(context)))
	return cmp.Or(strings.Trim(name[max(0, len(name)-fullname.MaxRuntimeBytes):], "-_"), "cluster")
}

// clusterValues returns the pairs of placeholder and text that put the cluster into a preset.
// Until there is one, they hold an example.
func (p preset) clusterValues() []string {
	cluster := p.cluster
	if cluster.Context == "" {
		cluster = dockerx.Cluster{Context: "cluster", Namespaces: []string{"default"}}
	}
	name, kubeconfig := clusterName(cluster.Context), "# kubeconfig: ~/.kube/config"
	if file := cluster.Kubeconfig; file != "" {
		if home, _ := os.UserHomeDir(); home != "" && strings.HasPrefix(file, home+string(filepath.Separator)) {
			file = "~" + filepath.ToSlash(file[len(home):])
		}
		kubeconfig = "kubeconfig: " + strconv.Quote(file)
	}
	var namespaces, patterns []string
	for _, namespace := range cluster.Namespaces {
		namespaces, patterns = append(namespaces, strconv.Quote(namespace)), append(patterns, strconv.Quote(name+"/"+namespace+"/*"))
	}
	return []string{
		"{{Cluster}}", name, "{{Kubeconfig}}", kubeconfig, "{{Context}}", strconv.Quote(cluster.Context),
		"{{Namespaces}}", strings.Join(namespaces, ", "), "{{Pods}}", strings.Join(patterns, ", "), "{{Namespace}}", name + "/" + cluster.Namespaces[0],
	}
}
