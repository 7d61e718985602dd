package gate

import (
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/masking"
)

// followInterval is how often the output of a job makes the gate look for new secrets.
const followInterval = 100 * time.Millisecond

// learnSecrets brings the masker up to date with the workspace's blocked files,
// unless that was done within maxAge.
func (c *Call) learnSecrets(maxAge time.Duration) { c.gate.learner.Update(c.rules, maxAge) }

// learnThroughMounts also covers the files that are blocked only in the plan's containers.
func (c *Call) learnThroughMounts() {
	for _, req := range c.plan.Requests {
		c.gate.learner.AddContainer(c.rules, req.Target, req.Mounts)
	}
}

// replyMasker is [Call.Masker] for text that may repeat what the caller sent.
func (c *Call) replyMasker() *masking.Masker {
	if masker := c.jobMasker.Load(); masker != nil {
		return masker
	}
	if c.args == nil { // the reply can only be about the arguments
		return c.hidingHostPaths(c.gate.opts.Masker)
	}
	echoed := c.tool.spec.Strings(c.args)
	for _, req := range c.plan.Requests { // a program repeats its words without their quotes
		echoed = append(append(echoed, req.Command...), unquoter.Replace(req.Script), req.Path)
	}
	return c.Masker().WithLearned(echoed...)
}

var unquoter = strings.NewReplacer(`'`, "", `"`, "", `\`, "")
