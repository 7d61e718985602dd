package shell

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func mustParse(t *testing.T, text string) *Script {
	t.Helper()
	script, err := Parse(text)
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return script
}

var plainTexts = map[string]string{
	`ps aux|grep "a b"|head`:                        `ps aux | grep 'a b' | head`,
	`echo "a\"" ; rm x`:                             `echo 'a"'; rm x`,
	"ls # it's\nrm x #'":                            "ls\nrm x",
	"ls\rrm x\r\npwd":                               "ls\nrm x\npwd",
	"l\\\ns \"a\\\nb\"":                             "ls ab",
	`echo $'a\'; rm x #\t%s'`:                       "echo 'a'\\''; rm x #\t%s'",
	`cat /etc/{passwd,shadow} {} x{1..3}`:           `cat /etc/passwd /etc/shadow '{}' x1 x2 x3`,
	`{rm,x} '{a,b}' \{a,b}`:                         `rm x '{a,b}' '{a,b}'`,
	`ls &>/dev/null rm`:                             `ls rm >/dev/null 2>&1`,
	`a |& b >/dev/stderr`:                           `a 2>&1 | b >&2`,
	`2>&1 \if 3 >&-`:                                `'if' 3 2>&1 >&-`,
	`a & b && ! c || (d; { e & })`:                  `a & b && ! c || ( d; { e & }; )`,
	`if a;then b;elif c;then d;else e;fi`:           `if a; then b; elif c; then d; else e; fi`,
	"until a\ndo b\ndone <f":                        `until a; do b; done <f`,
	`ls ~/"a b"/*.go '~' "*" [ a[!b]`:               `ls ~/'a b'/*.go '~' '*' '[' a[!b]`,
	`X="a b" Y= echo $A"$B c" a$`:                   `X='a b' Y= echo ${A}"${B}"' c' 'a$'`,
	"set -euo pipefail":                             "set -euo pipefail",
	"cat <<'A' | wc\n$(id) \\$\nA\nls":              "cat <<'END' | wc\n$(id) \\$\nEND\nls",
	"cat <<-A\n\t\\$x \\\" \\\\\n\tA":               "cat <<'END'\n$x \\\" \\\nEND",
	"if cat <<A\nx\nA\nthen cat <<<'y *'; fi; true": "if cat <<'END'; then cat <<'END'; fi; true\nx\nEND\ny *\nEND",
}

func TestText(t *testing.T) {
	delimiter := regexp.MustCompile(`_END_\w+`)
	for text, want := range plainTexts {
		script := mustParse(t, text)
		if got := delimiter.ReplaceAllString(script.Text, "END"); got != want || script.Unknown != nil {
			t.Errorf("Parse(%q) prints %q with unknown %q; want %q", text, got, script.Unknown, want)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]Word{
		`/etc/sha"d"\ow`: {Text: "/etc/shadow"},
		`/etc/shado?`:    {Text: "/etc/shado?", Glob: true},
		`"a-*\\"[b"-"c]`: {Text: `a-\*\\[b\-c]`, Glob: true},
		`'*'`:            {Text: "*"},
		`~/.ssh/id_rsa`:  {Text: "~/.ssh/id_rsa", Tilde: true},
		`~root`:          {Text: "~root", Tilde: true},
		`"~"/a`:          {Text: "~/a"},
		`"$HOME/a"`:      {Text: "$HOME/a", Dynamic: true},
		`a$(id)`:         {Text: "a$(id)", Dynamic: true},
	} {
		commands := mustParse(t, "cat "+text).Commands
		if got := commands[len(commands)-1].Words[1]; got != want {
			t.Errorf("%s is %+v; want %+v", text, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	for _, text := range []string{
		"$CMD", "/bin/r? x", "PATH=/tmp; ls", "export A=b", `\export A=b`, "for PATH in /tmp; do ls; done",
		"ls() { rm x; }; ls", "alias ls=rm\nls x", "eval ls", ". ./x", "command cd /", "set -f", "trap x EXIT",
		"ls @(a|b)", "echo ${a:=b}", "echo ${a@P}", "echo ${!a}", "echo $((a))", "echo $[a]", "[[ a ]]", "((a))",
		"cat <<A\n$HOME\nA", "cat <<<$A", "cat </dev/tcp/h/1", "cat <~sys/tcp/h/1", "cat <$F", "cat <a*", "<f",
		"ls 10>&1", "ls {a}>&1", "ls 2>&$A", "ls ~+", "make A=~/b", "A=~ ls", "echo {1..999999999}", `echo $'\xff'`,
		"printf -v PATH x", "printf %n PATH", "printf -- a%5ln PATH", "printf -- $F", "command -p ls", "command", "test -v 'a[$(id)]'", "time (ls)", "time cd x", "time A=1 ls", "time eval x", "coproc ls", "case a in a) ls;; esac",
		"cd $A", "cd -", "cd a*", "cd -P a", "cd a/../b", "HOME=/ cd", "pushd a", "while cd a; do ls; done",
		"cd a; cd b; cd c; cd d; cd e; ls",
	} {
		if script := mustParse(t, text); len(script.Unknown) == 0 {
			t.Errorf("nothing is unknown in %q", text)
		}
	}
}

func TestNestedCommandsAreSeen(t *testing.T) {
	for _, text := range []string{
		"ls $(rm x)", "ls `rm x`", `ls "a$(rm x)"`, "cat <(rm x)", "ls >(rm x)", "A=$(rm x) ls", "ls ${a:-$(rm x)}",
		"cat <<A\n$(rm x)\nA", "ls >$(rm x)", "export A=$(rm x)", "for a in $(rm x); do :; done", "echo $((1+$(rm x)))",
		"A=($(rm x))", "f() { echo $(rm x); }", "[[ $(rm x) ]]",
	} {
		script := mustParse(t, text)
		seen := slices.ContainsFunc(script.Commands, func(c Command) bool { return Join(c.Argv()) == "rm x" })
		if !seen || !script.Substitutes || len(script.Unknown) == 0 || !strings.Contains(script.Text, "rm x") {
			t.Errorf("Parse(%q) = %+v", text, script)
		}
	}
	if mustParse(t, `echo '$(a)' "\$(b)"`).Substitutes {
		t.Error("quoted text counts as a substitution")
	}
}

func TestRedirects(t *testing.T) {
	for text, want := range map[string]string{
		"a >f": "write", "a >>f": "write", "a >|f": "write", "a <>f": "write", "a &>f": "write", "a &>>f": "write",
		"a >&f": "write", "a 2>f": "write", "{ a; } >f": "write", "g() { a >f; }": "write", "a <f": "read",
		"a 2>&1": "", "a 2>/dev/null": "", "a <&-": "", "a <<<f": "", "a '>f'": "",
	} {
		var redirects []Redirect
		if want != "" {
			redirects = []Redirect{{Path: Word{Text: "f"}, Write: want == "write", Dirs: []string{"."}}}
		}
		if got := mustParse(t, text).Redirects; !reflect.DeepEqual(got, redirects) {
			t.Errorf("redirects of %q are %+v; want %+v", text, got, redirects)
		}
	}
}

func TestDirs(t *testing.T) {
	for text, want := range map[string]string{
		"cd /etc && ls":                 "/etc",
		"cd /etc; ls":                   ". /etc",
		"cd a || ls":                    ".",
		"! cd a || ls":                  "a",
		"cd a && cd b/ && ls":           "a/b",
		"cd a && false || ls":           ". a",
		"(cd a); ls":                    ".",
		"cd a & ls":                     ".",
		"cd a | ls":                     ".",
		"x | cd a; ls":                  ". a",
		"{ cd a; } && ls":               "a",
		"if x; then cd a; fi; ls":       ". a",
		"if cd a; then x; else ls; fi":  ".",
		"cd && cd .ssh && ls":           "~/.ssh",
		"cd '~' && ls":                  "./~",
		"cd .. && ls":                   "..",
		"cd ~ && cd .. && ls":           "~/..",
		"cd /link && cd ../etc && ls":   "/etc /link/../etc",
		"{ ! cd a || cd b; } <f || ls;": ". a",
	} {
		script := mustParse(t, text)
		got := slices.Sorted(slices.Values(script.Commands[len(script.Commands)-1].Dirs))
		if strings.Join(got, " ") != want || script.Unknown != nil {
			t.Errorf("%q ends in %q with unknown %q; want %s", text, got, script.Unknown, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"a {1..200}" + strings.Repeat(`""`, 5000): "once expanded",
		"# nothing":                          "empty",
		"echo 'a":                            "cannot parse",
		"echo 'a\r\nb'":                      "carriage return",
		"cat <<A\r\nx\r\nA":                  "carriage return",
		"a\x00":                              "NUL",
		strings.Repeat("a", MaxBytes+1):      "limit",
		strings.Repeat("a ", MaxWords+1):     "words",
		strings.Repeat("a {1..200} ", 100):   "words",
		strings.Repeat("a;", 2000):           "statements",
		strings.Repeat("a|", 50000) + "a":    "levels",
		strings.Repeat("( ", 60000):          "levels",
		"a " + strings.Repeat("$(", 60000):   "levels",
		"a $((" + strings.Repeat("(", 60000): "levels",
		strings.Repeat("{ ", 40) + "a" + strings.Repeat(";}", 40): "levels",
		"a {1..200}" + strings.Repeat("b", 100000):                "once expanded",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q): %v; want %q", text, err, want)
		}
	}
}

// The printed text says the same as the text it came from.
func FuzzParse(f *testing.F) {
	for text := range plainTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script, err := Parse(text)
		// A carriage return that was written as $'\r' is printed as itself.
		if err != nil || len(script.Unknown) > 0 || strings.Contains(script.Text, "\r") {
			return
		}
		again := mustParse(t, script.Text)
		again.Text = script.Text
		if !reflect.DeepEqual(script, again) {
			t.Fatalf("%q is\n%+v\nbut once printed it is\n%+v", text, script, again)
		}
	})
}
