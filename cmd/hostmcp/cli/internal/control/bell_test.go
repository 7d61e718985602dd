package control

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// lettered lists one question for each letter in ids.
type lettered struct {
	Source
	ids string
}

func (l *lettered) Pending(context.Context) (questions []Asked, _ error) {
	for _, id := range l.ids {
		questions = append(questions, Asked{Question: gate.Question{ID: string(id)}})
	}
	return questions, nil
}

func TestTheBellRingsForNewQuestionsAtAPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		open := &lettered{}
		source := WithBell(open, &terminal)
		for i, step := range []struct {
			pause time.Duration
			ids   string
			rings int
		}{{0, "", 0}, {0, "a", 1}, {0, "ab", 1}, {0, "abc", 1}, {bellInterval, "abc", 2}, {time.Minute, "bc", 2}, {0, "bcd", 3}} {
			time.Sleep(step.pause)
			open.ids = step.ids
			questions, err := source.Pending(t.Context())
			if err != nil || len(questions) != len(step.ids) || terminal.String() != strings.Repeat("\a", step.rings) {
				t.Fatalf("step %d listed %d questions and wrote %q: %v", i, len(questions), terminal.String(), err)
			}
		}
	})
}
