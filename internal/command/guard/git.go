package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/reach"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// gitFatal is the status with which git gives up, as it does outside a repository.
const gitFatal = 128

// errGitFatal means that git gave up. Its message is not passed on, as it can quote a file.
var errGitFatal = errors.New("git gave up")

// Argv returns what to run for argv: a git command that only looks gets the
// arguments that keep it so. Any other command is unchanged.
func Argv(argv []string) []string { return safeguards(shell.Literals(argv)).Apply(argv) }

// Parse is [shell.Parse], with each command in the script's Text as [Argv] gives it.
func Parse(text string) (*shell.Script, error) { return shell.ParseInserting(text, safeguards) }

func safeguards(words []shell.Word) shell.Insertions {
	bare := reach.Bare(words)
	git, ok := readGit(bare)
	if !ok {
		return nil
	}
	moved := shell.Insertions{}
	for i, added := range git.Safeguards {
		moved[i+len(words)-len(bare)] = added
	}
	return moved
}

func readGit(words []shell.Word) (programs.Git, bool) {
	if len(words) == 0 || reach.ProgramName(words[0].Text) != "git" {
		return programs.Git{}, false
	}
	return programs.ReadGit(words)
}

// repository asks git about the repository that a command will look at.
type repository struct {
	*Check
	gitNeed
	realDir string
}

// checkGit refuses a git command that would run a program of the repository's
// choice, or print a blocked file from its index or history.
func (c *Check) checkGit(ctx context.Context, need gitNeed) error {
	place := c.known[Word{Path: need.dir}][0]
	if place.Kind == Missing || place.Kind == File {
		return nil
	}
	r := repository{c, need, place.Real}
	common, err := r.path(ctx, "--git-common-dir")
	if errors.Is(err, errGitFatal) {
		return gate.Refuse(need.dir+" is not in a git repository that this user may read",
			"Run it in one. If the repository is another user's, git needs it listed in safe.directory.")
	} else if err != nil {
		return err
	}
	if err = r.checkOwnFiles(ctx, common); err == nil {
		err = r.checkConfig(ctx)
	}
	if err == nil {
		err = r.checkPrinted(ctx, common)
	}
	if errors.Is(err, errGitFatal) {
		return gate.Refuse("git cannot say beforehand what this command would print",
			"Check that each revision exists and is a commit, and put -- before paths. Name a file as in HEAD:README.md, not by its hash.")
	}
	return err
}

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	out, status, err := r.files.Output(ctx, r.realDir, slices.Concat([]string{"git"}, r.Safeguards[0], args)...)
	switch {
	case err != nil:
		return "", fmt.Errorf("running git: %w", err)
	case len(out) > MaxOutputBytes:
		return "", ErrTooMany
	case status == gitFatal:
		return "", errGitFatal
	case status != 0:
		return "", fmt.Errorf("git ended with status %d: check the command's flags, and that git 2.26 or later is in a system directory", status)
	}
	return out, nil
}

// path returns a directory that rev-parse names.
func (r repository) path(ctx context.Context, flag string) (string, error) {
	out, err := r.git(ctx, "rev-parse", flag)
	return reach.File{Operand: programs.Operand{Path: strings.TrimSuffix(out, "\n")}}.In(r.realDir), err
}

// checkOwnFiles refuses a symlink from git's own files to a blocked one, whose
// lines git would quote in its complaints.
func (r repository) checkOwnFiles(ctx context.Context, common string) error {
	own, err := r.path(ctx, "--git-dir")
	alternates := Word{Path: common + "/objects/info/alternates"}
	if err == nil {
		err = r.resolve(ctx, []Word{{Path: common}, {Path: own}, alternates})
	}
	if err == nil && r.known[alternates][0].Kind != Missing {
		return gate.Refuse("the repository borrows objects from other directories, whose files cannot be checked",
			"The user can make it whole with git repack -a -d, and then remove objects/info/alternates.")
	}
	for _, dir := range []string{common, own} {
		if err == nil {
			err = r.checkTree(ctx, tree{Place: r.known[Word{Path: dir}][0], linksOnly: true})
		}
	}
	return err
}

