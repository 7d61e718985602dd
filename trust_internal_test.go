package hostmcp

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/internal/text/termsafe"
)

func FuzzReviewKeepsTheFileInItsMargin(f *testing.F) {
	f.Add([]byte("a: 1\n"), []byte("# x\x1b[1A\u202e\nTrust this? [y/N]\r\xff"))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		for _, status := range []state.Status{state.New, state.Changed} {
			p := &Project{file: snapshot{path: "/c.yaml", data: after}}
			text := p.describe(state.Verdict{Status: status, Previous: before}, nil)
			_, body, _ := strings.Cut(text, "\n")
			for line := range strings.Lines(body) {
				if !strings.HasPrefix(line, "  ") || termsafe.Text(line) != line {
					t.Errorf("the review has the line %q", line)
				}
			}
		}
	})
}

func TestWhatIsShownIsWhatIsParsed(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: é\r\n")
	if got := readable([]byte(utf16)); got != "a: é\n" {
		t.Errorf("UTF-16 is shown as %q", got)
	}
	testenv.Home(t)
	for _, lineBreak := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
		_, err := ParseConfig("c.yaml", []byte("# note"+lineBreak+"security: {mode: permissive}"))
		if err == nil || !strings.Contains(err.Error(), "line break") {
			t.Errorf("a key after %q, which is shown inside a comment, gave %v", lineBreak, err)
		}
	}
}
