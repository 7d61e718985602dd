// Package markers keeps the text that stands for a masked value, such as
// [MASKED], from being written back over that value.
package markers

import (
	"bytes"
	"hash/maphash"
	"io"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/masking"
)

// Set is a masker, with the markers that it writes.
type Set struct {
	*masking.Masker
	markers []string
}

// Of returns the markers of a masker, which may hide the home directory too.
func Of(masker *masking.Masker, home string) Set {
	markers := []string{masker.Marker()}
	if shown := masker.String(home); shown != home {
		markers = append(markers, shown)
	}
	return Set{masker, slices.DeleteFunc(markers, func(marker string) bool { return marker == "" })}
}

// Names returns the markers, for a message.
func (s Set) Names() string { return strings.Join(s.markers, " or ") }

// counter counts the markers in what is written to it.
type counter struct {
	markers []string
	n       int
	tail    []byte // too short to hold the longest marker
}

func (c *counter) Write(p []byte) (int, error) {
	text, longest := append(c.tail, p...), 1
	for _, marker := range c.markers {
		c.n += bytes.Count(text, []byte(marker)) - bytes.Count(c.tail, []byte(marker))
		longest = max(longest, len(marker))
	}
	c.tail = text[:copy(text, text[max(0, len(text)-longest+1):])]
	return len(p), nil
}

// CountIn returns the number of markers in content.
func (s Set) CountIn(content io.Reader) (int, error) {
	c := &counter{markers: s.markers}
	_, err := io.Copy(c, content)
	return c.n, err
}

// Count returns the number of markers in text.
func (s Set) Count(text string) int {
	n, _ := s.CountIn(strings.NewReader(text)) // never fails
	return n
}

// Tally says how many markers a text holds as it is, and as a read shows it.
type Tally struct {
	Raw, Shown int
	changed    bool // masking altered the text
}

// Tally returns the tally of text.
func (s Set) Tally(text string) Tally {
	shown := s.String(text)
	return Tally{s.Count(text), s.Count(shown), shown != text}
}

// Copy masks src into dst.
func (s Set) Copy(dst io.Writer, src io.Reader) (Tally, error) {
	raw, shown := &counter{markers: s.markers}, &counter{markers: s.markers}
	var rawHash, shownHash maphash.Hash
	shownHash.SetSeed(rawHash.Seed())
	masked := s.NewWriter(io.MultiWriter(dst, shown, &shownHash))
	_, err := io.Copy(io.MultiWriter(masked, raw, &rawHash), src)
	if err == nil {
		err = masked.Close()
	}
	return Tally{raw.n, shown.n, rawHash.Sum64() != shownHash.Sum64()}, err
}

// Hides reports whether a read of the text masks any of it. The counts alone
// cannot tell, because a masked value may itself contain a marker.
func (t Tally) Hides() bool { return t.Shown != t.Raw || t.Shown > 0 && t.changed }

// Overwritten reports whether new content with this many markers may replace a real value with
// one. Markers that were in the old text cannot be told from new ones, so any marker counts.
func (t Tally) Overwritten(markers int) bool { return markers > 0 && t.Hides() }

// Introduced reports whether a change that leaves this many markers adds any. A text that
// documents markers is exempt: that is one that already has some, and nothing to mask.
func (t Tally) Introduced(markers int) bool { return markers > t.Raw && (t.Raw == 0 || t.Hides()) }
