package programs

import (
	"regexp"
	"slices"
)

var jq = &program{
	switches: `-a -c -C -e -j -M -n -r -R -s -S --ascii-output --compact-output --color-output --exit-status --join-output
		--monochrome-output --null-input --raw-output --raw-output0 --raw-input --slurp --sort-keys --tab --seq --stream
		--unbuffered --args --jsonargs`,
	values:   "--indent --arg --argjson",
	files:    "--slurpfile --rawfile",
	named:    "--arg --argjson --slurpfile --rawfile",
	hints:    map[string]string{"-f": "give the filter as the first operand"},
	operands: reads, finish: finishJq,
}

// jqLoads matches every filter that could load a module or a data file. The
// language allows import and include only at the start, where nothing but
// comments and a module directive may come before them. So it takes no parser,
// and the versions' different ideas of a comment do not matter.
var jqLoads = regexp.MustCompile(`(?s)^\s*((#|module\b).*)?(import|include)\b|modulemeta`)

func finishJq(in *invocation) error {
	filter, err := in.claim()
	if jqLoads.MatchString(filter) {
		return refuse("use a filter with no import, include or modulemeta", "jq: the filter may load another file")
	}
	for _, f := range in.flags {
		if f.name == "--args" || f.name == "--jsonargs" {
			in.args = slices.DeleteFunc(in.args, func(a arg) bool { return a.index > f.index })
		}
	}
	return err
}
