package summary

import "bytes"

const (
	// maxRecordBytes is how much of a JSON or logfmt line is read. It may hold a trace.
	//doc:limit Results | Bytes of a JSON or logfmt line that a log summary reads | The rest is ignored
	maxRecordBytes = 64 << 10
	// maxLineBytes is how much of any other line is read.
	//doc:limit Results | Bytes of a plain line that a log summary reads | The rest is ignored
	maxLineBytes = 2 << 10
)

// line is a parsed line of plain text.
type line struct {
	// source is the line as it was written.
	source []byte
	// text lacks the colours, the timestamp and the indentation.
	text []byte
	// message is the part of text that makes the template.
	message  []byte
	indented bool
	level    Level
	// labelled is whether the line states its level or its HTTP status.
	labelled bool
	status   int
}

// parseLine reads a line whose colours and timestamp have been removed.
func parseLine(source, text []byte) line {
	l := line{source: source, text: bytes.TrimSpace(text), indented: hasPrefix(text, "\t", "  ")}
	if l.indented && isFrame(l.text) { // its names say nothing of a level
		l.message = l.text
		return l
	}
	var end int
	l.level, end = statedLevel(l.text)
	l.labelled, l.message = end > 0, l.text[skip(l.text, end, space):]
	if len(l.message) == 0 {
		l.message = l.text
	}
	status, request := findStatus(l.message)
	if !l.labelled {
		l.level = impliedLevel(l.text[:len(l.text)-len(request)])
	}
	// An error message that quotes a request is not an access log's line.
	if status != 0 && l.level == Info {
		l.status, l.level, l.labelled = status, statusLevel(status), true
		if quote := bytes.Index(request, []byte(`" `)); quote >= 0 && statusAt(request, quote+len(`" `)) == status {
			l.message = request[:quote+len(`" 200`)] // the referrer and the user agent are parameters
		}
	}
	return l
}

// withoutColours appends text without its ANSI control sequences.
func withoutColours(dst, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte("\x1b["))
		dst = append(dst, before...)
		if !found {
			return dst
		}
		text = bytes.TrimLeft(after, "0123456789;:?")
		text = text[min(1, len(text)):]
	}
}

// withoutTimestamp removes a leading time of day, with the date and zone around it.
func withoutTimestamp(text []byte) []byte {
	i := skip(text, 0, digit)
	if i > 0 && at(text, i) == ':' && is(text, i+1, upper) && at(text, i+2) == ' ' {
		i += len(":M ") // Redis starts with its process and role
	} else if i = 0; at(text, 0) == '[' {
		i = 1
	}
	for !fits(text, i, "9:99:99") || fits(text, i, "9:99:99:99") { // the second is a year and a time
		c := at(text, i)
		if end := skip(text, i, letter); isDateWord(text[i:end]) {
			i = end
		} else if is(text, i, digit) || i > 0 && (c == '-' || c == '/' || c == ' ' || c == 'T' || c == ',' || c == ':' || c == '.') {
			i++
		} else {
			return text
		}
	}
	i = endOfTime(text, i+len("9:99:99"))
	if i == len(text) {
		return text
	}
	return text[i:]
}

// endOfTime skips what may follow the seconds: a fraction, a zone, a year and one space.
func endOfTime(text []byte, i int) int {
	if fits(text, i, ".9") || fits(text, i, ",9") {
		i = skip(text, i+1, digit)
	}
	for _, shape := range [...]string{"Z", "+99:99", "-99:99", "+9999", "-9999", " +9999", " -9999", " +99:99", " AM", " PM", " UTC", " GMT", " 9999]", "]", ":"} {
		if at(text, i) == shape[0] && fits(text, i, shape) && (shape == "]" || !is(text, i+len(shape), digit|letter)) {
			i += len(shape)
		}
	}
	if is(text, i, space) {
		i++
	}
	return i
}

func isDateWord(word []byte) bool {
	if len(word) != 3 {
		return false
	}
	switch string(word) {
	case "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun":
		return true
	}
	return false
}

// findStatus returns the HTTP status in an access log's line, or 0. If a method
// goes with it, request is the text from there on.
func findStatus(text []byte) (status int, request []byte) {
	if start := findMethod(text); start >= 0 {
		// The status follows the method, the target and perhaps the protocol or an arrow.
		for i, words := start, 0; i < len(text) && words < 3 && status == 0; i++ {
			if text[i] == ' ' && !is(text, i+1, space) {
				status = statusAt(text, i+1)
				words++
			}
		}
		if status == 0 {
			status = statusAfter(text[:start], "| ") // Gin has it in an earlier column
		}
		if status != 0 {
			return status, text[start:]
		}
	}
	return statusAfter(text, "status"), nil
}

func statusAfter(text []byte, marker string) int {
	_, after, _ := bytes.Cut(text, []byte(marker))
	return statusAt(bytes.TrimLeft(after, "=: "), 0)
}

func findMethod(text []byte) int {
	for i, c := range text[:bytes.LastIndexByte(text, '/')+1] { // a path follows it
		if classes[c]&upper != 0 && !is(text, i-1, inName) &&
			hasPrefix(text[i:], "GET ", "POST ", "PUT ", "PATCH ", "DELETE ", "HEAD ", "OPTIONS ") {
			return i
		}
	}
	return -1
}

// statusAt returns the HTTP status at text[i], or 0.
func statusAt(text []byte, i int) int {
	if !fits(text, i, "999") || text[i] < '1' || text[i] > '5' || is(text, i+3, inName) || fits(text, i+3, ".9") || fits(text, i+3, " ms") {
		return 0
	}
	return number(text[i : i+3])
}

func number(digits []byte) (n int) {
	for _, c := range head(digits, 9) {
		n = n*10 + int(c-'0')
	}
	return n
}
