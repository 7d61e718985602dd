package summary

import "bytes"

// role is what a line would be in a stack trace.
type role int

const (
	ordinary  role = iota
	detail         // any other indented line
	trailer        // what a runtime prints around the frames
	chain          // Python's "During handling of the above exception"
	cause          // "Caused by: ...", "[cause]: ..."
	call           // Go's "main.total(...)"
	location       // Go's "	/app/main.go:14"
	frame          // "	at ...", `  File "..."`
	exception      // "TypeError: ..."
	crash          // "panic: ...", "Exception in thread ..."
	banner         // Node's "/app/index.js:3", above an uncaught exception
	traceback      // Python's "Traceback (most recent call last):"
	goroutine      // Go's "goroutine 1 [running]:"
)

// opens reports whether a trace can start with such a line.
func (r role) opens() bool { return r >= frame }

func roleOf(l *line) role {
	text := l.text
	if l.indented {
		return indentedRole(l)
	}
	switch {
	case hasPrefix(text, "Traceback (most recent call last)"):
		return traceback
	case hasPrefix(text, "Caused by: ", "caused by: "):
		return cause
	case hasPrefix(text, "panic: ", "fatal error: ", "Exception in thread "):
		return crash
	case l.labelled && !hasPrefix(text, "Error"):
		return ordinary
	case hasPrefix(text, "goroutine ") && hasSuffix(text, "]:"):
		return goroutine
	case hasPrefix(text, "During handling of the above exception", "The above exception was the direct cause"):
		return chain
	case hasPrefix(text, "}", "^", "[signal ", "created by ", "runtime stack:", "exit status ", "Node.js v", "Emitted 'error' event", "Require stack:", "- /"):
		return trailer
	case isException(text):
		return exception
	case hasPrefix(text, "node:", "file:", "/") && is(text, len(text)-1, digit) && !contains(text, " ") && contains(text, "node:", "js:", ".ts:"):
		return banner
	case hasSuffix(text, ")") && isCall(text):
		return call
	}
	return ordinary
}

func indentedRole(l *line) role {
	text := bytes.TrimLeft(l.text, "|+ ") // the margin of Python's exception groups
	switch {
	case isFrame(text):
		return frame
	case hasPrefix(text, "Exception Group Traceback"):
		return traceback
	case hasPrefix(text, "[cause]: "), isException(text) && contains(text, ": "):
		return cause
	case contains(text, ".go:") && !l.labelled:
		return location
	case l.labelled && !hasPrefix(text, "err"): // some loggers pad the level
		return ordinary
	}
	return detail
}

// className returns the dotted name that text starts with, if it is all of text or a message follows.
func className(text []byte) []byte {
	end := skip(text, 0, inName)
	for at(text, end) == '.' || at(text, end) == '$' {
		end = skip(text, end+1, inName)
	}
	if is(text, 0, letter) && (end == len(text) || text[end] == ':' || fits(text, end, " [")) {
		return text[:end]
	}
	return nil
}

func isFrame(text []byte) bool {
	return hasPrefix(text, `File "`) || hasPrefix(text, "at ") && contains(text, "(", ":")
}

func isException(text []byte) bool {
	name := className(text)
	return hasSuffix(name, "Error", "Exception", "Throwable") && !isDenied(text, 0, len(name))
}

// isTitle reports whether a line could name an exception of an unusual class, where one is due.
func isTitle(l *line) bool {
	name := className(l.text)
	return !l.labelled && (is(name, 0, upper) || contains(name, ".")) || string(name) == "error"
}

func isCall(text []byte) bool {
	name, _, found := bytes.Cut(text, []byte("("))
	return found && !contains(name, " ") && contains(name, ".", "panic")
}

// isLibrary reports whether a frame is in a runtime or a dependency, and so tells less.
func isLibrary(frame []byte) bool {
	return hasPrefix(frame, "at java.", "at javax.", "at jdk.", "at sun.", "at jakarta.", "at org.springframework.", "at org.apache.", "at org.hibernate.",
		"runtime.", "runtime/", "panic ", "net/http.", "testing.") ||
		contains(frame, "node:", "node_modules", "/lib/python", "-packages/", "<frozen ", "/pkg/mod/")
}
