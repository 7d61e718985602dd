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

// target is a container that the caller may see, as it was a moment ago.
type target struct {
	*runtime.Container
	call   *gate.Call
	survey *mounts.Survey
	// request is what the call asks of the container, and decision is the policy's answer.
	request  policy.Request
	decision policy.Decision
}

// resolve finds the container that ref names, and judges the request for it. If no
// container has that name or ID, ref may be a Compose service. The
// container's own facts are filled in; a relative Dir starts at its working
// directory. A container that the caller may not see is treated in every way as
// one that does not exist, so the answer depends only on ref.
func (b *Backend) resolve(ctx context.Context, call *gate.Call, ref string, request policy.Request) (*target, error) {
	t, unknown, err := b.resolveExact(ctx, call, ref, request)
	if !unknown {
		return t, err
	}
	replica, advice := b.findService(ctx, call, ref)
	if replica == "" {
		return nil, withAdvice(err, advice)
	}
	t, _, err = b.resolveExact(ctx, call, replica, request)
	return t, err
}

// resolveExact is resolve for a name or ID. unknown says that the error is the
// one for a container that is missing or hidden.
func (b *Backend) resolveExact(ctx context.Context, call *gate.Call, ref string, request policy.Request) (_ *target, unknown bool, _ error) {
	t, facts, err := b.lookUp(ctx, call, ref)
	if err == nil {
		var workDirErr error
		err = t.decide(request, facts)
		if finder, lazy := t.Runtime.(runtime.WorkDirFinder); lazy && t.needsWorkDir() {
			workDirErr = t.findWorkDir(ctx, finder)
			err = t.decide(request, facts)
		}
		if err == nil {
			if workDirErr != nil {
				return nil, false, workDirErr
			}
			if err := b.verifyMounts(ctx, t); err != nil {
				return nil, false, err
			}
			if err := b.blockSecretVolumes(ctx, t); err != nil {
				return nil, false, err
			}
			b.learnSecretFiles(ctx, t)
			b.learnDeclaredSecrets(ctx, t)
			return t, false, nil
		}
		// A refusal names the container, which a rule may keep out of the list.
		if _, unlisted := call.Decide(facts); ref == t.Ref() || unlisted == nil {
			return nil, unlisted != nil, err
		}
		err = noContainer(ref)
	}
	unknown = errors.Is(err, errNoContainer)
	if unknown || errors.Is(err, ErrUnavailable) && forbiddenByName(call.Policy(), ref) {
		request.Target = ref
		if _, refused := call.Decide(request); refused != nil {
			return nil, unknown, refused
		}
	}
	return nil, unknown, err
}

// decide fills in the container's facts, and judges the request.
func (t *target) decide(request, facts policy.Request) (err error) {
	t.request = request
	t.request.Target, t.request.Mounts, t.request.Project = facts.Target, facts.Mounts, facts.Project
	t.request.Instance, t.request.Dir, t.request.SecretPaths = t.Instance, t.WorkDir, facts.SecretPaths
	if request.Dir != "" {
		t.request.Dir = t.abs(request.Dir)
	}
	t.decision, err = t.call.Decide(t.request)
	return err
}

// needsWorkDir reports whether t's request must be judged again, from where a relative path will
// really start. To find that runs a command, which a refusal that holds in any directory must not do.
func (t *target) needsWorkDir() bool {
	req, rules := t.request, t.call.Policy()
	_, off := rules.Disabled(req.Action)
	switch {
	case t.WorkDir != "" || !reachesFiles(req.Action):
		return false
	case t.decision.Effect != policy.Deny:
		return true
	case off || strings.HasPrefix(t.decision.Rule.Key, "security.protected_containers"):
		return false
	case req.Action != policy.ContainerExec:
		return !strings.HasPrefix(req.Path, "/")
	}
	return req.Script != "" || t.decision.Blocked != nil || slices.ContainsFunc(rules.Config().Rules, func(r policy.Rule) bool { return len(r.Paths) > 0 })
}

func (t *target) findWorkDir(ctx context.Context, finder runtime.WorkDirFinder) error {
	dir, err := finder.FindWorkDir(ctx, t.Container)
	found := *t.Container
	found.WorkDir, t.Container = cmp.Or(dir, "/"), &found
	return err
}

func reachesFiles(action policy.Action) bool {
	return slices.Contains([]policy.Action{policy.ContainerExec, policy.FileRead, policy.FileList, policy.FileWrite, policy.FileDelete}, action)
}

// resolveFile is resolve for an action on a path, which is judged as written.
func (b *Backend) resolveFile(ctx context.Context, call *gate.Call, ref string, action policy.Action, path string) (*target, error) {
	if err := containerfs.CheckPath(path); err != nil {
		return nil, invalid(err)
	}
	return b.resolve(ctx, call, ref, policy.Request{Action: action, Path: path})
}

// lookUp inspects a visible container, and teaches the masker its secrets.
func (b *Backend) lookUp(ctx context.Context, call *gate.Call, ref string) (*target, policy.Request, error) {
	c, err := b.inspect(ctx, call.Policy(), ref)
	if errors.Is(err, runtime.ErrInvalidName) {
		err = gate.Refuse(err.Error(), "")
	} else if errors.Is(err, runtime.ErrNotFound) {
		err = noContainer(ref)
	}
	if err != nil {
		return nil, policy.Request{}, err
	}
	survey := b.survey(call.Policy(), c.Binds, c.Labels)
	facts := listRequest(c.Name, c.Labels, survey)
	if !call.Policy().Visible(facts) {
		return nil, policy.Request{}, noContainer(ref)
	}
	call.Masker().AddEnv(c.Env)
	facts.Mounts, facts.SecretPaths = policyMounts(survey.Sources...), secretPaths(c)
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

// listRequest returns the request to list a container, which holds all that policy
// needs to decide whether it is visible.
func listRequest(name string, labels map[string]string, survey *mounts.Survey) policy.Request {
	certain := slices.DeleteFunc(slices.Clone(survey.Sources), func(s mounts.Source) bool { return s.Labelled })
	return policy.Request{Action: policy.ContainerList, Target: name, Project: labels[projectLabel], Mounts: policyMounts(certain...)}
}

// plan returns the start of a plan for t's request. A grant made for it does not
// apply to another container of the same name.
func (t *target) plan() gate.Plan {
	return gate.Plan{Requests: []policy.Request{t.request}, Binding: t.Key()}
}

// abs places a path that may be relative to the container's working directory.
func (t *target) abs(path string) string { return containerfs.Abs(t.WorkDir, path) }
