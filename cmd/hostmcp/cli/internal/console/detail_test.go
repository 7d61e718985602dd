package console

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/text/fit"
)

func TestAQuestionShowsAllThatTheTerminalDoes(t *testing.T) {
	asked := filled[control.Asked]()
	page, err := fit.Marshal(viewQuestion(asked.Project, asked.Question))
	if err != nil {
		t.Fatal(err)
	}
	shown := regexp.MustCompile(`<img src=x>\w+|dangerous mode|type anything`).FindAllString(control.Describe(asked), -1)
	if len(shown) < 19 {
		t.Fatalf("found only %q in the terminal's text", shown)
	}
	for _, text := range shown {
		if !strings.Contains(string(page), text) {
			t.Errorf("the page lacks %q", text)
		}
	}
}

func kinds(lines []textLine) string {
	var all []string
	for _, l := range lines {
		all = append(all, string(l.Kind))
	}
	return strings.Join(all, " ")
}

func TestKindsOfLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "",
		"- a list\n+ more\n":  "plain plain",
		"--- a\n+++ b\nnone":  "plain plain plain",
		"@@ -1,2 +1 @@\n-a\n": "plain plain",
		"On the host\n--- a\n+++ a\n@@ -1,2 +1,2 @@\n k\n--- a\n+++ a\n-not in it\n": "plain file file hunk kept removed added plain",
		"@@ -0,0 +1 @@\n+a\n\\ No newline at end of file\nnew file":                  "hunk added kept plain",
		strings.Repeat("\n", maxMarkedLines+1):                                       "plain",
	} {
		if got := kinds(previewLines(text)); got != want {
			t.Errorf("%.80q: %.80s, want %s", text, got, want)
		}
	}
	review := "Changed config\n  | @@ -1 +1 @@\n  | -a\n  | +b\n  | Warning: from the file\nWarning: ours\n"
	if got, want := kinds(reviewLines(review)), "remark hunk removed added plain warning"; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestNumbersAreThoseOfTheFiles(t *testing.T) {
	file := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "\n", "-- a\n", "++ b\n", "@@ -1 +1 @@\n", "\\ x\n"}), 0, 30)
	rapid.Check(t, func(t *rapid.T) {
		before, after := file.Draw(t, "before"), file.Draw(t, "after")
		diff := udiff.Unified("f", "f", strings.Join(before, ""), strings.Join(after, ""))
		lines := previewLines(diff)
		if slices.ContainsFunc(lines, func(l textLine) bool { return l.Kind == plainLine }) {
			t.Fatalf("not all marked: %s\n%s", kinds(lines), diff)
		}
		for _, l := range lines {
			text := string(l.Text[1:]) + "\n"
			if l.Old > 0 && before[l.Old-1] != text || l.New > 0 && after[l.New-1] != text {
				t.Fatalf("%+v is wrong in\n%s", l, diff)
			}
		}
	})
}

// FuzzMarkingLosesNothing checks that no text, however much it looks like a diff, can hide a part of itself.
func FuzzMarkingLosesNothing(f *testing.F) {
	f.Add("--- a\n+++ b\n@@ -1,2 +1 @@ rest\n-a\n b\n\\ x\nend")
	f.Add("New\n  | @@ -0,0 +0,0 @@\n  | \n\n  |")
	f.Add("@@ -999999999,999999999 +1 @@\n+\r\n\xff")
	f.Fuzz(func(t *testing.T, text string) {
		joined := func(lines []textLine) string {
			var all strings.Builder
			for _, l := range lines {
				all.WriteString(string(l.Text) + "\n")
			}
			return strings.TrimRight(all.String(), "\n")
		}
		if got := joined(previewLines(text)); got != strings.TrimRight(text, "\n") {
			t.Errorf("a preview became %q", got)
		}
		unquoted := strings.ReplaceAll("\n"+text, "\n"+quotePrefix, "\n")[1:]
		if got := joined(reviewLines(text)); got != strings.TrimRight(unquoted, "\n") && got != strings.TrimRight(text, "\n") {
			t.Errorf("a review became %q", got)
		}
	})
}
