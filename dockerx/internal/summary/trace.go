package summary

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	// maxDetails bounds a run of indented lines that are not frames, so that an
	// error cannot swallow a log whose every line is indented.
	maxDetails = 40
	// maxNotes is how many such lines are shown, of those before the first frame.
	maxNotes = 3
	// maxFrameBytes is how much of a frame's end is shown.
	maxFrameBytes = 100
)

// trace is an event of several lines. It keeps only those that it will show.
type trace struct {
	traceState
	// intro is the log line that introduces the trace, and message is that line after its level.
	intro   kept
	message []byte
	// parts is the first and the latest exception of a chain.
	parts [2]part
	// notes is the rest of a message that has several lines.
	notes []byte
	// function is the line before a Go frame's location.
	function []byte
}

type traceState struct {
	active  bool
	level   Level
	began   time.Time
	last    position
	current int // an index into parts
	// previous is the role of the latest line.
	previous            role
	details, goroutines int
	// python is set for a trace that has its root cause first and its innermost frame last.
	python bool
	// untitled is set while the line that names the exception is still to come.
	untitled bool
}

// kept is a copy of a line.
type kept struct{ source, text []byte }

func (k *kept) set(source, text []byte) {
	k.source, k.text = append(k.source[:0], source...), append(k.text[:0], text...)
}

// part is one exception with its innermost frames: the program's own, if it has any.
type part struct {
	title      kept
	frames     [2][]byte
	frameCount int
	own        bool
}

func (p *part) reset() {
	p.title.set(nil, nil)
	p.frameCount, p.own = 0, false
}

func (p *part) addFrame(text []byte, innermostLast bool) {
	full := p.frameCount == len(p.frames)
	if p.own && full && !innermostLast {
		return
	}
	switch own := !isLibrary(text); {
	case own && !p.own:
		p.frameCount, p.own = 0, true
	case own != p.own, full && !innermostLast:
		return
	case full:
		p.frames[0], p.frames[1], p.frameCount = p.frames[1], p.frames[0], 1
	}
	p.frames[p.frameCount] = append(p.frames[p.frameCount][:0], text...)
	p.frameCount++
}

func (t *trace) start(now position) {
	t.traceState = traceState{active: true, began: now.time}
	t.intro.set(nil, nil)
	t.message, t.notes, t.function = t.message[:0], t.notes[:0], t.function[:0]
	t.parts[0].reset()
}

func (t *trace) introduce(l *line, at time.Time) {
	t.intro.set(l.source, l.text)
	t.message, t.level, t.began = append(t.message, l.message...), l.level, at
}

// takes reports whether a line continues the trace.
func (t *trace) takes(l *line, r role, now position) bool {
	adjacent := t.last.number == now.number-1
	switch r {
	case traceback:
		return t.previous == chain
	case chain:
		return t.python
	case cause, trailer:
		return true
	case frame:
		return hasPrefix(l.text, "at ") != t.python && (t.untitled || !t.python) || hasPrefix(l.text, "|")
	case detail:
		return t.details < maxDetails && (adjacent || t.parts[0].frameCount > 0 || t.untitled)
	case goroutine:
		return !t.python && (t.goroutines > 0 || t.parts[0].frameCount == 0)
	case call, location:
		return t.goroutines > 0 || t.previous == banner || l.indented && adjacent
	case exception:
		return t.untitled
	case ordinary:
		return !l.labelled && t.previous == banner || t.untitled && isTitle(l)
	}
	return false
}

func (t *trace) add(l *line, r role, now position) {
	t.details++
	if r != detail {
		t.details = 0
	}
	if r.opens() || r == cause {
		t.level = Error
	}
	text := bytes.TrimLeft(l.text, "|+ ")
	switch r {
	case traceback:
		t.nextPart()
		t.python, t.untitled = true, true
	case banner:
		t.untitled = true
		if !isLibrary(text) {
			t.parts[0].addFrame(text, false)
		}
	case detail:
		if t.parts[0].frameCount == 0 && !t.untitled && bytes.Count(t.notes, []byte("\n")) < maxNotes {
			t.notes = append(append(t.notes, head(text, maxHeadlineBytes)...), '\n')
		}
	case frame:
		if hasPrefix(text, "File") && !t.python { // a syntax error has no heading
			t.python, t.untitled = true, true
		}
		t.parts[t.current].addFrame(bytes.TrimSuffix(text, []byte(" {")), t.python)
	case goroutine:
		t.goroutines++
	case location:
		// The first goroutine is the one that failed, and what created it is not a frame.
		if t.goroutines <= 1 && t.previous != trailer {
			file, _, _ := bytes.Cut(text, []byte(" +0x"))
			t.function = append(append(t.function, ' '), file...)
			t.parts[t.current].addFrame(bytes.TrimSpace(t.function), false)
		}
		t.function = t.function[:0]
	case exception, crash, cause:
		if hasPrefix(text, "Caused by: ", "caused by: ", "[cause]: ") {
			_, text, _ = bytes.Cut(text, []byte(": "))
		}
		t.setTitle(l.source, text)
	case call:
		t.function = append(t.function[:0], text[:max(bytes.LastIndexByte(text, '('), 0)]...)
	case ordinary:
		if t.untitled && t.previous != banner && isTitle(l) {
			t.setTitle(l.source, text)
		}
		t.function = append(t.function[:0], text...)
	}
	if len(text) > 0 {
		t.previous, t.last = r, now
	}
}

