package masking

import "bytes"

// This file finds values that stand at some distance from their names.

// maxSentence is how far after a name an announcement may reach its colon.
const maxSentence = 128

var (
	linkingWords = words("is was has for to of")
	announcing   = words("generated temporary initial random new reset created following")
)

// matchAnnouncement masks the end of a sentence such as "A temporary password is generated
// for root@localhost: x". If the sentence ends the line, the value may be on the next.
func (s *scanner) matchAnnouncement(a assignment) {
	start := s.skipBlanks(a.name.End)
	text := upTo(s.text, start+maxSentence)
	isPassword := a.kind == password
	if a.kind != credential && !isPassword || !linkingWords.has(text[start:letter.skip(text, start)]) && !hasPrefix(s.text[a.name.Start:], "PASSWORD ") {
		return
	}
	end := index(text, start, ": ")
	if end < 0 {
		end = index(text, start, " = ")
	}
	if end < 0 && hasSuffixFold(text, ":") {
		end = len(text) - 1
	}
	if end < 0 {
		return
	}
	announced := false
	for at := max(a.name.Start-maxWord, 0); at < end; at++ {
		word := letter.skip(text, at)
		announced, at = announced || announcing.has(text[at:word]), word
	}
	if !announced && !isPassword {
		return
	}
	start = s.skipBlanks(min(end+len(": "), len(s.text)))
	if start == len(s.text) {
		s.openBlock(block{kind: loneValue})
	}
	end = nonBlank.skip(upTo(s.text, start+maxInspected), start)
	s.dependsOn(start, s.skipBlanks(end))
	if quoted := s.text[start:end]; hasSuffixFold(quoted, `"}`) || hasSuffixFold(quoted, `\n"`) {
		end = start + len(bytes.TrimSuffix(bytes.TrimRight(quoted, `"}`), []byte(`\n`)))
	}
	value := s.text[start:end]
	isLast := s.skipBlanks(end) == len(s.text)
	if looksChosen(value) && (isLast || announced) || announced && isPassword && isLast && !prose.has(value) && !upper.all(value) && index(text, a.name.End, "generated") >= 0 {
		s.maskCell(password, Span{start, end})
	}
}

var itemNumberChar = chars(digits + ` )"`)

// expectLoneValue opens a block after a line that holds only a name: the header of a single
// column, or a name in a list that redis-cli prints.
func (s *scanner) expectLoneValue(a assignment) {
	if a.name.Start <= maxInspected && len(s.text)-a.name.End <= maxPadding && len(bytes.TrimRight(s.text[a.name.End:], `": `)) == 0 &&
		itemNumberChar.skip(s.text, afterTimestamp(s.text)) >= a.name.Start {
		s.openBlock(block{kind: loneValue})
	}
}

// continueLoneValue masks a line that holds one word, if that looks like a secret.
func (s *scanner) continueLoneValue(start int) {
	if number := digit.skip(s.text, start); hasPrefix(s.text[number:], ") ") {
		start = number + len(") ")
	}
	word, end := s.word(start)
	if blank.skip(s.text, end) < len(s.text) {
		return
	}
	s.holdFrom(0)
	switch value := s.text[word.Start:word.End]; {
	case len(value) == 0, isRule(value), nonValues.has(value):
		s.openBlock(block{kind: loneValue})
	case looksChosen(value) && !oneOf(value[len(value)-1], ":,("):
		s.maskCell(password, word)
		s.openBlock(block{kind: loneValue})
	}
}

