package programs

import (
	"regexp"
	"slices"
)

// dataPrograms compare, digest, unpack and reshape what is in files.
var dataPrograms = byName(map[list]*program{
	"awk gawk mawk nawk": awk,
	"jq":                 jq,
	"rg":                 ripgrep,
	"diff":               diff,
	"cmp": {
		switches: "-b -l -s --print-bytes --verbose --quiet --silent",
		values:   "-i -n --ignore-initial --bytes",
		order:    either, operands: reads,
	},
	"comm": {switches: "-1 -2 -3 -z --check-order --nocheck-order --total", values: "--output-delimiter", order: either, operands: reads},
	"join": {switches: "-i --header --ignore-case --nocheck-order", values: "-1 -2 -a -e -j -o -t -v", order: either, operands: reads},

	"md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum": {
		switches: "-b -t -z --binary --text --tag --zero",
		hints:    map[string]string{"-c": printSums, "--check": printSums},
		order:    either, operands: reads,
	},
	"shasum": {switches: "-b -t --binary --text --tag", values: "-a --algorithm", order: either, operands: reads},
	"cksum":  {order: either, operands: reads},

	"base32 base64": {switches: "-d --decode", values: "-w --wrap", order: either, operands: reads, single: true},
	"hexdump hd":    {switches: "-b -c -C -d -o -v -x --canonical", values: "-e -n -s --length --skip", order: either, operands: reads},
	"od": {
		switches: "-a -b -c -d -f -i -l -o -v -x",
		values:   "-A -j -N -t --address-radix --skip-bytes --read-bytes --format",
		optional: "-w --width",
		order:    either, operands: reads,
	},
	"xxd": {
		switches: "-a -b -e -E -i -p -ps -plain -r -u",
		values:   "-c -g -l -s",
		counts:   regexp.MustCompile(`^-[cgls]\d+$`),
		style:    whole, order: first, operands: reads, single: true,
	},
	// binutils reads more arguments from the file named in any word that starts with @.
	"strings": {
		switches: "-a -f --all --print-file-name",
		limited:  map[string]rule{"-n": oneWord, "-t": oneWord, "-e": oneWord, "--bytes": oneWord},
		counts:   regexp.MustCompile(`^-\d+$`),
		each:     new(matching(`(?s)[^@*?\[\\].*`, "a file name that cannot start with @, such as ./NAME")),
		order:    either, operands: reads,
	},

	"column": {switches: "-t -x --table", values: "-c -N -o -s --separator --output-separator --table-columns", order: either, operands: reads},
	"expand": {switches: "-i", values: "-t --tabs", order: either, operands: reads},
	"fold":   {switches: "-b -s --bytes --spaces", values: "-w --width", order: either, operands: reads},
	"nl":     {switches: "-p", values: "-b -i -n -s -v -w --body-numbering", order: either, operands: reads},
	"paste":  {switches: "-s -z --serial", values: "-d --delimiters", order: either, operands: reads},
	"rev":    {order: either, operands: reads},
	"tac":    {switches: "-b -r --before --regex", values: "-s --separator", order: either, operands: reads},
	"numfmt": {values: "-d --delimiter --field --format --from --from-unit --padding --suffix --to --to-unit", optional: "--header", operands: text},

	"bzcat xzcat zstdcat": {switches: "-f -q", order: either, operands: reads},
	"zcat gzcat":          {switches: "-f -q --force --quiet", order: either, operands: reads, finish: finishGzip},
	"gzip gunzip": {
		switches: "-c -d -f -l -q -t -v --stdout --decompress --force --list --quiet --test --verbose",
		needs:    "-c -l -t --stdout --list --test --version",
		order:    either, operands: reads, finish: finishGzip,
	},
	// This is a shell script, which sorts out its words itself and passes them to eval.
	"zgrep zegrep zfgrep": {
		switches: `-a -c -E -F -h -H -i -l -L -n -o -P -q -s -v -w -x --count --extended-regexp --fixed-strings --ignore-case
			--invert-match --line-number --no-filename --only-matching --text --with-filename`,
		values:   "-A -B -C -e -m",
		optional: "--color",
		style:    detached, order: either, operands: reads, finish: finishZgrep,
	},
	"tar": {
		switches: "-t -v -z -j -J --list --verbose --gzip --bzip2 --xz --zstd",
		files:    "-f --file",
		needs:    "-t --list --version",
		// With a colon, it is fetched from another host.
		fileNames: &localFile,
		scanner:   scanTar,
	},
	"openssl": {subcommands: map[string]*program{
		"version": {switches: "-a", style: whole},
		"x509": {
			switches: "-noout -text -dates -startdate -enddate -subject -issuer -serial -fingerprint -sha1 -sha256",
			values:   "-checkend -ext -inform",
			files:    "-in", fileNames: &localFile, style: whole,
		},
	}},
})

const printSums = "print the sums and compare them, because checking opens each file that the list names"

var (
	oneWord   = matching(`\w+`, "a number or a letter")
	localFile = matching(`[^:]+`, "a file name with no colon")
	// In place of a missing FILE, gzip opens FILE.gz, FILE.z and others. It does
	// not if the name ends in .gz, and a pattern that ends in a star covers them.
	gzipName    = regexp.MustCompile(`^-$|[^/]\.gz$`)
	gzipPattern = regexp.MustCompile(`[^\\]\*$`)
)

// tarLetters is a first word with no dash that means the same with one.
var tarLetters = regexp.MustCompile(`^[tvzjJ]+f$`)

func scanTar(in *invocation) error {
	if len(in.words) > 1 && tarLetters.MatchString(in.words[1].Text) {
		in.words = slices.Clone(in.words)
		in.words[1].Text = "-" + in.words[1].Text
	}
	return in.scanUsually(anywhere)
}

func finishGzip(in *invocation) error {
	for _, a := range in.args {
		if !gzipName.MatchString(a.Text) && (!a.Glob || !gzipPattern.MatchString(a.Text)) {
			return refuse("use a name that ends in .gz, a pattern that ends in *, or < FILE",
				"%s: if %q is missing, a file with a longer name is read", in.name, a.Text)
		}
	}
	return nil
}

func finishZgrep(in *invocation) error {
	for _, word := range in.words {
		if !oneLine.accepts(word.Text) { // Older versions run what follows it.
			return refuse("use "+oneLine.wants, "%s: %q holds a line break", in.name, word.Text)
		}
	}
	if !in.has("-e") {
		if _, err := in.claim(); err != nil {
			return err
		}
	}
	return finishGzip(in)
}
