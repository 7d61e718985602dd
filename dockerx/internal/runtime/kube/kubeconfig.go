package kube

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/files/realpath"
)

const (
	// inClusterContext, with no kubeconfig, means the ServiceAccount of the pod that the server runs in.
	inClusterContext  = "in-cluster"
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
)

var errInWorkspace = errors.New("lies in the workspace, or is reached through it, so the agent could change it: keep it outside")

func inCluster(cluster runtime.Cluster) bool {
	return cluster.Kubeconfig == "" && cluster.Context == inClusterContext
}

// kubeconfigs returns the absolute paths of the files that kubectl would merge. They need not exist.
func kubeconfigs(cluster runtime.Cluster) (paths []string) {
	named := []string{cluster.Kubeconfig}
	if cluster.Kubeconfig == "" && cluster.Getenv != nil && !inCluster(cluster) {
		named = filepath.SplitList(cluster.Getenv("KUBECONFIG"))
		if home := cmp.Or(cluster.Getenv("HOME"), cluster.Getenv("USERPROFILE")); len(named) == 0 && home != "" {
			named = []string{filepath.Join(home, ".kube", "config")}
		}
	}
	for _, path := range named {
		if absolute, err := filepath.Abs(path); path != "" && err == nil {
			paths = append(paths, absolute)
		}
	}
	return paths
}

// kubeconfigVersion returns a text that changes when the kubeconfig does.
func kubeconfigVersion(cluster runtime.Cluster) string {
	var version []byte
	for _, path := range kubeconfigs(cluster) {
		if info, err := os.Stat(path); err == nil {
			version = fmt.Appendln(version, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(version)
}

// load makes the paths that a kubeconfig names absolute, and skips a file that is missing.
func load(paths []string) (*api.Config, error) {
	return (&clientcmd.ClientConfigLoadingRules{Precedence: paths}).Load()
}

// credentialFiles returns the kubeconfig and the credential files of all its users,
// since those of another context would give the agent that context.
func credentialFiles(cluster runtime.Cluster) []string {
	if inCluster(cluster) {
		return []string{serviceAccountDir}
	}
	files := kubeconfigs(cluster)
	readable := slices.DeleteFunc(slices.Clone(files), func(path string) bool { return inWorkspace(cluster, path) })
	if config, _ := load(readable); config != nil { // each call reports a kubeconfig that does not load
		for _, user := range config.AuthInfos {
			files = append(files, filesOf(user)...)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func filesOf(user *api.AuthInfo) []string {
	return slices.DeleteFunc([]string{user.ClientCertificate, user.ClientKey, user.TokenFile}, func(path string) bool { return path == "" })
}

func inWorkspace(cluster runtime.Cluster, path string) bool {
	return cluster.Workspace != "" && path != "" && realpath.Through(cluster.Workspace, path)
}

func checkOutside(cluster runtime.Cluster, what string, paths ...string) error {
	for _, path := range paths {
		if inWorkspace(cluster, path) {
			return fmt.Errorf("%s %s %w", what, path, errInWorkspace)
		}
	}
	return nil
}

// restConfig loads the named context, and refuses it if the workspace controls any part of it.
func restConfig(cluster runtime.Cluster, protected []string) (*rest.Config, error) {
	if inCluster(cluster) {
		if err := checkOutside(cluster, "the ServiceAccount's directory", serviceAccountDir); err != nil {
			return nil, err
		}
		return rest.InClusterConfig()
	}
	config, err := loadKubeconfig(cluster)
	if err != nil {
		return nil, err
	}
	context := config.Contexts[cluster.Context]
	if context == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q: `kubectl config get-contexts` lists them", cluster.Context)
	}
	server := config.Clusters[context.Cluster]
	if server == nil || server.Server == "" {
		return nil, fmt.Errorf("the kubeconfig has no server for context %q", cluster.Context)
	}
	if err := checkOutside(cluster, "the kubeconfig's certificate authority", server.CertificateAuthority); err != nil {
		return nil, err
	}
	if user := config.AuthInfos[context.AuthInfo]; user != nil {
		if err := secureUser(cluster, user, protected); err != nil {
			return nil, err
		}
	}
	config.CurrentContext = cluster.Context
	return clientcmd.NewNonInteractiveClientConfig(*config, cluster.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// loadKubeconfig reads no file that the workspace controls.
func loadKubeconfig(cluster runtime.Cluster) (*api.Config, error) {
	paths := kubeconfigs(cluster)
	if err := checkOutside(cluster, "the kubeconfig", paths...); err != nil {
		return nil, err
	}
	if kubeconfigVersion(cluster) == "" {
		return nil, fmt.Errorf("there is no kubeconfig at [%s]: give its path as the cluster's kubeconfig", strings.Join(paths, ", "))
	}
	config, err := load(paths)
	if err != nil {
		// The parser's message may quote the file, which holds credentials.
		return nil, fmt.Errorf("the kubeconfig %s cannot be read or is not valid: `kubectl config view` says why", strings.Join(paths, ", "))
	}
	return config, nil
}

func secureUser(cluster runtime.Cluster, user *api.AuthInfo, protected []string) error {
	if err := checkOutside(cluster, "the kubeconfig's credential file", filesOf(user)...); err != nil {
		return err
	}
	for _, file := range filesOf(user) {
		if !slices.Contains(protected, file) {
			return fmt.Errorf("the kubeconfig now names %s: restart the server, which then keeps that file from the agent", file)
		}
	}
	if user.Exec == nil {
		return nil
	}
	return securePlugin(cluster, user.Exec, filepath.Dir(user.LocationOfOrigin))
}
