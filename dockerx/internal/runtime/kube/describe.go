package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	//doc:limit Kubernetes | Events in `inspect_container` | The oldest are left out
	maxEvents = 20
	//doc:limit Kubernetes | Size of a pod's annotation in `inspect_container` | Only its size is shown
	maxAnnotationBytes = 256
)

// description is what inspect_container shows. It starts in Docker's layout, which clients
// already read. It leaves out the pod's other containers, which policy may hide.
type description struct {
	ID             string `json:"Id"`
	Name, Instance string
	State          struct {
		Status    string
		StartedAt string `json:",omitempty"`
		ExitCode  int
		OOMKilled bool
		Health    struct{ Status string } `json:",omitzero"`
	}
	RestartCount int
	Events       []event
	// EventsMissing says why there may be more events.
	EventsMissing string `json:",omitempty"`
	Config        struct {
		Image string
		// Env holds the literal values as NAME=VALUE, where masking sees each with its name.
		// The variables that refer to something else stay in Spec.
		Env []string
	}
	NetworkSettings struct {
		Networks map[string]network `json:",omitempty"`
		// Ports has no bindings, since no port is published on this machine.
		Ports map[string][]struct{} `json:",omitempty"`
	}
	Mounts []mount

	Status corev1.ContainerStatus
	Spec   corev1.Container
	Pod    podDescription
}

type network struct{ IPAddress string }

type mount struct {
	Type, Name, Destination string
	SubPath                 string `json:",omitempty"`
	RW                      bool
}

type podDescription struct {
	Owner          string                     `json:"owner,omitempty"`
	Created        metav1.Time                `json:"created"`
	Deleted        *metav1.Time               `json:"deleted,omitempty"`
	Phase          corev1.PodPhase            `json:"phase"`
	Reason         string                     `json:"reason,omitempty"`
	Message        string                     `json:"message,omitempty"`
	Unmet          []corev1.PodCondition      `json:"unmetConditions,omitempty"`
	Node           string                     `json:"node,omitempty"`
	ServiceAccount string                     `json:"serviceAccount,omitempty"`
	RestartPolicy  corev1.RestartPolicy       `json:"restartPolicy"`
	NodeSelector   map[string]string          `json:"nodeSelector,omitempty"`
	Security       *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	Labels         map[string]string          `json:"labels,omitempty"`
	Annotations    map[string]string          `json:"annotations,omitempty"`
	// Volumes are those that the container mounts.
	Volumes []corev1.Volume `json:"volumes,omitempty"`
}

