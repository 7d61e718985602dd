package programs

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

// phrases generates a start, followed by up to five of the other parts.
func phrases(starts []string, parts ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		chosen := rapid.SliceOfN(rapid.SampledFrom(parts), 1, 5).Draw(t, "parts")
		return rapid.SampledFrom(starts).Draw(t, "start") + " " + strings.Join(chosen, " ")
	})
}

// filteredCommands walk a tree, and leave some of it out.
var filteredCommands = []*rapid.Generator[string]{
	phrases([]string{"grep -r holds", "grep -R holds .", "grep -r holds . d"},
		"--include=a", "--include='*'", "--include '[bc]'", "--include='[!a]'", "--include=c*", "--exclude=a", "--exclude='*'",
		"--exclude c", "--exclude='[^a]'", "--exclude=d", "--exclude-dir=d", "--exclude-dir=c", "--exclude-dir=d/", "--", "-e"),
	phrases([]string{"rg holds .", "rg -uu holds d"},
		"-g a", "-g '!a'", "-g '!d'", "-g d", "-g '*'", "-g '!*'", "-g c", "-g=b", "-g '#a'", "-g 'a '", "-g '{a,b}'", "-g 'd/*'", "-g '!c'", "-t"),
	phrases([]string{"diff -N . /tmp", "diff . d/c", "diff d /dev/null", "diff . /bin/od", "diff -N d ."}, "-r", "-x a", "-x c", "-x d", "-x '*'", "-a", "-u"),
}

var jqCommands = phrases([]string{"jq", "jq -R", "jq -Rn"},
	".", ".", "a", "b", "--", "--args", "--jsonargs", "--arg x", "--arg x b", "--rawfile x", "--rawfile x p", "--slurpfile x", "--indent 1", "'$x'", "inputs")

// The data tools change no file, and print no file that we did not report.
func TestDataToolsInScratchContainer(t *testing.T) {
	enginetest.Host(t)
	samples := readOnlySamples(jqCommands, 40)
	for _, generator := range filteredCommands {
		samples = append(samples, readOnlySamples(generator, 120)...)
	}
	samples = append(samples, readOnlySamples(phrases([]string{"gzip", "gunzip", "zcat", "zgrep"},
		"-c", "-d", "-l", "-t", "-f", "--version", "-e", "holds", "z", "z.gz", "z.gz", "./z*"), 100)...)
	for name := range strings.FieldsSeq(dataTools) {
		samples = append(samples, readOnlySamples(commands(name), 20)...)
	}
	runSamples(t, enginetest.GNU, samples)
	runSamples(t, enginetest.Busybox, slices.DeleteFunc(samples, func(s sample) bool {
		return list("jq rg zgrep column join grep").has(strings.Fields(s.text)[0]) // It lacks them, or their flags.
	}))
}
