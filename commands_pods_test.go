//go:build linux

package hostmcp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/dockerx/kubernetes"
	ct "github.com/hostmcp/hostmcp/internal/testing/clustertest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
)

// The pod mounts the test's directory and this machine's programs, which its node shares.
func TestPodCommandsMeetTheSameCases(t *testing.T) {
	needPrograms(t, "git", "jq")
	n := ct.New(t)
	site := &commandSite{dir: testenv.ShortDir(t), target: "k/" + n.Name + "/box"}
	var volumes, mounts []string
	for i, dir := range append(systemDirs(), site.dir) {
		volumes = append(volumes, fmt.Sprintf("{name: v%d, hostPath: {path: %s}}", i, dir))
		mounts = append(mounts, fmt.Sprintf("{name: v%d, mountPath: %s, readOnly: %t}", i, dir, dir != site.dir))
	}
	n.Apply(ct.Pod("box", fmt.Sprintf("securityContext: {runAsUser: %d}, volumes: [%s], containers: [%s]", os.Getuid(), strings.Join(volumes, ", "),
		ct.Container("app", "", "workingDir: "+site.dir, "volumeMounts: ["+strings.Join(mounts, ", ")+"]",
			"env: [{name: HOME, value: "+site.dir+`}, {name: PATH, value: "/usr/bin:/bin"}]`))))
	kubeconfig := n.Kubeconfig(ct.RoleRead, ct.RoleExec)
	n.Ready("pod/box")
	workspace := newWorkspace(t)

	for _, group := range commandCases {
		t.Run(group.name, func(t *testing.T) {
			list, _ := json.Marshal(group.allow)
			grant := fmt.Sprintf(`exec_whitelist: {"k/*": %s}`, list)
			if group.allow == nil {
				grant = `rules: [{effect: allow, action: container.exec, target: "k/*"}]`
			}
			server := newServer(t, mustParse(t, workspace, fmt.Sprintf(`
docker: {agent_tools: true}
kubernetes: {clusters: {k: {kubeconfig: %s, context: %s, namespaces: [%s]}}}
security:
  allowed_containers: ["k/*"]
  blocked_paths: {manual: {"*": [%q]}}
  %s
`, kubeconfig, ct.Context, n.Name, site.dir+"/config/prod.yml", grant)), hostmcp.Options{ClusterDriver: kubernetes.Driver()})
			for _, r := range site.runnersOf(t, server, policy.ContainerExec) {
				site.lay(t, commandTree)
				for _, c := range group.cases {
					r.check(t, c)
				}
			}
		})
	}
}
