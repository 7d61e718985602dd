package gate

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/hostmcp/hostmcp/internal/text/fit"
)

const (
	//doc:limit Commands and jobs | Output kept for one job, unless its call allows more | The middle is dropped
	defaultKeepBytes = 1 << 20
	maxChunkBytes    = 8 << 10
	// maxChunks bounds each half of the log against output that comes a byte at a time.
	maxChunks     = 8192
	droppedNotice = "\n[output dropped here; the start and the end are kept]\n"
)

// chunkLog keeps the start and the end of a job's output as numbered chunks.
type chunkLog struct {
	mu         sync.Mutex
	limit      int
	head, tail []*chunk // the head is filled first, and never dropped
	headBytes  int
	tailBytes  int
	newest     uint64
	sealed     uint64          // chunks up to here may have been read, so never change
	dropped    map[string]bool // by stream
	changed    chan struct{}

	paced    <-chan struct{} // if set, nothing unread is dropped until it closes
	received uint64          // the reader's cursor
	progress chan struct{}
}

type chunk struct {
	cursor uint64
	stream string
	text   []byte
}

func newChunkLog(limit int) *chunkLog {
	return &chunkLog{limit: max(cmp.Or(limit, defaultKeepBytes), 4*maxChunkBytes), dropped: map[string]bool{}, progress: make(chan struct{})}
}

// add appends valid UTF-8.
func (l *chunkLog) add(stream, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for text != "" {
		piece := fit.Start(text, maxChunkBytes)
		text = text[len(piece):]
		l.append(stream, piece)
		if l.changed != nil {
			close(l.changed)
			l.changed = nil
		}
		l.trim()
	}
}

func (l *chunkLog) append(stream, piece string) {
	part, size := &l.tail, &l.tailBytes
	if len(l.tail) == 0 && l.headBytes+len(piece) <= l.limit/2 && len(l.head) < maxChunks {
		part, size = &l.head, &l.headBytes
	}
	*size += len(piece)
	if n := len(*part); n > 0 {
		if last := (*part)[n-1]; last.stream == stream && last.cursor > l.sealed && len(last.text)+len(piece) <= maxChunkBytes {
			last.text = append(last.text, piece...)
			return
		}
	}
	l.newest++
	*part = append(*part, &chunk{l.newest, stream, []byte(piece)})
}

// trim drops the oldest of the tail, or for a paced log first waits until it has been read.
func (l *chunkLog) trim() {
	for l.headBytes+l.tailBytes > l.limit || len(l.tail) > maxChunks {
		oldest := l.tail[0]
		if unread := l.paced == nil || oldest.cursor > l.received; unread {
			if l.paced != nil && l.awaitReader() {
				continue
			}
			if len(l.tail) == 0 || l.tail[0] != oldest {
				continue // the other stream trimmed meanwhile
			}
			l.dropped[oldest.stream] = true
		}
		l.tailBytes -= len(oldest.text)
		l.tail[0] = nil
		l.tail = l.tail[1:]
	}
}

// awaitReader reports false if the job ended first.
func (l *chunkLog) awaitReader() bool {
	progress := l.progress
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case <-progress:
		return true
	case <-l.paced:
		return false
	}
}

// notifyAfter records that the reader has read up to cursor, and returns a channel that
// is closed when more output arrives. It returns nil if more is already available.
func (l *chunkLog) notifyAfter(cursor uint64) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.paced != nil && cursor > l.received {
		l.received = min(cursor, l.newest)
		close(l.progress)
		l.progress = make(chan struct{})
	}
	if cursor < l.newest {
		return nil
	}
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

// after returns the chunks above cursor: at least one, and if maxBytes is not 0, no more than fit.
func (l *chunkLog) after(cursor uint64, maxBytes int) Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sealed = l.newest
	s := Snapshot{Chunks: []Chunk{}, NextCursor: l.newest, OutputTruncated: len(l.dropped) > 0}
	size := 0
	for _, c := range slices.Concat(l.head, l.tail) {
		if c.cursor <= cursor {
			continue
		}
		if size += len(c.text); maxBytes > 0 && size > maxBytes && len(s.Chunks) > 0 {
			s.NextCursor, s.More = s.Chunks[len(s.Chunks)-1].Cursor, true
			break
		}
		s.Chunks = append(s.Chunks, Chunk{c.cursor, c.stream, string(c.text)})
	}
	return s
}

func (l *chunkLog) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.headBytes + l.tailBytes
}

func (l *chunkLog) lastLine() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	part := l.tail
	if len(part) == 0 {
		part = l.head
	}
	if len(part) == 0 {
		return ""
	}
	text := strings.TrimSpace(string(part[len(part)-1].text))
	return text[strings.LastIndexAny(text, "\r\n")+1:]
}

// join returns the text of one stream, or of both, marking a gap within it.
func (l *chunkLog) join(chunks []Chunk, stream string) string {
	l.mu.Lock()
	lostSome := stream == "" || l.dropped[stream]
	l.mu.Unlock()
	var out strings.Builder
	var previous uint64
	gap := false
	for _, c := range chunks {
		gap = gap || lostSome && c.Cursor != previous+1
		previous = c.Cursor
		if stream != "" && c.Stream != stream {
			continue
		}
		if gap {
			out.WriteString(droppedNotice)
			gap = false
		}
		out.WriteString(c.Text)
	}
	if gap {
		out.WriteString(droppedNotice)
	}
	return out.String()
}
