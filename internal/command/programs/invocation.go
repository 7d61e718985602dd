package programs

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// maxDisputed bounds the disputed flags in one command: each doubles the ways
// to read it.
const maxDisputed = 4

const quoteIt = "put the word in single quotes"

// inspect reads words in every way that some version of the program would. All
// must be harmless, and a word is a path if it is one in any.
func (p *program) inspect(words []shell.Word) ([]Operand, error) {
	if p.anyArgs {
		return nil, nil
	}
	name := words[0].Text
	if i := slices.IndexFunc(words, func(w shell.Word) bool { return w.Dynamic }); i >= 0 {
		return nil, refuse("write the value out", "%s: the value of %q is not known beforehand", name, words[i].Text)
	}
	orders := []order{p.order}
	if p.order == either {
		orders = []order{anywhere, first}
	}
	var found []Operand
	for _, order := range orders {
		for choices, disputes := 0, 0; choices < 1<<disputes; choices++ {
			in := invocation{program: p, name: name, words: words, next: 1, choices: choices}
			if err := in.read(order); err != nil {
				return nil, err
			}
			if disputes = max(disputes, in.disputes); disputes > maxDisputed {
				return nil, refuse("join each value to its long flag with =", "%s: too many flags that versions read differently", name)
			}
			found = append(found, in.found...)
		}
	}
	return distinct(found), nil
}

func distinct(operands []Operand) []Operand {
	seen := make(map[Operand]bool, len(operands))
	operands = slices.DeleteFunc(operands, func(o Operand) bool {
		repeated := seen[o]
		seen[o] = true
		return repeated
	})
	slices.SortStableFunc(operands, func(a, b Operand) int { return cmp.Compare(a.Index, b.Index) })
	return operands
}

// An invocation is one reading of a command.
type invocation struct {
	*program
	name  string // with any subcommands
	words []shell.Word
	next  int // the first word not yet read

	choices  int // bit n is set if the nth disputed flag takes a value
	disputes int

	flags  []flag
	args   []arg // operands that finish has not claimed
	use    use
	filter Filter // for the operands that are walked
	found  []Operand
}

// An arg is a word, or the part of one that is a flag's value.
type arg struct {
	shell.Word
	index int
}

var workingDirectory = arg{Word: shell.Word{Text: "."}}

func (a arg) mayBecomeFlag() bool { return a.Glob && strings.IndexAny(a.Text, "*?[") == 0 }

type flag struct {
	name, value string
	index       int // of the word that holds the value, or else the flag
}

func (in *invocation) take() (arg, bool) {
	if in.next == len(in.words) {
		return arg{}, false
	}
	in.next++
	return arg{in.words[in.next-1], in.next - 1}, true
}

// given returns the values of each use of the listed flags.
func (in *invocation) given(flags list) (values []string) {
	for _, f := range in.flags {
		if flags.has(f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

func (in *invocation) has(flags list) bool { return len(in.given(flags)) > 0 }

// claim removes the first operand, which is text rather than a file.
func (in *invocation) claim() (string, error) {
	if len(in.args) == 0 {
		return "", nil
	}
	a := in.args[0]
	in.args = in.args[1:]
	return a.Text, in.unexpanded(a)
}

// unexpanded refuses a pattern where more words would shift the others.
func (in *invocation) unexpanded(a arg) error {
	if a.Glob {
		return refuse(quoteIt, "%s: the shell would expand %q to file names", in.name, a.Text)
	}
	return nil
}

func (in *invocation) flagLikePattern(a arg) error {
	return refuse("write ./"+a.Text+", or "+quoteIt, "%s: %q could match a file named like a flag", in.name, a.Text)
}

func (in *invocation) open(a arg, use use) {
	// "-" is standard input to most programs, but a file to some.
	if use > text && a.Text != "" {
		operand := Operand{Index: a.index, Path: a.Text, NamesOnly: use == names}
		if use == walks {
			operand.Recursive, operand.Filter = true, in.filter
		}
		in.found = append(in.found, operand)
	}
}

func (in *invocation) read(order order) error {
	if err := in.scan(order); err != nil {
		return err
	}
	if in.needs != "" && !in.has(in.needs) {
		return refuse("add one of "+in.needs.String(), "%s: this form is not known to be read-only", in.name)
	}
	if in.subcommands != nil {
		return in.descend()
	}
	in.use = in.operands
	if in.finish != nil {
		if err := in.finish(in); err != nil {
			return err
		}
	}
	if len(in.args) == 0 && (in.here || in.use == walks) {
		in.open(workingDirectory, in.use)
	}
	for i, a := range in.args {
		if err := in.operand(i, a); err != nil {
			return err
		}
	}
	return nil
}

// scan sorts the words into flags and operands.
func (in *invocation) scan(order order) error {
	if in.scanner != nil {
		return in.scanner(in)
	}
	return in.scanUsually(order)
}

func (in *invocation) scanUsually(order order) error {
	flagsEnded := false
	for a, ok := in.take(); ok; a, ok = in.take() {
		name, _, _ := strings.Cut(a.Text, "=")
		switch {
		case flagsEnded && order == first && in.late.has(name):
			if err := in.flagWord(a); err != nil {
				return err
			}
		case flagsEnded:
			in.args = append(in.args, a)
		case a.mayBecomeFlag() && !in.inert:
			return in.flagLikePattern(a)
		case a.Text == "--" && in.style != whole:
			flagsEnded = true
		case len(a.Text) > 1 && a.Text[0] == '-':
			if err := in.flagWord(a); err != nil {
				return err
			}
		default:
			in.args = append(in.args, a)
			flagsEnded = order == first || in.subcommands != nil
		}
	}
	return nil
}

func (in *invocation) descend() error {
	var name string
	if len(in.args) > 0 {
		name = in.args[0].Text
	}
	sub, ok := in.subcommands[name]
	if ok && len(in.args) == 0 && len(in.flags) > 0 {
		return nil
	}
	if !ok || name == "" {
		known := slices.DeleteFunc(slices.Sorted(maps.Keys(in.subcommands)), func(name string) bool { return name == "" })
		return refuse("use one of "+strings.Join(known, ", "), "%s: subcommand %q is not known to be read-only", in.name, name)
	}
	in.program, in.name, in.next = sub, in.name+" "+name, in.args[0].index+1
	in.flags, in.args = nil, nil
	return in.read(sub.order)
}

// verbs finishes a program whose flags may come before or after its subcommand,
// and which is harmless with none.
func verbs(harmless list) func(*invocation) error {
	return func(in *invocation) error {
		if len(in.args) > 0 && !harmless.has(in.args[0].Text) {
			return refuse("use one of "+harmless.String(), "%s: subcommand %q is not known to be read-only", in.name, in.args[0].Text)
		}
		return nil
	}
}

func (in *invocation) operand(position int, a arg) error {
	switch {
	case in.use == none:
		return refuse("give it flags only", "%s: not known to be read-only with the operand %q", in.name, a.Text)
	case in.single && (position > 0 || a.Glob):
		return refuse("give it one operand at most, after the flags", "%s: not read-only with a second operand, which %q may be", in.name, a.Text)
	case in.each != nil && !in.each.accepts(a.Text):
		return refuse("use "+in.each.wants, "%s: not known to be read-only with the operand %q", in.name, a.Text)
	case in.use == text && strings.HasPrefix(a.Text, "-"):
		return refuse("put flags first, and leave out --", "%s: %q could be taken for a flag", in.name, a.Text)
	}
	in.open(a, in.use)
	return nil
}
