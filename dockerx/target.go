package dockerx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/containerfs"
	"github.com/hostmcp/hostmcp/dockerx/internal/mounts"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// projectLabel is where Compose records a project's directory.
const projectLabel = "com.docker.compose.project.working_dir"

var errNoContainer = errors.New("no such container")

// containerArg is the argument that most tools start with.
type containerArg struct {
	Container string `json:"container" jsonschema:"Container name or ID"`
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

// target is a container that the caller may see, as it was a moment ago.
type target struct {
	*runtime.Container
	call   *gate.Call
	survey *mounts.Survey
	// need is what the call asks of the container, and decision is its answer.
	need     policy.Request
	decision policy.Decision
}

// resolve finds the container that ref names, and judges need for it. The
// container's own facts are filled in; a relative Dir starts at its working
// directory. A container that the caller may not see is treated in every way as
// one that does not exist, so the answer depends only on ref.
func (b *Backend) resolve(ctx context.Context, call *gate.Call, ref string, need policy.Request) (*target, error) {
	t, facts, err := b.lookUp(ctx, call, ref)
	if err == nil {
		t.need = need
		t.need.Target, t.need.Mounts, t.need.Project = facts.Target, facts.Mounts, facts.Project
		if t.need.Dir = t.WorkDir; need.Dir != "" {
			t.need.Dir = t.abs(need.Dir)
		}
		if t.decision, err = call.Decide(t.need); err == nil {
			if err := b.verifyMounts(ctx, t); err != nil {
				return nil, err
			}
			return t, nil
		}
		// A refusal names the container, which a rule may keep out of the list.
		if _, unlisted := call.Decide(facts); ref == t.Name || unlisted == nil {
			return nil, err
		}
		err = noContainer(ref)
	}
	if errors.Is(err, errNoContainer) || errors.Is(err, ErrUnavailable) && forbiddenByName(call.Policy(), ref) {
		need.Target = ref
		if _, refused := call.Decide(need); refused != nil {
			return nil, refused
		}
	}
	return nil, err
}

// lookUp inspects a visible container, and teaches the masker its secrets.
func (b *Backend) lookUp(ctx context.Context, call *gate.Call, ref string) (*target, policy.Request, error) {
	c, err := b.runtime.Inspect(ctx, ref)
	if errors.Is(err, runtime.ErrInvalidName) {
		err = gate.Refuse(err.Error(), "")
	} else if errors.Is(err, runtime.ErrNotFound) {
		err = noContainer(ref)
	}
	if err != nil {
		return nil, policy.Request{}, err
	}
	survey := b.survey(call.Policy(), c.Binds, c.Labels)
	facts := describe(c.Name, c.Labels, survey)
	if !call.Policy().Visible(facts) {
		return nil, policy.Request{}, noContainer(ref)
	}
	call.Masker().AddEnv(c.Env)
	facts.Mounts = policyMounts(survey.Sources...)
	return &target{Container: withGuard(c, survey), call: call, survey: survey}, facts, nil
}

func noContainer(ref string) error {
	return fmt.Errorf("%w: %s; list_containers shows the names", errNoContainer, ref)
}

// forbiddenByName reports whether ref is forbidden whatever the engine might say.
func forbiddenByName(rules *policy.Evaluator, ref string) bool {
	couldBeID := strings.Trim(ref, "0123456789abcdef") == ""
	return !couldBeID && !rules.Config().WorkspaceContainers && !rules.Visible(policy.Request{Target: ref})
}

// describe returns the request to list a container, which holds all that policy
// needs to decide whether it is visible.
func describe(name string, labels map[string]string, survey *mounts.Survey) policy.Request {
	certain := slices.DeleteFunc(slices.Clone(survey.Sources), func(s mounts.Source) bool { return s.Labelled })
	return policy.Request{Action: policy.ContainerList, Target: name, Project: labels[projectLabel], Mounts: policyMounts(certain...)}
}

// plan returns the start of a plan that needs t. A grant made for it does not
// pass to another container of the same name.
func (t *target) plan() gate.Plan {
	return gate.Plan{Requests: []policy.Request{t.need}, Binding: t.ID}
}

// abs places a path that may be relative to the container's working directory.
func (t *target) abs(path string) string { return containerfs.Abs(t.WorkDir, path) }

// pathJudge judges the places that a call turns out to reach.
type pathJudge struct {
	call *gate.Call
	need policy.Request
}

// judge returns a judge of t's need that knows where its mounts really are.
func (t *target) judge(ctx context.Context, files containerfs.FS) (pathJudge, error) {
	binds, err := files.Binds(ctx)
	j := pathJudge{t.call, t.need}
	for _, bind := range binds {
		for _, source := range t.survey.Sources {
			if source.Source == bind.Source && source.Target != bind.Target {
				source.Target = bind.Target
				j.need.Mounts = slices.Concat(j.need.Mounts, policyMounts(source))
			}
		}
	}
	return j, err
}

// check is a [containerfs.Judge].
func (j pathJudge) check(realPath string) error {
	j.need.Path = realPath
	return j.call.Check(j.need)
}

// as returns a judge of another action, with no command, in the same container.
func (j pathJudge) as(action policy.Action) pathJudge {
	j.need = policy.Request{Action: action, Target: j.need.Target, Project: j.need.Project, Mounts: j.need.Mounts, Dir: j.need.Dir}
	return j
}

// blocks reports whether a blocked path covers path. Other rules are not asked.
func (j pathJudge) blocks(path string) bool {
	j.need.Path = path
	return j.call.Policy().Blocker().Check(j.need) != nil
}

// useFiles calls use with t's file system and a judge for it. As with
// [containerfs.Pool.Use], it may be called more than once.
func (b *Backend) useFiles(ctx context.Context, t *target, use func(containerfs.FS, pathJudge) error) error {
	return b.files.Use(ctx, t.Container, func(files containerfs.FS) error {
		judge, err := t.judge(ctx, files)
		if err != nil {
			return err
		}
		return use(files, judge)
	})
}

func invalid(err error) error { return fmt.Errorf("%w: %w", gate.ErrInvalid, err) }
