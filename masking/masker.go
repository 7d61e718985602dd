// Package masking hides secrets in text, JSON and streams. Start with [New].
package masking

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	assignment = regexp.MustCompile(`(?i)(?:password|passwd|secret|token|api[_-]?key)"?[ \t]*[=:][ \t]*"?([^\s"]+)|://[^\s:/]*:([^\s@/]+)@|bearer +([\w.+/=-]+)`)
	secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|key)$`)
)

// Masker hides secrets. It is safe for concurrent use.
type Masker struct {
	*shared
	kind      Kind
	hostPaths bool
}

type shared struct {
	mu       sync.RWMutex
	config   Config
	patterns []*regexp.Regexp
	known    []string
}

// Span is the range text[Start:End].
type Span struct{ Start, End int }

// New returns a Masker. A bad pattern gives a [*PatternError].
func New(c Config) (*Masker, error) {
	m := &Masker{shared: new(shared)}
	if err := m.Reconfigure(c); err != nil {
		return nil, err
	}
	return m, nil
}

// Reconfigure replaces the configuration and keeps the known values.
func (m *Masker) Reconfigure(c Config) error {
	var patterns []*regexp.Regexp
	for i, p := range c.Patterns {
		re, err := regexp.Compile(p)
		if err != nil {
			return &PatternError{i, err}
		}
		patterns = append(patterns, re)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.config, m.patterns = c, patterns
	return nil
}

// For returns a view for one kind of output.
func (m *Masker) For(kind Kind) *Masker { return &Masker{m.shared, kind, m.hostPaths} }

// WithHostPaths returns a view that also hides the host's home directories.
func (m *Masker) WithHostPaths() *Masker { return &Masker{m.shared, m.kind, true} }

// Marker returns the text that replaces a secret.
func (m *Masker) Marker() string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return cmp.Or(m.config.Replacement, DefaultReplacement)
}

// Add makes values known as secrets.
func (m *Masker) Add(values ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range values {
		if len(v) >= 6 && !slices.Contains(m.known, v) {
			m.known = append(m.known, v)
		}
	}
}

// AddEnv adds the values of the secret-named variables among KEY=VALUE pairs.
func (m *Masker) AddEnv(env []string) {
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); secretName.MatchString(name) {
			m.Add(value)
		}
	}
}

// Find returns the secrets in text, sorted and disjoint.
func (m *Masker) Find(text []byte) []Span {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !m.config.masks(m.kind) {
		return nil
	}
	var found, merged []Span
	at := 0
	for line := range bytes.Lines(text) {
		for _, g := range assignment.FindAllSubmatchIndex(line, -1) {
			if !m.config.NoBuiltin {
				found = append(found, Span{at + max(g[2], g[4], g[6]), at + max(g[3], g[5], g[7])})
			}
		}
		for _, re := range m.patterns {
			for _, g := range re.FindAllIndex(bytes.TrimRight(line, "\r\n"), -1) {
				found = append(found, Span{at + g[0], at + g[1]})
			}
		}
		for _, v := range m.known {
			for from := 0; bytes.Contains(line[from:], []byte(v)); {
				from += bytes.Index(line[from:], []byte(v)) + len(v)
				found = append(found, Span{at + from - len(v), at + from})
			}
		}
		at += len(line)
	}
	slices.SortFunc(found, func(a, b Span) int { return a.Start - b.Start })
	for _, s := range found {
		if n := len(merged) - 1; n >= 0 && s.Start <= merged[n].End {
			merged[n].End = max(merged[n].End, s.End)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// Append appends src, masked, to dst.
func (m *Masker) Append(dst, src []byte) []byte {
	var out []byte
	at := 0
	for _, s := range m.Find(src) {
		out = append(append(out, src[at:s.Start]...), m.Marker()...)
		at = s.End
	}
	out = append(out, src[at:]...)
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.hostPaths && !m.config.ShowHostPaths {
		for _, home := range m.config.Homes {
			if len(home) > 1 {
				out = bytes.ReplaceAll(out, []byte(home), []byte(cmp.Or(m.config.HostPathReplacement, DefaultHostPathReplacement)))
			}
		}
	}
	return append(dst, out...)
}

// String returns s, masked.
func (m *Masker) String(s string) string { return string(m.Append(nil, []byte(s))) }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?::"(?:[^"\\]|\\.)*")?`)

// JSON masks the decoded strings of a JSON document and returns it compacted.
func (m *Masker) JSON(doc []byte) ([]byte, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, doc); err != nil {
		return nil, err
	}
	return jsonString.ReplaceAllFunc(compact.Bytes(), func(s []byte) []byte {
		var key, value string
		if json.Unmarshal(s, &value) == nil {
			out, _ := json.Marshal(m.String(value))
			return out
		}
		var pair map[string]string
		_ = json.Unmarshal([]byte("{"+string(s)+"}"), &pair)
		for key, value = range pair {
			if value = m.String(value); secretName.MatchString(key) && value != "" {
				value = m.Marker()
			}
		}
		out, _ := json.Marshal(map[string]string{m.String(key): value})
		return out[1 : len(out)-1]
	}), nil
}

// Writer masks a stream. It is not safe for concurrent use.
type Writer struct {
	m       *Masker
	w       io.Writer
	pending []byte
}

// NewWriter returns a Writer that masks what it passes to w.
func (m *Masker) NewWriter(w io.Writer) *Writer { return &Writer{m: m, w: w} }

// Write passes on every complete line.
func (w *Writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	return len(p), w.release(bytes.LastIndexByte(w.pending, '\n') + 1)
}

// Flush passes on the unfinished line up to its last space.
func (w *Writer) Flush() error { return w.release(bytes.LastIndexAny(w.pending, " \r") + 1) }

// Close passes on everything. It does not close the underlying writer.
func (w *Writer) Close() error { return w.release(len(w.pending)) }

func (w *Writer) release(n int) error {
	if n == 0 {
		return nil
	}
	_, err := w.w.Write(w.m.Append(nil, w.pending[:n]))
	w.pending = append(w.pending[:0], w.pending[n:]...)
	return err
}
