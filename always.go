package hostmcp

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/config/configfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxRuleBytes keeps a rule short enough for a person to read.
const maxRuleBytes = 4096

// Always returns the [Edit] that lets q's caller make the same call without being asked
// again. It neither answers q nor changes anything. An error says why no rule can
// stand in for the approval; it may quote the caller, so escape it for display.
func (s *Server) Always(q gate.Question) (*Edit, error) {
	if s.watcher == nil {
		return nil, errors.New("this server's config is not a project's file, so it cannot be edited")
	}
	if s.opts.PolicyFor != nil && s.opts.PolicyFor(q.Caller) != nil {
		return nil, errors.New("this caller has a policy of its own, which is not in the config file")
	}
	var additions []addition
	for _, req := range q.Requests {
		add, _, err := ruleFor(s.gate.Policy(), s.gate.Masker(), req)
		if errors.Is(err, policy.ErrAllowed) {
			continue
		} else if err != nil {
			return nil, err
		}
		if !slices.Contains(additions, add) {
			additions = append(additions, add)
		}
	}
	switch {
	case !q.Plain:
		return nil, errors.New("a rule cannot bind what the preview shows, such as a file's content or where a symlink leads")
	case len(additions) == 0:
		return nil, policy.ErrAllowed
	}
	s.watcher.mu.Lock()
	inForce := s.watcher.inForce
	s.watcher.mu.Unlock()
	project, err := inForce.reopen()
	if err != nil {
		return nil, err
	}
	edit, err := project.edit(additions, q.Requests)
	if err != nil {
		return nil, err
	}
	edit.watcher = s.watcher
	return edit, nil
}

// ruleFor is [policy.Evaluator.RuleFor] for a rule that is to be written to the config.
func ruleFor(rules *policy.Evaluator, masker *masking.Masker, req policy.Request) (addition, policy.Rule, error) {
	rule, err := rules.RuleFor(req)
	if err != nil {
		return addition{}, rule, err
	}
	// Quoting changes how a secret is spelled, so the request's own words count too.
	for _, text := range slices.Concat(rule.Callers, rule.Targets, rule.Commands, rule.Paths, req.Command, []string{req.Script}) {
		if !utf8.ValidString(text) {
			return addition{}, rule, errors.New("the request is not valid UTF-8, as a config must be")
		}
		if masker.String(text) != text {
			return addition{}, rule, errors.New("the request seems to hold a secret, which a rule would put in the config file")
		}
	}
	entry := "{effect: allow, exact: true, " + requestFields(rule, "command") + "}"
	if len(entry) > maxRuleBytes {
		return addition{}, rule, fmt.Errorf("the rule would be longer than %d bytes: put the command in a script", maxRuleBytes)
	}
	return addition{"security.rules", entry}, rule, nil
}

// requestFields returns the YAML for what a rule from [policy.Evaluator.RuleFor] names.
func requestFields(rule policy.Rule, commandKey string) string {
	fields := []string{"action: " + configfile.Quote(string(rule.Actions[0]))}
	add := func(key string, values []string) {
		for _, value := range values {
			fields = append(fields, key+": "+configfile.Quote(value))
		}
	}
	add("target", rule.Targets)
	add(commandKey, rule.Commands)
	add("path", rule.Paths)
	add("client", rule.Callers)
	return strings.Join(fields, ", ")
}
