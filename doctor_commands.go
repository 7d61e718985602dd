package hostmcp

import (
	"context"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/policy"
)

// checkCommands warns of the allowed commands through which the agent's code can
// read a blocked file, because nothing confines a command in a container.
func (d doctor) checkCommands(ctx context.Context, backend *dockerx.Backend, rules *policy.Evaluator) {
	problems, err := backend.CheckCommands(ctx, rules)
	for _, problem := range problems {
		d.warn("commands", problem.Container+": "+problem.Cause, problem.Remedy)
	}
	if err != nil {
		d.warn("commands", "not all were checked: "+err.Error(), "Run `hostmcp doctor` again.")
	} else if len(problems) == 0 {
		d.okf("commands", "found none that can run workspace code in a container that mounts a blocked file")
	}
}
