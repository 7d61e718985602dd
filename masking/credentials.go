package masking

import "bytes"

// credentialRules find secrets by their context: in a URL, after "Bearer" or in SQL.
func credentialRules() []rule {
	return []rule{
		{anchor: "://", needs: '@', match: func(s *scanner, at int) { s.matchURL(at + len("://")) }},
		{anchor: `:\/\/`, match: func(s *scanner, at int) { s.matchURL(at + len(`:\/\/`)) }},
		{anchor: "@tcp(", match: (*scanner).matchDSN},
		{anchor: "@unix(", match: (*scanner).matchDSN},
		{anchor: "oracle:thin:", match: (*scanner).matchOracle},
		{anchor: "bearer", anyCase: true, wordStart: true, match: (*scanner).matchBearer},
		{anchor: "identified ", anyCase: true, wordStart: true, match: (*scanner).matchIdentified},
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
	if hasPrefix(s.text[start:], "${") {
		s.matchDefault(password, start+len("${"))
	} else if !isPlaceholder(s.text[start:end]) && !equalFold(s.text[start:end], "redacted") &&
		string(s.text[authority:end]) != "username:password" {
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
	hasPlugin := hasPrefixFold(s.text[at:], "with ") || hasPrefixFold(s.text[at:], "via ")
	if hasPlugin {
		at = s.skipBlanks(nonBlank.skip(upTo(s.text, at+maxName), s.skipBlanks(at+len("with"))))
	}
	for _, word := range [...]string{"by ", "as ", "using "} {
		start := at + len(word)
		if hasPrefixFold(s.text[at:], word) && (word == "by " || hasPlugin) && s.quoteAt(start) > 0 && s.text[start] != '`' && at >= s.resume.command.End {
			s.maskArgument(at, start)
		}
	}
}
