package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	// agentTimeout bounds a docker_* call that takes no timeout of its own.
	agentTimeout = 30 * time.Second
	// maxTextBytes bounds the text that a docker_* call takes or returns.
	//doc:limit Files | The `content`, `patch` or `stdin` of a `docker_*` tool | It is refused
	maxTextBytes = 5 << 20
)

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

// containerArg is the argument that most tools start with.
type containerArg struct {
	Container string `json:"container" jsonschema:"Name, ID or Compose service"`
}

// sizeArg lets a caller choose the size of a result, up to 4 MiB.
type sizeArg struct {
	MaxBytes int `json:"max_bytes,omitempty" arg:"min=0,max=4194304,clamp" jsonschema:"Result size limit, up to 4 MiB"`
}

// hiddenSizeArg is sizeArg for the CLI, which needs a listing whole.
type hiddenSizeArg struct {
	MaxBytes int `json:"max_bytes,omitempty" arg:"min=0,max=4194304,clamp,hidden"`
}

func (a hiddenSizeArg) limit(call *gate.Call) int { return sizeArg(a).limit(call) }

// minResultBytes leaves room for a heading and a notice of what was cut.
const minResultBytes = 256

func (a sizeArg) limit(call *gate.Call) int {
	return max(cmp.Or(a.MaxBytes, call.MaxResultBytes()), minResultBytes)
}

func invalid(err error) error { return fmt.Errorf("%w: %w", gate.ErrInvalid, err) }

func jsonSize(v any) int {
	encoded, _ := fit.Marshal(v) // our own results always encode
	return len(encoded)
}

type pathArgs struct {
	containerArg
	Path string `json:"path" jsonschema:"Absolute, or relative to the working directory"`
}

// filePlan returns a plan that does work on the path of t's request. Its errors
// name the verb, the container and the path.
func (t *target) filePlan(verb string, work func(context.Context) (gate.Result, error)) gate.Plan {
	plan := t.plan()
	plan.Timeout = agentTimeout
	plan.Run = func(ctx context.Context) (gate.Result, error) {
		result, err := work(ctx)
		if err != nil && !errors.Is(err, gate.ErrDenied) {
			err = fmt.Errorf("cannot %s %s:%s: %w", verb, t.Name, t.request.Path, err)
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

func (b *Backend) dockerClose() gate.Tool {
	return agentTool(b, gate.ToolInfo{
		Name: "docker_close", ReadOnly: true, Idempotent: true,
		Description: "Does nothing: there is no connection to close.",
	}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
		return ownPlan(func(context.Context) (string, error) { return "Nothing to close.", nil }), nil
	})
}
