// Package clustertest gives tests real pods. It uses the cluster that
// HOSTMCP_TEST_KUBECONFIG names and no other, as .ci/with-cluster provides it, and
// touches only the namespaces that it made. It works through kubectl.
//
// Call [New] for a namespace that is removed when the test ends. Name the test TestPod...,
// which is what .ci/test says that it skips where there is no cluster.
package clustertest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/gotool"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const (
	// Busybox idles in /work, as root. It also has the user 1000.
	Busybox = "localhost/busybox:test"
	// NoShell is Busybox without /bin/sh.
	NoShell = "localhost/noshell:test"
	// Context is the context of every kubeconfig here.
	Context = "test"

	waitLimit = "--timeout=3m"
)

// The Roles that the manual ships. Every namespace has them.
const (
	RoleRead    = "hostmcp-read"
	RoleExec    = "hostmcp-exec"
	RoleRestart = "hostmcp-restart"
)

// Admin returns the administrator's kubeconfig, and skips the test if there is no cluster.
func Admin(t testing.TB) string {
	t.Helper()
	path := os.Getenv("HOSTMCP_TEST_KUBECONFIG")
	if why := os.Getenv("HOSTMCP_TEST_NO_CLUSTER"); path == "" && why != "" {
		t.Skip(why) // even under CI, since nothing can be installed to help it
	} else if path == "" {
		testenv.Skip(t, "needs a cluster from .ci/with-cluster")
	}
	return path
}

// Namespace belongs to a test. Its methods fail that test on any error.
type Namespace struct {
	// Name is unique.
	Name string

	t testing.TB
}

// New makes a namespace with the shipped Roles and with what the manifests describe.
func New(t testing.TB, manifests ...string) *Namespace {
	t.Helper()
	Admin(t)
	n := &Namespace{Name: "test-" + strings.ToLower(rand.Text()[:10]), t: t}
	roles, err := os.ReadFile(filepath.Join(filepath.Dir(gotool.Go{}.Run(t, "env", "GOMOD")), "docs", "kubernetes", "roles.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	n.kubectl("", "create", "namespace", n.Name)
	t.Cleanup(func() { n.kubectl("", "delete", "namespace", n.Name, "--wait=false") })
	// A pod is refused until its ServiceAccount exists, which the cluster takes a moment to make.
	n.Apply(append([]string{"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}", string(roles)}, manifests...)...)
	return n
}

// In returns the same namespace, reporting to a subtest.
func (n *Namespace) In(t testing.TB) *Namespace { return &Namespace{n.Name, t} }

// Kubectl runs kubectl in the namespace as the administrator, and returns its trimmed stdout.
func (n *Namespace) Kubectl(args ...string) string {
	n.t.Helper()
	return n.kubectl("", args...)
}

func (n *Namespace) kubectl(stdin string, args ...string) string {
	n.t.Helper()
	out, err := kubectl(Admin(n.t), stdin, append([]string{"--namespace", n.Name}, args...)...)
	if err != nil {
		n.t.Fatal(err)
	}
	return out
}

func kubectl(kubeconfig, stdin string, args ...string) (string, error) {
	cache := filepath.Join(filepath.Dir(kubeconfig), "client-cache")
	cmd := exec.Command("kubectl", append([]string{"--kubeconfig", kubeconfig, "--cache-dir", cache}, args...)...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %.300s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Apply creates or changes what the manifests describe. It does not wait for pods.
func (n *Namespace) Apply(manifests ...string) {
	n.t.Helper()
	n.kubectl("---\n"+strings.Join(manifests, "\n---\n"), "apply", "--server-side", "--force-conflicts", "--filename", "-")
}

// Ready waits for objects such as pod/NAME and deployment/NAME to be ready.
func (n *Namespace) Ready(objects ...string) {
	n.t.Helper()
	for _, object := range objects {
		if strings.HasPrefix(object, "pod/") {
			n.Kubectl("wait", waitLimit, "--for=condition=Ready", object)
		} else {
			n.Kubectl("rollout", "status", waitLimit, object)
		}
	}
}

// Await waits until a JSONPath of an object, such as {.status.phase}, has a value.
func (n *Namespace) Await(object, path, value string) {
	n.t.Helper()
	n.Kubectl("wait", waitLimit, "--for=jsonpath="+path+"="+value, object)
}

// Pods returns the sorted names of the pods of a [Workload].
func (n *Namespace) Pods(workload string) []string {
	n.t.Helper()
	return slices.Sorted(strings.FieldsSeq(n.Kubectl("get", "pods", "--selector=app="+workload, "--output=jsonpath={.items[*].metadata.name}")))
}

// Pod returns a pod's manifest. Spec is the inside of a YAML flow mapping, such as "containers: [" + Container("app", "") + "]".
func Pod(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 1, %s}}", name, spec)
}

// Workload returns the manifest of a Deployment or StatefulSet. Spec is as in [Pod].
func Workload(kind, name string, replicas int, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}},"+
		" template: {metadata: {labels: {app: %[2]s}}, spec: {terminationGracePeriodSeconds: 1, %[4]s}}}}", kind, name, replicas, spec)
}

