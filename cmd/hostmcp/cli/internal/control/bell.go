package control

import (
	"context"
	"io"
	"slices"
	"time"
)

// bellInterval is the least time between two rings, so that a flood is not a siren.
const bellInterval = time.Second

// WithBell returns source for one [Prompt], ringing the terminal's bell whenever it lists a new question.
func WithBell(source Source, terminal io.Writer) Source {
	return &bell{Source: source, terminal: terminal}
}

type bell struct {
	Source
	terminal io.Writer
	rungFor  []Asked
	rungAt   time.Time
}

// Pending leaves a question that comes too soon after a ring for a later call.
func (b *bell) Pending(ctx context.Context) ([]Asked, error) {
	questions, err := b.Source.Pending(ctx)
	if slices.ContainsFunc(questions, b.isNew) && time.Since(b.rungAt) >= bellInterval {
		b.rungFor, b.rungAt = questions, time.Now()
		_, _ = io.WriteString(b.terminal, "\a") // a closed terminal ends the prompt anyway
	}
	return questions, err
}

func (b *bell) isNew(q Asked) bool {
	return !slices.ContainsFunc(b.rungFor, func(old Asked) bool { return old.ID == q.ID })
}
