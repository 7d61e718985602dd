package summary

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite testdata/*.want")

func summarize(lines ...string) *Summary {
	s := New()
	log := s.Log("app")
	for _, text := range lines {
		buffer := []byte(text)
		log.Add(nil, buffer)
		clear(buffer) // the caller reuses it
	}
	log.Close()
	return s
}

func render(groups []Group) string {
	var out strings.Builder
	for _, g := range groups {
		fmt.Fprintf(&out, "%s x%d, search %q\n    %s\n", g.Level, g.Count, g.Search, g.Headline)
		if g.Example != g.Headline {
			fmt.Fprintf(&out, "    | %s\n", strings.ReplaceAll(g.Example, "\n", "\n    | "))
		}
	}
	return out.String()
}

// captured returns the lines of each log in testdata. They are the output of the
// programs that they are named after, with directories shortened.
func captured(t testing.TB) map[string][]string {
	paths, err := filepath.Glob("testdata/*.log")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no logs in testdata: %v", err)
	}
	logs := map[string][]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		logs[strings.TrimSuffix(filepath.Base(path), ".log")] = strings.Split(string(text), "\n")
	}
	return logs
}

func TestRealPrograms(t *testing.T) {
	for name, lines := range captured(t) {
		t.Run(name, func(t *testing.T) {
			got, path := render(summarize(lines...).Groups()), "testdata/"+name+".want"
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("the summary differs from %s (%v):\n%s", path, err, got)
			}
			crlf := strings.Split(strings.Join(lines, "\r\n"), "\n")
			if withCRLF := render(summarize(crlf...).Groups()); withCRLF != got {
				t.Errorf("with CRLF:\n%s", withCRLF)
			}
		})
	}
}

func TestAnInterleavedLineChangesNoError(t *testing.T) {
	for name, lines := range captured(t) {
		errorsOf := func(lines []string) string {
			return render(slices.DeleteFunc(summarize(lines...).Groups(), func(g Group) bool {
				return g.Level != Error || strings.Contains(g.Example, "/other")
			}))
		}
		want := errorsOf(lines)
		for _, other := range []string{"served /other", "INFO served /other", `"GET /other HTTP/1.1" 500 12`, `{"level":"error","msg":"/other"}`} {
			for i := range lines {
				if got := errorsOf(slices.Insert(slices.Clone(lines), i, other)); got != want {
					t.Errorf("%s with %q before line %d:\n%s", name, other, i+1, got)
				}
			}
		}
	}
}
