package reach

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/programs"
	"github.com/hostmcp/hostmcp/internal/shell"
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
	findBranches list = "( ) , -o -or"
	findPatterns list = "-name -iname -path -ipath -wholename -iwholename -lname -ilname -regex -iregex -printf"
	findValues   list = `-type -xtype -size -perm -user -group -uid -gid -links -maxdepth -mindepth
		-mtime -atime -ctime -mmin -amin -cmin -newer -newermt`
	findBare list = "! -not -a -and -depth -empty -follow -mount -readable -xdev"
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
			end := slices.IndexFunc(command.words, func(w shell.Word) bool { return w.Text == ";" })
			for j := 1; j < len(command.words) && (end < 0 || j < end); j++ {
				if command.text(j) == "+" && command.text(j-1) == placeholder {
					end = j
				}
			}
			if end >= 0 {
				command.words = command.words[:end]
			}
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

// findFilter returns what the tests at the start of an expression certainly
// keep from every action in it.
func findFilter(expression []shell.Word) (filter programs.Filter) {
	if slices.ContainsFunc(expression, func(w shell.Word) bool { return findBranches.has(w.Text) || w.Glob || w.Dynamic }) {
		return ""
	}
	var include string
	var excludes []string
	negated := false
	for i := 0; i+1 < len(expression); i++ {
		test, value := expression[i].Text, expression[i+1].Text
		switch {
		case findBare.has(test):
			negated = negated != list("! -not").has(test)
			continue
		case test == "-name" && !negated:
			include = value
		case test == "-name":
			excludes = append(excludes, value)
		case test == "-type" && value == "d" && !negated:
			excludes = append(excludes, "*")
		case test == "-maxdepth" && value == "1":
			filter += programs.ExcludeDir("*")
		case test == "-printf", !findPatterns.has(test) && !findValues.has(test):
			i = len(expression) // An action, or a test whose length is not known.
		}
		i, negated = i+1, false
	}
	if include != "" {
		filter += programs.Include(include)
	}
	for _, exclude := range excludes {
		filter += programs.Exclude(exclude)
	}
	return filter
}
