package logs

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/engine"
)

// byCounting reads a window of Podman's log. Podman splits lines anywhere, and
// its tail joins the pieces to the wrong lines, which would part a secret. Its
// timestamps are too coarse to resume from. So the log is read from its start:
// once to count the lines before the window, and again to pass them by.
func (r *reading) byCounting(ctx context.Context, w Window, caughtUp func() error) (err error) {
	query := w.query(All)
	if w.Tail != All || !w.Since.IsZero() {
		if r.toSkip, err = r.linesBefore(ctx, w); err != nil {
			return err
		}
	}
	r.since, query.Follow = time.Time{}, caughtUp != nil
	f, err := r.fetch(ctx, query)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := r.rest(ctx, f, caughtUp); err != nil {
		return err
	}
	return r.lines.close()
}

func (r *reading) linesBefore(ctx context.Context, w Window) (int, error) {
	total, err := r.count(ctx, w.query(All))
	shown := total
	if err == nil && !w.Since.IsZero() {
		shown, err = r.count(ctx, engine.LogQuery{Tail: All, Since: w.Since, Until: w.Until})
	}
	if r.older = w.Tail != All && shown > w.Tail; r.older {
		shown = w.Tail
	}
	return max(0, total-shown), err
}

func (s Source) count(ctx context.Context, q engine.LogQuery) (lines int, err error) {
	f, err := s.fetch(ctx, q)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	for ; ; lines++ {
		if _, err := f.next(); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return 0, interrupted(ctx, err)
		}
	}
}
