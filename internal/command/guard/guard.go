// Package guard judges the files that a command's words really lead to, in a
// container, on the host and over SSH alike.
//
// The policy sees only words. The guard asks a back end's [Resolver] where they
// lead, through globs, symlinks and whole directories, and has the policy judge
// each of those places. A back end supplies the facts and decides nothing.
package guard

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxShownLinks bounds the symlinks that are listed for a human.
const maxShownLinks = 50

// Command is a command that the policy has not denied.
type Command struct {
	Call *gate.Call
	// Request is what was judged, and Decision its answer.
	Request  policy.Request
	Decision policy.Decision

	// Executable is the program that runs, if the request names it otherwise.
	Executable string
	// Workspace is set on the host, to the real directory that the agent can
	// write. A path in it that the user wrote out may not lead out of it.
	Workspace string
	// Protect, if set, is also shown each place that a word leads to, for what
	// only this back end protects.
	Protect func(use policy.PathUse, place Place) error
}

// NeedsCheck reports whether any word may name a file.
func (c Command) NeedsCheck() bool {
	n, err := c.needs()
	return err != nil || len(n.paths)+len(n.flagLike)+len(n.git) > 0
}

// MayAsk reports whether a human may have to approve the command, and so must
// be shown what [Command.Review] finds.
func (c Command) MayAsk() bool {
	for _, rule := range c.Call.Policy().Config().Rules {
		if rule.Effect == policy.Ask && len(rule.Paths) > 0 {
			return true
		}
	}
	return c.Decision.Effect == policy.Ask
}

// Review is what a check found that a human must know before approving.
type Review struct {
	// asks holds a request for each further rule that asks about a place.
	asks []policy.Request
	// links holds a line for each word that is a symlink, or passes through one.
	links []string
}

// AddTo returns plan with the review in it. A grant then ends when any of the symlinks changes.
func (r *Review) AddTo(plan gate.Plan) gate.Plan {
	if r == nil {
		return plan
	}
	plan.Requests = append(plan.Requests, r.asks...)
	plan.Plain = plan.Plain && len(r.links) == 0
	if len(r.links) > 0 && plan.Preview != "" {
		plan.Preview = strings.TrimSuffix(plan.Preview, "\n") + "\n"
	}
	plan.Preview += strings.Join(r.links[:min(len(r.links), maxShownLinks)], "")
	if more := len(r.links) - maxShownLinks; more > 0 {
		plan.Preview += fmt.Sprintf("%d more of its words are symlinks.\n", more)
		plan.Binding += strings.Join(r.links, "")
	}
	return plan
}

// Review checks the command while its plan is prepared. A place that needs a
// human's approval is no error: it goes into the plan.
func (c Command) Review(ctx context.Context, files Resolver) (*Review, error) {
	asked := map[policy.Source]bool{c.Decision.Rule: c.Decision.Effect == policy.Ask}
	var asks []policy.Request
	check, err := c.run(ctx, files, func(req policy.Request) error {
		decision, err := c.Call.Decide(req)
		if decision.Effect == policy.Ask && !asked[decision.Rule] {
			asked[decision.Rule], asks = true, append(asks, req)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.Decision.Effect != policy.Ask && asks == nil {
		return nil, nil
	}
	return &Review{asks: asks, links: check.links}, nil
}

// Enforce checks the command just before it starts. If a human approved it,
// shown is the review that they saw.
func (c Command) Enforce(ctx context.Context, files Resolver, shown *Review) (*Check, error) {
	check, err := c.run(ctx, files, c.Call.Check)
	if err != nil {
		return nil, err
	}
	if shown != nil && strings.Join(shown.links, "") != strings.Join(check.links, "") {
		return nil, errChanged()
	}
	check.approved = shown != nil
	return check, nil
}

func errChanged() error {
	return gate.Refuse("a symlink among the command's words changed after it was approved", "Repeat the call, and the human will be asked again.")
}

func (c Command) run(ctx context.Context, files Resolver, judge func(policy.Request) error) (*Check, error) {
	n, err := c.needs()
	if err != nil {
		return nil, err
	}
	check := &Check{Command: c, files: files, judgeRequest: judge, needs: n, passed: map[string]bool{}, reached: map[string]bool{}}
	if err := check.all(ctx); err != nil {
		return nil, explain(err)
	}
	return check, nil
}

// explain turns a resolver's doubt into a refusal with its remedy.
func explain(err error) error {
	switch {
	case errors.Is(err, gate.ErrDenied):
		return err
	case errors.Is(err, ErrUnforeseeable):
		return gate.Refuse(err.Error(), "Name the file by its own path, or make the directory in an earlier call.")
	case errors.Is(err, ErrTooMany):
		return gate.Refuse(err.Error(), "Name a smaller directory, or a narrower pattern.")
	}
	return fmt.Errorf("cannot check the command's paths against the blocked paths: %w", err)
}

// within reports whether name is dir or lies below it, going by the text alone.
func within(dir, name string) bool {
	return dir != "" && strings.HasPrefix(path.Clean(name)+"/", strings.TrimSuffix(dir, "/")+"/")
}