func (r repository) checkConfig(ctx context.Context) error {
	out, err := r.git(ctx, "config", "-z", "--list", "--show-scope", "--name-only")
	for entry := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		if scope, key := entry[0], entry[len(entry)-1]; (scope == "local" || scope == "worktree") && r.RefusedConfig.MatchString(key) {
			return gate.Refuse(fmt.Sprintf("git %s would obey %s in the repository's own config, which can run a program or open a file", r.Subcommand, key),
				"If the setting is the user's, they can move it to their global git config.")
		}
	}
	return err
}

func (r repository) checkPrinted(ctx context.Context, common string) error {
	if err := r.checkRevisions(ctx); err != nil || r.Files == nil && r.Listing == nil {
		return err
	}
	names := r.Files
	if r.Listing != nil {
		out, err := r.git(ctx, r.Listing...)
		if err != nil {
			return err
		}
		if names, err = r.readListing(out); err != nil {
			return err
		}
	}
	if r.Subcommand == "blame" { // Elsewhere it would read its operand from another directory.
		if inside, err := r.git(ctx, "rev-parse", "--is-inside-work-tree"); err != nil || inside != "true\n" {
			return cmp.Or(err, gate.Refuse("git blame may run only inside the working tree", "Run it there."))
		}
	}
	top, err := r.path(ctx, "--show-cdup")
	if err != nil {
		return err
	}
	// Run inside .git, or in a second working tree, git does not say where the first one is.
	tops := []string{top}
	if common := r.known[Word{Path: common}][0].Real; path.Base(common) == ".git" {
		tops = append(tops, path.Dir(common))
	}
	err = r.checkNames(ctx, tops, names)
	if refusal, ok := errors.AsType[*gate.Error](err); ok && refusal.Decision.Blocked != nil {
		refusal.Decision.Hint = "Git would print this file. Name other paths after --, or leave it out with -- ':!PATH'. --stat prints no content."
	}
	return err
}

var numstat = regexp.MustCompile(`^[\d-]+\t[\d-]+\t`)

func (r repository) readListing(out string) (names []string, err error) {
	if r.Subcommand != "diff" { // A tag's message comes before the first name, and ends in a line break.
		return strings.FieldsFunc(out, func(c rune) bool { return c == 0 || c == '\n' }), nil
	}
	for record := range strings.FieldsFuncSeq(out, func(c rune) bool { return c == 0 }) {
		counts := numstat.FindString(record)
		if counts == "" {
			return nil, gate.Refuse("git cannot say beforehand what this command would print", "Give each flag as a word of its own.")
		}
		names = append(names, record[len(counts):])
	}
	return names, nil
}

// checkNames judges files that may be gone from the working tree, in the real directories where they would be.
func (r repository) checkNames(ctx context.Context, tops, names []string) error {
	var dirs []Word
	var bases []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		starts := tops
		if strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
			starts = []string{r.realDir}
		}
		for _, start := range starts {
			dir, base := path.Split(path.Join(start, name))
			dirs, bases = append(dirs, Word{Path: path.Clean(dir)}), append(bases, base)
		}
	}
	err := r.count(len(dirs))
	if err == nil {
		err = r.resolve(ctx, slices.Clone(dirs))
	}
	for i := 0; i < len(dirs) && err == nil; i++ {
		dir := r.known[dirs[i]][0]
		err = r.judge(ctx, path.Join(dir.Name, bases[i]), path.Join(cmp.Or(dir.Real, dir.Name), bases[i]))
	}
	return err
}

func (r repository) checkRevisions(ctx context.Context) error {
	if r.Revisions == nil {
		return nil
	}
	out, err := r.git(ctx, append([]string{"rev-parse", "--revs-only"}, r.Revisions...)...)
	if err != nil || out == "" {
		return err
	}
	if r.Subcommand == "grep" {
		return gate.Refuse("git grep may search only the working tree and the index", "Leave the revision out, and put -- before paths.")
	}
	commits := []string{"rev-parse"}
	for id := range strings.FieldsSeq(out) {
		commits = append(commits, strings.TrimPrefix(id, "^")+"^{commit}")
	}
	_, err = r.git(ctx, append(commits, "--")...)
	return err
}
