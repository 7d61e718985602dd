package control

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// The kinds of [Change].
const (
	ConfigChange = "config" // an edit of the config that is not trusted yet
	ScriptChange = "script" // a staged script that is new, changed or deleted
	RuleChange   = "rule"   // the rule that "always" would add
)

// A Change is something that takes effect only once a person has read and accepted it.
type Change struct {
	// ID is a digest of the rest, so it stands for exactly what was shown.
	ID      string `json:"id"`
	Project string `json:"project"`
	Kind    string `json:"kind"`
	Title   string `json:"title"`
	// Text is what the person must read, escaped for a terminal. Each line of a
	// file or a diff begins with "  | ".
	Text string `json:"text"`
	// Problem, if set, says why the change cannot be accepted.
	Problem string `json:"problem,omitempty"`
}

// An Offer is a server's side of a [Change].
type Offer struct {
	Kind, Title, Text string
	// Apply carries out what Text shows, and nothing that has happened since.
	Apply func() error
	// Problem, if set, stands in for Apply.
	Problem error
}

// afterQuestion ends the question's ID, with which the ID of a [RuleChange] begins.
const afterQuestion = ":"

// change describes an offer, which is about the question with that ID, if any.
func (s *Server) change(offer Offer, question string) Change {
	c := Change{Project: s.Project, Kind: offer.Kind, Title: offer.Title, Text: offer.Text}
	if offer.Problem != nil {
		c.Problem = offer.Problem.Error()
	}
	c.ID = fmt.Sprintf("%s%s%x", question, afterQuestion, sha256.Sum256(fmt.Appendf(nil, "%q", c)))
	return c
}

// Always returns the rule that would allow an open question's call from now on,
// or [ErrNotPending]. The change's Problem says if there is no such rule.
func (d *Desk) Always(_ context.Context, id string) (Change, error) {
	server := d.server.Load()
	if id == "" || server == nil {
		return Change{}, ErrNotPending
	}
	offers := d.offers(server, id)
	if len(offers) == 0 {
		return Change{}, ErrNotPending
	}
	return server.change(offers[0], id), nil
}

// Accept applies a change if it is still as it was shown, and otherwise returns
// [ErrChanged]. Accepting a [RuleChange] approves its question too.
func (d *Desk) Accept(ctx context.Context, id, by string) error {
	server := d.server.Load()
	if server == nil {
		return ErrChanged
	}
	question, _, _ := strings.Cut(id, afterQuestion)
	offers := d.offers(server, question)
	i := slices.IndexFunc(offers, func(offer Offer) bool { return server.change(offer, question).ID == id })
	if i < 0 {
		return ErrChanged
	}
	if offers[i].Problem != nil {
		return offers[i].Problem
	}
	if err := offers[i].Apply(); err != nil || question == "" {
		return err
	}
	if d.Answer(ctx, question, gate.Answer{Granted: true, By: by, Reason: "always: a rule was added to the config"}) != nil {
		return errors.New("the rule is added, but the call had just been answered or withdrawn")
	}
	return nil
}

// offers returns what can be accepted now about a question, or with no question, about the project.
func (d *Desk) offers(server *Server, question string) []Offer {
	if question == "" {
		return server.Changes()
	}
	for _, q := range d.questions() {
		if q.ID == question {
			return []Offer{server.Always(q)}
		}
	}
	return nil
}
