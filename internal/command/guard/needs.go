package guard

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/reach"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/policy"
)

// needs is all that must be looked up before a command may run.
type needs struct {
	paths []pathNeed
	// flagLike are the first elements of the globs that start with a wildcard.
	flagLike []flagLike
	git      []gitNeed
	// dirs are those that any part of the command may run in.
	dirs []string
}

// A pathNeed is a word that may name a file.
type pathNeed struct {
	policy.PathUse
	// filters has one entry for each way in which the tree below the path is read.
	filters []programs.Filter
	// whitelisted is set if a whitelist entry names the word literally, so that the policy
	// did not judge it. That allows the file, but not what a symlink in its place leads to.
	whitelisted bool
	// guess, text and redirect are as in [reach.File].
	guess, text, redirect bool
}

func (n pathNeed) word() Word { return Word{Path: n.Path, Glob: n.Glob} }

type flagLike struct {
	Word
	written string
}

type gitNeed struct {
	programs.Git
	dir string
}

// Dirs returns the directories that any part of the command may run in, for a
// resolver in which a path such as /proc/self/cwd depends on that.
func (c Command) Dirs() []string {
	n, _ := c.needs() // the check reports an error
	return n.dirs
}

// needs joins the paths that the policy listed with what the command's words say of them.
func (c Command) needs() (n needs, err error) {
	script := &shell.Script{Commands: []shell.Command{{Words: shell.Literals(c.Request.Command), Dirs: []string{"."}}}}
	if c.Request.Script != "" {
		if script, err = shell.Parse(c.Request.Script); err != nil {
			return n, err
		}
	} else if c.Executable != "" {
		script.Commands[0].Words[0].Text = c.Executable
	}
	for i := range script.Commands {
		script.Commands[i].Env = append(script.Commands[i].Env, c.Request.Env...)
	}
	reaches, err := reach.Of(script.Commands)
	if err != nil {
		return n, err
	}

	n.dirs = []string{c.Request.Dir}
	var located []reach.File
	locate := func(files []reach.File, dirs []string) {
		for _, dir := range dirs {
			for _, f := range files {
				f.Path = f.In(reach.Dir(dir).In(c.Request.Dir))
				located = append(located, f)
			}
		}
	}
	for i, r := range reaches {
		locate(r.Files, script.Commands[i].Dirs)
		for _, dir := range script.Commands[i].Dirs {
			n.addCommands(r.Commands, reach.Dir(dir).In(c.Request.Dir))
		}
	}
	for _, redirect := range script.Redirects {
		file := reach.Word(redirect.Path)
		file.Redirect = true
		locate([]reach.File{file}, redirect.Dirs)
	}
	n.addPaths(c.Decision.Paths, located)
	slices.Sort(n.dirs)
	n.dirs = slices.Compact(n.dirs)
	return n, nil
}

func (n *needs) addPaths(listed []policy.PathUse, files []reach.File) {
	byWord := map[Word][]reach.File{}
	for _, f := range files {
		byWord[Word{f.Path, f.Glob}] = append(byWord[Word{f.Path, f.Glob}], f)
	}
	covered := map[Word]bool{}
	for _, use := range listed {
		need := pathNeed{PathUse: use}
		same := byWord[need.word()]
		need.text = len(same) > 0 && !slices.ContainsFunc(same, func(f reach.File) bool { return !f.Text })
		for _, f := range same {
			if need.redirect = need.redirect || f.Redirect; use.Recursive && f.Recursive {
				need.filters = append(need.filters, f.Filter)
			}
		}
		if use.Recursive && need.filters == nil {
			need.filters = []programs.Filter{""}
		}
		n.paths, covered[need.word()] = append(n.paths, need), true
	}
	for _, f := range files {
		need := pathNeed{PathUse: policy.PathUse{Path: f.Path, Glob: f.Glob}, whitelisted: true, guess: f.Guess}
		if !f.NamesOnly && !covered[need.word()] {
			n.paths, covered[need.word()] = append(n.paths, need), !f.Guess
		}
	}
}

// addCommands adds what is needed for commands whose outermost one runs in start.
func (n *needs) addCommands(commands []reach.Command, start string) {
	for _, c := range commands {
		git, isGit := readGit(c.Words)
		for _, dir := range c.Dirs {
			dir = reach.Dir(dir).In(start)
			n.dirs = append(n.dirs, dir)
			if isGit && !c.Partial {
				n.git = append(n.git, gitNeed{git, reach.Word(git.Dir).In(dir)})
			}
			for _, word := range c.Words {
				if word.Glob && !word.Dynamic && strings.ContainsAny(word.Text[:1], "*?[") {
					first, _, _ := strings.Cut(word.Text, "/")
					n.flagLike = append(n.flagLike, flagLike{Word{reach.Word(shell.Word{Text: first, Glob: true}).In(dir), true}, word.Text})
				}
			}
		}
	}
}
