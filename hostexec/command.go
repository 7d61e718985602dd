package hostexec

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/hostmcp/hostmcp/internal/command/guard"
	"github.com/hostmcp/hostmcp/internal/command/hostreply"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

type commandArgs struct {
	Command     string `json:"command" arg:"min=1" jsonschema:"One command. Quotes work; pipes, redirects, globs and variables do not."`
	Dangerously bool   `json:"dangerously,omitempty" jsonschema:"Also allow the commands listed for dangerous mode."`
	gate.JobArgs
}

func (e *Executor) commandTool() gate.Tool {
	info := gate.ToolInfo{
		Name: "exec_host_command", Action: policy.HostExec, StartsJobs: true, Destructive: true,
		Description: "Run a whitelisted command on the host, outside your sandbox, in the workspace directory. A refusal lists what is allowed.",
	}
	// The profile shares this action, and would otherwise keep the tool listed.
	if rules := e.gate.Policy().Config(); rules.Profile.Enabled && !rules.HostCommands.Enabled {
		info.DisabledBy = "host_access.host_commands.enabled"
	}
	return gate.NewTool(info, func(ctx context.Context, call *gate.Call, in commandArgs) (gate.Plan, error) {
		argv, err := shell.Split(in.Command)
		if err != nil {
			return gate.Plan{}, gate.Refuse(err.Error(), "Host commands run without a shell: send one plain command per call.")
		}
		plan, err := e.planCommand(ctx, call, argv, in.Dangerously)
		if err != nil {
			return plan, err
		}
		plan.Job.JobArgs, plan.Job.Render = in.JobArgs, renderCommand(in.Command, in.Dangerously)
		return plan, nil
	})
}

func (e *Executor) planCommand(ctx context.Context, call *gate.Call, argv []string, dangerous bool) (gate.Plan, error) {
	plan, err := e.reviewCommand(ctx, call, policy.Request{Action: policy.HostExec, Target: policy.HostTarget, Command: argv, Dangerous: dangerous})
	if err != nil {
		return gate.Plan{}, err
	}
	// Quoting changes how a secret is spelled, so each word is masked first.
	shown := make([]string, len(argv))
	for i, word := range argv {
		shown[i] = call.Masker().WithLearned(word).String(word)
	}
	plan.Job, plan.Timeout = e.Job(guard.Argv(argv)...), e.config.Timeout
	plan.Job.Render = renderCommand(shell.Join(shown), dangerous)
	e.confineUnlessExcepted(plan.Job, call, argv)
	return plan, nil
}

func renderCommand(command string, dangerous bool) func(gate.JobOutput) gate.Result {
	prefix := ""
	if dangerous {
		prefix = "⚠️ [DANGEROUS MODE] "
	}
	return func(out gate.JobOutput) gate.Result {
		return gate.Result{Text: fmt.Sprintf("%sCommand: %s\n%s\n\nOutput:\n%s", prefix, command, hostreply.Status(out), hostreply.Body(out))}
	}
}

// reviewCommand checks the command and the real paths of its arguments, and starts its plan.
func (e *Executor) reviewCommand(ctx context.Context, call *gate.Call, req policy.Request) (gate.Plan, error) {
	req.Dir = e.workspace
	decision, err := call.Decide(req)
	if err != nil {
		return gate.Plan{}, err
	}
	entry, _ := e.entry(req.Target)
	command := guard.Command{Call: call, Request: req, Decision: decision, Executable: entry.Executable, Workspace: filepath.ToSlash(e.realWorkspace)}
	review, err := command.Review(ctx, resolver{e})
	if err != nil {
		return gate.Plan{}, err
	}
	return review.AddTo(gate.Plan{Requests: []policy.Request{req}, Plain: true, Output: masking.Exec}), nil
}
