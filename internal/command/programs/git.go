package programs

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// Git is a git command that only looks, and what it takes to keep it so.
type Git struct {
	// Dir is where it runs, seen from where it starts.
	Dir shell.Word
	// Subcommand is, for example, "status".
	Subcommand string
	// Safeguards are the arguments to add, which turn off the programs that the
	// repository's config may name, and keep git from writing.
	Safeguards shell.Insertions
	// RefusedConfig matches the keys that no argument turns off. The repository's
	// own config must have none.
	RefusedConfig *regexp.Regexp

	// Revisions are the words that must each be a commit, or else no object at
	// all: git prints a file without its name when it is given its hash.
	Revisions []string
	// Files are printed because an operand names them. They start at the top of
	// the repository, or with "./" or "../" at Dir.
	Files []string
	// Listing holds the arguments that make git list the files whose content the
	// command prints, from the top of the repository. For diff it is a --numstat.
	Listing []string
}

var (
	gitSettings = []string{
		"core.fsmonitor=", "core.hooksPath=/dev/null", "protocol.allow=never", "mailmap.file=/dev/null", "mailmap.blob=",
		"status.submoduleSummary=false", "submodule.recurse=false", "log.diffMerges=separate",
		"log.showSignature=false", "gpg.program=false", "gpg.ssh.program=false", "gpg.x509.program=false",
		"diff.orderFile=/dev/null", "log.follow=false",
	}
	// gitTableSettings would change the answer of some forms that are not in the table.
	gitTableSettings = []string{"diff.autoRefreshIndex=false"}
	gitDiffFlags     = []string{"--no-ext-diff", "--no-textconv", "--submodule=short"}
	// gitFlags follow the subcommand. Each submodule has a config of its own, so none is entered,
	// and a note can be any file.
	gitFlags = map[string][]string{
		"status": {"--ignore-submodules=dirty"},
		"diff":   append([]string{"--ignore-submodules=dirty"}, gitDiffFlags...),
		"log":    append([]string{"--no-notes"}, gitDiffFlags...),
		"show":   append([]string{"--no-notes"}, gitDiffFlags...),
		"reflog": {"--no-notes"},
		"blame":  {"--no-textconv", "--no-ignore-revs-file"},
	}

	refusedGitConfig = regexp.MustCompile(`^(protocol\..+\.allow|core\.attributesfile)$`)
	// Filters run where git reads the working tree.
	refusedGitFilters = regexp.MustCompile(refusedGitConfig.String() + `|^(filter\.|hook\.|lfs\.(extension\.|storage$))`)
)

// ReadGit reports whether words are a git command that only looks. Status, diff,
// log, show and blame count whatever their flags, as the safeguards cost them nothing.
func ReadGit(words []shell.Word) (g Git, ok bool) {
	at, dir := gitStart(words)
	if at == len(words) || list("version --version").has(words[at].Text) {
		return Git{}, false
	}
	g = Git{Dir: dir.Word, Subcommand: words[at].Text, RefusedConfig: refusedGitConfig}
	if slices.ContainsFunc(words[:at], func(w shell.Word) bool { return w.Dynamic || w.Glob }) {
		return Git{}, false
	}
	in, inTable := readGitLoosely(words, at)
	if !inTable && !list("status diff log show blame").has(g.Subcommand) {
		return Git{}, false
	}
	settings := gitSettings
	if inTable {
		settings = slices.Concat(settings, gitTableSettings)
	}
	if in != nil {
		g.findPrinted(in, at)
	}
	g.Safeguards = shell.Insertions{0: {"--no-pager", "--no-optional-locks"}, at: gitFlags[g.Subcommand]}
	for _, setting := range settings {
		g.Safeguards[0] = append(g.Safeguards[0], "-c", setting)
	}
	if list("status diff blame ls-files").has(g.Subcommand) {
		g.RefusedConfig = refusedGitFilters
	}
	return g, true
}

// maxUnknownGitFlags bounds the readings of one command.
const maxUnknownGitFlags = 16

// gitOtherPatch matches the flags outside the table that make git print patches.
var gitOtherPatch = regexp.MustCompile(`^(-c$|--(cc|dd|binary|patch-with|remerge|diff-merges))`)

// readGitLoosely reads a command without the flags that are not in the table, so
// that one harmless flag does not keep its files from being listed. It returns
// nil if what is left is not safe to run, or does not list them.
func readGitLoosely(words []shell.Word, at int) (_ *invocation, inTable bool) {
	if slices.ContainsFunc(words, func(w shell.Word) bool { return w.Dynamic || w.Text == "--no-index" }) {
		return nil, false
	}
	for dropped := 0; dropped <= maxUnknownGitFlags; dropped++ {
		in := &invocation{program: git, name: "git", words: words, next: 1}
		err := in.read(git.order)
		switch scanned := in.use != none; {
		case err == nil:
			return in, dropped == 0
		case scanned && checkGitWords(in) == nil && !in.comparesTrees():
			return in, false
		case scanned, in.next-1 <= at:
			return nil, false
		}
		if words = slices.Clone(words); gitOtherPatch.MatchString(words[in.next-1].Text) {
			words[in.next-1].Text = "-p"
		} else {
			words = slices.Delete(words, in.next-1, in.next)
		}
	}
	return nil, false
}

