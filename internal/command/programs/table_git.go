package programs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

// gitPrograms holds the half of git that only looks. Even that half runs what a
// repository's own config names, and prints files that no word names, so each
// form here is read-only only with what [ReadGit] asks for.
var gitPrograms = map[string]*program{"git": git}

var git = &program{
	switches: gitSwitches, values: "-C", style: whole, scanner: scanGit,
	subcommands: map[string]*program{
		"status": looking(program{
			switches: "-b -s -z --branch --short --long --show-stash --no-renames",
			optional: "-u --untracked-files --porcelain --ignored", operands: names,
		}),
		"diff": looking(program{
			switches: gitDiffSwitches + "--cached --staged --merge-base --exit-code --quiet",
			optional: gitDiffOptions, operands: names, finish: finishGitDiff,
		}),
		"show": looking(program{
			switches: gitDiffSwitches + "--oneline --abbrev-commit --no-decorate",
			values:   "--date", optional: gitDiffOptions + "--format --pretty --decorate", operands: names, finish: finishGitShow,
		}),
		"log": looking(program{
			switches: gitDiffSwitches + gitWalkSwitches + "--oneline --abbrev-commit --no-decorate --graph --follow",
			values:   gitWalkValues + "--date", optional: gitDiffOptions + "--format --pretty --decorate",
			counts: gitCount, operands: names, finish: finishGitLog,
			hints: map[string]string{"-S": gitSearches, "-G": gitSearches, "-L": "use git blame"},
		}),
		"blame": looking(program{switches: "-e -l -n -p -s -w --porcelain --line-porcelain", values: "-L --date", operands: reads}),
		"grep": looking(program{
			switches: `-c -E -F -h -H -i -I -l -L -n -o -P -q -v -w --cached --count --extended-regexp --files-with-matches
				--fixed-strings --heading --ignore-case --line-number --name-only --no-color --word-regexp`,
			values: "-e -A -B -C", optional: "--color", order: first, operands: names, finish: finishGitGrep,
		}),
		"ls-files": looking(program{
			switches: "-c -d -i -m -o -z --cached --deleted --directory --exclude-standard --full-name --ignored --modified --others",
			operands: names,
		}),
		"shortlog": looking(program{switches: gitWalkSwitches + "-e -n -s --email --numbered --summary", values: "--since --until", operands: text}),
		"rev-list": looking(program{switches: gitWalkSwitches + "--count --left-right", values: gitWalkValues, counts: gitCount, operands: text}),
		"rev-parse": looking(program{
			switches: "-q --verify --show-toplevel --show-prefix --git-dir --is-inside-work-tree --symbolic-full-name",
			optional: "--short --abbrev-ref", operands: text, each: new(matching(`[^:]*`, "revisions: the hash of a file tests a guess at what it holds")),
		}),
		"describe":   looking(program{switches: "--all --always --exact-match --long --tags", optional: "--abbrev --match", operands: text}),
		"merge-base": looking(program{switches: "-a --all --is-ancestor", operands: text}),
		"show-ref":   looking(program{switches: "--head --heads --tags", operands: text}),
		"reflog":     looking(program{switches: "--oneline", values: "-n --date", counts: gitCount}),
		"branch": looking(program{
			switches: "-a -r -v --all --list --remotes --show-current --verbose --no-color",
			values:   "--sort --format", optional: gitRefTests, operands: text, finish: finishGitRefs,
		}),
		"tag": looking(program{switches: "-l --list", values: "--sort --format", optional: gitRefTests + " -n", operands: text, finish: finishGitRefs}),
		"remote": looking(program{switches: "-v --verbose", operands: text, finish: func(in *invocation) error {
			if len(in.args) > 0 && in.args[0].Text != "get-url" {
				return refuse("use git remote -v", "git remote: %q is not known to be read-only", in.args[0].Text)
			}
			return nil
		}}),
		"stash":    subcommand("list", looking(program{})),
		"worktree": subcommand("list", looking(program{switches: "--porcelain"})),
		"version":  looking(program{}),
	},
}

const (
	gitSwitches list = "-P --no-pager --no-optional-locks"

	// gitSummaries print something in place of a patch, and gitPatches print one all the same.
	gitSummaries list = "-s --no-patch --name-only --name-status --numstat --shortstat --summary --compact-summary --stat --quiet"
	gitPatches   list = "-p -u -U -W --patch --unified --function-context --word-diff --color-words --check"

	// gitUnlistable change which commits a log shows, in ways that a listing of their files cannot follow.
	gitUnlistable list = "--graph --follow --diff-filter"

	gitDiffSwitches list = `-b -p -s -u -w -W --check --patch --no-patch --name-only --name-status --numstat --shortstat --summary
		--compact-summary --function-context --ignore-all-space --ignore-space-change --ignore-blank-lines --no-color
		--no-renames --no-ext-diff --no-textconv --minimal --patience --histogram `
	gitDiffOptions  list = "-M -U --find-renames --unified --stat --color --color-words --word-diff --abbrev --diff-filter "
	gitWalkSwitches list = "-i --all --branches --tags --remotes --merges --no-merges --first-parent --reverse --topo-order --date-order "
	gitWalkValues   list = "-n --max-count --skip --since --after --until --before --author --committer --grep "
	gitRefTests     list = "--contains --merged --no-merged --points-at" // each implies --list

	gitSearches = "use --grep: a search of the changes would tell what blocked files hold"
)

