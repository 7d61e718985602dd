// Package reach works out, from its words alone, what a command will run and
// which files it may open.
//
// It sees through wrappers such as sudo and timeout, a literal "sh -c", xargs
// and "find -exec". What it finds may only ever restrict a command, because a
// program can always do more than its words show. Everything here is pure.
package reach

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

const (
	// maxWrapped bounds the commands that are found inside others, in one request.
	maxWrapped = 1024
	// maxNesting bounds the commands that stand inside one another.
	maxNesting = 16
	// maxFiles bounds the possible paths of one request.
	maxFiles = 65536
)

// ErrTooComplex is returned for a command that is not looked through to its end.
var ErrTooComplex = errors.New("the command is too complex to check")

// Reach is what one simple command leads to.
type Reach struct {
	// Commands are the command itself, and then those that it visibly runs.
	Commands []Command
	// Files are what any of them may open.
	Files []File

	// printed are the files whose names it prints, which xargs may then open.
	printed []File
}

// Command is a program with its arguments.
type Command struct {
	Words []shell.Word
	// Dirs are the directories that it may run in, seen from that of the outermost command.
	Dirs []string
	// Partial is set when xargs or find will fill in some of its arguments.
	Partial bool
}

// File is a path that a command may open. Its Index counts the words of the
// outermost command.
type File struct {
	programs.Operand
	// Glob and Tilde are set when a shell will expand Path, as for a [shell.Word].
	Glob, Tilde bool
	// Guess is set when the program is not known well enough to say that this is a path.
	Guess bool
	// Text is set for a guess that is probably no path at all, such as a commit
	// message. It counts only if there is such a file.
	Text bool
	// Redirect is set when a nested shell opens Path for a command.
	Redirect bool
	// Inner is set when Path is not a word of the outermost command, or the end of one.
	Inner bool
}

// In returns where f is for a command that runs in dir. It does not clean the
// result: only the file system knows where ".." leads after a symlink.
func (f File) In(dir string) string {
	switch {
	case dir == ".", f.Tilde, path.IsAbs(f.Path), filepath.IsAbs(f.Path):
		return f.Path
	case f.Path == ".", f.Path == "":
		return dir
	case f.Glob:
		dir = shell.QuotePattern(dir)
	}
	return strings.TrimSuffix(dir, "/") + "/" + f.Path
}

// Word returns the file that a word names.
func Word(word shell.Word) File {
	return File{Operand: programs.Operand{Path: word.Text}, Glob: word.Glob, Tilde: word.Tilde}
}

// Dir returns the file that one of a command's Dirs names.
func Dir(dir string) File { return Word(shell.Word{Text: dir, Tilde: strings.HasPrefix(dir, "~")}) }

