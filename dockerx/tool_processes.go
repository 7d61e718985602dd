package dockerx

import (
	"context"
	"fmt"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func (b *Backend) listProcesses() gate.Tool {
	return gate.NewTool(gate.ToolInfo{
		Name: "list_processes", Action: policy.ContainerInspect, ReadOnly: true, Idempotent: true,
		Description: "List a container's processes, like ps.",
	}, func(ctx context.Context, call *gate.Call, in containerArg) (gate.Plan, error) {
		t, err := b.resolve(ctx, call, in.Container, policy.Request{Action: policy.ContainerInspect})
		if err != nil {
			return gate.Plan{}, err
		}
		lister, err := runtime.As[runtime.ProcessLister](t.Runtime, "list processes")
		if err != nil {
			return gate.Plan{}, err
		}
		plan := t.plan()
		plan.Output, plan.More = masking.Inspect, "The newest processes are last."
		plan.Run = func(ctx context.Context) (gate.Result, error) {
			if !t.Running() && t.State != "paused" {
				return gate.Result{Text: fmt.Sprintf("%s has no processes: it is %s. Call diagnose to see why.", t.Name, t.State)}, nil
			}
			rows, err := lister.Processes(ctx, t.Container)
			if err != nil {
				return gate.Result{}, fmt.Errorf("cannot list the processes of %s: %w", t.Name, err)
			}
			text := fmt.Appendf(nil, "Processes of %s, with PIDs and users as the engine sees them:\n", t.Name)
			if t.Instance != "" {
				text = fmt.Appendf(nil, "Processes of %s:\n", t.Instance)
			}
			for _, row := range rows {
				text = fmt.Appendln(text, strings.Join(row, " "))
			}
			return gate.Result{Text: string(text)}, nil
		}
		return plan, nil
	})
}
