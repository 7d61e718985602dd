// Package shell reads command text, so that what is judged is what runs.
//
// Use [Split] for a command that runs with no shell, and [Parse] for text that
// a shell will run. Use [Quote] and [Join] to put values into shell text.
// Everything here is pure and safe for concurrent use.
package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// MaxBytes is the longest command, which is about the longest argument that
	// Linux will pass to "sh -c".
	//doc:limit Commands and jobs | Shell text, both as sent and as reformatted | It is refused
	MaxBytes = 128 << 10
	// MaxWords is the most words in a command or script, after brace expansion.
	MaxWords = 8192

	maxStatements = 1024
	maxDepth      = 32  // of groups, branches, loops and substitutions
	maxBraces     = 16  // opening braces expanded in one word
	maxBraceWords = 256 // words made from one word
	maxDirs       = 16  // directories that one command may run in

	// maxWordBytes bounds the memory of all words, each piece counting pieceBytes
	// besides its text. Braces multiply even pieces that print as nothing.
	maxWordBytes = 4 << 20
	pieceBytes   = 24
)

var (
	errTooManyWords      = fmt.Errorf("the command has more than %d words", MaxWords)
	errTooManyStatements = fmt.Errorf("the command has more than %d statements: put them in a script file", maxStatements)
	errTooDeep           = fmt.Errorf("the command is nested more than %d levels deep", maxDepth)
	errTooLong           = fmt.Errorf("the command is longer than %d bytes once expanded and quoted", MaxBytes)
)

// Script is shell text, and what running it would do.
type Script struct {
	// Text is printed back from the parsed tree. Run it, never the original.
	// While Unknown is empty it is plain POSIX sh with no comments, which bash,
	// dash and busybox ash all read as the other fields say.
	Text string
	// Commands are the simple commands, wherever they are nested.
	Commands []Command
	// Redirects are the files that the shell itself opens. Here-documents,
	// /dev/null and copies of descriptors are not listed.
	Redirects []Redirect
	// Substitutes is set by $(...), backquotes, <(...) and >(...).
	Substitutes bool
	// Unknown names each construct whose effect cannot be known beforehand, such
	// as "a function definition". If there is any, the other fields are only the
	// part that could be seen: enough to refuse a script, never to allow it.
	Unknown []string
}

// Command is one simple command.
type Command struct {
	// Words are the program and its arguments. There are none when the command
	// only assigns variables.
	Words []Word
	// Env names the variables that it assigns.
	Env []string
	// Dirs are the directories it may run in, given that any cd may fail. Each
	// is absolute, starts with a "~" to expand, or is relative to the directory
	// where the script starts, which is ".".
	Dirs []string
}

// Argv returns the text of each word.
func (c Command) Argv() []string {
	argv := make([]string, len(c.Words))
	for i, word := range c.Words {
		argv[i] = word.Text
	}
	return argv
}

// Word is one word of a command, after brace expansion.
type Word struct {
	// Text is the word without its quotes.
	Text string
	// Glob is set when the shell expands the word to file names. Text is then a
	// pattern, with a backslash before each special character that was quoted.
	Glob bool
	// Tilde is set when the shell expands the leading "~" or "~user".
	Tilde bool
	// Dynamic is set when the word holds a variable or a substitution, so that it
	// may become any words at all. Text shows the expansion unexpanded.
	Dynamic bool
}

// Literal reports whether the program receives exactly Text.
func (w Word) Literal() bool { return !w.Glob && !w.Tilde && !w.Dynamic }

// Literals returns the words of an argv that no shell expands.
func Literals(argv []string) []Word {
	words := make([]Word, len(argv))
	for i, text := range argv {
		words[i].Text = text
	}
	return words
}

// Redirect is a file that the shell opens for a command.
type Redirect struct {
	// Path names the file.
	Path Word
	// Write is set unless the file is only read.
	Write bool
	// Dirs are as for [Command].
	Dirs []string
}

// Parse reads text as bash would, except that a carriage return ends a line.
func Parse(text string) (*Script, error) { return ParseInserting(text, nil) }

// Insertions are further arguments for a command, by the index of the word that they follow.
type Insertions map[int][]string

// Apply returns argv with the insertions made.
func (in Insertions) Apply(argv []string) (amended []string) {
	for i, word := range argv {
		amended = append(append(amended, word), in[i]...)
	}
	return amended
}

// ParseInserting is [Parse], with the arguments that insert gives for each
// command added to [Script.Text]. Text that has no plain form gets none.
func ParseInserting(text string, insert func([]Word) Insertions) (*Script, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	text, returns := replaceReturns(text)
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot parse the command: %w", err)
	case len(file.Stmts) == 0:
		return nil, errEmpty
	case len(returns) > 0 && quotesAny(file, returns):
		return nil, errors.New(`a carriage return in quotes or in a here-document would be lost: write it as $'\r', or use printf`)
	}
	r := reader{source: text, insert: insert}
	return r.file(file)
}

// replaceReturns turns CRLF and CR into LF, and says where it did.
func replaceReturns(text string) (string, []uint) {
	var out strings.Builder
	var offsets []uint
	for {
		before, after, found := strings.Cut(text, "\r")
		out.WriteString(before)
		if !found {
			return out.String(), offsets
		}
		offsets = append(offsets, uint(out.Len()))
		out.WriteByte('\n')
		text = strings.TrimPrefix(after, "\n")
	}
}

// quotesAny reports whether any of the sorted offsets is inside a word.
func quotesAny(file *syntax.File, offsets []uint) bool {
	for node := range syntax.Preorder(file) {
		if word, ok := node.(*syntax.Word); ok {
			i, _ := slices.BinarySearch(offsets, word.Pos().Offset())
			if i < len(offsets) && offsets[i] < word.End().Offset() {
				return true
			}
		}
	}
	return false
}
