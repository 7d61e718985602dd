package programs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A program is one row of the table. Its flags are the harmless ones of the
// GNU, BSD and busybox versions together. A flag belongs here only if it is
// harmless in every version that has it.
type program struct {
	switches list            // flags with no value
	values   list            // flags with a value that is only text
	optional list            // flags whose value, if any, is in the same word
	disputed list            // flags that take a value in some versions only
	files    list            // flags whose value is a file that is read
	limited  map[string]rule // flags that are harmless with some values
	counts   *regexp.Regexp  // words such as -100 that stand for a flag
	needs    list            // flags of which one must be given
	named    list            // of values and files, the flags that take a name before their value
	late     list            // flags that every version also accepts after an operand, unless POSIXLY_CORRECT is set
	hints    map[string]string

	order   order
	style   style
	inert   bool // no flag does harm, so a pattern may expand to one
	anyArgs bool // no argument does harm, or names a file

	fileNames *rule // what the value of each flag in files must be

	operands use
	each     *rule // what every operand must be
	single   bool  // a second operand would be written to, or set something
	here     bool  // with no operand it uses "."

	subcommands map[string]*program // "" allows flags alone, as in "docker --version"
	// scanner replaces the usual sorting of words into flags and operands.
	scanner func(*invocation) error
	// finish does what the fields cannot say. It may claim operands.
	finish func(*invocation) error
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

func (l list) String() string { return strings.Join(strings.Fields(string(l)), " ") }

// use is what a program does with its operands.
type use int

const (
	none  use = iota // it must be given none
	text             // they are not files
	names            // it lists or stats them
	reads            // it reads them
	walks            // it reads every file below them
)

// order is where a program looks for flags.
type order int

const (
	anywhere order = iota
	first          // before the first operand
	either         // GNU looks anywhere, and BSD first
)

// style is how flags with one dash are spelled.
type style int

const (
	bundled  style = iota // -ab is -a -b, and -n5 is -n 5
	detached              // as bundled, but only a number may be joined to its flag
	whole                 // -ab is one flag
)

// A rule limits a value.
type rule struct {
	wants  string // completes "use ..."
	allow  *regexp.Regexp
	except *regexp.Regexp
}

func matching(pattern, wants string) rule {
	return rule{wants: wants, allow: regexp.MustCompile(`^(?:` + pattern + `)$`)}
}

func (r rule) but(pattern string) rule {
	r.except = regexp.MustCompile(pattern)
	return r
}

func (r rule) accepts(value string) bool {
	return r.allow.MatchString(value) && (r.except == nil || !r.except.MatchString(value))
}

func (p *program) takesValue(flag string) bool {
	_, limited := p.limited[flag]
	return limited || p.values.has(flag) || p.files.has(flag)
}

func (p *program) allFlags() []string {
	flags := slices.Collect(maps.Keys(p.limited))
	for _, l := range []list{p.switches, p.values, p.optional, p.disputed, p.files} {
		flags = append(flags, strings.Fields(string(l))...)
	}
	slices.Sort(flags)
	return flags
}

// hint says what to use in place of a flag that is not in the table.
func (p *program) hint(flag string) string {
	if hint, ok := p.hints[flag]; ok {
		return hint
	}
	flags := p.allFlags()
	if len(flags) == 0 {
		return "give it no flags"
	}
	long := strings.HasPrefix(flag, "--")
	if alike := slices.DeleteFunc(slices.Clone(flags), func(f string) bool { return strings.HasPrefix(f, "--") != long }); len(alike) > 0 {
		flags = alike
	}
	return "accepted flags include " + strings.Join(flags, " ")
}
