package summary

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// record is the fields that matter of a JSON or logfmt line. Its values keep
// their escapes. The scanners allocate nothing and accept a line that was cut
// short, neither of which encoding/json does.
type record struct {
	text                    []byte
	message, failure, stack []byte
	// target is the path of the request that the record is about.
	target   []byte
	level    Level
	labelled bool
	status   int
	// timeStart and timeEnd are where the timestamp field is in text.
	timeStart, timeEnd int
}

// parseRecord reports whether text is JSON or logfmt.
func parseRecord(text []byte) (r record, ok bool) {
	r.text = text
	if at(text, 0) == '{' && at(text, skip(text, 1, space)) == '"' {
		r.scanJSON()
	} else if !r.scanLogfmt() {
		return r, false
	}
	if !r.labelled {
		r.level = impliedLevel(head(r.message, maxLineBytes))
		if r.failure != nil || r.stack != nil {
			r.level = Error
		}
	}
	if r.status == 0 {
		r.status, _ = findStatus(head(r.message, maxLineBytes))
	}
	r.level = max(r.level, statusLevel(r.status))
	return r, true
}

func (r *record) scanJSON() {
	text, depth := r.text, 0
	var parent []byte
	for i := 0; i < len(text); {
		switch text[i] {
		case '{':
			depth++
		case '}':
			depth--
		case '"':
			start := i
			var key, value []byte
			key, i = valueAt(text, i, "")
			if i = skip(text, i, space); at(text, i) != ':' {
				continue
			}
			i = skip(text, i+1, space)
			if c := at(text, i); c == '{' || c == '[' {
				parent = key
				continue
			}
			value, i = valueAt(text, i, ",} ")
			if depth == 1 {
				r.set(key, value, start, i)
			} else {
				r.setNested(parent, key, value)
			}
			continue
		}
		i++
	}
}

// scanLogfmt reports whether the text starts with pairs that include a level or a message.
func (r *record) scanLogfmt() bool {
	for i := 0; i < len(r.text); i = skip(r.text, i, space) {
		start, end := i, skip(r.text, i, inName)
		for at(r.text, end) == '.' {
			end = skip(r.text, end+1, inName)
		}
		if at(r.text, end) != '=' {
			return r.labelled && r.message != nil
		}
		var value []byte
		value, i = valueAt(r.text, end+1, " ")
		r.set(r.text[start:end], value, start, i)
	}
	return r.labelled || r.message != nil || r.status != 0
}

// valueAt returns the quoted or bare value at text[i], and where it ends.
func valueAt(text []byte, i int, stops string) (value []byte, end int) {
	if at(text, i) != '"' {
		if n := bytes.IndexAny(text[i:], stops); n >= 0 {
			return text[i : i+n], i + n
		}
		return text[i:], len(text)
	}
	for end = i + 1; end < len(text); end++ {
		switch text[end] {
		case '"':
			return text[i+1 : end], end + 1
		case '\\':
			end++
		}
	}
	return text[i+1:], len(text)
}

func (r *record) set(key, value []byte, start, end int) {
	var f folded
	switch string(f.of(key)) {
	case "level", "lvl", "severity", "levelname", "level_name", "loglevel", "log.level", "@level", "@l", "s":
		r.setLevel(value)
	case "msg", "message", "@message", "@m", "@mt", "event":
		if r.message == nil || at(key, 0) == 'm' {
			r.message = value
		}
	case "time", "ts", "t", "timestamp", "@timestamp", "@t", "asctime":
		r.timeStart, r.timeEnd = start, min(end+1, len(r.text))
	default:
		r.setNested(nil, key, value)
	}
}

// setNested reads the fields that mean the same at any depth.
func (r *record) setNested(parent, key, value []byte) {
	var f folded
	switch string(f.of(key)) {
	case "message":
		if hasPrefix(f.of(parent), "err", "exception") {
			r.setFailure(value)
		} else if r.message == nil && string(parent) == "fields" { // Rust's tracing
			r.message = value
		}
	case "level":
		if string(parent) == "log" {
			r.setLevel(value)
		}
	case "err", "error", "errmsg", "error.message", "error_message":
		r.setFailure(value)
	case "stack", "stacktrace", "stack_trace", "error.stack_trace", "traceback", "exception", "exc_info", "@x":
		if !isNothing(value) {
			r.stack = value
		}
	case "url", "path", "uri":
		r.target = value
	case "status", "statuscode", "status_code", "http.status_code", "downstreamstatus":
		if len(value) == len("200") {
			r.status = statusAt(value, 0)
		}
	}
}

func (r *record) setFailure(value []byte) {
	if r.failure == nil && !isNothing(value) {
		r.failure = value
	}
}

func (r *record) setLevel(value []byte) {
	switch {
	case r.labelled:
	case len(value) > 1 && skip(value, 0, digit) == len(value):
		r.level, r.labelled = numberedLevel(number(value)), true
	case len(value) == 1:
		r.level, r.labelled = letterLevel(value[0])
	default:
		r.level, r.labelled = namedLevel(value)
	}
}

// headline is the message, the error and the status, or the line if it has no message.
func (r *record) headline() string {
	if len(r.message) == 0 {
		if r.failure != nil {
			return string(unescape(nil, r.failure))
		}
		return r.withoutTime()
	}
	text := clip(string(unescape(nil, r.message)), maxHeadlineBytes)
	if r.failure != nil && !bytes.Contains(r.message, r.failure) {
		text = clip(text, maxHeadlineBytes/2) + ": " + string(unescape(nil, r.failure))
	}
	if r.status != 0 {
		text += " (" + strings.TrimSpace("status "+strconv.Itoa(r.status)+" "+string(r.target)) + ")"
	}
	return text
}

func (r *record) withoutTime() string {
	before, after := r.text[:r.timeStart], r.text[r.timeEnd:]
	if hasSuffix(r.text[:r.timeEnd], "}") { // it was the last field
		before, after = bytes.TrimRight(before, ", "), r.text[r.timeEnd-1:]
	}
	return string(before) + string(head(after, maxLineBytes))
}

func (r *record) describe() (example, headline string) {
	example, headline = r.withoutTime(), clip(r.headline(), maxHeadlineBytes)
	if len(example) > maxExampleBytes && len(r.message)+len(r.failure) > 0 { // the cut may take the message
		return headline + "\n" + clip(example, maxExampleBytes-len(headline)-1), headline
	}
	return clip(example, maxExampleBytes), headline
}

// unescape appends the text that a quoted value stands for.
func unescape(dst, value []byte) []byte {
	for {
		i := bytes.IndexByte(value, '\\')
		if i < 0 {
			return append(dst, value...)
		}
		escape := head(value[i:], len(`\u0000`))
		r, _, rest, err := strconv.UnquoteChar(string(escape), '"')
		if err != nil {
			dst, value = append(dst, value[:i+1]...), value[i+1:]
			continue
		}
		dst, value = utf8.AppendRune(append(dst, value[:i]...), r), value[i+len(escape)-len(rest):]
	}
}
