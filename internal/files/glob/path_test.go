package glob

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func mustCompile(t interface{ Fatal(...any) }, pattern string) Path {
	g, err := Compile(pattern)
	if err != nil {
		t.Fatal(pattern, err)
	}
	return g
}

// depths returns the depths at which the glob numbered id hits.
func depths(set *Set, id int, names []string) []int {
	var found []int
	for _, hit := range set.Match(nil, names) {
		if hit.ID == id {
			found = append(found, hit.Depth)
		}
	}
	return slices.Compact(found)
}

func matches(g Path, names []string) bool {
	var set Set
	set.Add(g, 0)
	return len(set.Match(nil, names)) > 0
}

var (
	somePath = rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "ba", "a.k", ".k", "é", "a*"}), 1, 5)
	someGlob = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "b", "ab", "*", "**", "a*", "*a", "*.k", "*b*", "?", "?a*", "[ab]", "[!a]*", "{a,b}", "{a/b,ba}", "a{,b,.k}", `a\*`, `\a*`, "é",
	}), 1, 4), func(parts []string) string { return strings.Join(parts, "/") })
)

func TestSetAgreesWithDoublestar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		patterns, names := rapid.SliceOfN(someGlob, 1, 8).Draw(t, "patterns"), somePath.Draw(t, "path")
		var set Set
		for id, pattern := range patterns {
			g, err := Compile(pattern)
			if err != nil {
				t.Skip("too many alternatives")
			}
			set.Add(g, id)
		}
		for id, pattern := range patterns {
			if strings.HasSuffix(pattern, "**") {
				pattern += "/*"
			}
			var want []int
			for depth := 1; depth <= len(names); depth++ {
				// "[!a]" takes a slash in doublestar, and never here.
				if doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "[!a]", "[!a/]"), strings.Join(names[:depth], "/")) {
					want = append(want, depth)
				}
			}
			if got := depths(&set, id, names); !slices.Equal(got, want) {
				t.Fatalf("%q hits at %v, want %v", pattern, got, want)
			}
		}
	})
}

func TestBelowDescribesTheSameFiles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, err := Compile(someGlob.Draw(t, "glob"))
		if err != nil {
			t.Skip("too many alternatives")
		}
		dir, rest := somePath.Draw(t, "dir"), somePath.Draw(t, "rest")
		got := slices.ContainsFunc(g.Below(dir), func(p string) bool { return matches(mustCompile(t, p), rest) })
		if want := matches(g, slices.Concat(dir, rest)); got != want {
			t.Fatalf("Below = %q matches: %v, want %v", g.Below(dir), got, want)
		}
	})
}

func TestCompileRefuses(t *testing.T) {
	for pattern, want := range map[string]string{
		"[a":                         "unfinished",
		"{a,b":                       "unfinished",
		`a\`:                         "unfinished",
		"*\xae":                      "UTF-8",
		"[a/b]":                      "unfinished",
		strings.Repeat("{a,b}", 100): "64 alternatives",
		strings.Repeat("a", 1024+1):  "1024 bytes",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%.20q) = %v, want %q", pattern, err, want)
		}
	}
}

// A matcher that backtracks over these would never finish.
func TestNoExponentialMatching(t *testing.T) {
	names := slices.Repeat([]string{strings.Repeat("a", 200)}, 60)
	for _, pattern := range []string{strings.Repeat("**/*/", 40) + "b", strings.Repeat("*a", 100) + "b*"} {
		if matches(mustCompile(t, pattern), names) {
			t.Errorf("%.20q matches", pattern)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("**/{a,b/c}*.k[e]y", "x/b/c1.key")
	f.Add(`a\{b/[!x]?`, "a{b/yz")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		names := strings.Split(path, "/")
		if g, err := Compile(pattern); err == nil {
			// Below walks the segments plainly, with no index.
			if got, want := matches(g, names), slices.Equal(g.Below(names), []string{""}); got != want {
				t.Fatalf("the index says %v, a plain walk %v", got, want)
			}
		}
		if text, ok := Unescape(Escape(path)); !ok || text != path {
			t.Fatalf("Unescape(Escape(%q)) = %q, %v", path, text, ok)
		}
	})
}
