package reach

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// A habit is what is usual for a program that is not read-only, or not in this
// form. Every word stays a possible path: a habit only says which are probably
// text, and which may be directories that are read whole.
type habit struct {
	text      list // flags whose value is text
	textFirst list // the first operand is text, unless one of these flags is given
	allText   bool
	makes     bool // it creates files, so even a word that reads like prose may name one

	// walks matches a word that makes it read directories whole.
	walks *regexp.Regexp
	here  bool // with no operand it reads "."
	// copies is set if the last operand is a destination, which is not read.
	copies bool

	// adjust does what the fields cannot say.
	adjust func(call, []File) []File
}

var (
	always = regexp.MustCompile(``)

	grepHabit = habit{
		text: "-e --regexp --include --exclude --exclude-dir", textFirst: "-e -f --regexp --file",
		walks: regexp.MustCompile(`^-[^-]*[rRd]|^--(rec|der|dir|d$|r$|re$|de$|di$)`), here: true,
	}
	searchHabit = habit{text: "-e -g --regexp --glob", textFirst: "-e -f --regexp --file", walks: always, here: true}
	awkHabit    = habit{text: "-F -v", textFirst: "-f -E --file"}
	queryHabit  = habit{textFirst: "-f --from-file"}
	copyHabit   = habit{makes: true, copies: true, walks: regexp.MustCompile(`^-[^-]*[arR]|^--(ar|r)`)}
	packHabit   = habit{makes: true, walks: regexp.MustCompile(`^-[^-]*[rR]|^--r`)}
	treeHabit   = habit{makes: true, walks: always}
	makeHabit   = habit{makes: true}
)

// habits is keyed by a program's name without its version, so python3 is python.
var habits = map[string]habit{
	"grep": grepHabit, "egrep": grepHabit, "fgrep": grepHabit, "zgrep": grepHabit,
	"rgrep": searchHabit, "rg": searchHabit, "ag": searchHabit, "ack": searchHabit, "ugrep": searchHabit,
	"awk": awkHabit, "gawk": awkHabit, "mawk": awkHabit, "jq": queryHabit, "yq": queryHabit,
	"cp": copyHabit, "scp": copyHabit,
	"gzip": packHabit, "gunzip": packHabit, "zcat": packHabit, "zip": packHabit, "zstd": packHabit,
	"diff": treeHabit, "sdiff": treeHabit, "7z": treeHabit, "7za": treeHabit, "pax": treeHabit,
	"dd": makeHabit, "install": makeHabit, "ln": makeHabit, "mkdir": makeHabit, "tee": makeHabit, "touch": makeHabit, "truncate": makeHabit,
	// A blocked file is free once a directory above it has another name.
	"mv":    {makes: true, copies: true, walks: always},
	"tar":   {makes: true, adjust: adjustTar},
	"rsync": {makes: true, copies: true, walks: copyHabit.walks, adjust: adjustRsync},
	"sed":   {text: "-e --expression", textFirst: "-e -f --expression --file", adjust: adjustSed},
	"git":   {text: "-m -S -G --message --grep --author --format --pretty", adjust: adjustGit},

	"psql": {text: "-c --command"}, "mysql": {text: "-e --execute"}, "mariadb": {text: "-e --execute"},
	"mongosh": {text: "--eval"}, "kubectl": {text: "-l -o --output --selector --template"}, "docker": {text: "--filter --format"},
	"python": {text: "-c -m"}, "node": {text: "-e -p --eval --print"}, "perl": {text: "-e -E"}, "ruby": {text: "-e"}, "php": {text: "-r"},
	"pytest": {text: "-k"}, "redis-cli": {allText: true}, "printf": {allText: true}, "export": {allText: true},
}

// maxOpenablePath is the longest path that a kernel opens. A longer word is text.
const maxOpenablePath = 4096

// guesses returns all that could be a path in the words of c from start up to end.
func guesses(c call, start, end int) (files []File) {
	for _, operand := range programs.AnyPaths(shell.Command{Words: c.words[start-1 : end]}.Argv()) {
		if operand.Index += start - 1; len(operand.Path) <= maxOpenablePath {
			files = append(files, File{Operand: operand, Guess: true})
		}
	}
	return files
}