var gitCount = regexp.MustCompile(`^-\d+$`)

// scanGit reads "git --version" as git does, as the subcommand.
func scanGit(in *invocation) error {
	if len(in.words) == 2 && in.words[1].Text == "--version" {
		in.args = []arg{{shell.Word{Text: "version"}, 1}}
		return nil
	}
	return in.scanUsually(first)
}

// looking adds to a subcommand what holds for them all.
func looking(p program) *program {
	own := p.finish
	p.finish = func(in *invocation) error {
		err := checkGitWords(in)
		if err == nil && own != nil {
			err = own(in)
		}
		openGitOperands(in)
		return err
	}
	return &p
}

func checkGitWords(in *invocation) error {
	for i, word := range in.words[1:] {
		switch {
		case word.Text == "--help":
			return refuse("leave it out", "git: --help starts a viewer that the repository can choose")
		case word.Glob, word.Tilde && in.words[i].Text != "-C":
			return refuse(quoteIt, "git: the shell would expand %q", word.Text)
		}
	}
	for _, f := range in.flags {
		// Git reads its words in several passes, and one may take a value for a flag.
		if strings.HasPrefix(f.value, "-") && strings.HasPrefix(in.words[f.index].Text, f.value) {
			return refuse("join the value to its flag with =", "%s: %q could be taken for a flag", in.name, f.value)
		}
		if strings.Contains(f.value, "%G") || strings.Contains(f.value, "%(signature") {
			return refuse("leave the signature out", "%s: checking a signature runs another program", in.name)
		}
	}
	return nil
}

// gitRevisions returns the operands before any "--", which may be revisions or paths.
func (in *invocation) gitRevisions() (revisions []string) {
	for _, a := range in.args {
		if !slices.ContainsFunc(in.words[:a.index], isEndOfFlags) {
			revisions = append(revisions, a.Text)
		}
	}
	return revisions
}

// comparesTrees reports whether git diff may be given two paths of which one is
// outside the repository. It then compares any two trees, as with --no-index.
func (in *invocation) comparesTrees() bool {
	return in.name == "git diff" && len(in.args) == 2 && slices.ContainsFunc(in.args, func(a arg) bool { return MayLeaveRepository(a.Text) })
}

// MayLeaveRepository reports whether an operand of git may name a file outside the current directory.
func MayLeaveRepository(operand string) bool { return outsidePath.MatchString(operand) }

var outsidePath = regexp.MustCompile(`^([/\\~]|\w:)|(^|[/\\])\.\.($|[/\\])`)

func finishGitDiff(in *invocation) error {
	if in.comparesTrees() {
		return refuse("name paths below the current directory, or use diff", "git diff: one of its two paths may be outside the repository")
	}
	revisions := in.gitRevisions()
	staged := in.has("--cached --staged") || slices.ContainsFunc(revisions, gitRange.MatchString) ||
		len(revisions) > 1 && (gitCommit.MatchString(revisions[1]) || slices.ContainsFunc(in.words, isEndOfFlags))
	if !staged && in.has("--name-only --name-status --exit-code --quiet") {
		return refuse("use git status --short, git diff --stat, --cached or a range such as main..HEAD",
			"git diff: on the working tree, this form must rewrite the index to give the right answer")
	}
	return nil
}

var (
	gitRange  = regexp.MustCompile(`[^./]\.\.\.?[^./]`)
	gitCommit = lazyregexp.New(`^(HEAD|[0-9a-f]{7,64})([~^]\d*)*$`)
)

func finishGitLog(in *invocation) error {
	if in.has(gitPatches) && in.has(gitUnlistable) {
		return refuse("leave out "+gitUnlistable.String()+", or the patches", "git log: the files that this form prints cannot be listed beforehand")
	}
	return nil
}

func finishGitGrep(in *invocation) (err error) {
	if !in.has("-e") {
		if len(in.gitRevisions()) == 0 { // Git would still read revisions after such a "--".
			return refuse("give the pattern first, or with -e", "git grep: it has no pattern before any --")
		}
		_, err = in.claim() // the pattern
	}
	in.args = slices.DeleteFunc(in.args, func(a arg) bool { return a.Text == "--" })
	if i := slices.IndexFunc(in.args, func(a arg) bool { return strings.HasPrefix(a.Text, "-") }); i >= 0 {
		return refuse("put flags before the pattern", "git grep: %q could be taken for a flag", in.args[i].Text)
	}
	return err
}

func finishGitRefs(in *invocation) error {
	if slices.ContainsFunc(in.given("--sort --format"), func(value string) bool { return strings.Contains(value, "raw") }) {
		return refuse("leave out raw", "%s: a ref may point at a blocked file, which raw would print", in.name)
	}
	if len(in.args) > 0 && !in.has("-l --list "+gitRefTests) {
		return refuse("add --list", "%s: a name is not read-only without --list", in.name)
	}
	return nil
}
