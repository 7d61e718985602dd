package masking

import "bytes"

// This file tells source code from settings. A file in which a line is masked cannot be
// written back whole, so code should be left alone. But `password = swordfish` is valid in
// Python and in INI, and where both readings are possible the value is masked. The evidence
// asked for depends on the name: people choose passwords, which can be any words, while
// tokens and keys are issued, and are rarely words. Even so, `secret = my_secret` is a common
// setting, so most forms count as code only after a line that shows the text to be a program.

// codeRules find such lines.
func codeRules() []rule {
	var rules []rule
	for _, keyword := range []string{"import ", "package ", "class ", "def ", "func ", "function ", "const ", "var "} {
		rules = append(rules, rule{anchor: keyword, wordStart: true, match: (*scanner).matchKeyword})
	}
	for _, anchor := range []string{"function(", "function (", "use strict"} {
		rules = append(rules, rule{anchor: anchor, wordStart: true, match: func(s *scanner, _ int) { s.resume.code = true }})
	}
	return rules
}

// matchKeyword accepts no indented import, because a log's tracebacks have those.
func (s *scanner) matchKeyword(at int) {
	switch before := s.text[:at]; {
	case s.resume.code, s.byteAt(s.skipBlanks(nonBlank.skip(s.text, at))) == '=': // "class = a" is a setting
	case hasPrefix(s.text[at:], "import "):
		s.resume.code = at == 0 || hasPrefix(before, "from ")
	case at <= maxPadding:
		before = bytes.Trim(before, " \t")
		s.resume.code = len(before) == 0 || modifiers.has(before)
	}
}

func (s *scanner) inCode() bool { return s.block.inCode || s.resume.code }

var (
	declarations  = words("const let var val final string type")
	modifiers     = words("export async")
	docTags       = words("param type ivar")
	operators     = words("+ * | || or if and = != ??")
	referenceChar = chars(alnums + "_.$")
	indexChar     = chars(alnums + "_.,:=&*()[]{}+-")
	targetsChar   = chars(lowers + "_, \t")
)

// isCode reports whether the unquoted value at text[start:end] is source code.
func (s *scanner) isCode(a assignment, start, end int) bool {
	value := s.text[start:end]
	switch {
	case s.isEnvLine(a):
		return false
	case isExpression(value), s.isVariable(a, value, s.byteAt(end)):
		return true
	case !s.inCode():
		return a.kind != password && s.isCodeAnywhere(a, start, end)
	case isTemplate(value):
		return true
	case a.separator == argument:
		return false
	case s.isDocumented(a.name.Start):
		return true
	case a.separator == colon && hasSuffixFold(s.text[:a.name.Start], " ? ") && s.byteAt(a.name.End) == ' ', // x ? token : y
		s.isStatement(a) && value[0] == '(' && hasSuffixFold(value, ":"): // password = (text: string) => y
		return true
	case isConstant(value): // aligned with its neighbours, if it has a password's name
		return s.isStatement(a) && (a.kind != password || s.byteAt(a.name.End+1) == ' ')
	}
	operand := bytes.TrimLeft(value, "&*!([]{")
	reference := operand[:referenceChar.skip(operand, 0)]
	switch rest := operand[len(reference):]; {
	case !isReference(reference):
		return s.isStatement(a) && a.kind != password && (hasPrefix(value, `{"`) || hasPrefix(value, "1*") && isWords(bytes.TrimLeft(value[2:], "<"))) // a map, or ABNF
	case len(rest) == 0:
		return s.isUsedAsCode(a, Span{start, end})
	case !oneOf(rest[0], "([{") || !indexChar.all(rest) && !bytes.ContainsAny(rest, `"'`):
		return false
	case s.isStatement(a) && hasReceiver(s.text[a.name.Start:]):
		return true
	case a.kind != password:
		closes := oneOf(value[len(value)-1], ")]}") || a.spaced && rest[0] == '{' && oneOf(value[len(value)-1], "{:") ||
			bytes.ContainsAny(rest, `"'`) || oneOf(s.byteAt(end), `,"'`)
		return closes && (len(reference) > 2 || s.isStatement(a))
	default: // parts[1] and read_line(0) are code, but Summer(2024) is a password
		return a.spaced && (lower.all(reference) && rest[0] == '[' && hasSuffixFold(rest, "]") || isCompound(reference) && !digit.any(reference))
	}
}

