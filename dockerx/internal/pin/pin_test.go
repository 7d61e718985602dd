package pin

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAliasesAreUndoneInAnyChunking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	aliases := []Alias{{newAlias("3"), "a.txt"}, {newAlias("4"), ""}, {newAlias("missing"), "/b"}}
	plain := []string{"/", "/proc/self/fd/3", "\n", "text", aliases[0].given[:30] + "x"}
	for range 300 {
		var printed, want, got strings.Builder
		for range random.IntN(10) {
			a, text := aliases[random.IntN(len(aliases))], plain[random.IntN(len(plain))]
			printed.WriteString(a.given + text)
			want.WriteString(a.original + text)
		}
		u := NewRestorer(&got, aliases)
		for rest := printed.String(); rest != ""; {
			n := min(len(rest), 1+random.IntN(90))
			_, _ = u.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if _ = u.Flush(); got.String() != want.String() {
			t.Fatalf("got %q, want %q", got.String(), want.String())
		}
	}
}
