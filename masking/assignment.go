package masking

import "bytes"

// maxPadding is the most blanks or backslashes read around a separator.
const maxPadding = 64

func assignmentRules() []rule {
	var rules []rule
	for _, anchor := range nameAnchors() {
		rules = append(rules, rule{anchor: anchor, anyCase: true, match: (*scanner).matchAssignment})
	}
	return rules
}

// separator is the syntax that joins a value to its name.
type separator uint8

const (
	noSeparator separator = iota
	equals                // name=value, name => value
	colon                 // name: value
	colonEquals           // name := value
	argument              // --name value, ("NAME", "value")
	element               // <name>value</name>
	adjacent              // name value, as in a sentence
)

// An assignment is a name that suggests a secret, and the position of its value.
type assignment struct {
	name      Span
	kind      secrecy
	separator separator
	quoted    bool // the name is in quotes
	spaced    bool // a blank comes before the value
	value     int
}

// matchAssignment masks the value of the name that text[at] is part of.
func (s *scanner) matchAssignment(at int) {
	if at < s.resume.assignment {
		return
	}
	end := nameChar.skip(s.text, at)
	s.resume.assignment = end
	floor := max(end-maxName, 0)
	a := assignment{name: Span{floor + nameChar.skipBack(s.text[floor:], end-floor), end}}
	if s.text[end-1] == '.' {
		return // the end of a sentence
	}
	if a.kind = s.classifyInText(a.name); a.kind == public {
		return
	}
	s.readSeparator(&a, end)
	s.matchHeader(a.name)
	s.matchPairRow(a)
	if a.kind != maybeSecret {
		s.expectLoneValue(a)
	}
	switch {
	case hasSuffixFold(s.text[:a.name.Start], "${"):
		s.matchDefault(a.kind, a.name.Start)
	case a.separator == noSeparator:
		s.matchListPair(a)
		s.expectValueLine(a)
	case a.separator == adjacent:
		s.matchListPair(a)
		s.matchAnnouncement(a)
		fallthrough
	default:
		s.maskValue(a)
	}
}

// classifyInText also reads the word before a name: "API key", "unexpected token".
func (s *scanner) classifyInText(name Span) secrecy {
	text := s.text[name.Start:name.End]
	kind := classify(text)
	if kind == public || s.byteAt(name.Start-1) != ' ' {
		return kind
	}
	switch previous := s.wordBefore(name.Start); {
	case equalFold(text, "key") && secretKeys.has(previous):
		return credential
	case equalFold(text, "token") && equalFold(previous, "unexpected"), equalFold(text, "pass") && notPasswords.has(previous):
		return maybeSecret
	}
	return kind
}

// wordBefore returns the word that ends one byte before text[at].
func (s *scanner) wordBefore(at int) []byte {
	text := s.text[max(at-1-maxWord, 0):max(at-1, 0)]
	return text[letter.skipBack(text, len(text)):]
}

func (s *scanner) skipBlanks(at int) int { return blank.skip(upTo(s.text, at+maxPadding), at) }

