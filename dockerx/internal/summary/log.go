package summary

import (
	"bytes"
	"strings"
	"time"
)

// A program writes a trace in one go, but the engine may put lines of its other
// stream in between. These bound how far apart two lines of one event may be.
const (
	maxInterleaved = 16
	maxPause       = time.Second
)

// Log turns one container's lines into events. It is not for concurrent use.
type Log struct {
	summary   *Summary
	container int
	now       position

	// held is a warning or an error that a trace may yet follow.
	held   line
	heldAt position
	open   trace
	// embedded is for a trace inside a record's field.
	embedded trace

	// These buffers are kept so that a line needs no allocation.
	plain, heldBytes, unescaped []byte
	tokens                      []token
}

// position is where in a log a line is. Empty lines have none.
type position struct {
	number int
	time   time.Time
}

func (p position) near(earlier position) bool {
	return p.number-earlier.number <= maxInterleaved+1 && p.time.Sub(earlier.time) <= maxPause
}

// Add takes the next line, without its newline. The stamp is the engine's
// RFC 3339 time, or empty. Neither slice is kept.
func (l *Log) Add(stamp, text []byte) {
	l.summary.lines.Add(1)
	source := head(text, maxRecordBytes)
	text = source
	if bytes.IndexByte(text, '\x1b') >= 0 {
		l.plain = withoutColours(l.plain[:0], head(text, maxLineBytes))
		text = l.plain
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return
	}
	l.advance(bytes.TrimSpace(stamp))
	text = withoutTimestamp(text)
	if r, ok := parseRecord(bytes.TrimRight(text, " \r")); ok {
		l.countRecord(&r, source)
	} else {
		l.addLine(parseLine(head(source, maxLineBytes), head(text, maxLineBytes)))
	}
}

// Close counts what was waiting for more lines, such as an open trace.
func (l *Log) Close() {
	l.closeTrace()
	l.release()
	*l = Log{summary: l.summary, container: l.container} // frees the buffers
}

func (l *Log) advance(stamp []byte) {
	l.now.number++
	if len(stamp) == 0 || l.now.time.UnmarshalText(stamp) != nil {
		l.now.time = time.Time{}
	}
	if l.open.active && !l.now.near(l.open.last) {
		l.closeTrace()
	}
	if l.held.text != nil && !l.now.near(l.heldAt) {
		l.release()
	}
}

func (l *Log) addLine(next line) {
	role := roleOf(&next)
	follows := l.held.text != nil && l.heldAt.number == l.now.number-1
	if follows && role == ordinary && l.held.labelled && isTitle(&next) && bytes.Count(className(next.text), []byte(".")) > 1 {
		role = exception // a Java class whose name does not say so
	}
	// Frames straight after "Failed to save: TypeError: ..." are its own, not an open trace's.
	ownFrames := follows && (role == frame || role == goroutine) && contains(l.held.text, "Error:", "error:", "Exception", "panic")
	switch {
	case l.open.active && !ownFrames && l.open.takes(&next, role, l.now):
		l.open.add(&next, role, l.now)
	case role.opens() || follows && role == detail:
		l.closeTrace()
		l.open.start(l.now)
		if l.held.text != nil && introduces(&l.held, &next, role, follows) {
			l.open.introduce(&l.held, l.heldAt.time)
			l.held = line{}
		}
		l.open.add(&next, role, l.now)
	case next.level > Info && next.status == 0:
		l.hold(next)
	default:
		l.countLine(&next, l.now.time)
	}
}

// introduces reports whether the trace that starts with first is about an earlier warning or error.
func introduces(earlier, first *line, r role, adjacent bool) bool {
	switch {
	case r == crash || r == banner || r == frame && hasPrefix(first.text, "File"):
		return false // the runtime prints these, not a logger
	case !earlier.labelled && (r == exception || r == traceback && !adjacent):
		return false // two failures in a row, more likely
	}
	return adjacent || earlier.level == Error
}

