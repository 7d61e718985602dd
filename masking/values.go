package masking

import "bytes"

// maxInspected is how many bytes of a value are inspected to decide whether it is a secret.
const maxInspected = 256

var (
	// Values that say there is no secret, or that it was withheld.
	nonValues = words(`0 1 true false null nil none undefined yes no on off n/a unset empty redacted
		filtered masked hidden required optional enabled disabled string include omit same-origin`)

	// Words that follow "password:" or "token:" in a message or a type declaration.
	prose = words(`a an the is are was were has have had not of for to from in on at by with and or
		if this that it its be must should can cannot can't could will would does did please
		invalid valid missing expired failed failure error err incorrect wrong bad unknown ok
		denied granted accepted rejected refused unauthorized forbidden success successful
		unable unexpected expected found provided present set changed updated created deleted
		revoked refreshed loaded using too context connection permission timeout open read write dial
		get post parameter option options retype
		authentication authorization auth header headers scheme realm value field eof files
		str int bool boolean number bytes text varchar any object await new function async
		iota void lambda typeof func return md5 sha256 sha512 bcrypt argon2 argon2id pbkdf2 scram-sha-256`)

	// First parts of expressions such as config.db.pass.
	receivers = words(`self this os process env config cfg conf settings options opts args params
		req request res response ctx props data body user form var local module secrets input`)

	expressionChar = chars(alnums + "_.$:?>-")
	argumentChar   = chars(alnums + "_.,:=$&*()[]<>\"'")
	fillerChar     = chars("*xX.#-_?•…")
)

// isSecret judges the value of a name by the value alone.
func (rs *ruleset) isSecret(kind secrecy, value []byte) bool {
	switch {
	case kind == public || len(value) == 0:
		return false
	case kind == maybeSecret && bytes.Count(value, []byte(" ")) > 1:
		return false // a sentence, or the text after a quote that was never closed
	case len(value) > maxInspected:
		return kind != maybeSecret || isGenerated(value[:maxInspected])
	case nonValues.has(value) || isPlaceholder(value) || bytes.HasPrefix(value, rs.markers[asHome]),
		kind == credential && rs.isLabel(value), isVersion(value) && (kind != password || !digit[value[0]]):
		return false
	case kind == password:
		return !isPath(value) || bytes.Count(value, []byte("/")) < 2
	case isPath(value), hasPrefix(value, "http://"), hasPrefix(value, "https://"), hasPrefix(value, "arn:"):
		return false
	case kind == maybeSecret, kind == cookie && !bytes.Contains(value, []byte("=")):
		return isGenerated(value)
	}
	const longestCount = 4
	isCount := len(value) <= longestCount && digit.all(value)
	return !isCount && (alnum.any(value) || len(value) > longestCount)
}

var versionPrefix = chars("^~>=v")

// isVersion reports whether value is a package's version, as in "jsonwebtoken": "^9.0.2".
func isVersion(value []byte) bool {
	const numbers, longestNumber = 3, 4
	at := versionPrefix.skip(upTo(value, len(">=")), 0)
	for i := range numbers {
		end := digit.skip(value, at)
		if end == at || end-at > longestNumber || i < numbers-1 && byteAt(value, end) != '.' {
			return false
		}
		at = end + 1
	}
	return at > len(value)
}

// isLabel reports whether value says which credential an SSH connection uses:
// key:PATH, agent, or pw: and a short digest.
func (rs *ruleset) isLabel(value []byte) bool {
	const digestLen = 12
	if path, ok := bytes.CutPrefix(value, []byte("key:")); ok && len(path) > 0 {
		return isPath(path) || bytes.HasPrefix(path, rs.markers[asHome])
	}
	digest, ok := bytes.CutPrefix(value, []byte("pw:"))
	return ok && len(digest) == digestLen && hexDigit.all(digest) || string(value) == "agent"
}

