package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call reads a simple command.
func (r *reader) call(call *syntax.CallExpr, at dirs) outcome {
	cmd, timing := Command{Dirs: slices.Clone(at)}, r.timing
	r.timing = nil // A substitution among the words must not take it.
	var printed []string
	for _, assign := range call.Assigns {
		cmd.Env = append(cmd.Env, assign.Name.Value)
		printed = append(printed, r.assignment(assign, at))
	}
	for _, arg := range call.Args {
		for _, pieces := range r.fields(arg, at) {
			word := pieces.word()
			if len(cmd.Words) == 0 && word.Literal() {
				printed = append(printed, Quote(word.Text))
			} else {
				printed = append(printed, pieces.print())
			}
			cmd.Words = append(cmd.Words, word)
		}
	}
	r.record(timing, cmd, printed)

	switch {
	case len(cmd.Words) == 0:
		r.unknown("a variable assignment")
	case cmd.Words[0].Dynamic || cmd.Words[0].Glob:
		r.unknown("a program named by a variable or a pattern")
	case isChdir(cmd) && len(timing) > 0: // Only bash would change directory.
		r.unknown("cd after time")
	case isChdir(cmd):
		return r.chdir(cmd, at)
	case changesShell(cmd):
		r.unknown("the shell builtin " + cmd.Words[0].Text)
	}
	return stay(at)
}

// record prints and records a command, given the text of its assignments and
// words, and the words of any time keyword before it.
func (r *reader) record(timing []string, cmd Command, printed []string) {
	cmd.Words, printed = slices.Concat(Literals(timing), cmd.Words), slices.Concat(timing, printed)
	if r.insert != nil && len(cmd.Words) > 0 {
		for i, words := range r.insert(cmd.Words) {
			for _, word := range words {
				printed[len(cmd.Env)+i] += " " + quoteArgument(word)
			}
		}
	}
	r.print(strings.Join(printed, " "))
	r.script.Commands = append(r.script.Commands, cmd)
}

func (r *reader) assignment(assign *syntax.Assign, at dirs) string {
	if assign.Append || assign.Index != nil || assign.Array != nil {
		r.unprintable("an array or an appending assignment")
		r.search(assign, at)
		return ""
	}
	if assign.Value == nil {
		return assign.Name.Value + "="
	}
	value := r.pieces(assign.Value.Parts, unquoted, at)
	if value.hasUnquoted("~") {
		r.unprintable("a ~ in an assignment")
	}
	return assign.Name.Value + "=" + value.print()
}

// declaration records export, declare and the like, which the parser does not
// treat as simple commands.
func (r *reader) declaration(clause *syntax.DeclClause, at dirs) {
	cmd := Command{Words: []Word{{Text: clause.Variant.Value}}, Dirs: slices.Clone(at)}
	for _, assign := range slices.Concat(clause.Assigns, clause.Args) {
		if assign.Name != nil {
			cmd.Env = append(cmd.Env, assign.Name.Value)
		}
	}
	for _, arg := range clause.Args {
		cmd.Words = append(cmd.Words, Word{Text: r.sourceOf(arg), Dynamic: true})
	}
	r.script.Commands = append(r.script.Commands, cmd)
}

// strictMode matches the arguments of "set -euo pipefail" and its parts.
var strictMode = regexp.MustCompile(`^( [-+][eux]+| [-+][eux]*o (pipefail|errexit|nounset|xtrace))*$`)

// countConversion matches a format that holds %n, with which bash's printf
// assigns a variable.
var countConversion = regexp.MustCompile(`%[-+ #'\d.*hjlLtz]*n`)

// changesShell reports whether cmd is a builtin that runs text as code, or
// changes what later commands mean.
func changesShell(cmd Command) bool {
	args := cmd.Words[1:]
	switch cmd.Words[0].Text {
	case ".", "source", "eval", "exec", "builtin", "trap", "fc", "jobs",
		"alias", "unalias", "hash", "enable", "shopt", "setopt", "unsetopt", "emulate",
		"export", "declare", "typeset", "local", "readonly", "nameref", "unset", "let",
		"read", "readarray", "mapfile", "getopts", "bind", "compgen", "complete", "history",
		"pushd", "popd", "chdir":
		return true
	case "set":
		return !strictMode.MatchString(strings.TrimPrefix(Join(cmd.Argv()), "set"))
	case "command": // with -v or -V it only says what a name stands for
		return len(args) == 0 || args[0] != Word{Text: "-v"} && args[0] != Word{Text: "-V"}
	case "printf", "wait": // with an option they assign a variable
		if len(args) > 0 && args[0].Text == "--" {
			args = args[1:]
		} else if len(args) > 0 && strings.HasPrefix(args[0].Text, "-") {
			return true
		}
		return len(args) > 0 && (!args[0].Literal() || countConversion.MatchString(args[0].Text))
	case "test", "[": // bash evaluates the subscript in -v 'a[...]'
		return slices.ContainsFunc(args, func(w Word) bool { return w.Dynamic || w.Glob || w.Text == "-v" })
	}
	return false
}
