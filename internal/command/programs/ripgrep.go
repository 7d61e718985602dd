package programs

import (
	"regexp"
	"strings"
)

var ripgrep = &program{
	switches: `-0 -a -b -c -F -H -i -I -l -L -n -N -o -p -P -q -s -S -u -U -v -w -x -. --null --text --byte-offset --count
		--count-matches --fixed-strings --with-filename --no-filename --ignore-case --files-with-matches --files-without-match
		--follow --line-number --no-line-number --only-matching --pretty --pcre2 --quiet --case-sensitive --smart-case
		--unrestricted --multiline --multiline-dotall --invert-match --word-regexp --line-regexp --hidden --no-ignore
		--no-ignore-vcs --heading --no-heading --column --json --vimgrep --stats --trim --no-messages --no-config --files`,
	values: `-A -B -C -e -g -j -m -M -r -t -T --after-context --before-context --context --regexp --glob --threads --max-count
		--max-columns --replace --type --type-not --color --max-depth --max-filesize --sort --sortr`,
	files:     "-f --file",
	fileNames: new(matching(`(?s)[^=].*`, "-f FILE")), // rg reads -f=FILE so too
	operands:  walks, finish: finishRipgrep,
}

func finishRipgrep(in *invocation) (err error) {
	switch {
	case len(in.words) == 2 && in.has("--help --version"):
		in.use = none
	case in.has("--files") && in.has("-L --follow"):
		return refuse("leave out -L", "rg: -L with --files follows links to anywhere")
	case in.has("--files") && in.has("-c -l --count --count-matches --files-with-matches --files-without-match --json"):
		return refuse("leave out --files to search, or give it alone to list", "rg: newer versions search the files when this flag follows --files")
	case in.has("--files"):
		in.use = names
		if len(in.args) == 0 {
			in.open(workingDirectory, names)
		}
	case !in.has("-e --regexp -f --file"):
		_, err = in.claim() // the pattern
	}
	in.filter = ripgrepFilter(in)
	return err
}

// plainIgnoreLine is a line that means the same in a .gitignore file as a glob.
var plainIgnoreLine = regexp.MustCompile(`^!?[\w.*-]+$`)

// ripgrepFilter does not count on hidden files being skipped, because an ignore
// file in the tree can bring them back.
func ripgrepFilter(in *invocation) Filter {
	var files, dirs Filter
	for _, f := range in.flags {
		glob, negated := strings.CutPrefix(f.value, "!")
		switch {
		case f.name != "-g" && f.name != "--glob":
		case !plainIgnoreLine.MatchString(f.value) || in.words[f.index].Glob:
			if !negated {
				return ""
			}
		case negated:
			files, dirs = files+Exclude(glob), dirs+ExcludeDir(glob)
		default:
			files, dirs = files+Include(glob), "" // It may bring an excluded directory back.
		}
	}
	return files + dirs
}
