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
	// withdrawnPause swallows an answer that was being typed as its question went away.
	withdrawnPause = 2 * time.Second
)

// Source is a [Desk] or a [Directory].
type Source interface {
	Pending(ctx context.Context) ([]gate.Question, error)
	Answer(ctx context.Context, id string, answer gate.Answer) error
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
func (p Prompt) ask(ctx context.Context, q gate.Question) bool {
	const choices = "Approve? [y]es once, [n]o, or a time such as 15m: "
	fmt.Fprint(p.Out, "\n", Describe(q), choices)
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
			questions, err := p.Source.Pending(ctx)
			if err == nil && !slices.ContainsFunc(questions, func(open gate.Question) bool { return open.ID == q.ID }) {
				fmt.Fprintln(p.Out, "\nIt was answered elsewhere, or withdrawn.")
				return p.ignoreInput(ctx, withdrawnPause)
			}
		case line, more := <-p.Lines:
			if !more {
				return false
			}
			if answer, understood := parseAnswer(line); understood {
				p.send(ctx, q.ID, answer)
				return true
			}
			fmt.Fprint(p.Out, choices)
		}
	}
}

func (p Prompt) send(ctx context.Context, id string, answer gate.Answer) {
	answer.By = p.By
	switch err := p.Source.Answer(ctx, id, answer); {
	case err != nil:
		fmt.Fprintln(p.Out, "Not delivered:", termsafe.Line(err.Error()))
	case answer.Granted:
		fmt.Fprintln(p.Out, "Approved.")
	default:
		fmt.Fprintln(p.Out, "Denied.")
	}
}

func parseAnswer(line string) (answer gate.Answer, understood bool) {
	switch line = strings.ToLower(strings.TrimSpace(line)); line {
	case "y", "yes":
		return gate.Answer{Granted: true}, true
	case "n", "no":
		return gate.Answer{}, true
	}
	if duration, err := time.ParseDuration(line); err == nil && duration > 0 {
		return gate.Answer{Granted: true, For: duration}, true
	}
	return gate.Answer{}, false
}
