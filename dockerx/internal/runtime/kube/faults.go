package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	//doc:limit Kubernetes | Warning events of one container in `diagnose` | The oldest are left out
	maxWarnings = 3

	crashLoop = "CrashLoopBackOff"
)

var _ runtime.Examiner = (*Cluster)(nil)

// health follows the readiness and startup probes. Kubernetes says only whether a container
// is ready, so it counts as unhealthy once its readiness probe has had time to use up its failures.
func (m member) health(now time.Time) string {
	probe := m.spec.ReadinessProbe
	switch {
	case probe == nil && m.spec.StartupProbe == nil:
		return ""
	case m.status.Ready:
		return "healthy"
	case probe == nil, m.status.Started == nil, !*m.status.Started, m.pod.DeletionTimestamp != nil:
		return "starting"
	}
	allowance := time.Duration(probe.InitialDelaySeconds) + time.Duration(probe.PeriodSeconds)*time.Duration(max(probe.FailureThreshold, probe.SuccessThreshold))
	if now.Sub(m.startedAt()) > allowance*time.Second {
		return "unhealthy"
	}
	return "starting"
}

// obstacle returns what keeps the container from running, as far as the pod's status tells.
func (m member) obstacle() string {
	if status := m.pod.Status; status.Phase == corev1.PodFailed && status.Reason != "" { // such as Evicted
		return explained(status.Reason, status.Message)
	}
	if scheduled := m.podCondition(corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		return explained(cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), scheduled.Message)
	}
	switch waiting := m.status.State.Waiting; {
	case waiting == nil:
		return ""
	case waiting.Reason == crashLoop: // its message only repeats the names
		return crashLoop
	case isStuck(waiting):
		return explained(waiting.Reason, waiting.Message)
	case m.pod.Status.Phase != corev1.PodRunning && slices.ContainsFunc(m.pod.Status.InitContainerStatuses, isFailing):
		// It is not named, since policy may hide it.
		return "an init container of its pod is failing; diagnose with no names covers those too"
	}
	return ""
}

func isStuck(waiting *corev1.ContainerStateWaiting) bool {
	return waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason)
}

func isFailing(status corev1.ContainerStatus) bool {
	end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	return isStuck(status.State.Waiting) || !status.Ready && end != nil && end.ExitCode != 0
}

// explained has no colon after the reason, which masking could take for the name of a secret.
func explained(reason, message string) string {
	return strings.TrimSuffix(reason+" - "+message, " - ")
}

func (m member) podCondition(kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range m.pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// Examine implements [runtime.Examiner]. Only events tell of a missing volume, or of what a probe printed.
func (c *Cluster) Examine(ctx context.Context, target *runtime.Container) (runtime.Condition, error) {
	condition := target.Condition
	m, err := c.current(ctx, target)
	if err != nil {
		return condition, err
	}
	events, err := c.events(ctx, m)
	for _, e := range slices.Backward(events) {
		switch {
		case e.Type != corev1.EventTypeWarning, m.hasOvercome(e):
		case e.Reason == "BackOff":
			if target.State == stateRestarting {
				condition.Obstacle = cmp.Or(condition.Obstacle, crashLoop)
			}
		case target.State == stateCreated && condition.Obstacle == "":
			condition.Obstacle = explained(e.Reason, e.Message)
		case target.State == stateCreated && (e.Reason == "Failed" || strings.HasSuffix(condition.Obstacle, e.Message)): // the obstacle says as much
		case len(condition.Warnings) < maxWarnings:
			condition.Warnings = append(condition.Warnings, fmt.Sprintf("%d× %s", max(e.Count, 1), explained(e.Reason, e.Message)))
		}
	}
	return condition, err
}

// hasOvercome reports whether a warning is about a stage that the container has passed.
func (m member) hasOvercome(e event) bool {
	switch {
	case e.Reason == "FailedScheduling": // while it matters, the pod's status has it
		return true
	case m.state() == stateCreated:
		return false
	case e.Reason == "Unhealthy" && m.status.Ready && strings.HasPrefix(e.Message, "Readiness"):
		ready := m.podCondition(corev1.ContainersReady)
		return ready.Status != corev1.ConditionTrue || !e.Last.After(ready.LastTransitionTime.Time)
	case m.status.Ready && m.status.RestartCount == 0 && strings.HasPrefix(e.Message, "Startup"):
		return true
	}
	// What led to the end of the last run still matters.
	since := m.startedAt()
	if end := m.lastEnd(); end != nil {
		since = end.StartedAt.Time
	}
	return e.Last.Before(since)
}
