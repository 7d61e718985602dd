package shell

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestSplit(t *testing.T) {
	for command, want := range map[string][]string{
		`grep "hello world" f`:     {"grep", "hello world", "f"},
		"git  push\t\"--force\"":   {"git", "push", "--force"},
		`echo $HOME ~ * {a,b}`:     {"echo", "$HOME", "~", "*", "{a,b}"},
		`grep 'a|b;$(c)' "<&>" \;`: {"grep", "a|b;$(c)", "<&>", ";"},
		`echo a#b '#c' \#d a\ #e`:  {"echo", "a#b", "#c", "#d", "a #e"},
		`echo "a\"b\\" '\.' '' ""`: {"echo", `a"b\`, `\.`, "", ""},
		"echo 'a\nb' é":            {"echo", "a\nb", "é"},
	} {
		if got, err := Split(command); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v; want %q", command, got, err, want)
		}
	}
}

func TestSplitRefuses(t *testing.T) {
	for _, command := range []string{"a|b", "a <b", "a>b", "a;b", "a&", "a `b`", "a $(b)", "a\nb", "a\rb", "a\\\nb", `a $'\t'`, `echo "a\"" ; rm x`} {
		if _, err := Split(command); !errors.Is(err, ErrOperator) {
			t.Errorf("Split(%q): %v; want ErrOperator", command, err)
		}
	}
	for command, want := range map[string]string{
		"git log #1 --all":               "comment",
		`grep "a\.b" f`:                  "single quotes",
		`echo "a`:                        "unclosed quote",
		`echo a\`:                        "backslash",
		" \t":                            "empty",
		"'' a":                           "empty",
		"a\x00":                          "NUL",
		"a\xff":                          "UTF-8",
		strings.Repeat("a", MaxBytes+1):  "limit",
		strings.Repeat("a ", MaxWords+1): "words",
	} {
		if _, err := Split(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Split(%.40q): %v; want %q", command, err, want)
		}
	}
}

func TestJoin(t *testing.T) {
	for want, argv := range map[string][]string{
		`tail --lines=5 /var/log/a.log`: {"tail", "--lines=5", "/var/log/a.log"},
		`'if' if`:                       {"if", "if"},
		`'A=b' A=b`:                     {"A=b", "A=b"},
		`echo '' 'it'\''s' '~' '=ls'`:   {"echo", "", "it's", "~", "=ls"},
	} {
		if got := Join(argv); got != want {
			t.Errorf("Join(%q) = %s; want %s", argv, got, want)
		}
	}
}

// Whatever both accept as one literal command, Split and Parse read alike.
func FuzzSplit(f *testing.F) {
	for _, seed := range []string{`grep "a b" 'c' d\ e`, `a "\$\"" ''#`, "a #b", `a $"b"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		argv, err := Split(command)
		if err != nil {
			return
		}
		if again, err := Split(Join(argv)); err != nil || !slices.Equal(again, argv) {
			t.Fatalf("Split(Join(%q)) = %q, %v", argv, again, err)
		}
		script, err := Parse(command)
		if err != nil || len(script.Unknown) > 0 || strings.ContainsAny(command, "$*?[{(!=\r") {
			return
		}
		if len(script.Commands) != 1 || !slices.Equal(script.Commands[0].Argv(), argv) {
			t.Fatalf("Split gives %q, and Parse %+v", argv, script.Commands)
		}
	})
}