func (l *Log) hold(next line) {
	l.release()
	l.heldBytes = append(append(append(l.heldBytes[:0], next.source...), next.text...), next.message...)
	l.held, l.heldAt = next, l.now
	l.held.source = l.heldBytes[:len(next.source)]
	l.held.text = l.heldBytes[len(next.source):][:len(next.text)]
	l.held.message = l.heldBytes[len(next.source)+len(next.text):]
}

func (l *Log) release() {
	if l.held.text != nil {
		l.countLine(&l.held, l.heldAt.time)
		l.held = line{}
	}
}

func (l *Log) countLine(next *line, at time.Time) {
	l.tokens = tokenize(l.tokens[:0], next.message)
	e := event{branch{level: next.level, status: next.status}, l.tokens, at, next.source, next.message}
	l.summary.count(l.container, e, func() (example, headline string) {
		return clip(string(next.text), maxExampleBytes), clip(string(next.text), maxHeadlineBytes)
	})
}

func (l *Log) closeTrace() {
	t := &l.open
	if !t.active {
		return
	}
	t.active = false
	l.tokens = t.tokenize(l.tokens[:0])
	telling := t.telling()
	l.summary.count(l.container, event{branch{level: t.level}, l.tokens, t.began, telling.source, telling.text}, t.describe)
}

// countRecord groups a record by its message and error. Its other fields are
// parameters, and their names would make any two records look alike.
func (l *Log) countRecord(r *record, source []byte) {
	e := event{branch: branch{level: r.level, status: r.status}, at: l.now.time, source: source, telling: r.message}
	if len(r.failure) > len(r.message)/2 {
		e.telling = r.failure
	}
	if l.readEmbedded(r) {
		l.tokens = l.embedded.tokenize(l.tokens[:0])
		e.tokens, e.telling = l.tokens, l.embedded.telling().text
		l.summary.count(l.container, e, func() (example, headline string) {
			example, headline = l.embedded.describe()
			if message := clip(string(l.embedded.message), maxHeadlineBytes/4); !strings.Contains(headline, strings.TrimSuffix(message, "...")) {
				headline = clip(message+": "+headline, maxHeadlineBytes)
			}
			return example, headline
		})
		return
	}
	l.tokens = tokenize(tokenize(tokenize(l.tokens[:0], r.message), r.failure), r.stack)
	if len(l.tokens) == 0 {
		l.unescaped = append(l.unescaped[:0], head(r.text, maxLineBytes)...)
		for i, c := range l.unescaped {
			if c == ',' { // compact JSON has no spaces between its fields
				l.unescaped[i] = ' '
			}
		}
		l.tokens, e.telling = tokenize(l.tokens, l.unescaped), r.text
	}
	e.tokens = l.tokens
	l.summary.count(l.container, e, r.describe)
}

// readEmbedded reports whether one of the record's fields holds a trace.
func (l *Log) readEmbedded(r *record) bool {
	for _, field := range [...][]byte{r.stack, r.failure, r.message} {
		if !contains(field, `\n`) {
			continue
		}
		t := &l.embedded
		t.start(l.now)
		l.unescaped = unescape(l.unescaped[:0], r.message)
		message, _, _ := bytes.Cut(head(l.unescaped, maxLineBytes), []byte("\n"))
		t.introduce(&line{text: message, message: message}, l.now.time)
		l.unescaped = unescape(l.unescaped[:0], field)
		for text := range bytes.Lines(l.unescaped) {
			next := line{text: bytes.TrimSpace(head(text, maxLineBytes)), indented: is(text, 0, space)}
			t.add(&next, roleOf(&next), l.now)
		}
		if t.root().frameCount > 0 || len(t.root().title.text) > 0 {
			if len(t.outer().title.text) == 0 { // Go's stacks do not repeat the error
				t.outer().title.set(nil, head(r.failure, maxLineBytes))
			}
			return true
		}
	}
	return false
}
