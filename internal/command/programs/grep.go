package programs

import (
	"regexp"
	"slices"
	"strings"
)

var grep = &program{
	switches: `-a -b -c -E -F -G -h -H -i -I -l -L -n -o -P -q -r -R -s -T -U -v -w -x -y -z -Z
		--basic-regexp --extended-regexp --fixed-strings --perl-regexp --ignore-case --no-ignore-case --invert-match
		--word-regexp --line-regexp --count --files-with-matches --files-without-match --only-matching --quiet --silent
		--no-messages --byte-offset --with-filename --no-filename --line-number --initial-tab --null --null-data --text
		--binary --line-buffered --no-group-separator --recursive --dereference-recursive`,
	values: `-e -m -A -B -C --regexp --max-count --after-context --before-context --label --binary-files
		--include --exclude --exclude-dir --group-separator`,
	optional: "--color --colour",
	disputed: "--context",
	files:    "-f --file --exclude-from",
	limited:  map[string]rule{"-d": skipOrRead, "--directories": skipOrRead, "-D": skipOrRead, "--devices": skipOrRead},
	counts:   regexp.MustCompile(`^-\d+$`),
	late:     "--include --exclude --exclude-dir",
	order:    either, operands: reads, finish: finishGrep,
}

var skipOrRead = matching("skip|read", "skip or read; to search a directory, use -r")

func finishGrep(in *invocation) (err error) {
	if !in.has("-e --regexp -f --file") {
		_, err = in.claim() // the pattern
	}
	if in.name == "rgrep" || in.has("-r -R --recursive --dereference-recursive") {
		in.use, in.filter = walks, grepFilter(in)
	}
	return err
}

func grepFilter(in *invocation) (filter Filter) {
	rooted := !slices.ContainsFunc(in.args, func(a arg) bool { return strings.IndexAny(a.Text, "./~") != 0 })
	for _, f := range in.flags {
		glob, expands := f.value, in.words[f.index].Glob
		switch {
		case f.name == "--exclude-from":
			return ""
		case f.name == "--include":
			// BSD grep also tries the glob on the whole path, where a star matches
			// slashes. Then, as after an expansion, only its end is certain.
			if star := strings.LastIndexByte(glob, '*'); star > 0 && plainGlob.MatchString(glob) && (expands || !rooted || !isLetter(glob[0])) {
				glob = glob[star:]
			}
			filter += Include(glob)
		case f.name == "--exclude" && expands:
			filter += Exclude("") // A file named --exclude=a.key would narrow --exclude=*.key.
		case f.name == "--exclude":
			filter += Exclude(glob)
		case f.name == "--exclude-dir" && !expands:
			filter += ExcludeDir(glob)
		}
	}
	return filter
}
