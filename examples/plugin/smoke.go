package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// settings is the section plugins.smoke of hostmcp.yaml.
type settings struct {
	Command []string `config:"command"`
}

type args struct {
	Container string `json:"container" arg:"min=1" jsonschema:"The container to test."`
	Lines     int    `json:"lines" arg:"default=20,min=1,max=200" jsonschema:"How much of its log to show."`
}

func setUp(env *hostmcp.PluginEnv) ([]gate.Tool, error) {
	cfg := settings{Command: []string{"make", "smoke"}}
	if err := env.DecodeConfig(&cfg); err != nil {
		return nil, err
	}
	return []gate.Tool{smokeTest(env, cfg.Command)}, nil
}

// smokeTest runs a host command, then reads a container's log. Both steps pass
// the gate as the same caller, so the tool can do nothing that its caller may not.
func smokeTest(env *hostmcp.PluginEnv, command []string) gate.Tool {
	info := gate.ToolInfo{
		Name: "smoke_test", Action: "smoke.run", StartsJobs: true,
		Description: "Run the smoke test against a container, and show the end of its log.",
	}
	return gate.NewTool(info, func(_ context.Context, call *gate.Call, in args) (gate.Plan, error) {
		start := func(ctx context.Context, stdout, _ io.Writer) (func() (int, error), error) {
			return func() (exitCode int, err error) {
				call.Progress("testing " + in.Container)
				test, err := env.Executor.Run(ctx, slices.Concat(command, []string{in.Container})...)
				if err != nil {
					return test.ExitCode, err
				}
				call.Progress("reading its log")
				logs, err := env.Gate.Call(ctx, "get_logs", map[string]any{"container": in.Container, "tail": in.Lines})
				fmt.Fprintf(stdout, "%sexit code %d\n%s", test.Combined, test.ExitCode, logs.Text)
				return test.ExitCode, err
			}, nil
		}
		return gate.Plan{
			Requests: []policy.Request{{Action: info.Action, Target: in.Container}},
			Job:      &gate.Job{Start: start, Render: func(out gate.JobOutput) gate.Result { return gate.Result{Text: out.Combined} }},
		}, nil
	})
}