// isCodeAnywhere knows the few forms that are spared in a line on its own.
func (s *scanner) isCodeAnywhere(a assignment, start, end int) bool {
	const pattern, longestConstant = " } =", len("0x1234")
	s.dependsOn(start, end+len(pattern)-1)
	value, name := s.text[start:end], lastMember(s.text[a.name.Start:a.name.End])
	if !s.isStatement(a) {
		return hasPrefix(s.text[end:], pattern) // { token: otp } = x
	}
	list, item, isIndexed := bytes.Cut(value, []byte("["))
	owner, isQualified := bytes.CutSuffix(value, name)
	switch {
	case isIndexed: // secret = parts[1]
		return lower.all(list) && len(item) == len("1]") && digit[item[0]] && item[1] == ']'
	case isQualified: // token = current_token, auth.token = creds.token
		return len(owner) > 1 && lower.all(owner[:len(owner)-1]) && oneOf(owner[len(owner)-1], "_.") && hasSuffixFold(name, "token")
	}
	return hasPrefix(value, "0x") && isConstant(value) && len(value) <= longestConstant
}

// isDocumented reports whether text[at] follows a tag such as :param or @type.
func (s *scanner) isDocumented(at int) bool {
	tag := s.wordBefore(at)
	return docTags.has(tag) && oneOf(s.byteAt(at-len(tag)-2), ":@")
}

// isStatement reports whether a has blanks around its =.
func (s *scanner) isStatement(a assignment) bool {
	return a.separator == equals && a.spaced && s.byteAt(a.value-2) == '='
}

// A usage is what surrounds a value that could be a variable or a type.
type usage struct {
	assignment
	key, text     []byte // the name and the value
	before, after []byte // what precedes the name and follows the value

	isStatement bool // key = text
	isIndented  bool
	isMember    bool // a.b
	isType      bool // key: Text
	namesSecret bool // the value is itself a name such as current_token
}

// isUsedAsCode reports whether such a value is one.
func (s *scanner) isUsedAsCode(a assignment, at Span) bool {
	const lookahead = len(" and ")
	s.dependsOn(at.Start, at.End+lookahead)
	value, before := s.text[at.Start:at.End], s.text[max(a.name.Start-maxInspected, 0):a.name.Start]
	u := usage{
		assignment: a, key: s.text[a.name.Start:a.name.End], text: value,
		before: before, after: upTo(s.text[at.End:], lookahead),
		isStatement: s.isStatement(a),
		isIndented:  hasSuffixFold(before, "  ") || hasSuffixFold(before, "\t"),
		isMember:    bytes.ContainsRune(value, '.'),
		isType:      a.separator == colon && upper[byteAt(bytes.TrimLeft(lastMember(value), "_"), 0)] && lower.any(value),
		namesSecret: classifyKeyText(value) != public || hasSuffixFold(value, "token") || hasSuffixFold(value, "key"),
	}
	switch {
	case u.isStatement && s.byteAt(a.value-len("] = ")) == ']', u.hasSyntaxOfCode():
		return true
	case a.kind == password:
		inCall := oneOf(byteAt(u.after, 0), ",)") && isCompound(value)
		return u.namesSecret && (u.isMember && !digit.any(value) || u.setsMember() || inCall)
	}
	return u.isUnlikeACredential()
}

func (u *usage) setsMember() bool {
	return u.isStatement && u.isIndented && bytes.ContainsRune(u.key, '.')
}

