package programs

import (
	"path"
	"slices"
)

// diff takes exactly two operands, so a version that looks for flags only before
// them fails, rather than read a later flag as a file.
var diff = &program{
	switches: `-a -b -B -c -d -e -E -i -n -N -p -q -r -s -t -T -u -w -y -Z --text --ignore-space-change --ignore-blank-lines
		--minimal --ignore-tab-expansion --ignore-case --new-file --show-c-function --brief --recursive --report-identical-files
		--expand-tabs --initial-tab --ignore-all-space --side-by-side --ignore-trailing-space --normal --left-column
		--suppress-common-lines --strip-trailing-cr --no-dereference`,
	values:   "-C -I -L -U -W -x --ignore-matching-lines --label --width --exclude",
	optional: "--color --context --unified",
	operands: walks, finish: finishDiff,
}

func finishDiff(in *invocation) error {
	if len(in.args) == 0 {
		in.use = none // It does not fall back on ".".
	}
	if len(in.args) == 1 {
		return refuse("name two files or directories", "diff: an operand is missing")
	}
	if !in.has("-r --recursive") {
		in.filter = ExcludeDir("*") // It still compares the files directly in a directory.
	}
	for _, f := range in.flags {
		if f.name != "-x" && f.name != "--exclude" || in.words[f.index].Glob {
			continue
		}
		// "diff DIR FILE" opens FILE's namesake in DIR, even if it is excluded.
		mayBeNamed := func(a arg) bool {
			return !a.Literal() && path.Dir(a.Text) == "." || a.Glob || Exclude(f.value).Skips(path.Base(a.Text), false)
		}
		if !slices.ContainsFunc(in.args, mayBeNamed) {
			in.filter += Exclude(f.value) + ExcludeDir(f.value)
		}
	}
	return nil
}
