package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// exactFields are the literal fields of a rule with [Rule.Exact]. The compiled
// rule has no patterns, so it allows every part of a request that equals these.
type exactFields struct {
	targets, commands, paths []string
	// simple holds each simple command in commands, for the review.
	simple [][]shell.Word
}

// exactKey is a request in the form that exactFields hold.
type exactKey struct{ target, command, path string }

// matches reports whether k equals the fields. An absent field matches only an absent value.
func (f *exactFields) matches(k exactKey) bool {
	has := func(values []string, value string) bool {
		return slices.Contains(values, value) || len(values) == 0 && value == ""
	}
	return has(f.commands, k.command) && has(f.targets, k.target) && has(f.paths, k.path)
}

// exactText returns one spelling for shell text. A lone command of literal words
// is spelled as its argv is, so that one rule serves the tools with and without a shell.
func exactText(script *shell.Script) string {
	text := strings.TrimSuffix(script.Text, "\n")
	if argv, err := shell.Split(text); err == nil && len(script.Commands) == 1 && slices.Equal(script.Commands[0].Words, shell.Literals(argv)) {
		return shell.Join(argv)
	}
	return text
}

// exactKey returns the request's key, and computes it only once.
func (j *judgement) exactKey() exactKey {
	if j.key != nil {
		return *j.key
	}
	j.key = &exactKey{target: j.req.Target, command: shell.Join(j.req.Command)}
	if j.req.Script != "" {
		j.key.command = j.req.Script // text that does not parse is denied whatever the rules
		if script, err := shell.Parse(j.req.Script); err == nil {
			j.key.command = exactText(script)
		}
	}
	// Beside a built-in command, Path is only a file that the command was found to open.
	if t := j.traits(); t.takesPath || j.req.Path != "" && !t.takesCommand {
		j.key.path = canonical(j.requestPath())
	}
	return *j.key
}

// extras names what the request has beyond its key, which no exact rule allows.
func (r *Request) extras() []string {
	extras := slices.Clone(r.Extras)
	if r.Interactive {
		extras = append(extras, "what is typed into a terminal")
	}
	if len(r.Env) > 0 {
		extras = append(extras, "environment variables")
	}
	return extras
}

// isExactly reports whether the whole request is one that f names.
func (j *judgement) isExactly(f *exactFields, action Action) bool {
	return action == j.req.Action && len(j.req.extras()) == 0 && f.matches(j.exactKey())
}

// addToExactField is [compiler.addToField] for an exact rule.
func (c *compiler) addToExactField(r *compiledRule, at Source, field, entry string) {
	switch f := r.exact; field {
	case "target":
		r.targets, f.targets = append(r.targets, c.glob(at, glob.Escape(entry))...), append(f.targets, entry)
	case "path":
		if !isRooted(entry) {
			c.fail(at, "%q is not absolute: an exact rule names the full path", excerpt(entry))
		}
		f.paths = append(f.paths, canonical(entry))
	case "command":
		script, err := shell.Parse(entry)
		if !c.check(at, err) {
			return
		}
		if len(script.Unknown) > 0 {
			c.fail(at, "an exact rule cannot allow %s, whose effect is not known beforehand", script.Unknown[0])
		}
		f.commands = append(f.commands, exactText(script))
		for _, command := range script.Commands {
			f.simple = append(f.simple, command.Words)
		}
	default:
		c.addToField(r, at, field, entry)
	}
}

// reviewExact returns a warning about an exact rule, or "".
func (e *Evaluator) reviewExact(r *compiledRule) string {
	actions, plugin := r.possibleActions()
	f := r.exact
	if !plugin && !slices.ContainsFunc(actions, func(a Action) bool {
		t := a.traits()
		return t.takesCommand == (len(f.commands) > 0) && t.takesPath == (len(f.paths) > 0) && len(f.targets) > 0
	}) {
		return "this can never take effect: an exact rule names its target, and its action's command or path"
	}
	for _, words := range f.simple {
		// A star is plain text here, and must not be taken for a wildcard.
		var p commandPattern
		for _, word := range words {
			p = append(p, strings.ReplaceAll(word.Text, "*", "?"))
		}
		if len(p) == 0 {
			continue
		}
		if why := e.patternOverreach(r, p, slices.Contains(actions, HostExec)); why != "" {
			return fmt.Sprintf("%q %s", shell.Join(wordTexts(words)), why)
		}
	}
	return ""
}

// RuleFor returns the narrowest rule that allows req: an exact one, for its caller
// alone. It tries the rule, and fails with a reason fit to show to a person if req needs
// none or would still not be allowed, a test would fail, or the rule would get a warning.
func (e *Evaluator) RuleFor(req Request) (Rule, error) {
	j := judgement{e: e, req: req}
	before := j.decide()
	switch extras := req.extras(); {
	case before.Effect == Allow:
		return Rule{}, errors.New("the policy allows it already")
	case e.rules == nil || malformed(&j.req) != "":
		return Rule{}, errors.New(before.Reason)
	case len(extras) > 0:
		return Rule{}, fmt.Errorf("a rule cannot bind %s", strings.Join(extras, ", or "))
	}
	key := j.exactKey()
	rule := Rule{
		Effect: Allow, Exact: true, Actions: []Action{Action(glob.Escape(string(req.Action)))}, Callers: []string{glob.Escape(j.req.Caller)},
		Targets: fieldOf(key.target), Commands: fieldOf(key.command), Paths: fieldOf(key.path),
	}
	if err := e.try(rule, req); err != nil {
		return Rule{}, err
	}
	return rule, nil
}

// fieldOf returns the field of a rule that holds value, which is absent if value is empty.
func fieldOf(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// try adds an exact rule to a copy of e, and checks that it allows req and upsets nothing.
func (e *Evaluator) try(rule Rule, req Request) error {
	c := &compiler{cfg: &e.cfg}
	for _, r := range e.rules.all {
		copied := *r // an index numbers its rules
		c.rules = append(c.rules, &copied)
	}
	c.securityRule("", rule)
	if fault, failed := errors.AsType[*ConfigError](errors.Join(c.errs...)); failed {
		return errors.New(fault.Problem)
	}
	trial := *e
	trial.rules = newRuleIndex(c.rules)
	switch d := trial.Evaluate(req); {
	case d.Effect == Allow:
	case d.Rule.Line > 0:
		return fmt.Errorf("an allow rule would not take effect: %s; see %s", d.Reason, d.Rule)
	default:
		return fmt.Errorf("an allow rule would not take effect: %s", d.Reason)
	}
	added := c.rules[len(c.rules)-1]
	if warning := trial.reviewRule(added); warning != "" {
		return fmt.Errorf("the rule would get a warning: %s", warning)
	}
	if warnings := trial.reviewTargets(added); len(warnings) > 0 && onNamedRuntime(req.Action, req.Target) {
		return fmt.Errorf("the rule would get a warning: %s", warnings[0].Message)
	}
	for _, result := range trial.RunTests(e.cfg.Tests) {
		if result.Err != nil {
			return fmt.Errorf("the rule would fail a test that expects %s: %s", result.Test.Expect, cmp.Or(result.Source.String(), result.Test.String()))
		}
	}
	return nil
}
