package visible

import (
	"bytes"
	"flag"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/masking"
)

// render flushes after each piece.
func render(pieces ...string) string {
	var out strings.Builder
	w := &Writer{MaxGap: 80, Out: &out}
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		w.Flush()
	}
	return out.String()
}

func TestOutputBecomesText(t *testing.T) {
	for want, pieces := range map[string][]string{
		"a\nb\n":            {"a\r\nb\r", "\n"},
		"red plain":         {"\x1b[1;3", "1mred\x1b[0m\x1b(B plain\a"},
		"$ ":                {"\x1b]0;title\a\x1b]8;;url\x1b\\\x1b[?2004h$ \x1b[6n"},
		"done\n":            {"10% of many\r50%\r\x1b[Kdone\r\n"},
		"10%\n50%\n":        {"10%", "\r50%", "\r\n"},
		"> ab\n":            {"> a", "\x1b[1G\x1b[0J> ab\r\n"},
		"né\n":              {"nxé\b \b\b\xc3", "\xa9\n"},
		"top\nleft   right": {"\x1b[2J\x1b[1;1Htop\x1b[2;1Hleft\x1b[3Cright"},
		"\nafter":           {"\x1b]never ended\nafter"},
	} {
		if got := render(pieces...); got != want {
			t.Errorf("%q gave %q, want %q", pieces, got, want)
		}
	}
}

func TestAnUnechoedAnswerStillEndsItsLine(t *testing.T) {
	for reply, want := range map[string]string{"abc\r\nok": "Pin: abc\nok", "\r\nok": "Pin: \nok", "ok": "Pin: \nok"} {
		var out strings.Builder
		w := &Writer{MaxGap: 80, Out: &out}
		_, _ = io.WriteString(w, "Pin: ")
		w.Flush()
		w.Typed("abc\r")
		_, _ = io.WriteString(w, reply)
		if w.Flush(); out.String() != want {
			t.Errorf("%q gave %q, want %q", reply, &out, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a\x1b[31mb\r\x1b[Kc\b\x1b]0;t\a\n"), 3)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		cut = min(max(cut, 0), len(data))
		var whole, split bytes.Buffer
		_, _ = (&Writer{MaxGap: 80, Out: &whole}).Write(data)
		w := &Writer{MaxGap: 80, Out: &split}
		_, _ = w.Write(data[:cut])
		_, _ = w.Write(data[cut:])
		if whole.String() != split.String() || bytes.ContainsAny(whole.Bytes(), "\x1b\r\b\x00") {
			t.Fatalf("whole %q, split %q", &whole, &split)
		}
	})
}

func TestLine(t *testing.T) {
	for line, want := range map[string]string{
		"a\tcaf\xe9 é":                             "a\tcaf\xe9 é",
		"\x1b[31mERROR\x1b[0m db timeout":          "ERROR db timeout",
		"10% of many\r50%\r\x1b[Kdone\r":           "done",
		"\x1b[1A\x1b[2K\x1b[1Gpulled\x1b[2Bnext":   "pulled next",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\": "link",
		"\x00\x00ab\bc":                            "ac",
		"a\x1b[999999999Cb\x1b[999999999999D":      "",
		"a\x1b[200Cb":                              "a b",
	} {
		if got := Line([]byte(line), new(masking.Masker)); string(got) != want {
			t.Errorf("%q gave %q, want %q", line, got, want)
		}
	}
}

func TestLineJoinsNoPiecesIntoASecret(t *testing.T) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")
	known := strings.Repeat("Zq7w", 4)
	masker := new(masking.Masker)
	masker.Add(known)
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.SampledFrom([]string{known, "ghp_" + strings.Repeat("aB3d", 9), "password=" + strings.Repeat("xY9", 4)}).Draw(t, "secret")
		unseen := rapid.SampledFrom([]string{"\x1b[1m", "\x1b[?25l", "\x1b(B", "\x1b]0;t\a", "\x00", "\a", "#\b"}).Draw(t, "unseen")
		at := rapid.IntRange(0, len(secret)).Draw(t, "at")
		line := masker.Append(nil, []byte("use "+secret[:at]+unseen+secret[at:]+" now"))
		if got := Line(line, masker); bytes.Contains(got, []byte(secret)) {
			t.Fatalf("%q gave %q", line, got)
		}
	})
}

func FuzzLine(f *testing.F) {
	f.Add([]byte("a\x1b[31mb\r\x1b[Kc\b\x1b[9C\x1b[Ad\f"))
	f.Fuzz(func(t *testing.T, line []byte) {
		if got := Line(line, new(masking.Masker)); bytes.ContainsAny(got, "\x1b\r\n\b\x00") {
			t.Fatalf("%q gave %q", line, got)
		}
	})
}