var backslash = chars(`\`)

// quoteAt returns the length of the quote at text[at], with the backslashes
// that escape it in nested JSON; or 0.
func (s *scanner) quoteAt(at int) int {
	if end := backslash.skip(upTo(s.text, at+maxPadding), at); quote[s.byteAt(end)] {
		return end + 1 - at
	}
	return 0
}

// readSeparator reads what follows a name that ends at text[end].
func (s *scanner) readSeparator(a *assignment, end int) {
	n := s.quoteAt(end)
	a.quoted = n > 0
	end += n
	if s.byteAt(end) == ']' {
		end++
	} else if hasPrefixFold(s.text[end:], "%5D") {
		end += len("%5D")
	}
	at := s.skipBlanks(end)
	if digit[s.byteAt(at)] && hasPrefix(s.text[at+1:], ": ") && a.kind == credential && !equalFold(s.text[a.name.Start:end], "pass") {
		at++ // Unseal Key 1: ...
	}
	rest, before := s.text[at:], s.byteAt(a.name.Start-1)
	isFlag := s.text[a.name.Start] == '-'
	width := 0
	switch {
	case hasPrefix(rest, ":: ") && at == end && s.startsLine(a.name.Start): // base64 in LDIF
		a.separator, width = colon, 2
	case hasPrefix(rest, "==") && oneOf(byteAt(rest, 2), " ="), hasPrefix(rest, "::"), hasPrefix(rest, "://"):
	case hasPrefix(rest, "=>"):
		a.separator, width = equals, 2
	case hasPrefix(rest, ":="):
		a.separator, width = colonEquals, 2
	case hasPrefix(rest, "="):
		a.separator, width = equals, 1
	case hasPrefixFold(rest, "%3D"):
		a.separator, width = equals, 3
	case hasPrefix(rest, ":"):
		a.separator, width = s.readColon(a)
	case hasPrefix(rest, ">") && oneOf(before, "<:"):
		a.separator, width = element, 1
	case hasPrefix(rest, ">") && a.quoted && hasSuffixFold(s.text[:a.name.Start], `name="`): // <field name="password">
		a.separator, width = element, 1
	case a.quoted && s.readValueField(a, at):
		return
	case hasPrefix(rest, ",") && a.quoted && (isFlag || s.opensPair(a)):
		if s.quoteAt(s.skipBlanks(at+1)) > 0 {
			a.separator, width = argument, 1
		}
	case at == end || a.quoted || len(rest) == 0:
	case isFlag || s.isDirective(a.name):
		a.separator = argument
	case hasPrefix(rest, "is ") || hasPrefix(rest, "is:"):
		a.separator, width = adjacent, 3
	default:
		a.separator = adjacent
	}
	a.value = s.skipBlanks(at + width)
	a.spaced = blank[s.byteAt(a.value-1)]
}

// opensPair reports whether a quoted name starts a pair such as ("API_KEY", "x").
func (s *scanner) opensPair(a *assignment) bool {
	before := s.text[:max(a.name.Start-1, 0)]
	return (hasSuffixFold(before, "(") || hasSuffixFold(before, "( ")) && (upper[s.text[a.name.Start]] || a.kind == authorization)
}

func (s *scanner) readColon(a *assignment) (separator, int) {
	before := s.text[:a.name.Start]
	switch {
	case hasSuffixFold(before, "::") && index(before, max(len(before)-maxPadding, 0), "AWS::") >= 0:
		return noSeparator, 0 // a type of resource, such as AWS::ApiGateway::ApiKey
	case hasSuffixFold(before, ":") && oneOf(byteAt(before, len(before)-2), digits+"*}") && equalFold(s.text[a.name.Start:a.name.End], "secret"):
		a.kind = maybeSecret // part of an ARN
	case hasSuffixFold(before, "/") && !a.quoted: // a file's name, or a URL's user
		a.kind = maybeSecret
		if hasSuffixFold(before, "//") {
			return noSeparator, 0
		}
	}
	return colon, 1
}

// readValueField reads the rest of {"name": "PASSWORD", "value": "x"}, and of
// <add key="Password" value="x"/>.
func (s *scanner) readValueField(a *assignment, at int) bool {
	if s.byteAt(at) == ',' {
		at = s.skipBlanks(at + 1)
	}
	at += s.quoteAt(at)
	if !hasPrefixFold(s.text[at:], "value") {
		return false
	}
	at += len("value")
	at = s.skipBlanks(at + s.quoteAt(at))
	if !oneOf(s.byteAt(at), ":=") {
		return false
	}
	a.separator, a.value = equals, s.skipBlanks(at+1)
	return true
}

var directives = words("requirepass masterauth rootpw bindpw auth_pass sentinel-pass tls-key-file-pass tls-client-key-file-pass")

// isDirective reports whether name takes a value with no separator, as in
// redis.conf, or after ENV in a Dockerfile.
func (s *scanner) isDirective(name Span) bool {
	return directives.has(s.text[name.Start:name.End]) || bytes.HasSuffix(s.text[:name.Start], []byte("ENV "))
}

