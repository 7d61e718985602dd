package programs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/benhoyt/goawk/lexer"
	"github.com/benhoyt/goawk/parser"
)

// maxAwkBytes bounds the time and the stack that parsing a program takes.
const maxAwkBytes = 8 << 10

var awk = &program{
	values: "-F -v",
	hints:  map[string]string{"-f": "give the program as the first operand", "-i": printInstead},
	// gawk opens a network connection for such a name.
	each:  new(matching(`(?s).*`, "the name of a file").but(`^/inet`)),
	order: either, operands: reads, finish: finishAwk,
}

var awkAssignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func finishAwk(in *invocation) error {
	source, err := in.claim()
	if err != nil {
		return err
	}
	if err := checkAwk(source); err != nil {
		return refuse("use a POSIX awk program that only prints, with no system, getline, ARGV, ARGIND, | or > FILE", "%s: %v", in.name, err)
	}
	if slices.ContainsFunc(in.args, maySetArgind) || slices.ContainsFunc(in.given("-v"), func(v string) bool { return strings.HasPrefix(v, "ARGIND=") }) {
		return refuse("leave ARGIND alone, and start a pattern with ./", "%s: a word may set ARGIND, which chooses the file to read", in.name)
	}
	in.args = slices.DeleteFunc(in.args, func(a arg) bool { return awkAssignment.MatchString(a.Text) })
	return nil
}

