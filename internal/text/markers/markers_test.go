package markers

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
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

func TestBinaryDataThatStartsLikeABOMIsCopiedUnchanged(t *testing.T) {
	set, data := Of(new(masking.Masker), ""), make([]byte, 20_001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, bom := range []string{"\xff\xfe", "\xfe\xff", "\uFEFF"} {
		copy(data, bom)
		var copied bytes.Buffer
		if tally, err := set.Copy(&copied, bytes.NewReader(data)); err != nil || tally.Hides() || !bytes.Equal(copied.Bytes(), data) {
			t.Errorf("%q: %d of %d bytes, %+v, %v", bom, copied.Len(), len(data), tally, err)
		}
	}
}

func TestACopyIsMaskedBeyondWhatItHoldsInMemory(t *testing.T) {
	content := testenv.UTF16("a line\npassword=" + testenv.Secret())
	for limit := range int64(len(content) + 2) {
		var copied strings.Builder
		_, err := Of(new(masking.Masker), "").copyHolding(&copied, strings.NewReader(content), limit)
		if err != nil || copied.String() != testenv.UTF16("a line\npassword=[MASKED]") {
			t.Errorf("holding %d bytes: %q, %v", limit, &copied, err)
		}
	}
}
