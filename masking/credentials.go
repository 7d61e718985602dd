package masking

import "bytes"

// maxCommand is how far after a program's name its password flag is looked for.
const maxCommand = 256

// credentialRules find secrets by their context: in a URL, after "Bearer", in SQL,
// or after a program's one-letter flag.
func credentialRules() []rule {
	return []rule{
		{anchor: "://", match: func(s *scanner, at int) { s.matchURL(at + len("://")) }},
		{anchor: `:\/\/`, match: func(s *scanner, at int) { s.matchURL(at + len(`:\/\/`)) }},
		{anchor: "@tcp(", match: (*scanner).matchDSN},
		{anchor: "@unix(", match: (*scanner).matchDSN},
		{anchor: "oracle:thin:", match: (*scanner).matchOracle},
		{anchor: "bearer", anyCase: true, wordStart: true, match: (*scanner).matchBearer},
		{anchor: "identified ", anyCase: true, wordStart: true, match: (*scanner).matchIdentified},
		flagRule("mysql", " -p", false),
		flagRule("mariadb", " -p", false),
		flagRule("sshpass", " -p", true),
		flagRule("docker login", " -p", true),
		flagRule("mongosh", " -p", true),
		flagRule("sqlcmd", " -P", true),
		flagRule("redis-cli", " -a", true),
		{anchor: "curl ", wordStart: true, match: (*scanner).matchCurl},
	}
}

var (
	userChar           = allBut(" \t\"'`<>\\/?#:,[")
	urlPasswordChar    = allBut(" \t\"`<>\\")
	hostChar           = chars(alnums + ".-_:[]%")
	oraclePasswordChar = allBut(" \t\"@:")
	bearerChar         = chars(alnums + "-._~+/=|:%")
)

// matchURL masks the password, or a token given as the user, of the URL whose
// authority starts at text[start].
func (s *scanner) matchURL(start int) {
	end := userChar.skip(s.text, start)
	s.dependsOn(start, end)
	const shortestToken = 20
	user, _, hasHost := bytes.Cut(s.text[start:end], []byte("@"))
	if s.byteAt(end) == ':' {
		hasHost = s.matchURLPassword(start, end+1) || hasHost
	}
	if hasHost && len(user) >= shortestToken && isGenerated(user) {
		s.mask(start, start+len(user))
	}
}

// matchURLPassword allows for passwords with an unescaped @, / or #.
func (s *scanner) matchURLPassword(authority, start int) (found bool) {
	if port := digit.skip(s.text, start); port > start && oneOf(s.byteAt(port), "/?,") {
		return false
	}
	end, at := -1, start
	for ; at < len(s.text) && urlPasswordChar[s.text[at]] && !hasPrefix(s.text[at:], "://"); at++ {
		if c := s.text[at]; c == '@' && hostChar[s.byteAt(at+1)] || c == '@' && end < 0 {
			end = at
		} else if end >= 0 && oneOf(c, "/?,'") {
			break
		}
	}
	s.dependsOn(authority, at+2)
	if end <= start {
		return end == start
	}
	if !isPlaceholder(s.text[start:end]) {
		s.mask(start, end)
	}
	return true
}

// matchDSN masks the password in Go's user:password@tcp(host).
func (s *scanner) matchDSN(at int) {
	if start := s.dsnPassword(at); start < at && !isPlaceholder(s.text[start:at]) {
		s.mask(start, at)
	}
}

// holdPartialDSN holds back a possible DSN password, the only secret that precedes its anchor.
func (s *scanner) holdPartialDSN() {
	if s.secrets && !s.rules.config.NoBuiltin {
		s.holdFrom(s.dsnPassword(len(s.text)))
	}
}

// dsnPassword returns what follows "user:" in the word before text[end], or end.
func (s *scanner) dsnPassword(end int) int {
	floor := max(end-maxInspected, 0)
	for at := floor + unquotedChar.skipBack(s.text[floor:], end-floor) + 1; at < end; at++ {
		if s.text[at] == ':' && letter[s.byteAt(digit.skipBack(s.text[:at], at)-1)] && !hasPrefix(s.text[at:end], "://") {
			return at + 1
		}
	}
	return end
}

// matchOracle masks the password in jdbc:oracle:thin:user/password@host.
func (s *scanner) matchOracle(at int) {
	user := at + len("oracle:thin:")
	if end := identifierChar.skip(s.text, user); s.byteAt(end) == '/' {
		stop := oraclePasswordChar.skip(s.text, end+1)
		s.dependsOn(end, stop)
		if s.byteAt(stop) == '@' {
			s.mask(end+1, stop)
		}
	}
}

func (s *scanner) matchBearer(at int) {
	afterWord := at + len("bearer")
	start := s.skipBlanks(afterWord)
	if hasPrefix(s.text[afterWord:], "%20") {
		start += len("%20")
	}
	if start == afterWord || at < s.resume.bearer {
		return
	}
	end := bearerChar.skip(s.text, start)
	s.resume.bearer = end
	s.dependsOn(start, end)
	const longestWord = 5
	word := bytes.TrimRight(s.text[start:end], ".:")
	isWord := letter.all(word) && (len(word) <= longestWord || equalFold(word, "tokens")) || prose.has(word)
	isParameter := s.byteAt(end) == '"' && prose.has(bytes.TrimSuffix(word, []byte("=")))
	if !isWord && !isParameter && alnum.any(word) && !isPlaceholder(word) {
		s.mask(start, start+len(word))
	}
}

// matchIdentified masks the password in SQL's IDENTIFIED [WITH plugin] BY 'x'.
func (s *scanner) matchIdentified(at int) {
	at += len("identified ")
	if hasPrefixFold(s.text[at:], "with ") {
		at = s.skipBlanks(identifierChar.skip(upTo(s.text, at+maxName), at+len("with ")))
	}
	if hasPrefixFold(s.text[at:], "by ") && s.quoteAt(at+len("by ")) > 0 {
		s.maskArgument(at, at+len("by "))
	}
}

// flagRule masks the value of a program's flag. The value is attached to the flag
// or, if separate is true, may also be the next word.
func flagRule(program, flag string, separate bool) rule {
	return rule{anchor: program, wordStart: true, match: func(s *scanner, at int) {
		start := s.afterFlag(at, flag)
		if start < 0 || hasPrefix(s.text[at+len(program):], ":") {
			return
		}
		if separate {
			start = s.skipBlanks(start)
		}
		s.maskArgument(at, start)
	}}
}

// afterFlag returns the end of flag in the command at text[at:], or -1.
func (s *scanner) afterFlag(at int, flag string) int {
	text := upTo(s.text, at+maxCommand)
	i := index(text, at, flag)
	if i < 0 || i < s.resume.command || bytes.ContainsAny(text[at:i], "|;&") {
		return -1
	}
	return i + len(flag)
}

// maskArgument masks the password at text[start:], an argument of the command at text[name].
func (s *scanner) maskArgument(name, start int) {
	resume := s.resume.assignment
	s.resume.assignment = start
	s.maskValue(assignment{name: Span{name, name}, kind: password, separator: argument, value: start})
	s.resume.command, s.resume.assignment = s.resume.assignment, resume
}

// matchCurl masks the password in curl -u user:password.
func (s *scanner) matchCurl(at int) {
	user := max(s.afterFlag(at, " -u "), s.afterFlag(at, " --user "))
	if user < 0 {
		return
	}
	user += s.quoteAt(user)
	if end := userChar.skip(upTo(s.text, user+maxName), user); s.byteAt(end) == ':' {
		s.maskArgument(at, end+1)
	}
}
