package patch

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"
)

var afterKey = regexp.MustCompile(`(?m)(pin=|^BEGIN\n)\w+`)

func mask(text string) string { return afterKey.ReplaceAllString(text, "$1***") }

func apply(old, hunks string) (string, error) {
	files, err := Parse("--- f\n+++ f\n"+hunks, 0)
	if err != nil {
		return "", err
	}
	return files[0].Apply(old, mask)
}

func TestNames(t *testing.T) {
	const change, add, remove = "@@ -1 +1 @@\n-a\n+b\n", "@@ -0,0 +1 @@\n+a\n", "@@ -1 +0,0 @@\n-a\n"
	for _, c := range []struct {
		patch string
		strip int
		want  string
	}{
		{"--- a/d/f\n+++ b/d/f\n" + change, 1, "d/f>d/f"},
		{"--- my file\t2020-01-01\n+++ my file\t2020-01-02\n" + change, 0, "my file>my file"},
		{"--- \"a\\nb\"\n+++ \"a\\nb\"\n" + change, 0, "a\nb>a\nb"},
		{"--- /dev/null\n+++ new\n" + add + "--- old\n+++ /dev/null\n" + remove, 0, ">new old>"},
		{"--- /etc/f\n+++ /etc/f\n" + change + "--- g\n+++ g\n" + change, 0, "/etc/f>/etc/f /g>/g"},
		{"diff --git a/d/f b/d/f\n--- a/d/f\n+++ b/d/f\n" + change + "-- \n2.39\n", 2, "f>f"},
		{"diff --git d/f d/f\nindex 1..2 100644\n--- d/f\n+++ d/f\n" + change, 0, "d/f>d/f"},
		{"diff --git a/f b/g\nrename from f\nrename to g\ndiff --git a/e b/e\nnew file mode 100755\n", 1, "f>g >e"},
		{"diff --git a/f b/f\n--- a/f\n+++ b/f\n" + change, 0, "pass strip=1"},
		{"diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n" + add, 1, "only regular files"},
		{"diff --git a/f b/f\nBinary files a/f and b/f differ\n", 1, "binary patch"},
		{"--- f\n+++ f\n" + change, 1, "leaves nothing"},
		{"--- f\n+++ f\n" + change + "+lost\n", 0, "outside any hunk"},
		{"--- f\n+++ f\n@@ -1,5 +1,5 @@\n-a\n+b\n", 0, "line counts"},
		{"hello", 0, "holds no change"},
		{strings.Repeat("--- f\n+++ f\n"+change, MaxFiles+1), 0, "limit of 200 files"},
	} {
		files, err := Parse(c.patch, c.strip)
		var names []string
		for _, f := range files {
			names = append(names, f.Old+">"+f.New)
		}
		if got := strings.Join(names, " "); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%.200q gave %q, %v; want %q", c.patch, got, err, c.want)
		}
	}
}

func TestApply(t *testing.T) {
	for _, c := range []struct{ name, old, hunks, want, problem string }{
		{"moved", "x\nx\na\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "x\nx\na\nc\n", ""},
		{"nearest", "a\nx\nx\na\n", "@@ -3 +3 @@\n-a\n+b\n", "a\nx\nx\nb\n", ""},
		{"no final break", "a", "@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b", "b\n", ""},
		{"masked context", "pin=1234\na\n", "@@ -1,2 +1,2 @@\n pin=***\n-a\n+b\n", "pin=1234\nb\n", ""},
		{"masked line replaced", "pin=1234\n", "@@ -1 +1 @@\n-pin=***\n+pin=9\n", "pin=9\n", ""},
		{"LF patch, CRLF file", "a\r\nb\r\n", "@@ -1,2 +1,3 @@\n+x\n a\n-b\n+c\n", "x\r\na\r\nc\r\n", ""},
		{"CRLF file with no final break", "a\r\nb", "@@ -2 +2,2 @@\n-b\n\\ No newline at end of file\n+b\n+c\n", "a\r\nb\r\nc\r\n", ""},
		{"CRLF to LF", "a\r\nb\r\n", "@@ -1 +1 @@\n-a\r\n+a\n", "a\nb\r\n", ""},
		{"LF to CRLF", "a\n", "@@ -1 +1 @@\n-a\n+a\r\n", "a\r\n", ""},
		{"second hunk", "a\nb\n", "@@ -1 +1 @@\n-a\n+A\n@@ -2 +2 @@\n-c\n+C\n", "", `hunk #2 (@@ -2,1 +2,1 @@) does not apply: its old line 1 differs from line 2 of the file, which reads "b\n"`},
		{"beyond the end", "a\n", "@@ -9,0 +10 @@\n+b\n", "", "beyond the file's 1"},
		{"joined lines", "a", "@@ -1,0 +2 @@\n+b\n", "", "no line break"},
		{"exposed", "BEGIN\n1234\n", "@@ -1 +1 @@\n-BEGIN\n+x\n", "", ErrExposes.Error()},
	} {
		got, err := apply(c.old, c.hunks)
		if got != c.want || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %q, %v; want %q, %q", c.name, got, err, c.want, c.problem)
		}
	}
}

func TestAPatchSavedOnWindows(t *testing.T) {
	files, err := Parse("\uFEFF--- f\r\n+++ f\r\n@@ -1 +1 @@\r\n-a\r\n+b\r\n", 0)
	if err != nil || files[0].Name() != "f" {
		t.Fatal(files, err)
	}
	for old, want := range map[string]string{"a\n": "b\n", "a\r\n": "b\r\n"} {
		if got, err := files[0].Apply(old, mask); got != want {
			t.Errorf("%q became %q, %v", old, got, err)
		}
	}
}

func TestARightGuessFailsLikeAWrongOne(t *testing.T) {
	const guess = "@@ -1 +1 @@\n-pin=1234\n+x\n"
	_, right := apply("pin=1234\n", guess)
	_, wrong := apply("pin=987654\n", guess)
	if right == nil || wrong == nil || right.Error() != wrong.Error() {
		t.Errorf("right: %v\nwrong: %v", right, wrong)
	}
}

func TestAPatchOfTheMaskedTextKeepsTheSecrets(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	plain := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "\n", "-- x\n", "++ x\n", "c\r\n"}), 0, 12)
	rapid.Check(t, func(t *rapid.T) {
		text := func(label string) string { return strings.Join(plain.Draw(t, label), "") }
		anchor := strings.Repeat("pin=1234\n", 30) // too long for a diff to rewrite
		old, want := text("old start")+anchor+text("old end"), text("start")+anchor+text("end")
		diff := udiff.Unified("f", "f", mask(old), mask(want))
		if diff == "" || strings.Contains(diff, "\n+pin=") {
			return
		}
		if got, err := apply(old, strings.TrimPrefix(diff, "--- f\n+++ f\n")); err != nil || got != want {
			t.Fatalf("%s\ngave %q, %v; want %q", diff, got, err, want)
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add("--- f\n+++ f\n@@ -1,2 +1,2 @@\n pin=***\n-a\n+b\n", 0)
	f.Add("diff --git a/f b/g\nrename from f\nrename to g\n", 1)
	f.Fuzz(func(t *testing.T, text string, strip int) {
		files, _ := Parse(text, strip)
		for _, file := range files {
			_, one := file.Apply("pin=1234\na\n", mask)
			_, other := file.Apply("pin=98\na\n", mask)
			if file.Name() == "" || fmt.Sprint(one) != fmt.Sprint(other) && !errors.Is(one, ErrExposes) {
				t.Fatalf("%q: the outcome depends on the secret: %v, or %v", file.Name(), one, other)
			}
		}
	})
}
