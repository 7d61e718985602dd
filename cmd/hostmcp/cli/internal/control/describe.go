package control

import (
	"fmt"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// maxArgumentsBesidePreview leaves out a file's content, which the preview shows better.
const maxArgumentsBesidePreview = 1024

// Asked is a question, and the project whose server asks it.
type Asked struct {
	gate.Question
	Project string `json:"project,omitempty"`
}

func askedBy(project string, questions []gate.Question) (all []Asked) {
	for _, q := range questions {
		all = append(all, Asked{q, project})
	}
	return all
}

// Describe returns a question as a person should read it. Every line of the
// caller's text is escaped and marked, so that none can pass for our own.
func Describe(q Asked) string {
	var out strings.Builder
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "  %-10s %s\n", label, termsafe.Line(text))
		}
	}
	block := func(label, text string) {
		if text == "" {
			return
		}
		fmt.Fprintf(&out, "  %s\n", label)
		for line := range strings.Lines(termsafe.Text(text)) {
			fmt.Fprintf(&out, "    | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	fmt.Fprintf(&out, "Approval %s, open for %s\n", termsafe.Line(q.ID), time.Until(q.Expires).Round(time.Second))
	caller := q.Caller
	if q.Client != "" {
		caller += fmt.Sprintf(" (calls itself %.60q)", q.Client)
	}
	row("project", q.Project)
	row("caller", caller)
	row("tool", q.Tool)
	block("preview", q.Preview)
	if args := string(q.Arguments); args != "{}" && (q.Preview == "" || len(args) <= maxArgumentsBesidePreview) {
		row("arguments", args)
	}
	// The requests come last, where a long preview cannot scroll them away.
	for _, req := range q.Requests {
		row("action", string(req.Action)+modes(req))
		row("target", req.Target)
		row("instance", req.Instance)
		row("command", termsafe.Argv(req.Command))
		block("script", req.Script)
		row("path", req.Path)
		row("directory", req.Dir)
		row("sets", strings.Join(req.Env, " "))
		row("with", strings.Join(req.Extras, ", "))
	}
	row("rule", q.Rule.String())
	row("reason", q.Reason)
	return out.String()
}

func modes(req policy.Request) (text string) {
	if req.Dangerous {
		text += ", in dangerous mode"
	}
	if req.Interactive {
		text += ", interactive: the caller can then type anything into it"
	}
	return text
}
