package shell

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/google/shlex"
)

// ErrOperator is wrapped by the error that [Split] returns for a command that
// needs a shell.
var ErrOperator = errors.New("shell meta-characters (pipes, redirects, lists, substitutions) are not allowed")

var errEmpty = errors.New("empty command")

// Split turns a command into the argv of one program, to be run with no shell.
// Quotes and backslashes are honoured and nothing is expanded: $HOME, ~ and *
// stay as written. It refuses unquoted operators, and whatever it would
// otherwise read differently from a shell.
func Split(command string) ([]string, error) {
	if err := checkText(command); err != nil {
		return nil, err
	}
	if err := checkSplittable(command); err != nil {
		return nil, err
	}
	argv, err := shlex.Split(command)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot split the command: %w", err)
	case len(argv) == 0 || argv[0] == "":
		return nil, errEmpty
	case len(argv) > MaxWords:
		return nil, errTooManyWords
	}
	return argv, nil
}

func checkText(text string) error {
	switch {
	case len(text) > MaxBytes:
		return fmt.Errorf("the command is %d bytes long, and the limit is %d", len(text), MaxBytes)
	case strings.Contains(text, "\x00"):
		return errors.New("the command holds a NUL byte")
	case !utf8.ValidString(text):
		return errors.New("the command is not valid UTF-8")
	}
	return nil
}

// checkSplittable finds operators, and the forms that shlex gets wrong.
func checkSplittable(command string) error {
	var quote byte
	wordStart := true
	for i := 0; i < len(command); i++ {
		c, rest := command[i], command[i:]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
		case c == '\\':
			if err := checkEscape(rest[1:], quote == '"'); err != nil {
				return err
			}
			i++
		case quote == '"':
		case c == '\'' || c == '"':
			quote = c
		case strings.IndexByte("|<>;&`\n\r", c) >= 0:
			return operatorError(rest[:1])
		case strings.HasPrefix(rest, "$("), strings.HasPrefix(rest, "$'"):
			return operatorError(rest[:2])
		case c == '#' && wordStart:
			return errors.New("a word that starts with # would be dropped as a comment: put it in quotes")
		}
		wordStart = c == ' ' || c == '\t'
	}
	if quote != 0 {
		return fmt.Errorf("unclosed quote: the command lacks a closing %c", quote)
	}
	return nil
}

// checkEscape judges a backslash by the text after it.
func checkEscape(after string, inDoubleQuotes bool) error {
	switch {
	case after == "":
		return errors.New("the command ends with a backslash: remove it or double it")
	case after[0] == '\n':
		return operatorError("\n")
	case inDoubleQuotes && !strings.Contains("\"\\$`", after[:1]):
		return errors.New("a backslash inside double quotes would be lost: use single quotes, or double the backslash")
	}
	return nil
}

func operatorError(operator string) error {
	return fmt.Errorf("%w: no shell runs this command, so send one program at a time, or quote %q to pass it as text", ErrOperator, operator)
}