// hasSyntaxOfCode looks for forms that no file of settings has.
func (u *usage) hasSyntaxOfCode() bool {
	receiver, _, _ := bytes.Cut(u.text, []byte("."))
	operator, _, hasOperand := bytes.Cut(bytes.TrimPrefix(u.after, []byte(" ")), []byte(" "))
	switch {
	case u.isStatement && hasSuffixFold(u.before, ", ") && targetsChar.all(u.before): // user, password = pair
		return true
	case u.setsMember() && len(u.text) <= len("pw"): // x.Password = v
		return true
	case u.spaced && u.isMember && bytes.Equal(receiver, u.key): // token => token.type
		return true
	case u.isIndented && u.separator == colon && string(u.after) == "," && upper[u.key[0]] && lower[u.text[0]] && letter.all(u.text):
		return true // a field of a struct in Go
	}
	return hasOperand && operators.has(operator) && (u.isStatement && !letter[operator[0]] || u.isType || u.namesSecret)
}

// isUnlikeACredential accepts weaker evidence, for the names of secrets that no person chooses.
func (u *usage) isUnlikeACredential() bool {
	isNamed := u.namesSecret && isCompound(u.text)
	isLastArgument := len(u.after) == 0 && u.separator == equals && lower[u.key[0]] && (u.isIndented || hasSuffixFold(u.before, ", "))
	switch {
	case digit.any(u.text) && !u.isMember && !isNamed:
		return false
	case u.isStatement:
		isAlias := upper[u.text[0]] && isSameName(lastMember(u.key), u.text)
		return u.isMember || isNamed || isAlias || u.isIndented && (u.namesSecret || isLexerToken(u.key))
	case oneOf(byteAt(u.after, 0), ",)"), isLastArgument:
		return u.namesSecret || u.isMember || u.isType || isCompound(u.text) && isLexerToken(u.key)
	case hasPrefix(u.after, " }"), hasPrefix(u.after, "}"):
		return u.namesSecret || u.isMember || hasPrefix(u.after, " } =")
	}
	isField := u.isType && u.isIndented && isLexerToken(u.key) && bytes.ContainsRune(u.key, '_')
	return isField || u.namesSecret && (u.isType || u.isMember)
}

// isLexerToken reports whether name could be that of a parser's token, as api_token could not.
func isLexerToken(name []byte) bool {
	rest, last := cutLastWord(name)
	_, previous := cutLastWord(rest)
	return hasSuffixFold(last, "token") && !secretKeys.has(previous) && !envNameChar.all(name)
}

func hasReceiver(name []byte) bool { return hasPrefix(name, "self.") || hasPrefix(name, "this.") }

func lastMember(name []byte) []byte { return name[bytes.LastIndexByte(name, '.')+1:] }

// isCompound reports whether a name has several words.
func isCompound(name []byte) bool {
	return bytes.ContainsAny(name, "_.") || upper.any(name[1:]) && lower.any(name)
}

// isReference reports whether text reads as the name of a variable or of its member.
func isReference(text []byte) bool {
	if !letter.any(text) || digit[text[0]] || text[0] == '.' || hasSuffixFold(text, ".") {
		return false
	}
	return classifyKeyText(text) != public && !isGenerated(text) || readsAsWords(text)
}

var vowel, rareLetter = chars("aeiouyAEIOUY"), chars("jqxzJQXZ")

// readsAsWords tells names from random letters, which have few vowels, many rare
// letters, and capitals in any place.
func readsAsWords(text []byte) bool {
	letters, vowels, oddities := 0, 0, 0
	isMixed := upper.any(text) && lower.any(text)
	for i, c := range text {
		if letter[c] {
			letters++
		}
		if vowel[c] {
			vowels++
		}
		if rareLetter[c] || digit[c] && !digit[byteAt(text, i+1)] {
			oddities++
		}
		switch {
		case !isMixed || !upper[c] || !letter[byteAt(text, i-1)]:
		case upper[text[i-1]] || !lower[byteAt(text, i+1)]: // it starts no word
			oddities += 2
		case !lower[byteAt(text, i+2)]:
			oddities++
		}
	}
	const shortest, lettersPerOddity = 5, 20
	return letters <= shortest && oddities <= 1 || vowels*6 >= letters && oddities <= 1+letters/lettersPerOddity
}

// isConstant reports whether value is a number as programs write their constants.
func isConstant(value []byte) bool {
	const longest = len("0x12345678")
	number := bytes.TrimPrefix(value, []byte("-"))
	return len(number) <= longest && (hasPrefix(number, "0x") && hexDigit.all(number[2:]) || len(number) < len(value) && digit.all(number))
}

