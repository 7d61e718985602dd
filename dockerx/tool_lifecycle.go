package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// controlGraceSeconds is how long docker_control lets a container take to stop.
	controlGraceSeconds = 30
	// lifecycleTimeout is what a change may take beyond its grace period.
	lifecycleTimeout = 2 * time.Minute

	waitAdvice = "To know when it is ready, call wait_for with until=healthy, or with until=log and a pattern."
)

// change is "start", "stop" or "restart".
type change string

const (
	changeStart   change = "start"
	changeStop    change = "stop"
	changeRestart change = "restart"
)

type stopArgs struct {
	containerArg
	Timeout *int `json:"timeout" arg:"min=0,max=3600" jsonschema:"Seconds to wait before killing it"`
}

func (b *Backend) lifecycleTools() []gate.Tool {
	info := func(c change, description string) gate.ToolInfo {
		return gate.ToolInfo{
			Name: string(c) + "_container", Description: description, Action: policy.ContainerLifecycle,
			Destructive: c != changeStart, Idempotent: c != changeRestart,
		}
	}
	prepare := func(c change, done string) func(context.Context, *gate.Call, stopArgs) (gate.Plan, error) {
		return func(ctx context.Context, call *gate.Call, in stopArgs) (gate.Plan, error) {
			return b.planChange(ctx, call, in.Container, c, in.Timeout, func(_ context.Context, t *target, rollout string) (gate.Result, error) {
				text := cmp.Or(rollout, fmt.Sprintf("Container '%s' %s successfully.", t.Name, done))
				if c != changeStop {
					text += "\n" + waitAdvice
				}
				return gate.Result{Text: text}, nil
			})
		}
	}
	return []gate.Tool{
		gate.NewTool(info(changeStart, "Start a stopped container."), func(ctx context.Context, call *gate.Call, in containerArg) (gate.Plan, error) {
			return prepare(changeStart, "started")(ctx, call, stopArgs{containerArg: in})
		}),
		gate.NewTool(info(changeStop, "Stop a container."), prepare(changeStop, "stopped")),
		gate.NewTool(info(changeRestart, "Restart a container, for example to apply a changed config file."), prepare(changeRestart, "restarted")),
	}
}

type controlArgs struct {
	Action    string `json:"action" arg:"enum=start|stop|restart"`
	Name      string `json:"name" jsonschema:"Container name or ID"`
	Confirmed bool   `json:"confirmed,omitempty" jsonschema:"Needed for stop and restart"`
}

type controlResult struct {
	Action    string `json:"action"`
	Container string `json:"container"`
	Status    string `json:"status"`
}

func (b *Backend) dockerControl() gate.Tool {
	info := gate.ToolInfo{
		Name: "docker_control", Action: policy.ContainerLifecycle, Destructive: true, JSONErrors: true,
		Description: "Start, stop or restart a container, and report its state afterwards.",
	}
	if !b.config.ControlTool {
		info.DisabledBy = "docker.control_tool"
	}
	return gate.NewTool(info, func(ctx context.Context, call *gate.Call, in controlArgs) (gate.Plan, error) {
		plan, err := b.planChange(ctx, call, in.Name, change(in.Action), new(controlGraceSeconds), func(ctx context.Context, t *target, rollout string) (gate.Result, error) {
			result := controlResult{Action: in.Action, Container: t.Name, Status: "unknown"}
			if rollout != "" {
				result.Status = "restarting"
				return gate.Result{Data: result, Advice: rollout}, nil
			}
			// The change was made, even if the container has since removed itself.
			if now, err := t.Reinspect(ctx); err == nil {
				result.Status = now.State
			}
			return gate.Result{Data: result}, nil
		})
		if err == nil && change(in.Action) != changeStart && !in.Confirmed {
			err = gate.Refuse(in.Action+" needs confirmed=true", "If the user wants this, repeat the call with confirmed=true.")
		}
		return plan, err
	})
}

// changeReport words the result of a change. If it began a rollout, rollout says how far that has come.
type changeReport func(ctx context.Context, t *target, rollout string) (gate.Result, error)

func (b *Backend) planChange(
	ctx context.Context, call *gate.Call, ref string, c change, graceSeconds *int,
	report changeReport,
) (gate.Plan, error) {
	t, err := b.resolve(ctx, call, ref, policy.Request{Action: policy.ContainerLifecycle})
	if err != nil {
		return gate.Plan{}, err
	}
	if replacer, replaces := t.Runtime.(runtime.Replacer); replaces {
		return planRollout(ctx, replacer, t, c, report)
	}
	control, err := runtime.As[runtime.Lifecycle](t.Runtime, "start, stop or restart containers")
	if err != nil {
		return gate.Plan{}, err
	}
	if err := t.survey.Check(); err != nil && c != changeStop {
		return gate.Plan{}, refuseMount(err)
	}
	plan := t.plan()
	plan.Preview, plan.Timeout = fmt.Sprintf("%s container %s", c, t.Name), lifecycleTimeout
	if graceSeconds != nil {
		plan.Timeout += time.Duration(*graceSeconds) * time.Second
	}
	plan.Run = func(ctx context.Context) (gate.Result, error) {
		var err error
		switch c {
		case changeStart:
			err = b.start(ctx, control, t)
		case changeStop:
			err = control.Stop(ctx, t.Container, graceSeconds)
		case changeRestart:
			err = b.restart(ctx, control, t, graceSeconds)
		}
		if err != nil {
			return gate.Result{}, fmt.Errorf("cannot %s container %s: %w", c, t.Name, refuseMount(err))
		}
		return report(ctx, t, "")
	}
	return plan, nil
}

// planRollout restarts a pod's container. That replaces every container of its
// workload, so policy must allow the restart of each.
func planRollout(ctx context.Context, replacer runtime.Replacer, t *target, c change, report changeReport) (gate.Plan, error) {
	if c != changeRestart {
		return gate.Plan{}, fmt.Errorf("%w: Kubernetes cannot %s one container; restart_container replaces the pods of its workload", errors.ErrUnsupported, c)
	}
	rollout, err := replacer.PlanRollout(ctx, t.Container)
	if err != nil {
		return gate.Plan{}, fmt.Errorf("cannot restart %s: %w", t.Ref(), err)
	}
	plan := t.plan()
	for _, name := range rollout.Others {
		request := policy.Request{Action: policy.ContainerLifecycle, Target: name}
		if _, err := t.call.Decide(request); err != nil {
			// The refusal is not passed on, since it names a container that may be hidden.
			return gate.Plan{}, gate.Refuse("a restart replaces every container of "+rollout.Workload+", and policy does not allow that for all of them",
				"The user can allow container.lifecycle for "+path.Dir(t.Name)+"/*, or run kubectl rollout restart.")
		}
		plan.Requests = append(plan.Requests, request)
	}
	plan.Preview, plan.Timeout = fmt.Sprintf("replace every pod of %s, in %s", rollout.Workload, path.Dir(path.Dir(t.Name))), lifecycleTimeout
	plan.Run = func(ctx context.Context) (gate.Result, error) {
		successor, err := rollout.Start(ctx)
		if err != nil {
			return gate.Result{}, fmt.Errorf("cannot restart %s: %w", t.Ref(), err)
		}
		progress := "The first new container is " + successor + "."
		if successor == "" {
			progress = "No new pod has appeared yet: list_containers will show it."
		}
		return report(ctx, t, "A rollout is replacing the pods of "+rollout.Workload+". "+progress)
	}
	return plan, nil
}
