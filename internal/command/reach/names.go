package reach

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/programs"
	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// placeholder stands for a name that find or xargs fills in.
const placeholder = "{}"

// opening is what a command does with the names that it is handed.
type opening int

const (
	opensNothing opening = iota // it lists or prints them
	opensFiles                  // it may open them
	opensBeyond                 // it may open what is below or beside them
)

// of returns what is opened, given the files whose names are handed over.
func (o opening) of(named []File) []File {
	if o == opensNothing {
		return nil
	}
	if named = slices.Clone(named); o == opensBeyond {
		for i := range named {
			named[i].Recursive, named[i].Filter = true, ""
		}
	}
	return named
}

// commandOnNames looks into a command that is handed names, in place of replace
// or else after its own words.
func (a *analysis) commandOnNames(c call, replace string) (o opening) {
	c.partial, c.words = true, slices.Clone(c.words)
	if replace != "" {
		for i := range c.words {
			c.words[i].Text = strings.ReplaceAll(c.text(i), replace, placeholder)
		}
	} else {
		a.current.Commands = append(a.current.Commands, Command{c.words, c.dirs, true})
		// Two, since the first may be taken for a pattern and the last for a destination.
		c.words = append(c.words, shell.Word{Text: placeholder}, shell.Word{Text: placeholder})
	}
	before := len(a.current.Files)
	a.command(c)
	written := slices.DeleteFunc(a.current.Files[before:], func(f File) bool {
		_, after, filledIn := strings.Cut(f.Path, placeholder)
		switch {
		case !filledIn, f.NamesOnly:
		case f.Recursive, strings.Contains(after, "/"):
			o = opensBeyond
		default:
			o = max(o, opensFiles)
		}
		return filledIn
	})
	a.current.Files = a.current.Files[:before+len(written)]
	return o
}

// The parts of find's expression that matter here.
const (
	findRuns     list = "-exec -execdir -ok -okdir"
	findPatterns list = "-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -printf"
	findValues   list = `-type -xtype -size -perm -user -group -uid -gid -links -maxdepth -mindepth
		-mtime -atime -ctime -mmin -amin -cmin -newer -newermt`
	findBare list = "-a -and -depth -empty -executable -follow -mount -prune -readable -xdev"
)

// find looks into find, which opens every file below its operands if it hands
// them to a command that does.
func (a *analysis) find(c call) {
	i := 1
	for i < len(c.words) && list("-H -L -P -E -x -s -O0 -O1 -O2 -O3 --").has(c.text(i)) {
		i++
	}
	var roots []File
	for ; i < len(c.words) && !isFlag(c.text(i)) && !list("( !").has(c.text(i)); i++ {
		roots = append(roots, File{Operand: programs.Operand{Index: i, Path: c.text(i)}})
	}
	operands, misuse := Inspect(c.words)
	for _, operand := range operands {
		a.add(c, File{Operand: operand})
	}
	if misuse != nil {
		a.add(c, roots...)
	}
	if roots == nil {
		roots = []File{{Operand: programs.Operand{Path: "."}}}
	}
	filter := findFilter(c.words[i:])
	for j := range roots {
		roots[j].Recursive, roots[j].Filter = true, filter
	}
	found := a.place(c, roots)
	a.current.printed = append(a.current.printed, found...)
	if misuse != nil {
		a.current.Files = append(a.current.Files, a.findActions(c, i).of(found)...)
	}
}

// findActions looks into the expression that starts at word i.
func (a *analysis) findActions(c call, i int) (o opening) {
	for ; i < len(c.words); i++ {
		switch word := c.text(i); {
		case findRuns.has(word):
			command := c.from(i + 1)
			command.words = command.words[:commandEnd(command.words)]
			opens := a.commandOnNames(command, placeholder)
			if strings.HasSuffix(word, "dir") && opens != opensNothing {
				opens = opensBeyond
			}
			o, i = max(o, opens), i+len(command.words)+1
		case findPatterns.has(word):
			i++
		case word == "-delete":
			o = max(o, opensFiles)
		default:
			a.add(c, guesses(c, i, i+1)...)
		}
	}
	return o
}

// commandEnd returns the index of the word that ends the command after -exec, or else the number of words.
func commandEnd(words []shell.Word) int {
	for i, word := range words {
		if word.Text == ";" || word.Text == "+" && i > 0 && words[i-1].Text == placeholder {
			return i
		}
	}
	return len(words)
}

// printedNames returns the files that xargs may make of what echo or printf prints.
func printedNames(c call) (files []File) {
	for i := 1; i < len(c.words); i++ {
		for name := range strings.FieldsSeq(nameSeparators.Replace(c.text(i))) {
			files = append(files, File{Operand: programs.Operand{Index: i, Path: name}, Guess: true, Inner: name != c.text(i)})
		}
	}
	return append(files, guesses(c, 1, len(c.words))...)
}

var nameSeparators = strings.NewReplacer(`\n`, " ", `\t`, " ", `\0`, " ")
