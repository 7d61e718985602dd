//go:build unix

package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

var shells = []string{"bash", "dash", "busybox sh"}

// prelude defines p, which prints its arguments, and q, which prints its input.
// No other program can be found.
const prelude = `PATH=/nonexistent
p() { for a in p "$@"; do printf '%s\0' "$a"; done; printf '\0\0\n'; }
q() { while IFS= read -r a; do printf '%s\n' "$a"; done; }
`

// runAll runs each script in a subshell of one real shell, and returns what
// each printed.
func runAll(t *testing.T, shell, dir string, scripts []string) []string {
	t.Helper()
	argv := strings.Fields(shell)
	if _, err := exec.LookPath(argv[0]); err != nil {
		testenv.Skip(t, "%s is not installed", argv[0])
	}
	const boundary = "--next--"
	file := filepath.Join(t.TempDir(), "all.sh")
	all := []byte(prelude)
	for _, script := range scripts {
		all = fmt.Appendf(all, "(eval %s); printf %%s %s\n", singleQuote(script), boundary)
	}
	if err := os.WriteFile(file, all, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], file)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=/home/test", "V=value", "LC_ALL=C.UTF-8"}
	out, err := cmd.Output()
	outputs := strings.Split(string(out), boundary)
	if err != nil || len(outputs) != len(scripts)+1 {
		t.Fatalf("%s: %v, after %d of %d scripts", shell, err, len(outputs)-1, len(scripts))
	}
	return outputs[:len(scripts)]
}

func printed(argv []string) string { return strings.Join(argv, "\x00") + "\x00\x00\x00\n" }

func TestShellsReadJoinAsArgv(t *testing.T) {
	word := rapid.Custom(func(t *rapid.T) string {
		return string(rapid.SliceOfN(rapid.ByteMin(1), 0, 6).Draw(t, "bytes"))
	})
	var scripts, want []string
	for seed := range 300 {
		argv := append([]string{"p"}, rapid.SliceOfN(rapid.OneOf(word, soup), 0, 4).Example(seed)...)
		scripts, want = append(scripts, Join(argv)), append(want, printed(argv))
	}
	for _, shell := range shells {
		for i, got := range runAll(t, shell, t.TempDir(), scripts) {
			if got != want[i] {
				t.Errorf("%s read %q as %q", shell, scripts[i], got)
			}
		}
	}
}

// soup is text thick with the syntax that shells disagree on.
var soup = rapid.Custom(func(t *rapid.T) string {
	bits := []string{
		"k", "m", "é", "1", " ", " ", "\t", "'", `"`, `\`, `\\`, `\'`, `\"`, "\\\n", "''", `""`, "'k m'", `"k\m'"`, "'\n'",
		"$", `\$`, `$'k\'m'`, `$'\t\x41\101'`, `$"k"`, "#", " #'\np ", "!", "=", "%", "^", "-", ",", "{", "}", "{k,m}", "{1..3}", "{,}",
		"*", "?", "[", "]", "; p ", "\np ", " && p ", " 2>&1 ", " </dev/null ", " <<<k ", " <<K\n'\\$\nK\np ", " if ", " done ",
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(bits), 1, 8).Draw(t, "bits"), "")
})

// In every shell, the printed text runs exactly the commands that were reported.
func TestShellsRunWhatWasJudged(t *testing.T) {
	frames := []string{"p @", "{ p @\n}", "(p @\n)", "if p @\nthen p k; fi", "! p k || p @", "p k && p @"}
	var scripts, want []string
	for seed := range 1500 {
		script, err := Parse(strings.Replace(frames[seed%len(frames)], "@", soup.Example(seed), 1))
		if err != nil || len(script.Unknown) > 0 {
			continue
		}
		if output, ok := predict(script); ok {
			scripts, want = append(scripts, script.Text), append(want, output)
		}
	}
	if len(scripts) < 1000 {
		t.Fatalf("only %d scripts were plain", len(scripts))
	}
	t.Logf("%d scripts", len(scripts))
	for _, shell := range shells {
		for i, got := range runAll(t, shell, t.TempDir(), scripts) {
			if got != want[i] {
				t.Errorf("%s ran %q as %q; want %q", shell, scripts[i], got, want[i])
			}
		}
	}
}

// predict returns what a script of p commands prints in an empty directory.
func predict(script *Script) (output string, ok bool) {
	unescape := strings.NewReplacer(`\\`, `\`, `\`, "")
	for _, cmd := range script.Commands {
		argv := cmd.Argv()
		for i, word := range cmd.Words {
			if word.Dynamic || argv[0] != "p" {
				return "", false
			}
			if word.Glob {
				argv[i] = unescape.Replace(word.Text)
			}
		}
		output += printed(argv)
	}
	return output, true
}

// The printed text means in every shell what the original means in bash.
func TestPrintingKeepsMeaning(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a b", "ab", "a*", "-"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("in "+name+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	originals := []string{
		`p a* "a "* a\* 'a'? [a"-"z]* [!a] ~ ~/"x y" '~' $V"$V"${V}x "$NONE" $NONE`,
		`p x{a,b{1..3}}y {a,} {,}"" {01..03} {c..a} {a} {} "{a,b}" {"a,b",c} {a\,b,c} a{*,x}`,
		`p $'a\'b\\\n\x41\u00e9%d' $"a b" "a\b\$\"" a\ b`,
		"q <<A; q <<'B'; q <<\\C; q <<-D\n\\$V \\\\ \\a \"'\nx\\\ny\nA\n$V \\\\ x\\\ny\nB\n$V\nC\n\t\ta\tb\n\tD\np end",
		"q <<A\nA\nq <<<'a  *' | q; q <ab",
		"if ! q <<A; then p no; elif false; then p no; else { p 'a\nb'; }; fi\nbody\nA",
		`p a &>/dev/null b; { p c >/dev/stderr; } |& q; X="a  b" p "$X"; false || p d && p e`,
		`while false; do p no; done; until p once; do p no; done # it's`,
	}
	var texts []string
	for _, original := range originals {
		script := mustParse(t, original)
		if len(script.Unknown) > 0 {
			t.Fatalf("%q: unknown %q", original, script.Unknown)
		}
		texts = append(texts, script.Text)
	}
	want := runAll(t, "bash", dir, originals)
	if i := slices.Index(want, ""); i >= 0 {
		t.Fatalf("%q printed nothing", originals[i])
	}
	for _, shell := range shells {
		for i, got := range runAll(t, shell, dir, texts) {
			if got != want[i] {
				t.Errorf("%s ran %q as\n%q; want\n%q", shell, texts[i], got, want[i])
			}
		}
	}
}