// Container returns a [Busybox] container for a spec. It runs script, or idles if that is
// empty. Each field is YAML, such as "env: [{name: A, value: b}]".
func Container(name, script string, fields ...string) string {
	if script != "" { // Kubernetes reads $$ as $
		fields = append(fields, fmt.Sprintf("command: [sh, -c, %q]", strings.ReplaceAll(script, "$", "$$")))
	}
	return fmt.Sprintf("{%s}", strings.Join(append([]string{"name: " + name, "image: " + Busybox}, fields...), ", "))
}

// Server is how a client reaches an API server.
type Server struct {
	// URL starts with https://127.0.0.1.
	URL string
	// Authority is the file of its certificate.
	Authority string
}

var servers sync.Map // by kubeconfig

// APIServer returns the cluster's own server.
func APIServer(t testing.TB) Server {
	t.Helper()
	if known, found := servers.Load(Admin(t)); found {
		return known.(Server)
	}
	out, err := kubectl(Admin(t), "", "config", "view", "--output=jsonpath={.clusters[0].cluster.server} {.clusters[0].cluster.certificate-authority}")
	if err != nil {
		t.Fatal(err)
	}
	address, authority, _ := strings.Cut(out, " ")
	if !filepath.IsAbs(authority) {
		authority = filepath.Join(filepath.Dir(Admin(t)), authority)
	}
	servers.Store(Admin(t), Server{address, authority})
	return Server{address, authority}
}

// Kubeconfig writes a kubeconfig for s, and returns its path. User is the inside of a YAML flow mapping, such as "token: x".
func (s Server) Kubeconfig(t testing.TB, user string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("apiVersion: v1\nkind: Config\ncontexts: [{name: %s, context: {cluster: c, user: u}}]\n"+
		"clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}]\nusers: [{name: u, user: {%s}}]\n", Context, s.URL, s.Authority, user)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Token returns the token of a new ServiceAccount that has these Roles in the namespace, and no others.
func (n *Namespace) Token(roles ...string) string {
	n.t.Helper()
	account := "agent-" + strings.ToLower(rand.Text()[:6])
	manifests := []string{fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", account)}
	for _, role := range roles {
		manifests = append(manifests, fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s-%s},"+
			" roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[2]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}", account, role))
	}
	n.Apply(manifests...)
	return n.Kubectl("create", "token", account)
}

// Kubeconfig returns the path of a kubeconfig with a new [Namespace.Token].
func (n *Namespace) Kubeconfig(roles ...string) string {
	n.t.Helper()
	return APIServer(n.t).Kubeconfig(n.t, "token: "+n.Token(roles...))
}
