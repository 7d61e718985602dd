package programs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

func finishSed(in *invocation) error {
	scripts := in.given("-e --expression")
	if len(scripts) == 0 {
		script, err := in.claim()
		if err != nil {
			return err
		}
		scripts = []string{script}
	}
	for line := range strings.SplitSeq(strings.Join(scripts, "\n"), "\n") {
		if err := checkSedLine(line); err != nil {
			return refuse("use commands that print, such as p, d, q, s and y, and none of w, W, r, R and e", "sed: %v", err)
		}
	}
	return nil
}

// sedHarmful are the commands and flags that open a file or start a program.
const sedHarmful = "wWrRe"

var (
	sedLineNumber = regexp.MustCompile(`^([+~]?\d+(~\d+)?|\$)`)
	sedRegexFlags = regexp.MustCompile(`^[IM]*`)
	sedNegation   = regexp.MustCompile(`^[ \t]*(![ \t]*)?`)
	sedSubstFlags = regexp.MustCompile(`^[gpiImM\d]*`)
	sedNumber     = regexp.MustCompile(`^[ \t]*\d*`)
	sedLabel      = regexp.MustCompile(`^[ \t]*\w*`)
	sedBlanks     = regexp.MustCompile(`^[ \t]*`)
	// sedBrackets is a bracket expression whose end all versions agree on.
	sedBrackets = regexp.MustCompile(`^\[\^?\]?([^\]\[\\]|\\[^\]\[]|\[:[a-z]+:\])*\]`)

	errSedBrackets = errors.New("versions disagree on where this [...] ends: choose a delimiter that it does not hold")
)

// checkSedLine requires a line to be harmless and complete by itself. Then it
// does not matter which lines a version of sed takes for text or for a label.
func checkSedLine(line string) error {
	if strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return errors.New("the script holds a control character")
	}
	if strings.HasSuffix(line, `\`) {
		return errors.New("a line of the script ends with a backslash")
	}
	s := sedScanner{rest: line}
	for {
		if s.rest = strings.TrimLeft(s.rest, " \t;"); s.rest == "" {
			return nil
		}
		err := s.command()
		if errors.Is(err, errSedBrackets) && !strings.ContainsAny(s.rest, sedHarmful) {
			return nil // however the rest is read, it cannot spell harm
		}
		if err != nil {
			return err
		}
	}
}

type sedScanner struct{ rest string }

func (s *sedScanner) skip(pattern *regexp.Regexp) { s.rest = s.rest[len(pattern.FindString(s.rest)):] }

func (s *sedScanner) accept(prefix string) (ok bool) {
	s.rest, ok = strings.CutPrefix(s.rest, prefix)
	return ok
}

func (s *sedScanner) command() error {
	if err := s.address(); err != nil {
		return err
	}
	if s.accept(",") {
		if err := s.address(); err != nil {
			return err
		}
	}
	if s.skip(sedNegation); s.rest == "" {
		return errors.New("an address has no command")
	}
	name := s.rest[0]
	s.rest = s.rest[1:]
	switch name {
	case '{':
		return nil
	case '#', 'a', 'i', 'c': // the rest of the line is text
		s.rest = ""
	case '}', '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
	case 'l', 'q', 'Q':
		s.skip(sedNumber)
	case ':', 'b', 't', 'T':
		s.skip(sedLabel)
	case 's', 'y':
		if err := s.delimited(2); err != nil {
			return err
		}
		s.skip(sedSubstFlags)
	default:
		return fmt.Errorf("command %q is not known to be read-only", name)
	}
	if s.skip(sedBlanks); s.rest != "" && s.rest[0] != ';' && s.rest[0] != '}' {
		return fmt.Errorf("%q after command %q is not known to be read-only", s.rest, name)
	}
	return nil
}

func (s *sedScanner) address() error {
	s.skip(sedBlanks)
	if strings.HasPrefix(s.rest, "/") || s.accept(`\`) {
		if err := s.delimited(1); err != nil {
			return err
		}
		s.skip(sedRegexFlags)
	} else {
		s.skip(sedLineNumber)
	}
	s.skip(sedBlanks)
	return nil
}

// delimited skips a delimiter, then that many texts which each end with it.
func (s *sedScanner) delimited(texts int) error {
	if s.rest == "" || !strings.Contains("/|#,:@!%_~;=+-", s.rest[:1]) {
		return errors.New("use a delimiter such as /, | or #")
	}
	delimiter := s.rest[:1]
	s.rest = s.rest[1:]
	for texts > 0 {
		size := 1
		switch {
		case s.rest == "":
			return fmt.Errorf("a closing %s is missing", delimiter)
		case s.rest[:1] == delimiter:
			texts--
		case s.rest[0] == '\\':
			size = min(2, len(s.rest))
		case s.rest[0] == '[':
			brackets := sedBrackets.FindString(s.rest)
			// In "[]" and "[^]" the "]" is a member, and closes nothing.
			if brackets == "" || brackets == "[]" || brackets == "[^]" || strings.Contains(brackets, delimiter) {
				return errSedBrackets
			}
			size = len(brackets)
		}
		s.rest = s.rest[size:]
	}
	return nil
}