// maskValue finds the end of a value, and masks it if it is a secret.
func (s *scanner) maskValue(a assignment) {
	start := a.value
	// A list, as HTTP headers are printed; or a string with a prefix, as in b'...'.
	if c := s.byteAt(start); c == '[' && (s.quoteAt(start+1) > 0 || a.separator == colon && !a.spaced && !a.quoted) ||
		oneOf(c, "bfru@") && quote[s.byteAt(start+1)] && a.separator != adjacent {
		start++
	} else if hasPrefix(s.text[start:], `Some("`) {
		start += len("Some(")
	}
	s.dependsOn(a.value, backslash.skip(s.text, start))
	if inner := start + s.quoteAt(start); hasPrefix(s.text[inner:], "${") && a.separator != adjacent {
		s.matchDefault(a.kind, inner+len("${"))
	}
	var value Span
	if n := s.quoteAt(start); n > 0 {
		value = s.quotedValue(a, start, n)
	} else if start < len(s.text) {
		value = s.bareValue(a, start)
	}
	if value.Start >= value.End {
		return
	}
	marker := asSecret
	if a.quoted && a.separator == colon && value.Start == a.value && s.byteAt(a.name.End) == '"' && numberChar.all(s.text[value.Start:value.End]) {
		marker = asJSONString
	}
	s.maskAs(marker, value.Start, value.End)
	s.resume.assignment = value.End
}

var numberChar = chars(digits + "-+.eE")

// quotedValue returns the secret within the quotes that open at text[at:at+n].
func (s *scanner) quotedValue(a assignment, at, n int) Span {
	start := at + n
	if n == 1 && hasPrefix(s.text[at:], `"""`) && alnum[s.byteAt(at+3)] {
		start += 2
	}
	// In print("Password: ", x) the quote closes a string.
	if opening := s.byteAt(at + n - 1); !a.quoted && oneOf(s.byteAt(start), " ,)+.") && s.insideQuote(opening, a.name.Start) {
		return Span{}
	}
	end := s.closingQuote(start, s.text[at:at+n], a.kind == maybeSecret || a.separator == adjacent && a.kind != password)
	s.dependsOn(at, max(end+1, at+3))
	if a.kind == authorization {
		start, _ = s.skipScheme(start, end)
	}
	kind := a.kind
	if a.separator == adjacent && (kind != password || !alnum[s.byteAt(start)] && end == len(s.text)) {
		kind = maybeSecret
	}
	if value := s.text[start:end]; !s.rules.isSecret(kind, value) || len(value) <= maxInspected && s.isCodeString(a, at, value) {
		return Span{}
	}
	return Span{start, s.closingQuote(start, s.text[at:at+n], false)}
}

// insideQuote reports whether text[at] is inside a quote that was opened shortly before it.
func (s *scanner) insideQuote(mark byte, at int) bool {
	return bytes.Count(s.text[max(at-maxInspected, 0):at], []byte{mark})%2 == 1
}

// closingQuote returns the end of a string that starts with the quote `opening`.
// With peek, it reads only as much as is needed to classify the string.
func (s *scanner) closingQuote(start int, opening []byte, peek bool) int {
	text := s.text
	if peek {
		text = upTo(text, start+maxInspected+1)
	}
	// Each level of nesting turns \ into \\ and " into \".
	mark, level := opening[len(opening)-1], len(opening)
	slashes := 0
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			slashes++
			continue
		case c == '\'' && c == mark && level == 1 && slashes == 0 && i > start && byteAt(text, i+1) == c:
			i++ // YAML and SQL double a quote to escape it
		case c == mark && slashes%(2*level) == level-1:
			return i - (level - 1)
		case c == mark && level > 1 && slashes%2 == 0:
			return i // the outer string ends first
		}
		slashes = 0
	}
	return len(text)
}

var schemes = words("basic bearer token negotiate ntlm apikey api-key key bot jwt dpop ssws splunk")

// skipScheme skips the "Basic " of a header. Other schemes take a list of parameters.
func (s *scanner) skipScheme(start, limit int) (credentials int, isList bool) {
	end := nameChar.skip(upTo(s.text[:limit], start+maxWord), start)
	word := s.text[start:end]
	if end == limit && schemes.has(word) {
		return end, false
	}
	if end == start || end == limit || s.text[end] != ' ' {
		return start, false
	}
	isList = equalFold(word, "digest") || equalFold(word, "oauth") || hasPrefix(word, "AWS4-")
	if isList || schemes.has(word) || upper[word[0]] && letter.all(word) && !prose.has(word) {
		return min(s.skipBlanks(end), limit), isList
	}
	return start, false
}
