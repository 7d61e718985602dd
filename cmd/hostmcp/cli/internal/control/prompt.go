package control

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/termsafe"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	pollInterval = 200 * time.Millisecond
	// drainPause is long enough to read what has been typed ahead.
	drainPause = 50 * time.Millisecond
	// withdrawnPause swallows an answer that was being typed as its question went away.
	withdrawnPause = 2 * time.Second
)

// Source is a [Desk] or a [Directory].
type Source interface {
	Pending(ctx context.Context) ([]Asked, error)
	Answer(ctx context.Context, id string, answer gate.Answer) error
	Always(ctx context.Context, id string) (Change, error)
	Accept(ctx context.Context, id, by string) error
}

// Prompt puts questions to a person as they come.
type Prompt struct {
	Source Source
	// Lines are what the person types. What arrives while no question is shown is ignored.
	Lines <-chan string
	Out   io.Writer
	// By names the person, for the record.
	By string
}

// Run prompts until ctx ends or Lines is closed.
func (p Prompt) Run(ctx context.Context) {
	var warned string
	for p.ignoreInput(ctx, pollInterval) {
		questions, err := p.Source.Pending(ctx)
		if err != nil && ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			fmt.Fprintln(p.Out, "warning:", termsafe.Line(warned))
		}
		if len(questions) > 0 && !p.ask(ctx, questions[0]) {
			return
		}
	}
}

// ignoreInput reports whether there may be more input.
func (p Prompt) ignoreInput(ctx context.Context, duration time.Duration) bool {
	over := time.After(duration)
	for {
		select {
		case _, more := <-p.Lines:
			if !more {
				return false
			}
		case <-ctx.Done():
			return false
		case <-over:
			return true
		}
	}
}

// ask reports whether there may be more input.
func (p Prompt) ask(ctx context.Context, q Asked) bool {
	choices := "Approve? [y]es once, [n]o and any reason, or a time such as 15m: "
	rule, err := p.Source.Always(ctx, q.ID)
	if err != nil {
		rule.Problem = err.Error()
	}
	if rule.Problem == "" {
		choices = strings.Replace(choices, "[n]o", "[a]lways, [n]o", 1)
	}
	if !p.ignoreInput(ctx, drainPause) { // a slow server leaves time to type, and that was not meant for this question
		return false
	}
	fmt.Fprint(p.Out, "\n", Describe(q), choices)
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
			questions, err := p.Source.Pending(ctx)
			if err == nil && !slices.ContainsFunc(questions, func(open Asked) bool { return open.ID == q.ID }) {
				fmt.Fprintln(p.Out, "\nIt was answered elsewhere, or withdrawn.")
				return p.ignoreInput(ctx, withdrawnPause)
			}
		case line, more := <-p.Lines:
			if !more {
				return false
			}
			answer, understood := parseAnswer(line)
			switch {
			case understood:
				if err := checkAnswer(answer); err != nil {
					fmt.Fprintln(p.Out, err)
					break
				}
				p.send(ctx, q.ID, answer)
				return true
			case meansAlways(line) && rule.Problem == "":
				fmt.Fprint(p.Out, rule.Text)
				p.report(p.Source.Accept(ctx, rule.ID, p.By), "Approved, and the rule is added.")
				return true
			case meansAlways(line):
				fmt.Fprintln(p.Out, "Always is not offered:", termsafe.Line(rule.Problem))
			}
			fmt.Fprint(p.Out, choices)
		}
	}
}

func (p Prompt) send(ctx context.Context, id string, answer gate.Answer) {
	answer.By = p.By
	outcome := "Denied."
	if answer.Granted {
		outcome = "Approved."
	}
	p.report(p.Source.Answer(ctx, id, answer), outcome)
}

func (p Prompt) report(err error, outcome string) {
	if err != nil {
		outcome = "Error: " + termsafe.Line(err.Error())
	}
	fmt.Fprintln(p.Out, outcome)
}

func meansAlways(line string) bool {
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "a" || line == "always"
}

// parseAnswer takes words after a no as its reason. A yes must stand alone,
// because words after it could be a condition that nothing would enforce.
func parseAnswer(line string) (answer gate.Answer, understood bool) {
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	if word = strings.TrimRight(strings.ToLower(word), ",:."); word == "n" || word == "no" {
		return gate.Answer{Reason: strings.TrimSpace(reason)}, true
	}
	if line = strings.ToLower(strings.TrimSpace(line)); line == "y" || line == "yes" {
		return gate.Answer{Granted: true}, true
	}
	if duration, err := time.ParseDuration(line); err == nil && duration > 0 {
		return gate.Answer{Granted: true, For: duration}, true
	}
	return gate.Answer{}, false
}
