package summary

import "bytes"

// Level is how bad an event is.
type Level int

// Info includes every lower level, and lines that have none. Error includes every higher one.
const (
	Info Level = iota
	Warning
	Error
)

// String returns "info", "warning" or "error".
func (l Level) String() string { return [...]string{"info", "warning", "error"}[l] }

// maxHeaderWords is how many words into a line its level may be.
const maxHeaderWords = 6

func namedLevel(name []byte) (level Level, known bool) {
	var f folded
	switch string(f.of(name)) {
	case "error", "err", "eror", "erro", "fatal", "fata", "ftl", "panic", "dpanic", "crit", "critical", "severe", "alert", "emerg", "emergency", "fail":
		return Error, true
	case "warn", "warning", "wrn":
		return Warning, true
	case "info", "inf", "information", "notice", "note", "system", "log", "debug", "dbg", "dbug", "debu", "trace", "trc", "verbose", "fine",
		"statement", "detail", "hint", "context":
		return Info, true
	}
	return Info, false
}

// letterLevel reads the one letter of klog and MongoDB.
func letterLevel(c byte) (level Level, known bool) {
	switch c {
	case 'E', 'F':
		return Error, true
	case 'W':
		return Warning, true
	}
	return Info, c == 'I' || c == 'D'
}

// numberedLevel reads the numbers of pino and Bunyan, and the hundreds of Monolog.
func numberedLevel(n int) Level {
	switch {
	case n >= 400, 50 <= n && n < 100:
		return Error
	case n >= 300, 40 <= n && n < 50:
		return Warning
	}
	return Info
}

func statusLevel(status int) Level {
	if status >= 500 {
		return Error
	}
	return Info
}

// statedLevel finds the level in a line's header, and where it ends. The end is 0 if there is none.
func statedLevel(text []byte) (level Level, end int) {
	if level, known := letterLevel(at(text, 0)); known && fits(text, 1, "9999 99:99:99") {
		return level, endOfTime(text, len("I0102 15:04:05"))
	}
	if end := skip(text, 1, digit); at(text, 0) == '<' && end > 1 && at(text, end) == '>' { // a syslog priority
		return [8]Level{Error, Error, Error, Error, Warning}[number(text[1:end])%8], end + 1
	}
	for i, words := 0, 0; i < len(text) && words < maxHeaderWords; i = max(end, i+1) {
		end = skip(text, i, inName)
		if is(text, i, space) && !is(text, i+1, space) {
			words++
		} else if end-i >= len("err") && end-i <= len("information") && isLabel(text, i, end) {
			if level, known := namedLevel(text[i:end]); known && (level == Info || !isDenied(text, i, end)) {
				for at(text, end) == ']' || at(text, end) == ':' {
					end++
				}
				return level, end
			}
		}
	}
	return Info, 0
}

// isLabel reports whether a word is set off as a level is, and not part of a sentence or a path.
func isLabel(text []byte, start, end int) bool {
	before, after := at(text, start-1), at(text, end)
	switch {
	case before == '/' || after == '/' || after == '=' || after == '.':
		return false
	case is(text, start, upper) && is(text, end-1, upper):
		return true
	case before == '[' || before == ':' || before == '<' || before == '|':
		return after == ']' || after == '>' || after == '|' || fits(text, end, " ]")
	case start == 0:
		return after == ':' || after == '\t' || fits(text, end, "  ")
	}
	return after == ':' && hasSuffix(text[:start], ": ", "] ", "# ") || hasSuffix(text[:start], "npm ", "daemon.", "user.", "kern.")
}

// impliedLevel judges a line that states no level by its words.
func impliedLevel(text []byte) Level {
	level := Info
	for i, end := 0, 0; i < len(text); i = max(end, i+1) {
		end = skip(text, i, inName)
		if end-i < len("no") || !is(text, i, letter) {
			continue
		}
		said := wordLevel(text, i, end)
		if said <= level {
			continue
		}
		inPath := at(text, i-1) == '/' || at(text, end) == '/' || at(text, end) == '.' && is(text, end+1, letter)
		if !inPath && !isDenied(text, i, end) {
			level = said
		}
	}
	return level
}

// wordLevel returns what the word, or the phrase that it starts, says of a line.
func wordLevel(text []byte, start, end int) Level {
	var f folded
	word, failed := text[start:end], false
	switch string(f.of(word)) {
	case "failed", "failure", "fatal", "panic", "panicked", "segfault", "sigsegv", "killed", "aborted", "aborting", "crashed", "refused", "denied",
		"cannot", "unable", "uncaught", "unhandled", "unreachable",
		"econnrefused", "econnreset", "eaddrinuse", "enotfound", "enoent", "eacces", "etimedout", "enospc", "eai_again":
		failed = true
	case "error", "err", "exception":
		failed = is(word, 0, upper) || start == 0 || end == len(text) || hasPrefix(text[end:], ":", "=", " occurred", " while", " in ", " on ")
	case "invalid", "missing":
		failed = start == 0 || hasPrefix(text[end:], " required", " config", " env")
	case "errors", "failures":
		failed = is(text, start-2, digit)
	case "no", "not", "could", "couldn", "can", "out", "timed", "already", "segmentation", "core", "does", "must", "too", "read-only", "unbound":
		failed = hasPrefix(f.of(text[start:]), "no such ", "no space left", "not found", "not permitted", "could not ", "couldn't ", "can't ",
			"out of memory", "timed out", "already in use", "segmentation fault", "core dumped", "does not exist", "not set", "must be set",
			"too many open", "too many conn", "read-only file system", "unbound variable")
	case "warning", "warn", "deprecated":
		return Warning
	default:
		if at(text, end) == ':' && hasSuffix(word, "Warning") {
			return Warning
		}
		failed = at(text, end) == ':' && hasSuffix(word, "Error", "Exception")
	}
	if failed {
		return Error
	}
	return Info
}

// isDenied reports whether a word says that something did not happen, as in "0 failed" or "error=nil".
func isDenied(text []byte, start, end int) bool {
	var f folded
	before := bytes.TrimRight(text[:start], " ")
	switch string(f.of(before[bytes.LastIndexAny(before, " (")+1:])) {
	case "no", "without", "zero", "0":
		return !is(text, start+1, upper) // in "0 ERROR", the number is a thread's
	}
	if c := at(text, end); c != ':' && c != '=' {
		return false
	}
	value := text[skip(text, end+1, space):]
	if i := bytes.IndexAny(value, " ,;)}"); i >= 0 {
		if text[end] == ':' && is(value, i, space) && is(value, i+1, letter) && !contains(value[i:], ":") {
			return false // a sentence, as in "Error: 0 replicas are ready"
		}
		value = value[:i]
	}
	return len(value) > 0 && isNothing(value)
}

func isNothing(value []byte) bool {
	var f folded
	switch string(f.of(value)) {
	case "", `""`, "0", "nil", "<nil>", "null", "none", "false", "undefined":
		return true
	}
	return false
}
