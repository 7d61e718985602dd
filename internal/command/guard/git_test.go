package guard

import (
	"slices"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// FuzzSafeguards checks that safeguards only add words, and the same ones to an argv and to shell text.
func FuzzSafeguards(f *testing.F) {
	for _, seed := range []string{"git status", "time timeout 5 git -C a log -p -- b", "git show HEAD:a", "git grep -e a -- b", "git commit -m a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		argv, err := shell.Split(text)
		if err != nil {
			return
		}
		guarded, rest := Argv(argv), argv
		for _, word := range guarded {
			if len(rest) > 0 && word == rest[0] {
				rest = rest[1:]
			}
		}
		if len(rest) > 0 {
			t.Errorf("%q became %q", argv, guarded)
		}
		script, err := Parse(shell.Join(argv))
		if err != nil || len(script.Unknown) > 0 {
			return
		}
		if again, err := shell.Parse(script.Text); err != nil || !slices.Equal(again.Commands[0].Argv(), guarded) {
			t.Errorf("%q became %q, and as text %q", argv, guarded, script.Text)
		}
	})
}