// matchListPair masks the second string of ["api_token", "x"], of Redis's "set" "api_token" "x"
// and of env.TOKEN || "x". Lists of names look the same, so outside a list of pairs the value
// must look like a secret.
func (s *scanner) matchListPair(a assignment) {
	at := s.skipBlanks(a.name.End + s.quoteAt(a.name.End))
	switch rest := s.text[at:]; {
	case hasPrefix(rest, "||"), hasPrefix(rest, "??"):
		at += 2
	case a.quoted && hasPrefix(rest, ","):
		at++
	case !a.quoted || s.byteAt(at-1) != ' ':
		return
	}
	isWord := s.byteAt(at-1) == ' ' // the next word of a command
	at = s.skipBlanks(at)
	s.dependsOn(at, backslash.skip(s.text, at))
	n := s.quoteAt(at)
	if n == 0 {
		return
	}
	end := s.closingQuote(at+n, s.text[at:at+n], true)
	s.dependsOn(at, s.skipBlanks(min(end+n, len(s.text))))
	value, after := s.text[at+n:end], s.byteAt(s.skipBlanks(min(end+n, len(s.text))))
	before := bytes.TrimRight(s.text[max(a.name.Start-maxPadding, 0):a.name.Start], "\\\"' ")
	isPair := oneOf(after, "])") && opensListItem(before) && !isLabelFor(s.text[a.name.Start:a.name.End], value)
	if after != ':' && (isPair || looksChosen(value) || isWord && a.kind == password && nonBlank.all(value) && !isWords(value) || isWord && directives.has(s.text[a.name.Start:a.name.End])) &&
		s.rules.isSecret(a.kind, value) {
		s.resume.assignment = s.closingQuote(at+n, s.text[at:at+n], false)
		s.mask(at+n, s.resume.assignment)
	}
}

// opensListItem reports whether text ends with the bracket of a list inside a list.
func opensListItem(text []byte) bool {
	if !oneOf(byteAt(text, len(text)-1), "[(") {
		return false
	}
	text = bytes.TrimRight(text[:len(text)-1], " ")
	return hasSuffixFold(text, "[") || hasSuffixFold(text, "],") || hasSuffixFold(text, "),")
}

// isLabelFor reports whether value only describes name, as in ("password", "Your password").
func isLabelFor(name, value []byte) bool {
	return isWords(value) && (prose.has(value) || len(value) >= len(name) && classifyKeyText(value) != public && !lower.all(value))
}

// matchDefault masks the default in ${NAME:-x} or Spring's ${NAME:x}, given where NAME starts.
func (s *scanner) matchDefault(kind secrecy, name int) {
	at := nameChar.skip(upTo(s.text, name+maxName), name)
	isVariable := envNameChar.all(s.text[name:at]) || bytes.ContainsAny(s.text[name:at], "._-")
	start := at + 1
	s.dependsOn(start, start)
	switch next := s.byteAt(start); {
	case s.byteAt(at) == '=', s.byteAt(at) == ':' && oneOf(next, "-="):
		if s.byteAt(at) == ':' {
			start++
		}
	case s.byteAt(at) != ':', oneOf(next, "?+ "), !isVariable && classifyKeyText(s.text[name:at]) == public: // ${env:HOME}
		return
	}
	end := defaultChar.skip(upTo(s.text, start+maxInspected), start)
	s.dependsOn(start, end)
	value := s.text[start:end]
	const longestRange = len("10:20") // ${TOKEN:0:4} is a substring
	switch {
	case hasPrefix(value, "${"):
		if start >= s.resume.expansion {
			s.resume.expansion = start
			s.matchDefault(kind, start+len("${"))
		}
	case len(value) > longestRange || !rangeChar.all(value) || start > at+1:
		if s.rules.isSecret(kind, value) {
			end = defaultChar.skip(s.text, end)
			s.dependsOn(start, end)
			s.mask(start, end)
			s.resume.assignment = max(s.resume.assignment, end)
		}
	}
}

var (
	defaultChar = allBut("}")
	rangeChar   = chars(digits + ":-")
)

// bracedValue returns the end of ODBC's {value}, in which }} stands for }; or 0.
func (s *scanner) bracedValue(start int) int {
	text := upTo(s.text, start+maxInspected)
	end := defaultChar.skip(text, start)
	for hasPrefix(text[end:], "}}") {
		end = defaultChar.skip(text, end+2)
	}
	s.dependsOn(start, end+1)
	if next := s.byteAt(end + 1); end == len(text) || next != 0 && next != ';' && !blank[next] && !quote[next] {
		return 0
	}
	return end + 1
}