func (t *trace) setTitle(source, text []byte) {
	if !t.untitled {
		t.nextPart()
	}
	t.untitled = false
	t.parts[t.current].title.set(source, text)
}

func (t *trace) nextPart() {
	if len(t.parts[0].title.text) > 0 {
		t.current = 1
		t.parts[1].reset()
	}
}

// outer is the exception that the program saw, and root is the one that led to it.
// They are the same if there is no chain.
func (t *trace) outer() *part {
	if t.python {
		return &t.parts[t.current]
	}
	return &t.parts[0]
}

func (t *trace) root() *part {
	if t.python {
		return &t.parts[0]
	}
	return &t.parts[t.current]
}

// tokenize appends what sets a trace apart. The root cause comes first, since tokens are limited.
func (t *trace) tokenize(tokens []token) []token {
	root := t.root()
	tokens = tokenize(tokens, root.title.text)
	for _, frame := range root.frames[:root.frameCount] {
		tokens = tokenize(tokens, frame)
	}
	if t.outer() != root {
		tokens = tokenize(tokens, t.outer().title.text)
	}
	return tokenize(tokenize(tokens, t.message), t.notes)
}

// telling returns the line to search for.
func (t *trace) telling() kept {
	if title := t.outer().title; len(title.text) > 0 {
		return title
	}
	return kept{t.intro.source, t.message}
}

func (t *trace) describe() (example, headline string) {
	outer, root := t.outer(), t.root()
	var lines []string
	if !bytes.Contains(outer.title.text, t.intro.text) {
		lines = append(lines, clip(string(t.intro.text), maxExampleBytes))
	}
	if len(outer.title.text) > 0 {
		lines = append(lines, clip(string(outer.title.text), maxExampleBytes))
	}
	if len(lines) == 0 {
		lines = append(lines, "(part of a stack trace)")
	}
	headline = lines[len(lines)-1]
	for note := range strings.Lines(string(t.notes)) {
		lines = append(lines, "  "+clip(note, maxHeadlineBytes))
		headline += " " + clip(note, maxHeadlineBytes)
	}
	if outer != root {
		const link = "; caused by "
		lines = append(outer.appendFrames(lines, 1, t.python), clip("Caused by: "+string(root.title.text), maxExampleBytes))
		rootTitle := clip(string(root.title.text), max(maxHeadlineBytes*3/4, maxHeadlineBytes-len(headline)-len(link)))
		headline = clip(headline, maxHeadlineBytes-len(rootTitle)-len(link)) + link + rootTitle
	}
	return joinWithin(root.appendFrames(lines, len(root.frames), t.python), maxExampleBytes), clip(headline, maxHeadlineBytes)
}

// appendFrames appends up to n frames, innermost first.
func (p *part) appendFrames(lines []string, n int, innermostLast bool) []string {
	frames := slices.Clone(p.frames[:p.frameCount])
	if innermostLast {
		slices.Reverse(frames)
	}
	for _, frame := range frames[:min(n, len(frames))] {
		text := clip(string(frame), maxLineBytes)
		if len(text) > maxFrameBytes {
			text = "..." + fit.End(text, maxFrameBytes-len("..."))
		}
		lines = append(lines, "  "+text)
	}
	return lines
}

// joinWithin shortens the longest lines until all fit in limit bytes.
func joinWithin(lines []string, limit int) string {
	for width := limit; ; width -= 10 {
		for i, text := range lines {
			if len(text) > width {
				lines[i] = fit.Start(text, width-len("...")) + "..."
			}
		}
		if text := strings.Join(lines, "\n"); len(text) <= limit {
			return text
		}
	}
}
