package policy

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// ruleKind says which part of the configuration a compiled rule came from.
type ruleKind int

const (
	writtenRule   ruleKind = iota // security.rules
	switchRule                    // a permission, mode or feature that is on
	containerRule                 // allowed_containers and protected_containers
	listRule                      // a whitelist, deny list, profile entry or log list
	dangerousRule                 // a dangerous-mode list
	anyArgsRule                   // a profile entry with "arguments: any"
)

// compiledRule is the one form that every key takes. An empty field matches all.
type compiledRule struct {
	effect Effect
	kind   ruleKind
	source Source
	reason string
	order  int // its place in its index

	actions, targets, clients []glob.Name
	commands                  []commandPattern
	paths                     []*pathGlob
	exact                     *exactFields // nil unless the rule is exact
}

// applies reports whether r is about this caller, action and target.
func (r *compiledRule) applies(caller string, action Action, target string) bool {
	onTarget := r.restrictsOn
	if r.effect == Allow {
		onTarget = r.allowsOn
	}
	return onTarget(action, target) && matchesName(r.actions, string(action)) && matchesName(r.clients, caller)
}

// matchesPath reports whether r names the canonical path. A rule that
// restricts a directory restricts all that is below it.
func (r *compiledRule) matchesPath(name string) bool {
	return name != "" && slices.ContainsFunc(r.paths, func(g *pathGlob) bool {
		if r.effect == Allow {
			return g.match(name)
		}
		return g.covers(name)
	})
}

// RuleInfo describes one of the rules that a configuration compiles to.
type RuleInfo struct {
	// Effect is what the rule gives to a request that it matches.
	Effect Effect `json:"effect"`
	// Source is where it was written.
	Source Source `json:"source"`
	// Text says what it matches, such as "action=container.exec target=api command=npm test".
	Text string `json:"text"`
}

// String returns the effect, the text and the source on one line.
func (r RuleInfo) String() string {
	if r.Source == (Source{}) {
		return r.Effect.String() + " " + r.Text + " (built in)"
	}
	return r.Effect.String() + " " + r.Text + " at " + r.Source.String()
}

func (r *compiledRule) info() RuleInfo {
	var parts []string
	for _, field := range []ruleField{
		{"action", asStrings(r.actions)}, {"target", asStrings(r.targets)}, {"client", asStrings(r.clients)},
		{"path", r.pathTexts()}, {"command", r.commandTexts()},
	} {
		if len(field.entries) > 0 {
			parts = append(parts, field.name+"="+strings.Join(field.entries, ", "))
		}
	}
	if r.exact != nil {
		parts = append(parts, "(exact)")
	}
	if parts == nil {
		parts = []string{"everything"}
	}
	return RuleInfo{Effect: r.effect, Source: r.source, Text: strings.Join(parts, " ")}
}

func (r *compiledRule) pathTexts() (texts []string) {
	if r.exact != nil {
		return r.exact.paths
	}
	for _, g := range r.paths {
		texts = append(texts, g.text)
	}
	return texts
}

func (r *compiledRule) commandTexts() (texts []string) {
	if r.exact != nil {
		return r.exact.commands
	}
	for _, p := range r.commands {
		texts = append(texts, p.String())
	}
	return texts
}

// ruleField is a field of a rule, under its name in the file.
type ruleField struct {
	name    string
	entries []string
}

const emptyFieldProblem = "the field is empty: give it a value, or remove it to match everything"

func (r Rule) fields() []ruleField {
	return []ruleField{
		{"action", asStrings(r.Actions)}, {"target", r.Targets}, {"client", r.Callers},
		{"path", r.Paths}, {"command", r.Commands},
	}
}

// asStrings converts a list, and keeps nil apart from empty.
func asStrings[S ~string](list []S) []string {
	if list == nil {
		return nil
	}
	texts := make([]string, len(list))
	for i, entry := range list {
		texts[i] = string(entry)
	}
	return texts
}
