package masking

import "bytes"

// formatRules find passwords in files and protocols that give them by position.
func formatRules() []rule {
	rules := []rule{
		{anchor: "machine ", wordStart: true, match: (*scanner).matchNetrc},
		{anchor: "default login ", wordStart: true, match: (*scanner).matchNetrc},
		{anchor: `"auth" "`, anyCase: true, match: (*scanner).matchRedisAuth},
		{anchor: "> auth ", anyCase: true, match: (*scanner).matchRedisAuth},
		{anchor: "AUTH ", wordStart: true, match: (*scanner).matchRedisAuth},
		{anchor: "setuser", anyCase: true, wordStart: true, match: (*scanner).matchRedisUser},
		{anchor: "user ", wordStart: true, match: (*scanner).matchRedisUserLine},
		{anchor: " auth ", match: (*scanner).matchHAProxy},
	}
	// The ports of PostgreSQL, its poolers and its hosted forms.
	for _, port := range []string{":*:", ":543", ":544", ":643", ":6543:", ":1543", ":2506", ":26257:"} {
		rules = append(rules, rule{anchor: port, match: (*scanner).matchPgpass})
	}
	return rules
}

var (
	pgHostChar  = chars(alnums + "._-*/")
	pgFieldChar = chars(alnums + "._-*@$")
)

// matchPgpass masks the end of host:port:database:user:password, given the first colon.
func (s *scanner) matchPgpass(at int) {
	if at < s.resume.pgpass {
		return
	}
	host := pgHostChar.skipBack(s.text, at)
	before := s.text[max(host-maxWord, 0):host]
	if host == at || string(s.text[host:at]) == "arn" || hasSuffixFold(before, ":") && index(before, 0, "pgpass") < 0 {
		return
	}
	for field := range 3 {
		end := pgFieldChar.skip(s.text, at+1)
		text := s.text[at+1 : end]
		if isPort := digit.all(text); len(text) == 0 || s.byteAt(end) != ':' || string(text) != "*" && isPort != (field == 0) {
			return
		}
		at = end
	}
	start := at + 1
	s.holdFrom(start)
	end := nonBlank.skip(s.text, start)
	if mark := s.byteAt(host - 1); quote[mark] {
		end = s.closingQuote(start, s.text[host-1:host], false)
	} else if s.startsLine(host) && end > start {
		end = blank.skipBack(s.text, len(s.text))
	}
	s.resume.pgpass = end
	s.maskCell(password, Span{start, end})
}

// matchNetrc notes an entry of .netrc, in which "password" takes its value after a blank.
func (s *scanner) matchNetrc(at int) {
	if !s.startsLine(at) && s.byteAt(at-1) != ':' {
		return
	}
	if hasPrefix(s.text[at:], "default ") {
		at += len("default ")
	}
	// Its words come in pairs, unlike those of "login failed for ann".
	for at < len(s.text) {
		end := nonBlank.skip(upTo(s.text, at+maxWord), at)
		if !netrcKeys.has(s.text[at:end]) || hasPrefix(s.text[end:], " = ") {
			return
		}
		if equalFold(s.text[at:end], "password") {
			s.maskArgument(at, s.skipBlanks(end))
			return
		}
		at = blank.skip(s.text, nonBlank.skip(s.text, blank.skip(s.text, end)))
	}
	s.openBlock(block{kind: netrcEntry})
}

var netrcKeys = words("machine login account port password")

// matchRedisAuth masks the last argument of AUTH [user] password, as MONITOR prints it and
// as it is typed.
func (s *scanner) matchRedisAuth(at int) {
	before := s.text[max(at-maxCommand, 0):at]
	switch s.text[at] {
	case '>': // a prompt such as 127.0.0.1:6379>
		if !digit[s.byteAt(at-1)] && s.byteAt(at-1) != ']' {
			return
		}
		at += len("> ")
	case 'A':
		if index(before, 0, "-cli ") < 0 && at != afterTimestamp(s.text) {
			return
		}
	}
	first := nonBlank.skip(s.text, at) + 1
	s.holdFrom(first)
	last, end := s.word(first)
	if s.byteAt(end) == ' ' && !oneOf(s.byteAt(end+1), "\x00 |;&>") {
		last, end = s.word(end + 1)
	}
	isBare := s.text[at] == 'A' && index(before, 0, "-cli ") < 0
	if value := s.text[last.Start:last.End]; !isBare || end == len(s.text) && looksChosen(value) {
		s.maskCell(password, last)
	}
}

// matchRedisUserLine finds "user NAME on" in an ACL file, or in the answer to ACL LIST.
func (s *scanner) matchRedisUserLine(at int) {
	at = nonBlank.skip(upTo(s.text, at+maxName), at+len("user "))
	if hasPrefix(s.text[at:], " on ") || hasPrefix(s.text[at:], " off ") {
		s.matchRedisUser(at)
	}
}

// matchRedisUser masks the rules >password, <password, #hash and !hash in text[at:].
func (s *scanner) matchRedisUser(at int) {
	if s.resume.redisUser {
		return
	}
	s.resume.redisUser = true
	const hashLen = 64
	for at < len(s.text) {
		word, end := s.word(at)
		if mark := s.byteAt(word.Start); oneOf(mark, "><#!") {
			s.dependsOn(word.Start, end+1)
			value := bytes.TrimRight(s.text[word.Start+1:word.End], `"`)
			if mark == '>' && !hasPrefix(value, ">") || mark == '<' && !hasSuffixFold(value, ">") || len(value) == hashLen {
				s.maskCell(password, Span{word.Start + 1, word.Start + 1 + len(value)})
			}
		}
		at = blank.skip(s.text, end)
	}
}

// matchHAProxy masks the password in "stats auth user:password".
func (s *scanner) matchHAProxy(at int) {
	if hasSuffixFold(s.text[:at], "stats") {
		s.maskAfterUser(at, at+len(" auth "), ':')
	}
}

// privateMembers are those of a JSON Web Key.
var privateMembers = words("d p q dp dq qi k")

func jwkRules() []rule {
	rules := []rule{{anchor: "kty", wordStart: true, match: func(s *scanner, _ int) { s.resume.jwk = true }}}
	for name := range privateMembers {
		for _, around := range []string{`""`, `"\`, `''`, ` :`} {
			rules = append(rules, rule{anchor: around[:1] + name + around[1:], match: (*scanner).matchJWK})
		}
	}
	return rules
}

// matchJWK masks a private member. Its "kty" may come later or on another line, so a
// value with the form of a key is enough.
func (s *scanner) matchJWK(at int) {
	key, start := s.member(at + 1)
	n := s.quoteAt(start)
	if len(key) == 0 || n == 0 {
		return
	}
	end := base64URLChar.skip(s.text, start+n)
	s.dependsOn(start+n, end)
	const bits128, bits192, bits256 = 22, 32, 43
	value := s.text[start+n : end]
	isKeySized := len(value) >= bits256 || key[0] == 'k' && (len(value) == bits128 || len(value) == bits192)
	if s.resume.jwk || isKeySized && upper.any(value) && lower.any(value) {
		s.mask(start+n, end)
	}
}
