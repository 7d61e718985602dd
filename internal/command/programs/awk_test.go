package programs

import (
	"strings"
	"testing"

	"github.com/benhoyt/goawk/parser"
	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

// awkPrograms hides harm where one version may see a string, a regular
// expression or a comment, and another may see code.
var awkPrograms = rapid.Custom(func(t *rapid.T) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "part") }
	before := pick("", "x", "x++", "x=", "$1", "$", "1", "1e", "0x1", `"s"`, "/h/", "y[1]", "(x)", "if(x)", "if(1)x;else", "while(0)", "for(k in y)",
		"length", "length()", "print", "print x", "print(x)", "print x,\n", "print x&&\n", "print x?1:", "print x\n", "printf x", "x~", "!", "{}", "case")
	opens := pick("", "", "/", "/", "/=", `/"/`, `/#/`, "/[", "/[/", `/[\/`, `/[]/`, `/[\]/`, "/[[:alpha:]/", `/[^]]"/`, `/\/`, `/\\/`, `"`, `"\"`, `"\\"`, "'", "#", "(")
	harm := pick(`;system("echo >new");`, `;getline z<"b";print z;`, `>"new"`, `>1`, `>=1`, `|"cat b"`, `;ARGV[ARGC++]="b";`, `;system(x);`, `;print 1>2;`)
	closes := pick("", "", "/", "/ 1", "]/", `"`, `#"`, "#/", `"/`, "'", ")")
	return "{" + before + pick("", " ") + opens + harm + closes + "\n}"
})

func TestAwkVersionsAgree(t *testing.T) {
	enginetest.Host(t)
	accepted := readOnlySamples(rapid.Map(awkPrograms, func(source string) string { return shell.Join([]string{"awk", source, "a"}) }), 400)
	runSamples(t, enginetest.Busybox, accepted)
	var samples []sample
	for _, version := range []string{"g", "m", "original-"} {
		for _, s := range accepted {
			samples = append(samples, sample{version + s.text, s.operands})
		}
	}
	runSamples(t, enginetest.GNU, samples)
}

func TestAwkLimit(t *testing.T) {
	if err := checkAwk(strings.Repeat("(", maxAwkBytes+1)); err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("got %v; want the limit", err)
	}
}

// What the scanner accepts holds no harmful instruction once goawk compiles it.
func FuzzAwk(f *testing.F) {
	for seed := range 100 {
		f.Add(awkPrograms.Example(seed))
	}
	f.Add(`function f(a) { return a > 1 } $1 ~ /a|b/ { print (f($2) > 0), gensub(/a/, "b", 1) }`)
	f.Fuzz(func(t *testing.T, source string) {
		if checkAwk(source) != nil {
			return
		}
		parsed, err := parser.ParseProgram([]byte(source), awkExtensions)
		var code strings.Builder
		if err != nil || parsed.Disassemble(&code) != nil {
			t.Fatalf("%q was accepted, but does not compile: %v", source, err)
		}
		for line := range strings.Lines(code.String()) {
			words := append(strings.Fields(line), "", "", "") // an address, an instruction and its arguments
			if strings.HasPrefix(words[1], "Getline") || strings.HasPrefix(words[1], "Print") && words[3] != "" ||
				words[1] == "CallBuiltin" && words[2] == "BuiltinSystem" {
				t.Fatalf("%q was accepted, but compiles to %s", source, line)
			}
		}
	})
}