// maySetArgind reports whether an operand is, or may expand to, ARGIND=VALUE.
// With -1, busybox opens the file named "awk".
func maySetArgind(a arg) bool {
	wildcard := strings.IndexAny(a.Text, `*?[\`)
	return strings.HasPrefix(a.Text, "ARGIND=") || a.Glob && strings.HasPrefix("ARGIND", a.Text[:max(wildcard, 0)])
}

// awkExtensions are the harmless functions that gawk, mawk or busybox add to
// POSIX. The parser refuses a call of any other that the program does not define.
var awkExtensions = &parser.ParserConfig{Funcs: map[string]any{
	"gensub": anyAwkCall, "strtonum": anyAwkCall, "mktime": anyAwkCall, "strftime": anyAwkCall, "systime": anyAwkCall,
}}

func anyAwkCall(...string) {}

var (
	// awkHarm matches every program that could do harm, however it is read.
	awkHarm = regexp.MustCompile(`system|getline|ARGV|ARGIND|SYMTAB|extension|[|>@]`)
	// awkRegex is a regular expression whose brackets all versions see closed.
	// Some do not end it at a slash in brackets.
	awkRegex = regexp.MustCompile(`^([^\[\\]|\\.|\[(\^?\]|\^?[^\]\[\\^]|\^?\\.|\^?\[:[a-z]+:\])([^\]\[\\]|\\.|\[:[a-z]+:\])*\])*$`)
)

// checkAwk requires a program that parses, and that is harmless in gawk, mawk,
// busybox and the BSD awk alike.
func checkAwk(source string) error {
	switch {
	case len(source) > maxAwkBytes:
		return fmt.Errorf("the program is longer than %d bytes", maxAwkBytes)
	case strings.ContainsFunc(source, func(r rune) bool { return r != '\t' && r != '\n' && unicode.IsControl(r) }):
		return errors.New("the program holds a control character")
	case strings.Contains(source, "\\\n"):
		return errors.New("a line of the program ends with a backslash")
	case strings.Contains(source, "ENVIRON") && (strings.Contains(source, "strftime") || strings.Contains(source, "mktime")):
		return errors.New("with ENVIRON, a time function may open any file as its time zone")
	}
	if _, err := parser.ParseProgram([]byte(source), awkExtensions); err != nil {
		return err
	}
	if !awkHarm.MatchString(source) {
		return nil
	}
	// The tokens are judged, rather than the tree, because versions build
	// different trees: "print a ? b : c > d" compares in one and writes in another.
	s := awkScanner{lexer: lexer.NewLexer([]byte(source)), last: lexer.NEWLINE}
	for s.last != lexer.EOF {
		if err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

type awkScanner struct {
	lexer *lexer.Lexer
	last  lexer.Token
	// opened holds the token before each parenthesis that is still open.
	opened []lexer.Token
	// printing is set within a print statement, which began with printDepth
	// parentheses open.
	printing   bool
	printDepth int
}

// A slash divides after the end of a value, and starts a regular expression
// where a value must begin. After any other token, versions disagree.
var (
	awkValueEnds   = []lexer.Token{lexer.NAME, lexer.NUMBER, lexer.STRING, lexer.RBRACKET, lexer.RPAREN}
	awkValueStarts = []lexer.Token{
		lexer.NEWLINE, lexer.SEMICOLON, lexer.LBRACE, lexer.RBRACE, lexer.LPAREN, lexer.COMMA, lexer.MATCH, lexer.NOT_MATCH,
		lexer.NOT, lexer.AND, lexer.OR, lexer.QUESTION, lexer.COLON, lexer.ASSIGN, lexer.ADD_ASSIGN, lexer.PRINT,
	}
)

func (s *awkScanner) next() (err error) {
	_, token, text := s.lexer.Scan()
	switch token {
	case lexer.ILLEGAL:
		err = errors.New(text)
	case lexer.F_SYSTEM, lexer.GETLINE, lexer.PIPE, lexer.APPEND, lexer.AT:
		err = fmt.Errorf("%q is not known to be read-only", token)
	case lexer.DIV, lexer.DIV_ASSIGN:
		token, err = s.slash(token)
	case lexer.NAME:
		err = s.name(text)
	case lexer.PRINT, lexer.PRINTF:
		s.printing, s.printDepth = true, len(s.opened)
	case lexer.GREATER, lexer.GTE:
		if s.printing && len(s.opened) <= s.printDepth {
			err = errors.New("> after print writes to a file: put a comparison in parentheses")
		}
	case lexer.SEMICOLON, lexer.RBRACE:
		s.printing = false
	case lexer.NEWLINE: // After an operator or a comma the statement goes on.
		s.printing = s.printing && !slices.Contains(awkValueEnds, s.last)
	case lexer.LPAREN:
		s.opened = append(s.opened, s.last)
	case lexer.RPAREN:
		token = s.closeParenthesis()
	}
	s.last = token
	return err
}

// closeParenthesis returns the keyword if the parenthesis ends a condition,
// which is not a value.
func (s *awkScanner) closeParenthesis() lexer.Token {
	if len(s.opened) == 0 {
		return lexer.ILLEGAL
	}
	before := s.opened[len(s.opened)-1]
	s.opened = s.opened[:len(s.opened)-1]
	if before == lexer.IF || before == lexer.WHILE || before == lexer.FOR {
		return before
	}
	return lexer.RPAREN
}

func (s *awkScanner) name(name string) error {
	switch {
	// ARGV and busybox's ARGIND choose the files to read, and gawk's SYMTAB reaches them.
	// gawk 3 loads code with extension. After gawk's case, a slash does not divide.
	case list("ARGV ARGIND SYMTAB extension case").has(name):
		return fmt.Errorf("%q is not known to be read-only", name)
	case s.last == lexer.NUMBER && !s.lexer.HadSpace(): // as in 0x1system
		return fmt.Errorf("versions disagree on where the number before %q ends: put a space after it", name)
	}
	return nil
}

func (s *awkScanner) slash(token lexer.Token) (lexer.Token, error) {
	if token == lexer.DIV && slices.Contains(awkValueEnds, s.last) {
		return token, nil
	}
	if !slices.Contains(awkValueStarts, s.last) {
		return token, fmt.Errorf("versions disagree on whether %q divides here: put what it belongs to in parentheses, and write a = a / b for a /= b", token)
	}
	_, token, text := s.lexer.ScanRegex()
	if token != lexer.REGEX || !awkRegex.MatchString(text) {
		return token, fmt.Errorf(`versions disagree on where /%s/ ends: within brackets, write \[ and \/`, text)
	}
	return token, nil
}