// ProgramName is what all spellings of a program share: "/usr/bin/Git" and
// "git.exe" are both "git". Some file systems ignore case.
func ProgramName(word string) string {
	return strings.TrimSuffix(strings.ToLower(word[strings.LastIndexAny(word, `/\`)+1:]), ".exe")
}

// Of returns the reach of each of the commands of one request. They are taken
// together because one may print the names that another opens.
func Of(commands []shell.Command) ([]Reach, error) {
	reaches := make([]Reach, len(commands))
	var a analysis
	for i, c := range commands {
		a.current = &reaches[i]
		a.setsVariables(c.Env...)
		a.command(call{words: c.Words, dirs: []string{"."}})
	}
	for i := range reaches {
		r := &reaches[i]
		r.Files, r.printed = append(r.Files, a.fromInput.of(r.printed)...), nil
		for j := range r.Files {
			if a.optionsChanged {
				r.Files[j].Filter = ""
			}
		}
	}
	return reaches, a.err
}

// analysis is the work on one request.
type analysis struct {
	current        *Reach
	wrapped, files int
	err            error

	// fromInput is what is done with the names that any command prints.
	fromInput opening
	// optionsChanged is set if a variable may change how a program reads its flags.
	optionsChanged bool
}

// call is a command, with its place in the outermost one.
type call struct {
	words   []shell.Word
	dirs    []string
	first   int  // the index of words[0], or with inner that of the word that holds them all
	inner   bool // words came out of one word
	partial bool
	depth   int
}

// from returns the command that starts at word i of c.
func (c call) from(i int) call {
	if c.words = c.words[i:]; !c.inner {
		c.first += i
	}
	c.depth++
	return c
}

// within returns c as it runs after a change to any of dirs.
func (c call) within(dirs ...string) call {
	var next []string
	for _, base := range c.dirs {
		for _, dir := range dirs {
			next = append(next, Dir(dir).In(base))
		}
	}
	slices.Sort(next)
	c.dirs = slices.Compact(next)
	return c
}

func (c call) text(i int) string { return c.words[i].Text }

// dir returns a directory that word i gives, in the form of [Command.Dirs].
func (c call) dir(i int, name string) string {
	if strings.HasPrefix(name, "~") && !c.words[i].Tilde {
		return "./" + name
	}
	return name
}

func (c call) argv() []string { return shell.Command{Words: c.words}.Argv() }

func (a *analysis) setsVariables(names ...string) {
	a.optionsChanged = a.optionsChanged || slices.ContainsFunc(names, func(name string) bool {
		return name == "POSIXLY_CORRECT" || name == "GREP_OPTIONS" || name == "TAR_OPTIONS"
	})
}

func (a *analysis) fail(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf("%w: "+format, append([]any{ErrTooComplex}, args...)...)
	}
}

func (a *analysis) command(c call) {
	if c.depth > 0 {
		a.wrapped++
	}
	switch {
	case c.depth > maxNesting:
		a.fail("it has more than %d commands inside one another", maxNesting)
	case a.wrapped > maxWrapped || len(c.dirs) > maxWrapped:
		a.fail("it may run more than %d commands inside others", maxWrapped)
	}
	if len(c.words) == 0 || a.err != nil {
		return
	}
	a.current.Commands = append(a.current.Commands, Command{c.words, c.dirs, c.partial})
	name := ProgramName(c.text(0))
	if w, ok := wrappers[name]; ok {
		a.wrapper(c, w)
		return
	}
	switch name {
	case "find":
		a.find(c)
		return
	case "echo", "printf":
		a.current.printed = append(a.current.printed, a.place(c, printedNames(c))...)
	}
	// A variable is taken for one ordinary word. What it holds cannot be judged in any case.
	plain := slices.Clone(c.words)
	for i := range plain[1:] {
		plain[i+1].Dynamic = false
	}
	if operands, err := Inspect(plain); err == nil && !a.optionsChanged {
		for _, operand := range operands {
			a.add(c, File{Operand: operand})
		}
		return
	}
	a.add(c, habits[strings.TrimRight(name, "0123456789.")].guess(c)...)
}

// Inspect is [programs.InspectWords] for a program in any spelling, and for a
// caller that itself refuses a glob that expands to a flag.
func Inspect(words []shell.Word) ([]programs.Operand, error) {
	if len(words) == 0 {
		return nil, programs.ErrUnknown
	}
	words = slices.Clone(words)
	words[0].Text = ProgramName(words[0].Text)
	return programs.InspectWords(programs.AnchorGlobs(words))
}

// add records files whose Index counts the words of c.
func (a *analysis) add(c call, files ...File) {
	a.current.Files = append(a.current.Files, a.place(c, files)...)
}

// place returns files as the outermost command sees them.
func (a *analysis) place(c call, files []File) (placed []File) {
	if a.files += len(files) * len(c.dirs); a.files > maxFiles {
		a.fail("it names more than %d possible paths", maxFiles)
		return nil
	}
	for _, f := range files {
		if f.Index > 0 {
			word := c.words[f.Index]
			f.Glob, f.Tilde = word.Glob, word.Tilde && strings.HasPrefix(f.Path, "~")
		}
		switch {
		case c.inner:
			f.Index, f.Inner = c.first, true
		case f.Index > 0:
			f.Index += c.first
		}
		for _, dir := range c.dirs {
			there := f
			if f.In(dir) != f.Path {
				there.Path, there.Tilde, there.Inner = f.In(dir), Dir(dir).Tilde, true
			}
			placed = append(placed, there)
		}
	}
	return placed
}

// script looks into shell text, which starts at word i of c.
func (a *analysis) script(c call, i int, text string) {
	script, err := shell.Parse(text)
	if err != nil { // Another shell may read what ours cannot.
		for field := range strings.FieldsSeq(text) {
			a.add(c, File{Operand: programs.Operand{Index: i, Path: strings.Trim(field, `'";()`)}, Guess: true, Inner: true})
		}
		return
	}
	c = c.from(i)
	c.inner = true
	for _, command := range script.Commands {
		a.setsVariables(command.Env...)
		c.words = command.Words
		a.command(c.within(command.Dirs...))
	}
	for _, redirect := range script.Redirects {
		file := Word(redirect.Path)
		file.Redirect = true
		a.add(c.within(redirect.Dirs...), file)
	}
}

// list is names separated by white space.
type list string

func (l list) has(name string) bool {
	for field := range strings.FieldsSeq(string(l)) {
		if field == name {
			return true
		}
	}
	return false
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }
