package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// address names a container. Written as UID@NAMESPACE/POD/CONTAINER, it is the container's ID.
type address struct {
	// uid is empty in a name that a caller gave. Then pod may be a workload, and container may be empty.
	uid                       types.UID
	namespace, pod, container string
}

func (a address) id() string {
	return string(a.uid) + "@" + a.namespace + "/" + a.pod + "/" + a.container
}

func validName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// parse reads NAMESPACE/POD[/CONTAINER] or an ID. What it accepts is safe in a URL's path.
func (c *Cluster) parse(ref string) (address, error) {
	var a address
	name := ref
	if uid, rest, isID := strings.Cut(ref, "@"); isID {
		a.uid, name = types.UID(uid), rest
	}
	parts := strings.Split(name, "/")
	invalid := func(part string) bool { return !validName(part) }
	if len(parts) < 2 || len(parts) > 3 || slices.ContainsFunc(parts, invalid) || name != ref && (a.uid == "" || len(parts) != 3) {
		return a, fmt.Errorf("%w %.80q: use %s/NAMESPACE/POD or %[3]s/NAMESPACE/POD/CONTAINER, in lower case, as list_containers shows them",
			runtime.ErrInvalidName, c.config.Name+"/"+ref, c.config.Name)
	}
	a.namespace, a.pod = parts[0], parts[1]
	if len(parts) == 3 {
		a.container = parts[2]
	}
	if !slices.Contains(c.config.Namespaces, a.namespace) {
		return a, runtime.ErrNotFound
	}
	return a, nil
}

// workloadOf returns the name that policy knows a pod by. It depends only on the pod,
// so that it is the same whatever else the credentials may read, and it comes from the
// controller's reference, since labels such as app are shared between workloads.
func workloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" { // a node owns its static pods
		return pod.Name
	}
	name := owner.Name
	if hash := pod.Labels["pod-template-hash"]; owner.Kind == "ReplicaSet" && hash != "" {
		name = strings.TrimSuffix(name, "-"+hash) // a Deployment names its ReplicaSets so
	}
	if !validName(name) { // the API does not check an owner's name, and a slash would shift the parts of ours
		return pod.Name
	}
	return name
}

// containersOf returns a pod's containers, and then its init containers. Ephemeral ones are
// left out: they can see into another container, so policy could not keep the two apart.
func containersOf(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.Containers, spec.InitContainers)
}

// member is one container of a pod.
type member struct {
	pod    *corev1.Pod
	spec   corev1.Container
	status corev1.ContainerStatus // zero until the node has reported
	init   bool
}

// memberOf finds a container by its name. An empty name means the one that kubectl would choose.
func memberOf(pod *corev1.Pod, name string) (member, bool) {
	all := containersOf(&pod.Spec)
	wanted := cmp.Or(name, pod.Annotations[defaultContainerAnnotation])
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == wanted })
	if i < 0 && (name != "" || len(all) == 0) {
		return member{}, false
	}
	m := member{pod: pod, spec: all[max(i, 0)], init: i >= len(pod.Spec.Containers)}
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if status.Name == m.spec.Name {
			m.status = status
		}
	}
	return m, true
}

func (m member) address() address {
	return address{m.pod.UID, m.pod.Namespace, m.pod.Name, m.spec.Name}
}

// get returns the container at a, as it is now.
func (c *Cluster) get(ctx context.Context, a address) (member, error) {
	pod := new(corev1.Pod)
	err := c.decode(ctx, request{verb: "get", resource: "pods", namespace: a.namespace, name: a.pod}, pod)
	if a.uid != "" && (errors.Is(err, runtime.ErrNotFound) || err == nil && pod.UID != a.uid) {
		return member{}, fmt.Errorf("%w: pod %s has been deleted or replaced; call again for the pod that runs now", runtime.ErrNotFound, a.pod)
	} else if err != nil {
		return member{}, err
	}
	m, found := memberOf(pod, a.container)
	if !found {
		return member{}, runtime.ErrNotFound
	}
	return m, nil
}

// current returns what has become of a container, and never one of a namesake of its pod.
func (c *Cluster) current(ctx context.Context, target *runtime.Container) (member, error) {
	a, err := c.parse(target.ID)
	if err != nil {
		return member{}, err
	}
	return c.get(ctx, a)
}

// find takes a.pod for a pod's name, or else for a workload's. A workload's name keeps
// to one replica while that runs, so that one call sees the files that the last one wrote.
func (c *Cluster) find(ctx context.Context, a address) (member, error) {
	if a.uid != "" {
		return c.get(ctx, a)
	}
	if pod, known := c.replicas.Get(a.namespace + "/" + a.pod); known {
		m, err := c.get(ctx, address{namespace: a.namespace, pod: pod, container: a.container})
		if err == nil && workloadOf(m.pod) == a.pod && m.rank() >= rankRestarting {
			return m, nil
		} else if err != nil && !errors.Is(err, runtime.ErrNotFound) {
			return member{}, err
		}
	}
	m, err := c.get(ctx, a)
	if !errors.Is(err, runtime.ErrNotFound) {
		return m, err
	}
	m, err = c.bestReplica(ctx, a, func(*corev1.Pod) bool { return true })
	if err == nil {
		c.keepTo(m)
	}
	return m, err
}

func (c *Cluster) keepTo(m member) { c.replicas.Put(m.pod.Namespace+"/"+workloadOf(m.pod), m.pod.Name) }

// bestReplica returns the newest of the most usable pods of the workload a.pod.
func (c *Cluster) bestReplica(ctx context.Context, a address, eligible func(*corev1.Pod) bool) (best member, _ error) {
	err := c.eachPod(ctx, a.namespace, func(pod *corev1.Pod) error {
		if workloadOf(pod) != a.pod || !eligible(pod) {
			return nil
		}
		m, found := memberOf(pod, a.container)
		if found && (best.pod == nil || cmp.Or(m.rank()-best.rank(), pod.CreationTimestamp.Compare(best.pod.CreationTimestamp.Time)) > 0) {
			best = m
		}
		return nil
	})
	if err == nil && best.pod == nil {
		err = runtime.ErrNotFound
	}
	return best, err
}

// How well a replica stands for its workload.
const (
	rankTerminating = iota
	rankIdle
	rankRestarting
	rankRunning
)

func (m member) rank() int {
	switch state := m.state(); {
	case m.pod.DeletionTimestamp != nil:
		return rankTerminating
	case state == stateRunning:
		return rankRunning
	case state == stateRestarting, m.init && m.pod.Status.Phase == corev1.PodRunning:
		return rankRestarting
	}
	return rankIdle
}
