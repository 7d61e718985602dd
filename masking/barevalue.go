package masking

import "bytes"

// bareValue returns the secret in an unquoted value that starts at text[start].
func (s *scanner) bareValue(a assignment, start int) Span {
	if matched := s.matchBlockScalar(a, start); matched {
		return Span{}
	}
	if a.kind == authorization && a.separator != adjacent {
		var isList bool
		if start, isList = s.skipScheme(start, len(s.text)); isList {
			return Span{start, s.endOfParameters(start)}
		}
		s.dependsOn(a.value, start)
		if start == len(s.text) {
			return Span{}
		}
	}
	if s.text[start] == '{' && a.separator == equals && !a.spaced {
		if end := s.bracedValue(start); end > 0 && s.rules.isSecret(a.kind, s.text[start:end]) && (!s.inCode() || !isTemplate(s.text[start:end])) {
			if s.isEnvLine(a) {
				end = s.endOfWord(a, end, len(s.text))
			}
			return Span{start, end}
		}
	}
	end := s.endOfWord(a, start, start+maxInspected+1)
	if start >= end || !s.isBareSecret(a, start, end) {
		return Span{}
	}
	end = s.endOfWord(a, start, len(s.text))
	switch {
	case a.separator == adjacent:
	case a.kind == cookie:
		end = s.endOfCookies(a, end)
	case a.kind == password && a.spaced && a.separator != argument && s.startsLine(a.name.Start):
		end = s.endOfPhrase(start, end)
	}
	return Span{start, end}
}

var closer = chars(`)]},;`)

// endOfWord returns the end of an unquoted value, reading no further than limit. A password can
// contain any punctuation, so punctuation ends the value only if it looks like syntax.
func (s *scanner) endOfWord(a assignment, start, limit int) int {
	text := upTo(s.text, limit)
	if s.isEnvLine(a) {
		end := nonBlank.skip(text, start)
		s.dependsOn(start, end)
		return end
	}
	inQuery := oneOf(s.byteAt(a.name.Start-1), "?&")
	depth, end := 0, start
scan:
	for ; end < len(text); end++ {
		switch c := text[end]; c {
		case ' ', '\t':
			if a.separator != element {
				break scan
			}
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
			if depth < 0 && s.closes(start, end) {
				break scan
			}
		case '\\':
			if n := s.quoteAt(end); n == 2 && s.closes(start, end+1) || s.byteAt(end+1) == 'n' && s.insideQuote('"', a.name.Start) {
				break scan
			}
			if oneOf(byteAt(text, end+1), `\"`) {
				end++
			}
		default:
			if c == '&' && inQuery || s.separates(a, start, end) {
				break scan
			}
		}
	}
	s.dependsOn(start, end)
	return end
}

var nonBlank = allBut(" \t")

// isEnvLine reports whether a is NAME=value at the start of a line, as env prints it.
func (s *scanner) isEnvLine(a assignment) bool {
	return a.separator == equals && a.value == a.name.End+1 && a.name.Start == afterTimestamp(s.text) &&
		envNameChar.all(s.text[a.name.Start:a.name.End])
}

// closes reports whether the quote or bracket at text[at] ends something that
// encloses the value, as opposed to being one of its characters.
func (s *scanner) closes(start, at int) bool {
	s.dependsOn(start, at+1)
	next := s.byteAt(at + 1)
	return next == 0 || blank[next] || closer[next] || quote[next] || oneOf(next, `\:/>.`)
}

// separates reports whether text[at] is a delimiter that ends the value.
func (s *scanner) separates(a assignment, start, at int) bool {
	switch s.text[at] {
	case '"', '\'', '`':
		return s.closes(start, at)
	case '<':
		s.dependsOn(start, at+1)
		return s.byteAt(at+1) == '/'
	case '%':
		s.dependsOn(start, at+2)
		return s.byteAt(a.name.End) == '%' && hasPrefix(s.text[at:], "%26")
	case ',', ';', '&':
		if a.kind == cookie && s.text[at] == ';' {
			return true
		}
		next := nameChar.skip(upTo(s.text, at+maxWord), at+1)
		s.dependsOn(start, next)
		if next == at+1 {
			return s.byteAt(next) == 0 || blank[s.byteAt(next)] || quote[s.byteAt(next)]
		}
		return next > at+2 && (s.byteAt(next) == '=' || a.separator == colon && s.byteAt(next) == ':' ||
			s.byteAt(a.name.Start-1) == ';' && s.text[at] == ';')
	}
	return false
}

