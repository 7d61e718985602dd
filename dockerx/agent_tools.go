package dockerx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// agentTimeout bounds a docker_* call that takes no timeout of its own.
	agentTimeout = 30 * time.Second
	pingTimeout  = 15 * time.Second
	// maxTextBytes bounds the text that a docker_* call takes or returns.
	maxTextBytes = 5 << 20
)

const pingScript process.Script = `tool id -u || echo unknown
	name=; read -r name </proc/sys/kernel/hostname; printf %s "${name:-unknown}"`

// agentTools returns the docker_* tools, for working inside a container.
func (b *Backend) agentTools() []gate.Tool {
	return []gate.Tool{
		b.dockerPing(), b.dockerReadFile(), b.dockerReadImage(), b.dockerListDir(), b.dockerGrep(),
		b.dockerWriteFile(), b.dockerMkdir(), b.dockerDelete(), b.dockerApplyPatch(),
		b.dockerExec(), b.dockerExecResult(), b.dockerExecKill(),
		b.interactiveExec(), b.interactiveInput(), b.interactiveClose(), b.interactiveList(),
		b.dockerCopyTo(), b.dockerCopyFrom(), b.dockerClose(),
	}
}

// agentTool is [gate.NewTool] for a tool that Config.AgentTools turns on.
func agentTool[In any](b *Backend, info gate.ToolInfo, prepare func(context.Context, *gate.Call, In) (gate.Plan, error)) gate.Tool {
	if !b.config.AgentTools {
		info.DisabledBy = "docker.agent_tools"
	}
	return gate.NewTool(info, prepare)
}

type pathArgs struct {
	containerArg
	Path string `json:"path" jsonschema:"Absolute, or relative to the working directory"`
}

// filePlan returns a plan that does work on the path that t needs. Its errors
// say what could not be done to what.
func (t *target) filePlan(verb string, work func(context.Context) (gate.Result, error)) gate.Plan {
	plan := t.plan()
	plan.Timeout = agentTimeout
	plan.Run = func(ctx context.Context) (gate.Result, error) {
		result, err := work(ctx)
		if err != nil && !errors.Is(err, gate.ErrDenied) {
			err = fmt.Errorf("cannot %s %s:%s: %w", verb, t.Name, t.need.Path, err)
		}
		return result, err
	}
	return plan
}

// checkSize refuses an argument that is too large, before anything is looked up.
func checkSize(name, text, instead string) error {
	if len(text) > maxTextBytes {
		return fmt.Errorf("%w: %s has %d bytes, and the limit is 5 MiB (%d bytes); %s", gate.ErrLimit, name, len(text), maxTextBytes, instead)
	}
	return nil
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// ownPlan returns a plan that changes nothing outside the caller's own state.
func ownPlan(run func(context.Context) (string, error)) gate.Plan {
	return gate.Plan{OwnState: true, Run: func(ctx context.Context) (gate.Result, error) {
		text, err := run(ctx)
		return gate.Result{Text: text}, err
	}}
}

func (b *Backend) dockerPing() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_ping", Action: policy.ContainerInspect, ReadOnly: true, Idempotent: true,
		Description: "Check that a container can be worked in. Gives its user's uid and its host name.",
	}, func(ctx context.Context, call *gate.Call, in containerArg) (gate.Plan, error) {
		t, err := b.resolve(ctx, call, in.Container, policy.Request{Action: policy.ContainerInspect})
		if err != nil {
			return gate.Plan{}, err
		}
		plan := t.plan()
		plan.Timeout = pingTimeout
		plan.Run = func(ctx context.Context) (gate.Result, error) {
			out := &process.Buffer{Limit: containerfs.MaxPathBytes}
			err := b.files.UseLive(ctx, t.Container, func(live *containerfs.Live) error {
				out.Bytes = nil
				_, err := live.Shell().Run(ctx, out, pingScript)
				return err
			})
			return gate.Result{Text: string(out.Bytes)}, err
		}
		return plan, nil
	})
}

func (b *Backend) dockerClose() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_close", ReadOnly: true, Idempotent: true,
		Description: "Does nothing: there is no connection to close.",
	}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		return ownPlan(func(context.Context) (string, error) { return "Nothing to close.", nil }), nil
	})
}