var (
	templateChar = chars(lowers + "_.!:@/-()[]'\\{}%01")
	oidChar      = chars(digits + ".")
)

// isTemplate reports whether value is filled in by a program: {user.name}, %s:%s.
func isTemplate(value []byte) bool {
	before, field, _ := bytes.Cut(value, []byte("{"))
	hasField := bytes.IndexByte(field, '}') > 0 && !letter[byteAt(before, len(before)-1)]
	return templateChar.all(value) && (hasField || hasPrefix(value, "%s") && !letter[byteAt(value, len("%s"))])
}

// isCodeString reports whether a quoted value is one that a program uses as a name, a
// template or a colour.
func (s *scanner) isCodeString(a assignment, quoteAt int, value []byte) bool {
	name := s.text[a.name.Start:a.name.End]
	const colourLen = len("#rrggbb")
	switch {
	case a.separator == argument && hasPrefix(value, "--"), equalFold(value, "bearer"):
		return true
	case a.kind == credential && isWords(value) && hasSuffixFold(value, "token") && classifyKeyText(value) == public:
		return true // next_token
	case !s.inCode():
		return false
	case s.byteAt(quoteAt-1) == 'f' && bytes.ContainsRune(value, '{'), isTemplate(value):
		return true
	case len(name) > 0 && isSameName(lastMember(name), value) && (isCompound(value) || upper.all(value)):
		return true // NEW_PASSWORD = "newPassword"
	case a.kind != credential:
		return false
	case len(value) == colourLen && value[0] == '#':
		return hexDigit.all(value[1:])
	case oidChar.all(value): // an object identifier
		return bytes.Count(value, []byte(".")) > 3
	case isLexerToken(name) && (isWords(value) && bytes.ContainsRune(value, ' ') && !hasPrefixFold(value, "bearer") || s.byteAt(quoteAt-1) == 'r'):
		return true // a description, or a regular expression
	}
	// NAME_KEY = "name" is a key of a map, unless the name says of what else.
	rest, last := cutLastWord(name)
	_, previous := cutLastWord(rest)
	return a.spaced && a.separator == equals && envNameChar.all(name) && string(last) == "KEY" && !secretKeys.has(previous) &&
		!bytes.Contains(value, []byte("secret")) &&
		(isMapKey(value) || isSameName(previous, value))
}

var mapKeyChar = chars(lowers + uppers + "_-.:")

// isMapKey reports whether value is several words, joined in any of the usual ways.
func isMapKey(value []byte) bool {
	isJoined := bytes.ContainsAny(value, "_-.:") && (!upper.any(value) || !lower.any(value))
	return mapKeyChar.all(value) && (isJoined || (isCompound(value) || !letter.all(value)) && isReference(value))
}

// isSameName reports whether two names differ only in case and punctuation.
func isSameName(a, b []byte) bool {
	for {
		a, b = bytes.TrimLeft(a, "_-."), bytes.TrimLeft(b, "_-.")
		if len(a) == 0 || len(b) == 0 || toLower(a[0]) != toLower(b[0]) {
			return len(a)+len(b) == 0
		}
		a, b = a[1:], b[1:]
	}
}

// isVariable reports whether value names a variable in source code, as in
// self.password = password.
func (s *scanner) isVariable(a assignment, value []byte, next byte) bool {
	if !identifierChar.all(value) || digit.any(value) {
		return false
	}
	name := s.text[a.name.Start:a.name.End]
	if a.quoted && a.separator == colon && next != 0 {
		return true
	}
	if !a.spaced {
		return oneOf(next, ",)") && bytes.Equal(name, value)
	}
	if a.separator == equals && (declarations.has(s.wordBefore(a.name.Start)) || hasReceiver(name)) {
		return true
	}
	if a.separator == argument { // as in a usage message: --token TOKEN
		return envNameChar.all(value) && classifyKeyText(value) != public
	}
	return oneOf(next, ",;") && classifyKeyText(value) != public
}
