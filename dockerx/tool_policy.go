package dockerx

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
	"github.com/hostmcp/hostmcp/internal/text/fullname"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

type optionalContainer struct {
	Container string `json:"container,omitempty" jsonschema:"Container name or ID; omit for all"`
	hiddenSizeArg
}

// policyPlan is the plan of a tool that only describes the policy.
func policyPlan(result gate.Result, maxBytes int) gate.Plan {
	return gate.Plan{
		OwnState: true, MaxBytes: maxBytes, More: "Pass a larger max_bytes.",
		Run: func(context.Context) (gate.Result, error) { return result, nil },
	}
}

// subject returns what policy knows about the container that ref names. Rules
// can be asked about for a name that is allowed, even if nothing has it yet.
func (b *Backend) subject(ctx context.Context, call *gate.Call, ref string) (policy.Request, error) {
	rules := call.Policy()
	_, facts, err := b.lookUp(ctx, call, ref)
	if err == nil {
		if _, unlisted := call.Decide(facts); facts.Target == ref || unlisted == nil {
			return facts, nil
		}
		err = errNoContainer
	}
	missing, down := errors.Is(err, errNoContainer), errors.Is(err, ErrUnavailable)
	if missing {
		if replica, _ := b.findService(ctx, call, ref); replica != "" {
			_, facts, err := b.lookUp(ctx, call, replica)
			return facts, err
		}
	}
	switch byName := (policy.Request{Target: ref}); {
	case (missing || down) && rules.Visible(byName):
		return byName, nil
	case missing, down && forbiddenByName(rules, ref):
		err = gate.Refuse("access denied to container: "+ref, "The user can add it to security.allowed_containers.")
	}
	return policy.Request{}, err
}

type allowedCommands struct {
	Container           string              `json:"container,omitempty"`
	Allowed             []string            `json:"allowed_commands,omitzero"`
	Containers          map[string][]string `json:"containers,omitzero"`
	DangerousEnabled    bool                `json:"dangerous_mode_enabled,omitempty"`
	Dangerous           []string            `json:"dangerous_commands,omitzero"`
	DangerousContainers map[string][]string `json:"dangerous_containers,omitzero"`
	Rules               []commandRule       `json:"rules,omitempty"`
	Note                string              `json:"note"`
}

// A commandRule is an entry of security.rules that bears on commands in containers.
type commandRule struct {
	Effect     string   `json:"effect"`
	Containers []string `json:"containers"`
	Commands   []string `json:"commands"`
	Paths      []string `json:"paths,omitempty"`
	Reason     string   `json:"reason,omitempty"`
	Exact      bool     `json:"exact,omitempty"`
}

// commandRules returns the rules that judge this caller's commands in one
// container, or with "" in any. Those that win come first.
func commandRules(call *gate.Call, container string) (shown []commandRule) {
	config := call.Policy().Config()
	rules := slices.Clone(config.Rules)
	if len(config.ProtectedContainers) > 0 {
		rules = append(rules, policy.Rule{Effect: policy.Deny, Targets: config.ProtectedContainers, Reason: "the container is protected"})
	}
	slices.SortStableFunc(rules, func(a, b policy.Rule) int { return cmp.Compare(a.Effect, b.Effect) })
	for _, rule := range rules {
		// A rule that restricts reading a path also restricts the commands that name it.
		restrictsPaths := rule.Effect != policy.Allow && len(rule.Paths) > 0 && covers(rule.Actions, policy.FileRead)
		if (covers(rule.Actions, policy.ContainerExec) || restrictsPaths) &&
			covers(rule.Callers, cmp.Or(call.Caller().Name, policy.LocalCaller)) && (container == "" || holdsOn(rule, container)) {
			shown = append(shown, commandRule{rule.Effect.String(), listOrAll(rule.Targets), listOrAll(rule.Commands), rule.Paths, rule.Reason, rule.Exact})
		}
	}
	return shown
}

// holdsOn reports whether a rule's targets let it have its effect on a container.
func holdsOn(rule policy.Rule, container string) bool {
	targets, matches := listOrAll(rule.Targets), fullname.Restricts
	switch {
	case rule.Exact:
		return slices.Contains(rule.Targets, container)
	case rule.Effect == policy.Allow:
		matches = fullname.Allows
	}
	return slices.ContainsFunc(targets, func(pattern string) bool { return matches(glob.Name(pattern), container) })
}

// covers reports whether a rule's field matches name. An empty field matches every name.
func covers[S ~string](field []S, name S) bool {
	return len(field) == 0 || slices.ContainsFunc(field, func(pattern S) bool { return glob.Name(pattern).Match(string(name)) })
}

func listOrAll(field []string) []string {
	if len(field) == 0 {
		return []string{"*"}
	}
	return field
}

func (b *Backend) getAllowedCommands() gate.Tool {
	return gate.NewTool(gate.ToolInfo{
		Name: "get_allowed_commands", ReadOnly: true, Idempotent: true,
		Description: "List the commands that exec_command may run. Ask before guessing.",
	}, func(ctx context.Context, call *gate.Call, in optionalContainer) (gate.Plan, error) {
		config := call.Policy().Config()
		out := allowedCommands{DangerousEnabled: config.Dangerous.Enabled, Note: commandsNote(call.Policy(), "")}
		if in.Container == "" {
			out.Containers, out.Rules = mapOrEmpty(config.ExecWhitelist), commandRules(call, "")
			if out.DangerousEnabled {
				out.DangerousContainers = mapOrEmpty(config.Dangerous.Commands)
			}
			return policyPlan(gate.Result{Data: out}, in.limit(call)), nil
		}
		subject, err := b.subject(ctx, call, in.Container)
		if err != nil {
			return gate.Plan{}, err
		}
		whitelist, dangerous := call.Policy().Commands(subject.Target)
		out.Container, out.Allowed, out.Rules = subject.Target, listOrEmpty(whitelist), commandRules(call, subject.Target)
		out.Note = commandsNote(call.Policy(), subject.Target)
		if out.DangerousEnabled {
			out.Dangerous = listOrEmpty(dangerous)
		}
		return policyPlan(gate.Result{Data: out}, in.limit(call)), nil
	})
}

