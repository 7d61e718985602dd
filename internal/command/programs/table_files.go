package programs

import "regexp"

// filePrograms list files and describe them.
var filePrograms = map[string]*program{
	"ls":   ls,
	"ll":   ls,
	"find": {scanner: scanFind, operands: names, here: true},
	"stat": stat,
	"du":   du,
	"df": {
		switches: "-a -h -H -i -k -l -m -g -P --all --human-readable --si --inodes --local --portability --print-type --total",
		values:   "-B -x --block-size --type --exclude-type",
		optional: "--output",
		disputed: "-t -T",
		inert:    true, operands: names,
	},
	"tree": {
		switches: `-a -d -f -i -p -s -h -u -g -D -F -C -n -q -N -Q -r -t -c -v -U -x -A -S -J -X
			--du --si --dirsfirst --noreport --prune --inodes --device --matchdirs --ignore-case --gitignore`,
		values: "-L -P -I --filelimit --charset --sort --timefmt",
		style:  detached, operands: names, here: true,
	},
	"file": {
		switches: `-b -i -I -k -L -h -N -r -0 --brief --mime --mime-type --mime-encoding --extension
			--keep-going --dereference --no-dereference --no-pad --raw --print0`,
		values: "-F -e --separator --exclude",
		order:  either, operands: reads,
	},
	"readlink":   {switches: "-e -f -m -n --canonicalize", order: either, operands: names},
	"realpath":   {switches: "-e -m -q -s -L -P --canonicalize-existing --canonicalize-missing --no-symlinks", values: "--relative-to", order: either, operands: names},
	"getfacl":    {switches: "-a -c -d -n -p -t", order: either, operands: names},
	"lsattr":     {switches: "-a -d", order: either, operands: names, here: true},
	"mountpoint": {switches: "-d -q", order: either, operands: names},
	"namei":      {switches: "-l -m -o -x", order: either, operands: names},
	"cd":         {switches: "-L -P", order: first, operands: names},
	"pwd":        {switches: "-L -P"},
}

var stat = &program{
	switches: "-L -x -l -r -s -n -q -F --dereference --file-system --terse",
	values:   "-c --format --printf",
	disputed: "-f -t",
	order:    either, inert: true, operands: names,
}

var du = &program{
	switches: `-0 -a -b -c -h -k -l -m -g -s -x -H -P -S --all --apparent-size --bytes --total --human-readable
			--inodes --si --summarize --one-file-system --separate-dirs --count-links --null --no-dereference`,
	values:   "-d -B -t --max-depth --block-size --threshold --exclude --time-style",
	optional: "--time",
	order:    either, operands: names, here: true,
}

var ls = &program{
	switches: `-1 -a -A -b -B -c -C -d -e -f -F -g -G -h -H -i -k -l -L -m -n -N -o -O -p -q -Q -r -R -s -S -t -u -U -v -x -X -Z -@
		--all --almost-all --author --context --dereference --dereference-command-line --directory --escape --file-type
		--full-time --group-directories-first --human-readable --ignore-backups --inode --kibibytes --literal --no-group
		--numeric-uid-gid --quote-name --hide-control-chars --show-control-chars --recursive --reverse --si --size --zero`,
	values:   "--block-size --format --hide --ignore --indicator-style --quoting-style --sort --time --time-style --tabsize --width",
	optional: "--color --classify --hyperlink",
	disputed: "-D -I -T -w",
	order:    either, inert: true, operands: names, here: true,
	finish: func(in *invocation) error {
		if in.has("-R --recursive") && in.has("-L --dereference") {
			return refuse("leave out -L", "%s: -L with -R follows links to anywhere", in.name)
		}
		return nil
	},
}

// textPrograms print what is in files.
var textPrograms = map[string]*program{
	"cat": {
		switches: `-A -b -e -E -n -s -t -T -u -v --show-all --number-nonblank --show-ends --number --squeeze-blank
			--show-tabs --show-nonprinting`,
		order: either, inert: true, operands: reads,
	},
	"head": {
		switches: "-q -v -z --quiet --silent --verbose --zero-terminated",
		values:   "-n -c --lines --bytes",
		counts:   oldCount,
		order:    either, inert: true, operands: reads,
	},
	"tail": {
		switches: "-f -F -q -r -v -z --quiet --silent --verbose --retry --zero-terminated",
		values:   "-n -c -s --lines --bytes --sleep-interval --pid --max-unchanged-stats",
		optional: "--follow",
		disputed: "-b",
		counts:   oldCount,
		order:    either, inert: true, operands: reads,
	},
	"wc": {
		switches: "-c -l -L -m -w --bytes --chars --lines --max-line-length --words",
		values:   "--total",
		order:    either, operands: reads,
	},
	"less": {
		switches: `-e -E -f -F -g -G -i -I -J -K -L -m -M -n -N -q -Q -r -R -s -S -u -U -w -W -X
			--LINE-NUMBERS --line-numbers --chop-long-lines --RAW-CONTROL-CHARS --raw-control-chars --ignore-case
			--no-init --no-lessopen --quit-at-eof --quit-if-one-screen --squeeze-blank-lines`,
		// Flags with values are left out: a "$" in one starts another flag.
		each:  new(matching(`[^+].*|\+(\d*[gG]?|F)`, "file names, +G, +F or +NUMBER")),
		order: either, operands: reads,
	},
	"grep":  grep,
	"egrep": grep,
	"fgrep": grep,
	"rgrep": grep,
	"cut": {
		switches: "-n -s -w -z --complement --only-delimited --zero-terminated",
		values:   "-b -c -d -f --bytes --characters --delimiter --fields --output-delimiter",
		order:    either, inert: true, operands: reads,
	},
	"sort": {
		switches: `-b -c -C -d -f -g -h -i -m -M -n -r -R -s -u -V -z --ignore-leading-blanks --dictionary-order
			--ignore-case --general-numeric-sort --human-numeric-sort --ignore-nonprinting --merge --month-sort
			--numeric-sort --random-sort --reverse --stable --unique --version-sort --zero-terminated`,
		values:   "-k -t -S --key --field-separator --buffer-size --parallel --sort",
		optional: "--check",
		hints:    map[string]string{"-o": printInstead, "--output": printInstead},
		order:    either, operands: reads,
	},
	"uniq": {
		switches: "-c -d -D -i -u -z --count --repeated --ignore-case --unique --zero-terminated",
		values:   "-f -s -w --skip-fields --skip-chars --check-chars",
		optional: "--all-repeated --group",
		order:    either, operands: reads, single: true,
	},
	"sed": {
		switches: "-n -E -r -s -u -z --quiet --silent --regexp-extended --separate --unbuffered --null-data --posix --sandbox",
		values:   "-e --expression",
		hints:    map[string]string{"-i": printInstead, "--in-place": printInstead, "-f": "give the script with -e"},
		order:    either, operands: reads, finish: finishSed,
	},
	"echo":  {anyArgs: true},
	"true":  {anyArgs: true},
	"false": {anyArgs: true},
}

// oldCount is the old form of a count, as in -100 or -5c. None of its letters
// takes a value.
var oldCount = regexp.MustCompile(`^-\d\w*$`)

const printInstead = "leave it out, and the result is printed"
