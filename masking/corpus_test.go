package masking

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A filler makes up secrets for slots such as {hex:32}.
type filler struct {
	*rand.Rand
	made []string
}

func newFiller(seed uint64) *filler { return &filler{Rand: rand.New(rand.NewPCG(seed, 0))} }

var slot = regexp.MustCompile(`\{(~?)(hex|alnum|upper|digits|b64|url|pw|symbols|word|phrase|uuid|jwt)(?::(\d+))?\}`)

func (f *filler) fill(template string) string {
	return slot.ReplaceAllStringFunc(template, func(text string) string {
		parts := slot.FindStringSubmatch(text)
		n, _ := strconv.Atoi(parts[3])
		value := f.value(parts[2], n)
		if parts[1] == "" {
			f.made = append(f.made, value)
		}
		return value
	})
}

func (f *filler) value(kind string, n int) string {
	word := func() string {
		all := strings.Fields("marmalade tortoise swordfish blizzard quixotic saxophone lavender pumpkin")
		return all[f.IntN(len(all))]
	}
	switch kind {
	case "word":
		return word()
	case "phrase":
		return word() + " " + word() + " " + word()
	case "pw":
		return f.from(uppers, 1) + word()[1:] + f.from(digits, 2) + f.from("!x_", 1)
	case "symbols":
		return f.from(alnums, 2) + f.from(alnums+"!#$%^*-_+~@", 12) + f.from(alnums, 2)
	case "uuid":
		return f.fill("{~hex:8}-{~hex:4}-{~hex:4}-{~hex:4}-{~hex:12}")
	case "jwt":
		encode := func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }
		return encode(`{"alg":"HS256"}`) + "." + encode(`{"sub":"`+word()+`"}`) + "." + f.value("url", 43)
	}
	return f.from(map[string]string{
		"hex": digits + "abcdef", "alnum": alnums, "upper": uppers + digits, "digits": digits,
		"b64": alnums + "+/", "url": alnums + "-_",
	}[kind], n)
}

func (f *filler) from(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[f.IntN(len(alphabet))]
	}
	return string(text)
}

type corpusLine struct {
	template, text string
	secrets        []string
}

// fillings is how often each line of a corpus is filled in. Every second time it
// gets Docker's timestamp.
const fillings = 10

func corpus(t testing.TB, name string) []corpusLine {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	var lines []corpusLine
	f := newFiller(1)
	for round := range fillings {
		for template := range strings.Lines(string(data)) {
			if template = strings.TrimRight(template, "\r\n"); template == "" || strings.HasPrefix(template, "## ") {
				continue
			}
			f.made = nil
			text := strings.Repeat(stamp, round%2) + strings.ReplaceAll(f.fill(template), "␛", "\x1b")
			lines = append(lines, corpusLine{template, text, f.made})
		}
	}
	return lines
}

// leaks reports whether any five bytes in a row of a secret are still there.
func (l corpusLine) leaks(masked string) bool {
	const run = 5
	for _, secret := range l.secrets {
		for i := 0; i+run <= len(secret); i++ {
			if part := secret[i : i+run]; strings.Contains(masked, part) && !strings.Contains(l.template+stamp, part) {
				return true
			}
		}
	}
	return false
}

func TestCorpus(t *testing.T) {
	m := new(Masker)
	for name, wrong := range map[string]func(corpusLine, string) bool{
		"secret.txt":   func(l corpusLine, masked string) bool { return len(l.secrets) == 0 || l.leaks(masked) },
		"innocent.txt": func(l corpusLine, masked string) bool { return masked != l.text },
	} {
		lines := corpus(t, name)
		size, misses, shown := len(lines)/fillings, 0, map[string]bool{}
		for i, line := range lines {
			if masked := m.String(line.text); wrong(line, masked) {
				if misses++; !shown[line.template] {
					t.Logf("%s: wrong: %s", name, masked)
				}
				shown[line.template] = true
			}
			if i < size {
				checkProperties(t, m, line.text, []int{1 + i%3})
				checkAgainstReference(t, m, line.text)
			}
		}
		t.Logf("%s: %d lines, %d fillings each: %d wrong (%.2f%%), in %d lines",
			name, size, fillings, misses, 100*float64(misses)/float64(len(lines)), len(shown))
		if size < 300 || misses*100 > len(lines) {
			t.Errorf("%s: want at least 300 lines, and at most 1%% wrong", name)
		}
	}
}