// gitStart returns the index of the first word after git's own harmless flags,
// and the directory that those lead to.
func gitStart(words []shell.Word) (at int, dir arg) {
	dir.Text = "."
	for at = 1; at < len(words); at++ {
		if words[at].Text == "-C" && at+1 < len(words) {
			at++
			dir = below(dir, arg{words[at], at})
		} else if !gitSwitches.has(words[at].Text) {
			break
		}
	}
	return at, dir
}

// below returns name as seen from outside dir.
func below(dir, name arg) arg {
	if dir.Text == "." || path.IsAbs(name.Text) || name.Tilde {
		return name
	}
	if name.Text = dir.Text + "/" + name.Text; dir.Tilde {
		name.Tilde, name.index = true, dir.index // It is that word which the shell expands.
	}
	return name
}

// openGitOperands records the paths among the operands, which start at git's own directory.
func openGitOperands(in *invocation) {
	_, dir := gitStart(in.words)
	if dir.index > 0 {
		in.open(dir, names)
	}
	if in.use <= text {
		return
	}
	for _, a := range in.args {
		if isMagicPathspec(a.Text) {
			continue
		}
		if _, name, ok := strings.Cut(a.Text, ":"); ok {
			a.Text = name
		}
		in.open(below(dir, a), in.use)
	}
	in.use = text // They are recorded.
}

func isMagicPathspec(word string) bool {
	return len(word) > 1 && word[0] == ':' && strings.Contains("!^(", word[1:2])
}

func isEndOfFlags(word shell.Word) bool { return word.Text == "--" }

// findPrinted works out how to learn which files a form in the table prints.
func (g *Git) findPrinted(in *invocation, at int) {
	var flags, operands []string
	for i := at + 1; i < len(in.words); i++ {
		name, _, _ := strings.Cut(in.words[i].Text, "=")
		isOperand := slices.ContainsFunc(in.args, func(a arg) bool { return a.index == i })
		if isOperand || isEndOfFlags(in.words[i]) && g.Subcommand != "grep" {
			operands = append(operands, in.words[i].Text)
		} else if !(gitSummaries + " " + gitPatches + " " + gitUnlistable).has(name) && !strings.HasPrefix(name, "-U") && name != "--exit-code" {
			flags = append(flags, in.words[i].Text)
		}
	}
	patches := list("diff show log").has(g.Subcommand) && (in.has(gitPatches) || g.Subcommand != "log" && !in.has(gitSummaries))
	switch revisions := in.gitRevisions(); {
	case g.Subcommand == "grep":
		g.Revisions, g.Listing = revisions, append([]string{"ls-files", "-z", "--full-name", "--"}, operands...)
	case g.Subcommand == "blame":
		for _, a := range in.args {
			g.Files = append(g.Files, "./"+a.Text)
		}
	case g.Subcommand == "show" && slices.ContainsFunc(revisions, gitFile.MatchString):
		for _, operand := range revisions {
			revision, name, _ := strings.Cut(operand, ":")
			g.Revisions, g.Files = append(g.Revisions, revision), append(g.Files, name)
		}
	case g.Subcommand == "show" && revisions == nil:
		g.Revisions = []string{"HEAD"}
	case g.Subcommand == "show", patches:
		g.Revisions = revisions
	}
	if patches && g.Files == nil {
		format := "--name-only"
		if g.Subcommand == "diff" { // That would also list the files that were only touched.
			format = "--numstat"
		}
		g.Listing = slices.Concat([]string{"-c", "diff.relative=false", "-c", "diff.autoRefreshIndex=false", g.Subcommand},
			gitFlags[g.Subcommand], flags, []string{format, "-z", "--no-renames", "--format="}, operands)
	}
}

// gitFile matches REVISION:PATH, in the forms that leave no doubt of where the path starts.
var gitFile = regexp.MustCompile(`^[\w@][\w./@~^-]*:[^:/][^:]*$`)

func finishGitShow(in *invocation) error {
	revisions := in.gitRevisions()
	files := slices.ContainsFunc(revisions, gitFile.MatchString)
	for _, revision := range revisions {
		if (files || strings.Contains(revision, ":")) && !gitFile.MatchString(revision) {
			return refuse("give commits, or else files as in HEAD:README.md", "git show: %q is not known to be read-only here", revision)
		}
	}
	return nil
}
