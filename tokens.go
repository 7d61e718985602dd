package hostmcp

import (
	"time"

	"github.com/hostmcp/hostmcp/internal/operator/state"
)

// ErrTokenName is matched by the error for a name that a token cannot have.
var ErrTokenName = state.ErrTokenName

// Tokens manages the bearer tokens that server.auth asks for. Several processes
// may use the same tokens at once. Every method of the zero Tokens fails.
type Tokens struct {
	// StateDir is the [Config.StateDir] of the servers that accept the tokens.
	StateDir string
}

// A Token describes a bearer token, but does not hold its secret.
type Token struct {
	// Name is the caller's name in rules, jobs and the audit log.
	Name string `json:"name"`
	// Created is when the token was made.
	Created time.Time `json:"created"`
}

// Create makes a token and returns its secret, of which only a hash is stored.
func (t Tokens) Create(name string) (string, error) { return t.store().Create(name) }

// Revoke ends a token at once, on running servers too.
func (t Tokens) Revoke(name string) error { return t.store().Revoke(name) }

// List returns the tokens, sorted by name.
func (t Tokens) List() ([]Token, error) {
	stored, err := t.store().List()
	tokens := make([]Token, len(stored))
	for i, token := range stored {
		tokens[i] = Token(token)
	}
	return tokens, err
}

func (t Tokens) store() *state.Tokens { return state.At(t.StateDir).Tokens() }
