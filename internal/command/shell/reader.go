package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// reader walks a tree once. It records each construct and prints it in the same
// step, so nothing reaches the plain text without having been recorded.
type reader struct {
	source string
	insert func([]Word) Insertions // may be nil
	script Script
	err    error // the first limit that was passed

	out      strings.Builder
	hereDocs []string // bodies to print after the current line
	notPlain bool     // out is incomplete: some construct has no plain form
	timing   []string // the words of a time keyword, for the next simple command

	depth, statements, words, wordBytes int
}

func (r *reader) file(file *syntax.File) (*Script, error) {
	at := dirs{"."}
	for i, stmt := range file.Stmts {
		if i > 0 {
			r.separate(file.Stmts[i-1], stmt)
		}
		at = r.stmt(stmt, at).either()
	}
	if len(r.hereDocs) > 0 {
		r.newline()
	}
	if r.err != nil {
		return nil, r.err
	}
	if r.notPlain {
		r.out.Reset()
		if err := syntax.NewPrinter().Print(&r.out, file); err != nil {
			return nil, fmt.Errorf("cannot print the command: %w", err)
		}
	}
	r.script.Text = strings.TrimSuffix(r.out.String(), "\n")
	if len(r.script.Text) > MaxBytes {
		return nil, errTooLong
	}
	return &r.script, nil
}

func (r *reader) print(texts ...string) {
	for _, text := range texts {
		r.out.WriteString(text)
	}
}

func (r *reader) newline() {
	r.print("\n")
	r.print(r.hereDocs...)
	r.hereDocs = nil
}

// separate keeps the line breaks between top-level statements, for the human
// who may be asked to approve them.
func (r *reader) separate(before, after *syntax.Stmt) {
	if after.Pos().Line() > before.End().Line() {
		r.newline()
	} else {
		r.terminate(before)
	}
}

