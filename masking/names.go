package masking

import "slices"

// secrecy is what a name implies about its value.
type secrecy uint8

const (
	public        secrecy = iota
	maybeSecret           // secret if the value looks generated
	credential            // secret unless the value is prose, a path, a count or a reference
	password              // like credential, but chosen by a person, so any number or phrase counts
	authorization         // a scheme, then a credential
	cookie
)

// maxName is the longest name that is read whole.
const maxName = 128

// nameAnchors returns substrings such that every name that is not public contains one.
func nameAnchors() []string {
	return []string{
		"pass", "pwd", "_pw", "secret", "token", "key", "credential", "creds",
		"auth", "cookie", "sig", "sessid", "jsessionid", "salt", "psk", "rootpw", "bindpw",
	}
}

var (
	// A secret's name may end in these words and still name a secret: SECRET_KEY_BASE.
	qualifiers = words(`value val base b64 base64 hex raw plain plaintext text string str data
		hash digest encrypted enc confirm confirmation again repeat old new current previous
		prod production staging dev test live primary secondary v`)

	// A name that ends in one of these words describes a secret and does not hold it: TOKEN_URL.
	descriptions = words(`file files filename path dir directory folder url uri endpoint host port
		id ids uid uuid name names ref arn type kind mode method provider backend store source
		length len size bits count limit max min age ttl timeout lifetime duration interval
		expiry expires expiration expire at in time seconds minutes hours days ms date
		enabled disabled required policy version format algorithm alg encoding encryption
		header prefix suffix field param label prompt hint pattern regex scope scopes issuer
		audience user username email domain region fingerprint thumbprint checksum sha etag
		status error usage helper command cmd stdin sock authentication secure samesite env`)

	secretKeys = words(`api secret private priv access encryption encrypt decryption crypt signing
		sign master license licence auth app application account shared session subscription
		client consumer service admin root deploy jwt hmac aes cipher webhook unseal preshared`)
	publicKeys = words(`public pub publishable site socket foreign unique sort partition range
		hash cache idempotency routing gpg pgp host object s3 row index lookup map group
		message dedup shard lock config translation i18n storage project issue label tag`)
	publicTokens = words(`next page pagination continuation cancellation cancel sync resume
		unexpected eos bos pad unk sep cls mask max per first last start end stop lock fencing`)
	notPasswords = words(`first second last next single multi one two render compiler build
		shadow test tests proxy fastcgi uwsgi grpc scgi by low high band boarding`)
)

// classify judges a name such as DB_PASSWORD, --api-key or accessToken.
func classify(name []byte) secrecy {
	rest, last := cutLastWord(name)
	for len(rest) > 0 && qualifiers.has(last) {
		rest, last = cutLastWord(rest)
	}
	front, previous := cutLastWord(rest)
	if equalFold(last, "id") && equalFold(previous, "key") {
		if _, word := cutLastWord(front); equalFold(word, "access") {
			return credential
		}
	}
	variable := envNameChar.all(name)
	if kind := classifyWord(last, previous, variable); kind != public || descriptions.has(last) {
		return kind
	}
	// Look for a secret word earlier in the name, as in SECRET_FOR_BILLING.
	for len(rest) > 0 {
		rest, last = cutLastWord(rest)
		_, previous = cutLastWord(rest)
		kind := classifyWord(last, previous, false)
		if variable && (equalFold(last, "password") || equalFold(last, "secret")) {
			return credential
		}
		if kind == credential || kind == password {
			return maybeSecret
		}
	}
	return public
}

// classifyWord judges one word of a name, given the word before it.
func classifyWord(word, previous []byte, variable bool) secrecy {
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return hasSuffixFold(word, suffix) })
	}
	switch {
	case equalFold(word, "nopasswd"), equalFold(word, "secret") && equalFold(previous, "existing"):
		return public
	case equalFold(word, "credentials") && (equalFold(previous, "with") || equalFold(previous, "allow")): // of CORS
		return maybeSecret
	case ends("password", "passwd", "passphrase", "passcode", "requirepass", "masterauth",
		"storepass", "keypass", "sshpass", "dbpass", "rootpw", "bindpw"), equalFold(word, "psk"):
		return password
	case equalFold(word, "pass"), equalFold(word, "pw"):
		return classifyPass(word, previous)
	case ends("token"):
		if publicTokens.has(previous) {
			return public
		}
		return credential
	case ends("key"):
		return classifyKey(word, previous, variable)
	case ends("secret", "pwd", "credential", "credentials", "creds"):
		return credential
	case equalFold(word, "authorization"):
		return authorization
	case equalFold(word, "auth") && variable && len(previous) > 0,
		equalFold(word, "cookie") && variable && len(previous) > 0 && !equalFold(previous, "http"):
		return credential
	case equalFold(word, "cookie"):
		return cookie
	case ends("auth", "signature", "sessid", "jsessionid", "salt", "secrets", "passwords", "tokens"),
		equalFold(word, "sig"), equalFold(word, "keys") && secretKeys.has(previous):
		return maybeSecret
	}
	return public
}

func classifyPass(word, previous []byte) secrecy {
	switch {
	case notPasswords.has(previous):
		return public
	case len(previous) > 0:
		return password
	case string(word) == "pass":
		return credential
	}
	return maybeSecret // usually a test result
}

func classifyKey(word, previous []byte, variable bool) secrecy {
	if joined := word[:len(word)-len("key")]; len(joined) > 0 {
		if secretKeys.has(joined) || hasSuffixFold(joined, "api") {
			return credential
		}
		return public // monkey, hotkey, pubkey
	}
	switch {
	case publicKeys.has(previous):
		return public
	case secretKeys.has(previous), variable && len(previous) > 0 && !equalFold(previous, "primary"):
		return credential
	}
	return maybeSecret
}

// cutLastWord splits off the last word of a name in any of the usual styles,
// ignoring digits and punctuation after it.
func cutLastWord(name []byte) (rest, word []byte) {
	end := len(name)
	for end > 0 && !letter[name[end-1]] {
		end--
	}
	if hasSuffixFold(upTo(name, end+2), "b64") {
		return name[:end-1], name[end-1 : end+2]
	}
	start := lower.skipBack(name, end)
	if start == end {
		start = upper.skipBack(name, end)
	} else if upper[byteAt(name, start-1)] {
		start--
	}
	return name[:start], name[start:end]
}

// classifyKeyText judges a key that may be any text, as a JSON object's is.
func classifyKeyText(key []byte) secrecy {
	if len(key) > maxName || hasPrefix(key, "/") {
		return public
	}
	var folded [maxName]byte
	for i, c := range key {
		folded[i] = toLower(c)
	}
	for _, anchor := range nameAnchors() {
		if index(folded[:len(key)], 0, anchor) >= 0 {
			return classify(key)
		}
	}
	return public
}