// isBareSecret tells an unquoted secret from the prose and source code that
// also follow names such as "password".
func (s *scanner) isBareSecret(a assignment, start, end int) bool {
	value := s.text[start:end]
	switch {
	case a.separator == adjacent:
		const shortest = 6
		chosen := a.kind == password && len(value) >= shortest && letter[value[0]] && digit.any(value) &&
			!bytes.ContainsAny(value, "=:/(") && !prose.has(bytes.TrimRight(value, ".,"))
		return chosen || a.kind != maybeSecret && !bytes.ContainsAny(value, ":") && !hasField(value) && s.rules.isSecret(maybeSecret, value)
	case a.separator == argument && (value[0] == '-' || oneOf(value[0], "<>|&") && len(value) <= 2),
		a.quoted && oneOf(value[0], "{["),
		!s.rules.isSecret(a.kind, value):
		return false
	case len(value) > maxInspected:
		return true
	case a.separator == element:
		return s.byteAt(end) == '<' && value[0] != '<'
	case a.separator == colonEquals, s.isCode(a, start, end):
		return false
	}
	return !a.spaced || !s.isProse(a, start, end)
}

// hasField reports whether a word is name=value, and not padded base64.
func hasField(word []byte) bool { return bytes.IndexByte(bytes.TrimRight(word, "="), '=') >= 0 }

// isProse reports whether text[start:end], which follows a blank, continues a
// sentence or is the next field after an empty secret.
func (s *scanner) isProse(a assignment, start, end int) bool {
	word := bytes.TrimRight(s.text[start:end], ".:!?")
	if len(word) == 0 || prose.has(word) || oneOf(word[0], "#=") && len(word) == 1 {
		return true
	}
	if a.separator == equals && !blank[s.byteAt(a.name.End)] && hasField(word) && lower[word[0]] {
		return true
	}
	midSentence := a.kind != password && a.separator == colon &&
		(s.byteAt(a.name.Start-1) == ' ' && lower[s.byteAt(a.name.Start-2)] || hasSuffixFold(s.text[:a.name.Start], `("`))
	if midSentence && s.text[end-1] == ':' && len(word) < minKnownPlain {
		return true // the next message in a chain of wrapped errors
	}
	if !letter.all(word) || upper.any(word[1:]) || a.separator == equals {
		return false
	}
	s.dependsOn(start, end+1)
	continues := s.byteAt(end) == ' ' && letter[s.byteAt(end+1)]
	return continues && (midSentence || equalFold(word, "password") || equalFold(word, "token"))
}

var indentation = chars(" \t-")

// startsLine reports whether only indentation comes before text[at].
func (s *scanner) startsLine(at int) bool {
	return at <= maxInspected && indentation.skip(s.text, afterTimestamp(s.text)) >= at
}

var phraseChar = chars(alnums + " '!?.-_")

// endOfPhrase extends a password over the plain words that follow it, for a
// password that is alone on its line of YAML or INI.
func (s *scanner) endOfPhrase(start, end int) int {
	last := phraseChar.skip(s.text, end)
	s.dependsOn(start, last)
	if last == len(s.text) || s.text[last] == '#' && s.text[last-1] == ' ' {
		return max(blank.skipBack(s.text, last), end)
	}
	return end
}

// endOfCookies extends the first cookie over the others in its header. In
// Set-Cookie, only attributes follow the first cookie, so it is not extended.
func (s *scanner) endOfCookies(a assignment, end int) int {
	if hasSuffixFold(s.text[:a.name.End], "set-cookie") {
		return end
	}
	for s.byteAt(end) == ';' {
		start := s.skipBlanks(end + 1)
		next := s.endOfWord(a, start, len(s.text))
		s.dependsOn(a.value, next+1)
		if next == start {
			break
		}
		end = next
	}
	return end
}

// endOfParameters returns the end of a list such as `a="b", c=d`.
func (s *scanner) endOfParameters(start int) int {
	for at := start; ; at = s.skipBlanks(at + 1) {
		at = parameterChar.skip(s.text, at)
		if n := s.quoteAt(at); n > 0 && s.byteAt(at-1) == '=' {
			at = min(s.closingQuote(at+n, s.text[at:at+n], false)+n, len(s.text))
		}
		s.dependsOn(start, at+1)
		if s.byteAt(at) != ',' {
			return at
		}
	}
}

var parameterChar = allBut(" \t\"'\\,")