func (r *reader) terminate(stmt *syntax.Stmt) {
	if !stmt.Background {
		r.print(";")
	}
	r.print(" ")
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// unknown records a construct whose effect cannot be known beforehand.
func (r *reader) unknown(what string) {
	if !slices.Contains(r.script.Unknown, what) {
		r.script.Unknown = append(r.script.Unknown, what)
	}
}

// unprintable records an unknown construct that also has no plain form.
func (r *reader) unprintable(what string) {
	r.unknown(what)
	r.notPlain = true
}

// list reads the statements inside a compound command.
func (r *reader) list(stmts []*syntax.Stmt, at dirs) outcome {
	result := stay(at)
	if r.depth++; r.depth > maxDepth {
		r.fail(errTooDeep)
	}
	for _, stmt := range stmts {
		result = r.stmt(stmt, result.either())
		r.terminate(stmt)
	}
	r.depth--
	return result
}

func (r *reader) stmt(stmt *syntax.Stmt, at dirs) outcome {
	if r.statements++; r.statements > maxStatements {
		r.fail(errTooManyStatements)
	}
	if r.err != nil {
		return stay(at)
	}
	if len(at) > maxDirs {
		r.unknown("too many changes of directory")
		at = at[:maxDirs]
	}
	if stmt.Negated {
		r.print("! ")
	}
	result := r.command(stmt.Cmd, at)
	for _, redirect := range stmt.Redirs {
		r.redirect(redirect, at)
		result.failure = result.failure.union(at) // the command may never start
	}
	if stmt.Negated {
		result.success, result.failure = result.failure, result.success
	}
	if stmt.Background {
		r.print(" &")
		return stay(at)
	}
	return result
}

func (r *reader) command(cmd syntax.Command, at dirs) outcome {
	switch cmd := cmd.(type) {
	case nil:
		r.unknown("a redirect with no command") // zsh starts a pager for it
		return stay(at)
	case *syntax.CallExpr:
		return r.call(cmd, at)
	case *syntax.BinaryCmd:
		return r.binary(cmd, at)
	case *syntax.Subshell:
		r.print("( ")
		r.list(cmd.Stmts, at)
		r.print(")")
		return stay(at)
	case *syntax.Block:
		r.print("{ ")
		result := r.list(cmd.Stmts, at)
		r.print("}")
		return result
	case *syntax.IfClause:
		return stay(r.branches(cmd, at))
	case *syntax.WhileClause:
		return stay(r.loop(cmd, at))
	case *syntax.TimeClause:
		if startsWithProgram(cmd.Stmt) {
			if r.timing = []string{"time"}; cmd.PosixFormat {
				r.timing = append(r.timing, "-p")
			}
			return r.stmt(cmd.Stmt, at)
		}
	}
	r.unprintable(describe(cmd))
	return stay(r.search(cmd, at))
}

// startsWithProgram reports whether "time" before stmt means the same in bash,
// where it is a keyword, and in shells where it is a program.
func startsWithProgram(stmt *syntax.Stmt) bool {
	if stmt == nil || stmt.Negated {
		return false
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return len(cmd.Assigns) == 0
	case *syntax.BinaryCmd:
		return startsWithProgram(cmd.X)
	}
	return false
}

func describe(cmd syntax.Command) string {
	switch cmd := cmd.(type) {
	case *syntax.ForClause:
		return "a for loop"
	case *syntax.CaseClause:
		return "a case statement"
	case *syntax.FuncDecl:
		return "a function definition"
	case *syntax.TestClause:
		return "a [[ ]] test"
	case *syntax.ArithmCmd, *syntax.LetClause:
		return "arithmetic"
	case *syntax.DeclClause:
		return "the shell builtin " + cmd.Variant.Value
	case *syntax.TimeClause:
		return "the time keyword"
	default:
		return "syntax that only some shells have"
	}
}

// search records what can be seen inside an unprintable construct.
func (r *reader) search(root syntax.Node, at dirs) dirs {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			at = at.union(r.list([]*syntax.Stmt{node}, at).either())
			return false
		case *syntax.CmdSubst, *syntax.ProcSubst:
			r.script.Substitutes = true
		case *syntax.ExtGlob: // the parser leaves its pattern unread
			if strings.ContainsAny(node.Pattern.Value, "$`<>") {
				r.script.Substitutes = true
			}
		case *syntax.DeclClause:
			r.declaration(node, at)
		}
		return r.err == nil
	})
	return at
}

func (r *reader) binary(cmd *syntax.BinaryCmd, at dirs) outcome {
	left := r.stmt(cmd.X, at)
	switch cmd.Op {
	case syntax.AndStmt:
		r.print(" && ")
		right := r.stmt(cmd.Y, left.success)
		return outcome{right.success, right.failure.union(left.failure)}
	case syntax.OrStmt:
		r.print(" || ")
		right := r.stmt(cmd.Y, left.failure)
		return outcome{right.success.union(left.success), right.failure}
	case syntax.PipeAll:
		r.print(" 2>&1")
	}
	r.print(" | ")
	// Some shells run the last command of a pipeline in the shell itself.
	return stay(at.union(r.stmt(cmd.Y, at).either()))
}

func (r *reader) branches(clause *syntax.IfClause, at dirs) dirs {
	var after dirs
	for keyword := "if "; clause != nil && len(clause.Cond) > 0; keyword = "elif " {
		r.print(keyword)
		condition := r.list(clause.Cond, at)
		r.print("then ")
		after = after.union(r.list(clause.Then, condition.success).either())
		clause, at = clause.Else, condition.failure
	}
	if clause != nil {
		r.print("else ")
		at = r.list(clause.Then, at).either()
	}
	r.print("fi")
	return after.union(at)
}

func (r *reader) loop(clause *syntax.WhileClause, at dirs) dirs {
	if clause.Until {
		r.print("until ")
	} else {
		r.print("while ")
	}
	first := len(r.script.Commands)
	at = r.list(clause.Cond, at).either()
	r.print("do ")
	at = at.union(r.list(clause.Do, at).either())
	r.print("done")
	if slices.ContainsFunc(r.script.Commands[first:], isChdir) {
		r.unknown("cd in a loop")
	}
	return at
}
