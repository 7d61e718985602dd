package learn

import (
	"path"
	"regexp"
	"strings"
)

// A rank says, by its name, how likely a blocked file is to hold secrets. The
// likeliest are read first.
type rank int

const (
	dotenv rank = iota
	dotenvVariant
	namedForSecrets
	other
	// unlikely files are not read. In source code and logs, what follows
	// "password" is often an ordinary word, which would then be masked everywhere.
	unlikely
)

var (
	secretName = regexp.MustCompile(`secret|credential|\.(key|pem|env)$`)
	secretFile = regexp.MustCompile(`(secret|credential)[^/]*$|/secrets/[^/]*$|\.(key|pem|env)$`)
	sourceCode = regexp.MustCompile(`\.([cm]?[jt]sx?|map|py|rb|go|java|php|rs|c|cc|cpp|h|cs|css|html?|svg|md|sql|csv|lock)$`)
	logFile    = regexp.MustCompile(`\.(jsonl|out|log)$|\.log[.-]`)
	madeByTool = regexp.MustCompile(`(^|/)(build|dist|out|target|obj|coverage|vendor|\.?venv|\.next|\.?cache|logs?|tmp|locales?)/`)
)

func rankOf(name string) rank {
	name = strings.ToLower(name)
	base := path.Base(name)
	isCode, isMade := sourceCode.MatchString(base), madeByTool.MatchString(name)
	switch {
	case base == ".env":
		return dotenv
	case strings.HasPrefix(base, ".env."):
		return dotenvVariant
	case logFile.MatchString(base), isMade && (isCode || !secretFile.MatchString(name)): // libraries have a credentials.py
		return unlikely
	case secretName.MatchString(name):
		return namedForSecrets
	case isCode:
		return unlikely
	}
	return other
}