// commandsNote explains the lists for one container, or with "" for all.
func commandsNote(rules *policy.Evaluator, container string) string {
	if key, off := rules.Disabled(policy.ContainerExec); off {
		return "No command can run: " + key + " turns exec off."
	}
	config := rules.Config()
	note := "Commands run with no shell. A final * matches any further text."
	switch {
	case fullname.Runtime(container) != "": // neither setting holds there
	case config.Mode == policy.Permissive:
		note += " The mode is permissive, so unlisted commands run too."
	case config.Unlisted == policy.Ask:
		note += " An unlisted command waits for a human's approval."
	}
	if config.Dangerous.Enabled {
		note += " The dangerous programs take arguments of your choice, with dangerously=true."
	}
	if slices.ContainsFunc(config.AllowedContainers, func(pattern string) bool { return fullname.Runtime(pattern) != "" }) {
		note += " On a named engine or cluster, only the entries that start with its NAME/ allow a command."
	}
	if len(config.Rules) > 0 {
		note += " The rules apply as well, to listed commands too: deny refuses, and ask waits for a human's approval."
	}
	return note
}

type securityPolicy struct {
	Mode                policy.Mode         `json:"mode"`
	AllowedContainers   []string            `json:"allowed_containers"`
	WorkspaceContainers bool                `json:"workspace_containers,omitempty"`
	ProtectedContainers []string            `json:"protected_containers,omitempty"`
	Permissions         policy.Permissions  `json:"permissions"`
	ExecWhitelist       map[string][]string `json:"exec_whitelist"`
	Rules               []string            `json:"rules,omitempty"`
}

func getSecurityPolicy() gate.Tool {
	return gate.NewTool(gate.ToolInfo{
		Name: "get_security_policy", ReadOnly: true, Idempotent: true,
		Description: "Show the policy in force: mode, allowed containers, permissions, whitelist and rules.",
	}, func(_ context.Context, call *gate.Call, in hiddenSizeArg) (gate.Plan, error) {
		config := call.Policy().Config()
		out := securityPolicy{
			Mode: config.Mode, AllowedContainers: listOrEmpty(config.AllowedContainers),
			WorkspaceContainers: config.WorkspaceContainers, ProtectedContainers: config.ProtectedContainers,
			Permissions: config.Permissions, ExecWhitelist: mapOrEmpty(config.ExecWhitelist),
		}
		for _, rule := range call.Policy().Rules() {
			if strings.HasPrefix(rule.Source.Key, "security.rules") {
				out.Rules = append(out.Rules, rule.Effect.String()+" "+rule.Text)
			}
		}
		return policyPlan(gate.Result{Text: "Current Security Policy:\n", Data: out}, in.limit(call)), nil
	})
}

type blockedPaths struct {
	Container string        `json:"container,omitempty"`
	Own       []blockedPath `json:"blocked_paths,omitzero"`
	All       []blockedPath `json:"all_blocked_paths,omitzero"`
}

type blockedPath struct {
	Container string `json:"container"`
	Pattern   string `json:"pattern"`
	Reason    string `json:"reason"`
	Source    string `json:"source,omitempty"`
	Original  string `json:"original_path,omitempty"`
}

func (b *Backend) getBlockedPaths() gate.Tool {
	return gate.NewTool(gate.ToolInfo{
		Name: "get_blocked_paths", ReadOnly: true, Idempotent: true,
		Description: "List the path patterns that cannot be read or changed, and where each rule comes from.",
	}, func(ctx context.Context, call *gate.Call, in optionalContainer) (gate.Plan, error) {
		blocker := call.Policy().Blocker()
		if in.Container == "" {
			return policyPlan(gate.Result{Data: blockedPaths{All: showBlocked(blocker.Rules("", nil))}}, in.limit(call)), nil
		}
		subject, err := b.subject(ctx, call, in.Container)
		if err != nil {
			return gate.Plan{}, err
		}
		own := showBlocked(withSecretRules(blocker, subject))
		return policyPlan(gate.Result{Data: blockedPaths{Container: subject.Target, Own: own}}, in.limit(call)), nil
	})
}

// withSecretRules returns a container's rules, and one for each secret volume that they leave open.
func withSecretRules(blocker *policy.PathBlocker, subject policy.Request) []policy.BlockedPath {
	rules := blocker.Rules(subject.Target, subject.Mounts)
	for _, secret := range subject.SecretPaths {
		rule := blocker.Check(policy.Request{Action: policy.FileRead, Target: subject.Target, Path: secret, SecretPaths: []string{secret}})
		if rule != nil && rule.Reason == "secret_volume" {
			rules = append(rules, *rule)
		}
	}
	return rules
}

func showBlocked(rules []policy.BlockedPath) []blockedPath {
	shown := make([]blockedPath, len(rules))
	for i, rule := range rules {
		if rule.Source.File != "" {
			rule.Source.Key = ""
		}
		shown[i] = blockedPath{rule.Container, rule.Pattern, rule.Reason, rule.Source.String(), rule.Original}
	}
	return shown
}

// listOrEmpty and mapOrEmpty keep null out of results.
func listOrEmpty(list []string) []string {
	if list == nil {
		return []string{}
	}
	return list
}

func mapOrEmpty(lists map[string][]string) map[string][]string {
	if lists == nil {
		return map[string][]string{}
	}
	return lists
}