// isPlaceholder reports whether value stands for a secret that is elsewhere:
// ${NAME}, {{ .Value }}, <password>, ****.
func isPlaceholder(value []byte) bool {
	if fillerChar.all(value) && (len(value) > 2 || !letter.any(value)) {
		return true
	}
	inner := value[1:]
	switch value[0] {
	case '$':
		return oneOf(byteAt(inner, 0), "{(") || envNameChar.all(inner) && (len(inner) == 1 || !digit[inner[0]]) ||
			isWords(inner) && classifyKeyText(inner) != public
	case '%':
		return len(inner) == 1 || oneOf(byteAt(inner, 0), "({") || hasSuffixFold(inner, "%") && isWords(inner[:len(inner)-1])
	case '#':
		return hasPrefix(inner, "{")
	case '{', '<', '[', '(':
		inner = bytes.TrimRight(inner, "}>])")
		return len(inner) == 0 || value[0] == '{' && inner[0] == '{' || value[0] == '<' && oneOf(inner[0], "%<") || isWords(inner)
	}
	return false
}

var wordsChar = chars(lowers + uppers + "_-. ")

func isWords(text []byte) bool { return wordsChar.all(text) }

// isPath tells a file's path from base64 that happens to start with a slash.
func isPath(value []byte) bool {
	hasDrive := letter[value[0]] && byteAt(value, 1) == ':' && oneOf(byteAt(value, 2), `\/`)
	if hasDrive || hasPrefix(value, "./") || hasPrefix(value, "../") || hasPrefix(value, "~/") {
		return true
	}
	const shortestKey = 16
	return value[0] == '/' && (len(value) < shortestKey || !base64Char.all(value) || !upper.any(value) || !isGenerated(value))
}

// isGenerated reports whether value looks random: it has a run that switches often
// between digits, upper case and lower case, as words and version numbers do not.
func isGenerated(value []byte) bool {
	const minRun, minSwitches = 12, 4
	if isUUID(value) {
		return false
	}
	run, switches := 0, 0
	for i, c := range value {
		if !base64Char[c] && c != '_' {
			run, switches = 0, 0
			continue
		}
		// Words in camel case switch too, but then continue in lower case.
		previous := byteAt(value, i-1)
		run++
		if alnum[previous] && alnum[c] && digit[previous] != digit[c] ||
			lower[previous] && upper[c] && (!lower[byteAt(value, i+1)] || !lower[byteAt(value, i+2)]) {
			switches++
		}
		if run >= minRun && switches >= minSwitches {
			return true
		}
	}
	return false
}

// looksChosen reports whether value is one word that is more likely a secret than a name,
// a file or a number. It decides where the context is too weak to.
func looksChosen(value []byte) bool {
	if len(value) < minKnown || !nonBlank.all(value) || isUUID(value) || isPath(value) || isExpression(value) {
		return false
	}
	mixed := upper.any(value) && lower.any(value)
	return isGenerated(upTo(value, maxInspected)) || digit.any(value) && letter.any(value) && (mixed || !bytes.ContainsAny(value, "_.-:/(")) ||
		mixed && bytes.ContainsAny(value, "!#$%^*+~")
}

func isUUID(value []byte) bool {
	return len(value) == 36 && value[8] == '-' && value[13] == '-' && value[18] == '-' && value[23] == '-'
}

// isExpression reports whether an unquoted value is source code that fetches a
// secret: os.environ["X"], getpass(), req.body.password.
func isExpression(value []byte) bool {
	value = bytes.TrimLeft(value, "&*!")
	end := expressionChar.skip(value, 0)
	name := value[:end]
	if !letter.any(name) || digit[name[0]] || isGenerated(name) {
		return false
	}
	dot := bytes.IndexByte(name, '.')
	if oneOf(byteAt(value, end), "([<") {
		argument := byteAt(value, end+1)
		if argument == 0 || quote[argument] || argument == ')' {
			return dot > 0 || !digit.any(name)
		}
		return (dot > 0 || !digit.any(value)) && len(name) > 2 && argumentChar.all(value[end:])
	}
	if dot <= 0 || end < len(value) {
		return false
	}
	member := name[bytes.LastIndexByte(name, '.')+1:]
	return receivers.has(name[:dot]) || !digit.any(name) && (upper.any(member) || dot == 1) && classifyKeyText(member) != public
}
