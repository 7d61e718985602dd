package kube

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/operator/phrase"
)

// The states are Docker's, which the tools know.
const (
	stateCreated    = "created"
	stateRunning    = "running"
	stateRestarting = "restarting"
	stateExited     = "exited"
)

// Inspect implements [runtime.Runtime]. It takes NAMESPACE/POD[/CONTAINER], where a
// workload's name may stand for POD. As in [Cluster.List], the container has no labels.
// It has no binds either, since a hostPath volume is not a path on this machine.
func (c *Cluster) Inspect(ctx context.Context, ref string) (*runtime.Container, error) {
	a, err := c.parse(ref)
	if err != nil {
		return nil, err
	}
	m, err := c.find(ctx, a)
	if err != nil {
		return nil, err
	}
	container := &runtime.Container{
		Runtime: c, ID: m.address().id(), Name: c.name(m.pod, m.spec.Name), Instance: c.instance(m),
		Env: literalEnv(m.spec), Secrets: m.secrets(), TTY: m.spec.TTY, State: m.state(), Condition: m.condition(),
		// CRI-O may split a line anywhere, so the size of a line does not tell how many entries a tail spent on it.
		Traits: runtime.Traits{PreviousLog: true, SeekableLog: strings.HasPrefix(m.status.ContainerID, "containerd://")},
	}
	if started := m.startedAt(); !started.IsZero() {
		container.StartedAt = started.UTC().Format(time.RFC3339)
	}
	if m.spec.WorkingDir != "" {
		container.WorkDir = path.Join("/", m.spec.WorkingDir)
	} else {
		container.WorkDir, _ = c.workDirs.Get(container.Run())
	}
	return container, nil
}

// name returns what policy judges.
func (c *Cluster) name(pod *corev1.Pod, container string) string {
	return strings.Join([]string{c.config.Name, pod.Namespace, workloadOf(pod), container}, "/")
}

func (c *Cluster) instance(m member) string {
	return strings.Join([]string{c.config.Name, m.pod.Namespace, m.pod.Name, m.spec.Name}, "/")
}

// literalEnv returns the variables whose values are in the pod's spec.
func literalEnv(spec corev1.Container) (env []string) {
	for _, variable := range spec.Env {
		if variable.ValueFrom == nil {
			env = append(env, variable.Name+"="+variable.Value)
		}
	}
	return env
}

// lastEnd returns the last run that ended, or nil.
func (m member) lastEnd() *corev1.ContainerStateTerminated {
	return cmp.Or(m.status.State.Terminated, m.status.LastTerminationState.Terminated)
}

func (m member) startedAt() time.Time {
	if running := m.status.State.Running; running != nil {
		return running.StartedAt.Time
	} else if end := m.lastEnd(); end != nil {
		return end.StartedAt.Time
	}
	return time.Time{}
}

func (m member) state() string {
	podEnded := m.pod.Status.Phase == corev1.PodSucceeded || m.pod.Status.Phase == corev1.PodFailed
	switch {
	case podEnded:
		return stateExited
	case m.status.State.Running != nil:
		return stateRunning
	case m.lastEnd() == nil:
		return stateCreated
	case m.status.State.Terminated == nil || m.willRestart():
		return stateRestarting
	}
	return stateExited
}

// willRestart is for a container that has just ended.
func (m member) willRestart() bool {
	policy, failed := m.pod.Spec.RestartPolicy, m.lastEnd().ExitCode != 0
	if m.spec.RestartPolicy != nil { // as a sidecar has
		policy = corev1.RestartPolicy(*m.spec.RestartPolicy)
	} else if m.init && !failed {
		return false
	}
	return m.pod.DeletionTimestamp == nil && (policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && failed)
}

func (m member) condition() runtime.Condition {
	c := runtime.Condition{Restarts: int(m.status.RestartCount), MemoryLimit: m.spec.Resources.Limits.Memory().Value()}
	if end := m.lastEnd(); end != nil {
		c.ExitCode, c.OOMKilled, c.FinishedAt = int(end.ExitCode), end.Reason == "OOMKilled", end.FinishedAt.Time
		c.StartError = startError(end)
	}
	c.Health, c.Obstacle, c.Terminating = m.health(time.Now()), m.obstacle(), m.pod.DeletionTimestamp != nil
	return c
}

// startError returns the runtime's message about a run that never began. Any other
// run's message is the container's own output, cut at an arbitrary byte.
func startError(end *corev1.ContainerStateTerminated) string {
	if end.Reason == "StartError" || end.Reason == "ContainerCannotRun" {
		return end.Message
	}
	return ""
}

// statusText is in kubectl's words, such as "CrashLoopBackOff, 4 restarts".
func (m member) statusText() string {
	var facts []string
	if m.init {
		facts = append(facts, "init container")
	}
	switch state := m.status.State; {
	case m.pod.DeletionTimestamp != nil:
		facts = append(facts, "Terminating")
	case m.pod.Status.Reason != "": // such as Evicted
		facts = append(facts, m.pod.Status.Reason)
	case state.Running != nil && m.status.Ready:
		facts = append(facts, "Running")
	case state.Running != nil:
		facts = append(facts, "Running", "not ready")
	case state.Terminated != nil:
		facts = append(facts, fmt.Sprintf("%s (%d)", cmp.Or(state.Terminated.Reason, "Exited"), state.Terminated.ExitCode))
	case state.Waiting != nil:
		facts = append(facts, cmp.Or(state.Waiting.Reason, "Waiting"))
	default:
		facts = append(facts, string(cmp.Or(m.pod.Status.Phase, corev1.PodPending)))
	}
	if n := int(m.status.RestartCount); n > 0 {
		facts = append(facts, phrase.Count(n, "restart"))
	}
	return strings.Join(facts, ", ")
}
