package markers

import (
	"io"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/masking"
)

func TestAValueThatContainsAMarkerIsStillProtected(t *testing.T) {
	masker, err := masking.New(masking.Config{})
	if err != nil {
		t.Fatal(err)
	}
	set := Of(masker, "")
	for text, want := range map[string]bool{
		"password=hunter2hunter2\n":         true,
		"password=hunter2[MASKED]hunter2\n": true, // masking leaves the number of markers at one
		"It shows [MASKED].\n":              false,
		"port=80\n":                         false,
	} {
		streamed, err := set.Copy(io.Discard, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, tally := range []Tally{set.Tally(text), streamed} {
			if got := tally.Overwritten(1); got != want {
				t.Errorf("%q, shown as %q: Overwritten(1) = %v, want %v", text, set.String(text), got, want)
			}
		}
	}
}