// guess returns the files that c may open.
func (h habit) guess(c call) []File {
	files := h.classify(c, guesses(c, 1, len(c.words)))
	if h.walks != nil && slices.ContainsFunc(c.words, func(w shell.Word) bool { return h.walks.MatchString(w.Text) }) {
		destination := -1
		if last := len(c.words) - 1; h.copies && !slices.ContainsFunc(c.words[1:], namesDestination) && !isFlag(c.text(last)) {
			destination = last
		}
		for i := range files {
			files[i].Recursive = files[i].Index != destination
		}
		if h.here { // With a flag that is not understood, any operand may be that flag's value.
			files = append(files, File{Operand: programs.Operand{Path: ".", Recursive: true}, Guess: true})
		}
	}
	if h.adjust != nil {
		files = h.adjust(c, files)
	}
	return files
}

// namesDestination reports whether word may be -t, after which every operand is a source.
func namesDestination(word shell.Word) bool {
	return strings.HasPrefix(word.Text, "--t") || isFlag(word.Text) && word.Text[1] != '-' && strings.Contains(word.Text, "t")
}

// prose matches a web address, and a word with a space or a bracket before any slash.
var prose = regexp.MustCompile(`^(https?|wss?)://|^[^/]*[\s({]`)

// classify marks the files that are probably text.
func (h habit) classify(c call, files []File) []File {
	first := -1
	if h.textFirst != "" && !slices.ContainsFunc(c.words[1:], func(w shell.Word) bool { return hasFlag(w.Text, h.textFirst) }) {
		first = firstOperand(c, h.text)
	}
	// What is joined to a long flag can only be that flag's value.
	files = slices.DeleteFunc(files, func(f File) bool {
		flag, _, joined := strings.Cut(c.text(f.Index), "=")
		return joined && h.text.has(flag) && f.Path != c.text(f.Index)
	})
	for i := range files {
		f := &files[i]
		f.Text = h.allText || f.Index == first || hasFlag(c.text(f.Index), h.text) || wantsValue(c.text(f.Index-1), h.text) ||
			!h.makes && prose.MatchString(f.Path) && !strings.Contains(f.Path, "/../")
	}
	return files
}

// firstOperand returns the index of the first word that is neither a flag nor
// the value of one of these, or else the number of words.
func firstOperand(c call, withValues list) int {
	i := 1
	for i < len(c.words) && (isFlag(c.text(i)) || wantsValue(c.text(i-1), withValues)) {
		i++
	}
	return i
}

// hasFlag reports whether word is one of flags, with or without its value, or a bundle that ends in one.
func hasFlag(word string, flags list) bool {
	name, _, _ := strings.Cut(word, "=")
	return isFlag(word) && (flags.has(name) || flags.has(word[:2]) || wantsValue(word, flags))
}

// wantsValue reports whether word is one of flags, or a bundle that ends in one.
func wantsValue(word string, flags list) bool {
	return isFlag(word) && (flags.has(word) || word[1] != '-' && !flags.has(word[:2]) && flags.has("-"+word[len(word)-1:]))
}

// sedFile finds the name after a command that reads or writes a file.
var sedFile = regexp.MustCompile(`(?m)(?:^|[\s\d$;{!/=]|/[gpiImM\d]+)[rRwW]\s*(\S.*)$`)

func adjustSed(_ call, files []File) []File {
	for _, f := range files {
		for _, match := range sedFile.FindAllStringSubmatch(f.Path, -1) {
			if f.Path, f.Inner = match[1], true; f.Text {
				files = append(files, f)
			}
		}
	}
	return files
}

// adjustGit adds the path in REVISION:PATH, and the trees that git prints from.
func adjustGit(c call, files []File) []File {
	subcommand := firstOperand(c, "-c -C")
	if subcommand == len(c.words) {
		return files
	}
	searches := c.text(subcommand) == "grep"
	walks := searches || slices.Contains(c.words, shell.Word{Text: "--no-index"}) ||
		c.text(subcommand) == "diff" && slices.ContainsFunc(c.argv()[subcommand:], programs.MayLeaveRepository)
	for i, f := range files {
		files[i].Recursive = walks
		files[i].Text = f.Text || c.text(subcommand) == "config" && f.Index > subcommand
		if name := f.Path[strings.LastIndexByte(f.Path, ':')+1:]; name != f.Path && name != "" && !f.Text {
			f.Path = name
			files = append(files, f)
		}
	}
	last := len(c.words) - 1
	endsInPath := last > subcommand+1 && !isFlag(c.text(last)) && c.text(last) != ")" && (!isFlag(c.text(last-1)) || c.text(last-1) == "--")
	if searches && !endsInPath {
		files = append(files, File{Operand: programs.Operand{Path: ".", Recursive: true}, Guess: true})
	}
	return files
}
