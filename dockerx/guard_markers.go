package dockerx

import (
	"fmt"
	"io"
	"slices"

	"github.com/hostmcp/hostmcp/dockerx/internal/patch"
	"github.com/hostmcp/hostmcp/internal/text/markers"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// masks keeps a change from destroying or exposing what a read would mask.
type masks struct{ markers.Set }

func fileMasks(call *gate.Call) masks {
	return masks{markers.Of(call.Masker().For(masking.Files), call.Policy().Config().Home)}
}

// tallyInto returns a reader of files that fills in their tally.
func (m masks) tallyInto(t *markers.Tally) func(io.Reader) error {
	return func(content io.Reader) (err error) {
		*t, err = m.TallyIn(content)
		return err
	}
}

// checkReplacement is checkChange for new content that keeps nothing of the old.
func (m masks) checkReplacement(name string, old markers.Tally, count int) error {
	if old.Overwritten(count) {
		return m.refusal(name)
	}
	return m.checkChange(name, old, count)
}

// checkChange refuses to leave a file with count markers, if that adds any.
func (m masks) checkChange(name string, old markers.Tally, count int) error {
	if old.Introduced(count) {
		return m.refusal(name)
	}
	return nil
}

func (m masks) refusal(name string) error {
	return gate.Refuse(
		fmt.Sprintf("the new content of %s holds the mask marker %s, which would take the place of a real value", name, m.Names()),
		"Change the other lines with docker_apply_patch, which keeps masked values as they are.")
}

// checkStaysText refuses to make text binary, as which it could be copied out unmasked.
func checkStaysText(name string, old, changed string) error {
	if len(old) == 0 || textfile.IsBinary(old) || !textfile.IsBinary(changed) {
		return nil
	}
	return gate.Refuse("the change would turn the text of "+name+" into binary data", "Write binary data to a file of its own.")
}

// checkAppend refuses an addition after which the end of a file would be less masked,
// as bytes or as text.
func (m masks) checkAppend(name, tail, addition string) error {
	if m.exposes(tail, tail+addition) || !m.Encoding.IsPlain() && m.exposes(m.Encoding.Decode(tail), m.Encoding.Decode(tail+addition)) {
		return gate.Refuse(name+": "+patch.ErrExposes.Error(), "Start the content with a line break.")
	}
	return nil
}

func (m masks) exposes(text, longer string) bool {
	after := m.Find([]byte(longer))
	return slices.ContainsFunc(m.Find([]byte(text)), func(was masking.Span) bool {
		return !slices.ContainsFunc(after, func(is masking.Span) bool { return is.Start <= was.Start && was.End <= is.End })
	})
}
