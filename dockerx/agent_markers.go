package dockerx

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx/internal/patch"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// masks keeps a change from destroying or exposing what a read would mask.
type masks struct {
	*masking.Masker
	markers []string
}

func fileMasks(call *gate.Call) masks {
	m := masks{call.Masker().For(masking.Files), []string{call.Masker().Marker()}}
	if home := call.Policy().Config().Home; home != "" {
		if shown := m.String(home); shown != home && shown != "" {
			m.markers = append(m.markers, shown)
		}
	}
	return m
}

// markerCount counts the markers in what is written to it.
type markerCount struct {
	markers []string
	n       int
	tail    []byte // too short to hold the longest marker
}

func (m masks) counter() *markerCount { return &markerCount{markers: m.markers} }

func (c *markerCount) Write(p []byte) (int, error) {
	text, longest := append(c.tail, p...), 0
	for _, marker := range c.markers {
		c.n += bytes.Count(text, []byte(marker)) - bytes.Count(c.tail, []byte(marker))
		longest = max(longest, len(marker))
	}
	c.tail = text[:copy(text, text[max(0, len(text)-longest+1):])]
	return len(p), nil
}

func (m masks) count(text string) int {
	c := m.counter()
	_, _ = io.WriteString(c, text) // never fails
	return c.n
}

// tally says how many markers a text holds as it is, and as a read shows it.
type tally struct{ raw, shown int }

// copy masks src into dst.
func (m masks) copy(dst io.Writer, src io.Reader) (tally, error) {
	raw, shown := m.counter(), m.counter()
	masked := m.NewWriter(io.MultiWriter(dst, shown))
	_, err := io.Copy(io.MultiWriter(masked, raw), src)
	if err == nil {
		err = masked.Close()
	}
	return tally{raw.n, shown.n}, err
}

// tallyInto returns a reader of files that fills in their tally.
func (m masks) tallyInto(t *tally) func(io.Reader) error {
	return func(content io.Reader) (err error) {
		*t, err = m.copy(io.Discard, content)
		return err
	}
}

// checkMarkers refuses to give a file more markers than it has, unless it is
// plainly a file about markers: one that has some, and nothing to mask.
func (m masks) checkMarkers(name string, old tally, markers int) error {
	if markers <= old.raw || old.raw > 0 && old.shown == old.raw {
		return nil
	}
	return gate.Refuse(
		fmt.Sprintf("the new content of %s holds the mask marker %s, which would take the place of a real value", name, strings.Join(m.markers, " or ")),
		"Change the other lines with docker_apply_patch, which keeps masked values as they are.")
}

// checkStaysText refuses to make text binary, as which it could be copied out unmasked.
func checkStaysText(name string, old, changed []byte) error {
	binary := func(content []byte) bool { return isBinary(content[:min(len(content), sniffBytes)]) }
	if len(old) == 0 || binary(old) || !binary(changed) {
		return nil
	}
	return gate.Refuse("the change would turn the text of "+name+" into binary data", "Write binary data to a file of its own.")
}

// checkAppend refuses an addition after which the end of a file would be less masked.
func (m masks) checkAppend(name string, tail []byte, addition string) error {
	whole := slices.Concat(tail, []byte(addition))
	if len(tail) < sniffBytes {
		if err := checkStaysText(name, tail, whole); err != nil {
			return err
		}
	}
	after := m.Find(whole)
	for _, was := range m.Find(tail) {
		if !slices.ContainsFunc(after, func(is masking.Span) bool { return is.Start <= was.Start && was.End <= is.End }) {
			return gate.Refuse(name+": "+patch.ErrExposes.Error(), "Start the content with a line break.")
		}
	}
	return nil
}
