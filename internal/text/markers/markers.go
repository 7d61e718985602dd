// Package markers keeps the text that stands for a masked value, such as
// [MASKED], from being written back over that value.
package markers

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
)

//doc:limit Files | A file that has a UTF-16 BOM but does not decode, when it is copied out | It is not copied
const maxUndecodedBytes = 16 << 20

// Set is a masker, with the markers that it writes.
type Set struct {
	*masking.Masker
	// Encoding is that of the files that have no BOM.
	Encoding textfile.Encoding
	markers  []string
}

// Of returns the markers of a masker, which may hide the home directory too.
func Of(masker *masking.Masker, home string) Set {
	markers := []string{masker.Marker()}
	if shown := masker.String(home); shown != home {
		markers = append(markers, shown)
	}
	return Set{Masker: masker, markers: slices.DeleteFunc(markers, func(marker string) bool { return marker == "" })}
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

// CountIn returns the number of markers in a file's text, or in its bytes if those hold more.
// A read in the wrong encoding garbles a marker, and a write in that encoding restores it.
func (s Set) CountIn(content io.Reader) (int, error) {
	inBytes, inText := &counter{markers: s.markers}, &counter{markers: s.markers}
	decoder := s.Encoding.NewDecoder(inText)
	_, err := io.Copy(io.MultiWriter(inBytes, decoder), content)
	err = errors.Join(err, decoder.Close())
	return max(inBytes.n, inText.n), err
}

// Count is [Set.CountIn] for a string.
func (s Set) Count(content string) int {
	n, _ := s.CountIn(strings.NewReader(content)) // never fails
	return n
}

// Tally says how many markers a file's text holds as it is, and as a read shows it.
type Tally struct {
	Raw, Shown int
	changed    bool // masking altered the text
	replaced   bool // so did decoding
}

// TallyIn returns the tally of a file.
func (s Set) TallyIn(content io.Reader) (Tally, error) { return s.show(io.Discard, content) }

// Tally is [Set.TallyIn] for a string.
func (s Set) Tally(content string) Tally {
	t, _ := s.TallyIn(strings.NewReader(content)) // never fails
	return t
}

// Copy masks the file src into dst, in the same encoding. With nothing to mask, it keeps its bytes.
func (s Set) Copy(dst io.Writer, src io.Reader) (Tally, error) {
	return s.copyHolding(dst, src, maxUndecodedBytes)
}

// copyHolding is [Set.Copy] with up to limit bytes of src in memory.
func (s Set) copyHolding(dst io.Writer, src io.Reader, limit int64) (Tally, error) {
	buffered := bufio.NewReader(src)
	start, err := buffered.Peek(len(textfile.BOM))
	if err != nil && !errors.Is(err, io.EOF) {
		return Tally{}, err
	}
	encoding := s.Encoding.For(string(start))
	if encoding.IsPlain() {
		return s.show(dst, buffered)
	}
	// Binary data may start like a BOM by chance, and would not survive decoding.
	head, err := io.ReadAll(io.LimitReader(buffered, limit+1))
	if err != nil {
		return Tally{}, err
	}
	if int64(len(head)) <= limit {
		if t, _ := s.TallyIn(bytes.NewReader(head)); !t.Hides() { // in memory, so it cannot fail
			_, err := dst.Write(head)
			return t, err
		}
	}
	encoder, err := encoding.NewEncoder(dst)
	if err != nil {
		return Tally{}, err
	}
	t, err := s.show(encoder, io.MultiReader(bytes.NewReader(head), buffered))
	if err == nil && t.replaced {
		err = fmt.Errorf("it is not valid %s, so a masked copy would lose bytes", encoding)
	}
	return t, errors.Join(err, encoder.Close())
}

// show writes the masked text of src to dst.
func (s Set) show(dst io.Writer, src io.Reader) (Tally, error) {
	raw, shown := &counter{markers: s.markers}, &counter{markers: s.markers}
	var rawHash, shownHash maphash.Hash
	shownHash.SetSeed(rawHash.Seed())
	unmasked := s.Encoding.NewDecoder(io.MultiWriter(raw, &rawHash))
	masked := s.Encoding.NewWriter(io.MultiWriter(dst, shown, &shownHash), s.Masker)
	err := errors.Join(masked.Copy(io.TeeReader(src, unmasked)), unmasked.Close())
	return Tally{raw.n, shown.n, rawHash.Sum64() != shownHash.Sum64(), masked.Replaced()}, err
}

// Hides reports whether a read of the text masks any of it. The counts cannot tell: a
// masked value may itself contain a marker, and the wrong encoding may garble one.
func (t Tally) Hides() bool { return t.changed }

// Overwritten reports whether new content with this many markers may replace a real value with
// one. Markers that were in the old text cannot be told from new ones, so any marker counts.
func (t Tally) Overwritten(markers int) bool { return markers > 0 && t.Hides() }

// Introduced reports whether a change that leaves this many markers adds any. A text that
// documents markers is exempt: that is one that already has some, and nothing to mask.
func (t Tally) Introduced(markers int) bool { return markers > t.Raw && (t.Raw == 0 || t.Hides()) }