type event struct {
	Last    time.Time `json:"last"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Count   int32     `json:"count,omitempty"`
	Message string    `json:"message"`
}

// Describe implements [runtime.Describer].
func (c *Cluster) Describe(ctx context.Context, target *runtime.Container) (json.RawMessage, error) {
	m, err := c.current(ctx, target)
	if err != nil {
		return nil, err
	}
	d := description{
		ID: target.ID, Name: target.Name, Instance: target.Instance,
		Status: trimStatus(m.status), Spec: trimSpec(m.spec), Pod: describePod(m),
	}
	condition := m.condition()
	d.State.Status, d.State.StartedAt, d.State.Health.Status = m.state(), target.StartedAt, condition.Health
	d.State.ExitCode, d.State.OOMKilled, d.RestartCount = condition.ExitCode, condition.OOMKilled, condition.Restarts
	d.Config.Image, d.Config.Env = m.spec.Image, literalEnv(m.spec)
	if ip := m.pod.Status.PodIP; ip != "" {
		d.NetworkSettings.Networks = map[string]network{"pod": {ip}}
	}
	d.NetworkSettings.Ports = map[string][]struct{}{}
	for _, port := range portsOf(m.spec) {
		d.NetworkSettings.Ports[port] = nil
	}
	for _, v := range m.spec.VolumeMounts {
		d.Mounts = append(d.Mounts, mount{Type: "volume", Name: v.Name, Destination: v.MountPath, SubPath: cmp.Or(v.SubPath, v.SubPathExpr), RW: !v.ReadOnly})
	}
	if d.Events, err = c.events(ctx, m); err != nil {
		d.EventsMissing = err.Error()
	}
	return json.Marshal(d)
}

func trimStatus(status corev1.ContainerStatus) corev1.ContainerStatus {
	status = *status.DeepCopy()
	status.VolumeMounts, status.Resources, status.AllocatedResources = nil, nil, nil // they repeat the spec
	for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
		if end != nil {
			end.Message, end.ContainerID = startError(end), ""
		}
	}
	return status
}

func trimSpec(spec corev1.Container) corev1.Container {
	spec = *spec.DeepCopy()
	spec.Image, spec.Ports, spec.VolumeMounts = "", nil, nil // they are shown in Docker's layout
	spec.TerminationMessagePath, spec.TerminationMessagePolicy = "", ""
	spec.Env = slices.DeleteFunc(spec.Env, func(variable corev1.EnvVar) bool { return variable.ValueFrom == nil })
	var requests []*corev1.HTTPGetAction
	for _, probe := range []*corev1.Probe{spec.LivenessProbe, spec.ReadinessProbe, spec.StartupProbe} {
		if probe != nil {
			requests = append(requests, probe.HTTPGet)
		}
	}
	if hooks := spec.Lifecycle; hooks != nil {
		requests = append(requests, cmp.Or(hooks.PostStart, &corev1.LifecycleHandler{}).HTTPGet, cmp.Or(hooks.PreStop, &corev1.LifecycleHandler{}).HTTPGet)
	}
	for _, request := range slices.DeleteFunc(requests, func(r *corev1.HTTPGetAction) bool { return r == nil }) {
		for i, header := range request.HTTPHeaders { // masking knows a secret header only with its name in front
			request.HTTPHeaders[i].Value = header.Name + ": " + header.Value
		}
	}
	return spec
}

func describePod(m member) podDescription {
	pod := m.pod
	d := podDescription{
		Created: pod.CreationTimestamp, Deleted: pod.DeletionTimestamp, Phase: pod.Status.Phase, Reason: pod.Status.Reason, Message: pod.Status.Message,
		Node: pod.Spec.NodeName, ServiceAccount: pod.Spec.ServiceAccountName, RestartPolicy: pod.Spec.RestartPolicy,
		NodeSelector: pod.Spec.NodeSelector, Security: pod.Spec.SecurityContext, Labels: pod.Labels, Annotations: maps.Clone(pod.Annotations),
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		d.Owner = owner.Kind + "/" + owner.Name
	}
	// Deployment tools keep a copy of the whole manifest in an annotation.
	delete(d.Annotations, corev1.LastAppliedConfigAnnotation)
	for key, value := range d.Annotations {
		if len(value) > maxAnnotationBytes {
			d.Annotations[key] = fmt.Sprintf("[%d bytes left out]", len(value))
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			if strings.HasPrefix(condition.Reason, "ContainersNot") { // the message lists other containers
				condition.Message = ""
			}
			d.Unmet = append(d.Unmet, condition)
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if slices.ContainsFunc(m.spec.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name }) {
			d.Volumes = append(d.Volumes, volume)
		}
	}
	return d
}

// events returns the newest events of the container and of its pod as a whole, oldest first.
func (c *Cluster) events(ctx context.Context, m member) ([]event, error) {
	events := []event{}
	query := url.Values{"fieldSelector": {"involvedObject.uid=" + string(m.pod.UID)}}
	err := eachItem(ctx, c, request{resource: "events", namespace: m.pod.Namespace, query: query}, func(e *corev1.Event) error {
		if part := e.InvolvedObject.FieldPath; part != "" && !strings.HasSuffix(part, "{"+m.spec.Name+"}") {
			return nil
		}
		seen := event{cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time), e.Type, e.Reason, e.Count, e.Message}
		if e.Series != nil {
			seen.Last, seen.Count = e.Series.LastObservedTime.Time, e.Series.Count
		}
		seen.Last = seen.Last.UTC().Truncate(time.Second)
		events = append(events, seen)
		slices.SortStableFunc(events, func(a, b event) int { return a.Last.Compare(b.Last) })
		events = events[max(0, len(events)-maxEvents):]
		return nil
	})
	return events, err
}
