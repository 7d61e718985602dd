package textfile_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/internal/text/textfile"
	"github.com/hostmcp/hostmcp/masking"
)

// labels has one label for each WHATWG encoding.
func labels() []string {
	return strings.Fields(`utf-8 ibm866 iso-8859-2 iso-8859-3 iso-8859-4 iso-8859-5 iso-8859-6 iso-8859-7 iso-8859-8 iso-8859-8-i
		iso-8859-10 iso-8859-13 iso-8859-14 iso-8859-15 iso-8859-16 koi8-r koi8-u macintosh windows-874 windows-1250 windows-1251
		latin1 windows-1253 windows-1254 windows-1255 windows-1256 windows-1257 windows-1258 x-mac-cyrillic gbk gb18030 big5
		euc-jp iso-2022-jp shift_jis euc-kr utf-16be utf-16le x-user-defined`)
}

func lookUp(t testing.TB, label string) textfile.Encoding {
	t.Helper()
	e, err := textfile.Lookup(label)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestLookupRefusesWhatItCannotDecode(t *testing.T) {
	for _, label := range []string{"klingon", "utf-32", "replacement", "iso-2022-kr"} {
		if _, err := textfile.Lookup(label); err == nil || !strings.Contains(err.Error(), "latin1") {
			t.Errorf("%s: %v", label, err)
		}
	}
	if !lookUp(t, " UTF8 ").IsPlain() {
		t.Error("UTF8 is not the default encoding")
	}
}

func TestAFileReadsAsItsTextAndIsWrittenBackTheSame(t *testing.T) {
	for _, c := range []struct{ label, content, text string }{
		{"", "é\r\n", "é\r\n"},
		{"latin1", "city=M\xfcnchen \x80", "city=München €"},
		{"windows-1251", "\xcf\xf0\xe8\xe2\xe5\xf2", "Привет"},
		{"shift_jis", "\x95\x5c\x8e\xa6", "表示"},
		{"utf-16le", "a\x00\n\x00", "a\n"},
		{"", "\xff\xfea\x00\xfd\xff", "a\uFFFD"},
		{"latin1", "\xfe\xff\x00a\xd8\x3d\xde\x42", "a🙂"},
		{"utf-16le", "\uFEFFé", "é"},
		{"", "\xff\xfe", ""},
	} {
		file, _ := lookUp(t, c.label).Open(strings.NewReader(c.content))
		var text strings.Builder
		w := file.Encoding.NewWriter(&text, new(masking.Masker))
		if err := w.Copy(file.Content); err != nil || file.Binary || text.String() != c.text || w.Note(c.text) != "" {
			t.Errorf("%q read as %q, binary %v, note %q, %v", c.content, &text, file.Binary, w.Note(c.text), err)
		}
		if content, err := file.Encoding.Encode(c.text); content != c.content {
			t.Errorf("%q was written as %q, %v", c.content, content, err)
		}
	}
}

func TestEveryByteSurvivesOrIsReported(t *testing.T) {
	masker := new(masking.Masker)
	for _, label := range labels() {
		e := lookUp(t, label)
		for b := range 256 {
			content := "ab" + string([]byte{byte(b)}) + "\n"
			var text strings.Builder
			w := e.NewWriter(&text, masker)
			if err := w.Copy(strings.NewReader(content)); err != nil {
				t.Fatal(err)
			}
			shown := textfile.Repair(text.String())
			refused := errors.Is(e.CheckReplacement(strings.NewReader(content), shown, masker), textfile.ErrLossy)
			stored, err := e.Encode(shown)
			// GB18030 has two spellings of the euro sign.
			if said := w.Note(text.String()) != ""; said != refused || !said && err == nil && stored != content && shown != "ab€\n" {
				t.Errorf("%s: %q read as %q and was stored as %q; said %v, refused %v", label, content, shown, stored, said, refused)
			}
		}
	}
}

func TestEncodeChangesNoCharacter(t *testing.T) {
	for text, want := range map[string]string{"a\n日": "line 2 of the content holds U+65E5", "\uFFFD": "U+FFFD", "ÿþab": "would read as other text"} {
		if _, err := lookUp(t, "latin1").Encode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestRunsOfNULsAreNotBinary(t *testing.T) {
	run := func(n int) string { return strings.Repeat("\x00", n) }
	for i, c := range []struct {
		content string
		binary  bool
	}{
		{"a\n" + run(4) + "b\n", false},
		{"a\n" + run(100_000) + "b\n", false},
		{run(textfile.SampleBytes+1) + "b\n", false},
		{strings.Repeat("a", textfile.SampleBytes-1) + run(9), false},
		{run(100_000), true},
		{run(32<<10) + "\x01CD001\x01\x00LINUX", true},
		{"a\x00b\x00", true},
		{"\xff\xfe\x00\x00a\x00\x00\x00", true}, // UTF-32
		{"\x01\x02\x03" + run(100), true},
	} {
		all, binary, err := textfile.Sniff(strings.NewReader(c.content))
		var copied strings.Builder
		if err == nil {
			_, err = io.Copy(&copied, all)
		}
		if err != nil || binary != c.binary || copied.String() != c.content {
			t.Errorf("%d: binary %v, %d of %d bytes, %v", i, binary, copied.Len(), len(c.content), err)
		}
	}
}

func TestAnEmptyDiskImageIsNotReadToItsEnd(t *testing.T) {
	const size = 1 << 30
	image := &io.LimitedReader{R: endlessNULs{}, N: size}
	if file, err := (textfile.Encoding{}).Open(image); err != nil || !file.Binary || size-image.N > 129<<20 {
		t.Errorf("binary %v after %d bytes, %v", file.Binary, size-image.N, err)
	}
}

type endlessNULs struct{}

func (endlessNULs) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// If two files differ only in a value that a plain read masks, no encoding may tell them apart.
func TestNoEncodingRevealsWhatAPlainReadMasks(t *testing.T) {
	masker, random := new(masking.Masker), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\xff\xfe", "\xfe\xff", "\uFEFF", "\x81", "\x81\x30", "\xe3", "\x1b$B", "\x0e", "\x00\xd8", "a ", "\n", "é"}
	junk := func() (text string) {
		for range random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	compared := 0
	for range 200 {
		before, between, after := junk(), junk(), junk()
		one, other := before+"password="+between+testenv.Secret()+after, before+"password="+between+testenv.Secret()+"x"+after
		if masker.String(one) != masker.String(other) {
			continue
		}
		compared++
		for _, label := range labels() {
			if a, b := lookUp(t, label).Mask(one, masker), lookUp(t, label).Mask(other, masker); a != b {
				t.Fatalf("%s: %q reads as %q, and %q as %q", label, one, a, other, b)
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d pairs were compared", compared)
	}
}

func TestMaskingSeesTheDecodedText(t *testing.T) {
	masker, secret := new(masking.Masker), testenv.Secret()
	masker.Add("表示" + secret[:4] + "表示")
	// In Shift JIS, the second bytes of these characters are \ | { } [ ] ` and @.
	for _, letter := range "表ポボマゼゾチァ" {
		for _, form := range []string{
			"password = %s\n", "password=%s\n", `{"password": "%s", "a": 1}`, "at login password=%s user=x", "mysql://app:%s@db/x",
			`{"password": "a表", "token": "%s"}`, "Server=db;Password=%s;Pooling=1", "https://h/?token=%s&a=1", "{pwd: %s, a: 1}", "mysql -p%s db",
		} {
			text := fmt.Sprintf(form, secret+string(letter)+secret) + "\nsaw 表示" + secret[:4] + "表示"
			for _, label := range []string{"shift_jis", "euc-jp", "iso-2022-jp", "gb18030", "utf-16le", "utf-16be"} {
				e := lookUp(t, label)
				content, err := e.Encode(text)
				if got := e.Mask(content, masker); err != nil || strings.Contains(got, secret[:4]) {
					t.Errorf("%s: %q reads as %q, %v", label, text, got, err)
				}
			}
		}
	}
}

func TestABOMChangesNothingThatIsMasked(t *testing.T) {
	masker := new(masking.Masker)
	text := "password: two " + testenv.Secret() + "\n" // only at a line's start does the value run to its end
	for _, content := range []string{text, textfile.BOM + text, testenv.UTF16(text)} {
		if got := (textfile.Encoding{}).Mask(content, masker); got != "password: [MASKED]\n" {
			t.Errorf("%q reads as %q", content, got)
		}
	}
}

func FuzzWriterIgnoresHowItsInputIsSplit(f *testing.F) {
	f.Add("\xff\xfep\x00w\x00d\x00=\x00x\x00\n\x00\x3d\xd8", uint8(0), uint8(0))
	f.Add("\xef\xbb", uint8(21), uint8(0))
	f.Add("\uFEFFa\xfc\n\x95\x5c", uint8(34), uint8(1))
	f.Fuzz(func(t *testing.T, content string, label, size uint8) {
		masker, e := new(masking.Masker), lookUp(t, labels()[int(label)%len(labels())])
		var text strings.Builder
		w := e.NewWriter(&text, masker)
		for chunk := range slices.Chunk([]byte(content), int(size)+1) {
			if _, err := w.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if err := errors.Join(w.Close(), w.Close()); err != nil || text.String() != e.Mask(content, masker) {
			t.Errorf("%s: got %q, %v; want %q", e, &text, err, e.Mask(content, masker))
		}
	})
}
