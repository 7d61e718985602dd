//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	ct "github.com/hostmcp/hostmcp/internal/testing/clustertest"
)

// The scripts share the namespace $P, with the Deployment api. $HOME/.kube/config may read and run commands there.
func TestPodScripts(t *testing.T) {
	n := ct.New(t, ct.Workload("Deployment", "api", 1, "containers: ["+ct.Container("app", "echo ready; exec sleep 9999")+"]"),
		ct.Pod("ended", "restartPolicy: Never, containers: ["+ct.Container("app", "true", "envFrom: [{secretRef: {name: s, optional: true}}]")+"]"))
	token := n.Token(ct.RoleRead, ct.RoleExec)
	kubeconfig := ct.APIServer(t).Kubeconfig(t, "tokenFile: token")
	n.Ready("deployment/api")
	n.Await("pod/ended", "{.status.phase}", "Succeeded")

	params := clientParams(t, "testdata/pods", "")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		env.Setenv("P", n.Name)
		dir := filepath.Join(env.Getenv("HOME"), ".kube")
		if err := os.CopyFS(dir, os.DirFS(filepath.Dir(kubeconfig))); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "config")); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "token"), []byte(token), 0o600)
	}
	testscript.Run(t, params)
}
