// Package programs knows which uses of common programs only read, and which of
// their words name files.
//
// The table lists what is harmless, and everything else is refused. Use
// [Inspect] for an argv, and [InspectWords] for a command that a shell will
// expand. Everything here is pure and safe for concurrent use.
package programs

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// ErrUnknown is returned for a program that is not in the table. Names are
// matched exactly: "/tmp/cat" is not cat.
var ErrUnknown = errors.New("not a known read-only program")

// UsageError reports a use of a known program that is not known to be harmless.
type UsageError struct {
	// Reason names the program and the word at fault.
	Reason string
	// Hint says what would be accepted.
	Hint string
}

func (e *UsageError) Error() string { return e.Reason }

func refuse(hint, format string, args ...any) error {
	return &UsageError{Reason: fmt.Sprintf(format, args...), Hint: hint}
}

// Operand is a file that a command may open.
type Operand struct {
	// Index is the word that names it. It is 0 for the "." that some programs
	// use when given no file.
	Index int
	// Path is that word, or the part of it after a flag.
	Path string
	// Recursive is set when the contents of every file below Path are read.
	// Symlinks below Path may be followed, to files and to directories.
	Recursive bool
	// Filter names the entries below Path that a recursive read leaves out.
	Filter Filter
	// NamesOnly is set when Path, or what is below it, is only listed.
	NamesOnly bool
}

// Inspect returns the files that argv may open. A nil error means that the
// command only reads. Any other is [ErrUnknown] or a [*UsageError].
func Inspect(argv []string) ([]Operand, error) { return InspectWords(shell.Literals(argv)) }

// InspectWords is [Inspect] for words that a shell has yet to expand. It accepts
// a pattern or a variable only where no expansion could do more than name more
// files. An operand is a pattern if the word at its Index is one.
func InspectWords(words []shell.Word) ([]Operand, error) {
	if len(words) == 0 || !words[0].Literal() {
		return nil, ErrUnknown
	}
	p, ok := lookup(words[0].Text)
	if !ok {
		return nil, ErrUnknown
	}
	return p.inspect(words)
}

// AnchorGlobs returns words as [InspectWords] should see them when the caller
// itself refuses a pattern that expands to a flag. It lets "du -sh *" and
// "grep x *.log" through, and no program that a flag could make write.
func AnchorGlobs(words []shell.Word) []shell.Word {
	if len(words) == 0 || !list("du wc grep egrep fgrep rgrep").has(words[0].Text) {
		return words
	}
	words = slices.Clone(words)
	for i, word := range words {
		if (arg{Word: word}).mayBecomeFlag() {
			words[i].Text = "./" + word.Text
		}
	}
	return words
}

func lookup(name string) (*program, bool) {
	for _, table := range tables {
		if p, ok := table[name]; ok {
			return p, true
		}
	}
	return nil, false
}

var tables = []map[string]*program{
	filePrograms, textPrograms, dataPrograms, shellPrograms, systemPrograms, machinePrograms, networkPrograms,
	servicePrograms, containerPrograms, packagePrograms, versionPrograms, gitPrograms,
}

// Interactive reports whether a program in the table takes commands from a
// terminal. It only reads while it has none, so it should run only where a user
// has listed it by name.
func Interactive(program string) bool { return program == "less" }

// maxBundle is how many letters AnyPaths expects before a value, as in -xzf/a.
const maxBundle = 8

// AnyPaths returns everything in the arguments of an unknown program that could
// be a path: each word, and what follows a short flag, an "=" or a leading "@".
func AnyPaths(argv []string) []Operand {
	var operands []Operand
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		_, value, _ := strings.Cut(word, "=")
		paths := []string{word, value, word[strings.LastIndexByte(word, '=')+1:]}
		if strings.HasPrefix(word, "-") {
			for n := 1; n < len(word) && n <= maxBundle && isAlphanumeric(word[n]); n++ {
				paths = append(paths, word[n+1:])
			}
		}
		for _, p := range paths {
			paths = append(paths, strings.TrimPrefix(p, "@"), strings.TrimPrefix(p, "file://"))
		}
		for n, p := range paths {
			if p != "" && slices.Index(paths, p) == n {
				operands = append(operands, Operand{Index: i, Path: p})
			}
		}
	}
	return operands
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// launchers are programs whose arguments or input can be any command.
const launchers list = `sh ash bash dash zsh ksh mksh csh tcsh fish pwsh powershell cmd busybox toybox
	python pypy perl ruby irb php node nodejs deno bun lua luajit tclsh expect awk gawk mawk nawk
	java jshell groovy rscript julia osascript npx bunx uvx pipx
	env xargs parallel sudo su doas runuser pkexec chroot nsenter unshare setsid nohup nice ionice
	timeout time watch stdbuf flock script strace ltrace gdb eval exec command
	ssh docker podman nerdctl kubectl systemd-run at crontab tmux screen vi vim nvim emacs`

// RunsAnything reports whether allowing a program with free arguments allows
// every command. It serves warnings: false is no promise.
func RunsAnything(program string) bool {
	name := strings.ToLower(path.Base(strings.ReplaceAll(program, `\`, "/")))
	return launchers.has(strings.TrimRight(strings.TrimSuffix(name, ".exe"), "0123456789."))
}
