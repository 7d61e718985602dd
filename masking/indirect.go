package masking

import "bytes"

// This file finds values that stand at some distance from their names.

// maxSentence is how far after a name an announcement may reach its colon.
const maxSentence = 128

var (
	linkingWords = words("is was has for to of set changed")
	announcing   = words("generated temporary initial random new reset created following")
)

// matchAnnouncement masks the end of a sentence such as "A temporary password is generated
// for root@localhost: x". If the sentence ends the line, the value may be on the next.
func (s *scanner) matchAnnouncement(a assignment) {
	colon := s.endOfAnnouncement(a)
	if colon < 0 {
		return
	}
	announced := false
	for at := max(a.name.Start-maxWord, 0); at < colon; at++ {
		end := letter.skip(s.text, at)
		announced, at = announced || announcing.has(s.text[at:end]), end
	}
	if !announced && a.kind != password {
		return
	}
	start := s.skipBlanks(min(colon+len(": "), len(s.text)))
	if start == len(s.text) {
		s.openBlock(block{kind: loneValue})
	}
	end := nonBlank.skip(upTo(s.text, start+maxInspected), start)
	s.dependsOn(start, s.skipBlanks(end))
	value, isLast := s.text[start:end], s.skipBlanks(end) == len(s.text)
	isGiven := a.kind == password && isLast && index(s.text[:colon], a.name.End, "generated") >= 0 && !prose.has(value)
	if isGiven || looksChosen(value) && (isLast || announced) {
		// In a JSON log, the string ends there too.
		if before, _, ok := bytes.Cut(value, []byte(`\n"`)); ok {
			end = start + len(before)
		} else if hasSuffixFold(value, `"}`) {
			end -= len(`"}`)
		}
		s.maskCell(password, Span{start, end})
	}
}

// endOfAnnouncement returns where the ": " or " = " is that ends the sentence about a, or -1.
func (s *scanner) endOfAnnouncement(a assignment) int {
	start := s.skipBlanks(a.name.End)
	text := upTo(s.text, start+maxSentence)
	isLinked := linkingWords.has(text[start:letter.skip(text, start)]) || hasPrefix(text[a.name.Start:], "PASSWORD ")
	if !isLinked || a.kind != credential && a.kind != password {
		return -1
	}
	for _, separator := range [...]string{": ", " = "} {
		if at := index(text, start, separator); at >= 0 {
			return at
		}
	}
	if len(text) == len(s.text) && hasSuffixFold(text, ":") {
		return len(text) - 1
	}
	return -1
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
	isPrompt := s.byteAt(end) == ' ' && oneOf(s.byteAt(end-1), "#$>%:")
	if isPrompt || blank.skip(s.text, end) < len(s.text) {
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
	if s.byteAt(at) == 'b' && !isWord { // Python's bytes, as in the headers of ASGI
		at++
	}
	s.dependsOn(at, backslash.skip(s.text, at))
	n := s.quoteAt(at)
	if n == 0 {
		return
	}
	end := s.closingQuote(at+n, s.text[at:at+n], true)
	next := s.skipBlanks(min(end+n, len(s.text)))
	s.dependsOn(at, next)
	name, value := s.text[a.name.Start:a.name.End], s.text[at+n:end]
	before := bytes.TrimRight(s.text[max(a.name.Start-maxPadding, 0):a.name.Start], "b\\\"' ")
	isPair := oneOf(s.byteAt(next), "])") && opensListItem(before) && !isLabelFor(name, value)
	isSetting := isWord && a.kind == password && nonBlank.all(value) && (directives.has(name) || !isWords(value))
	if s.byteAt(next) != ':' && (isPair || isSetting || looksChosen(value)) && s.rules.isSecret(a.kind, value) {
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
	if name < s.resume.expansion {
		return
	}
	at := nameChar.skip(upTo(s.text, name+maxName), name)
	isVariable := envNameChar.all(s.text[name:at]) || bytes.ContainsAny(s.text[name:at], "._-") || classifyKeyText(s.text[name:at]) != public
	start := at + 1
	s.dependsOn(start, start)
	switch rest := s.text[at:]; {
	case hasPrefix(rest, ":-"), hasPrefix(rest, ":="):
		start++
	case hasPrefix(rest, "="):
	case !hasPrefix(rest, ":"), oneOf(s.byteAt(start), "?+ "), !isVariable: // ${env:HOME} is a look-up
		return
	}
	end := defaultChar.skip(upTo(s.text, start+maxInspected), start)
	s.dependsOn(start, end)
	const longestRange = len("10:20")
	switch value := s.text[start:end]; {
	case hasPrefix(value, "${"):
		s.resume.expansion = start
		s.matchDefault(kind, start+len("${"))
	case start == at+1 && len(value) <= longestRange && rangeChar.all(value): // ${TOKEN:0:4} is a substring
	case s.rules.isSecret(kind, value):
		s.resume.expansion = defaultChar.skip(s.text, end)
		s.dependsOn(start, s.resume.expansion)
		s.mask(start, s.resume.expansion)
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
