package logs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime/docker"
	"github.com/hostmcp/hostmcp/masking"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")
	m.Run()
}

const cutNotice = " [line cut at 16 MiB]"

// served returns the log that the Docker adapter decodes from what open returns.
func served(masker *masking.Masker, format docker.LogFormat, open func(runtime.LogQuery) (io.ReadCloser, error)) Source {
	return Source{Masker: masker, Seekable: !format.Podman, Open: func(_ context.Context, q runtime.LogQuery) (runtime.Log, error) {
		body, err := open(q)
		return format.Decode(body, q), err
	}}
}

// stored serves lines as Docker does, each split into entries of 16 KiB that
// share one timestamp. Lines that start with "!" go to stderr.
func stored(t testing.TB, lines []string, terminal bool) Source {
	var entries [][]byte
	for i, line := range lines {
		stamp := time.Unix(1e9, int64(i)).UTC().Format("2006-01-02T15:04:05.000000000Z ")
		for piece := range slices.Chunk([]byte(line+"\n"), 16<<10) {
			var entry []byte
			if !terminal {
				entry = binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0}, uint32(len(stamp)+len(piece)))
				if strings.HasPrefix(line, "!") {
					entry[0] = 2
				}
			}
			entries = append(entries, slices.Concat(entry, []byte(stamp), piece))
		}
	}
	return served(newMasker(t), docker.LogFormat{Terminal: terminal}, func(q runtime.LogQuery) (io.ReadCloser, error) {
		from := 0
		if q.Tail >= 0 {
			from = max(0, len(entries)-q.Tail)
		}
		return io.NopCloser(bytes.NewReader(slices.Concat(entries[from:]...))), nil
	})
}

func newMasker(t testing.TB) *masking.Masker {
	masker, err := masking.New(masking.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return masker
}

func readAll(s Source, tail int) (lines []string, older bool, err error) {
	older, err = s.Read(context.Background(), Window{Tail: tail}, func(line Line) error {
		lines = append(lines, string(line.Bytes[line.TextStart:]))
		return nil
	})
	return lines, older, err
}

func TestATailIsTheEndOfTheWholeLog(t *testing.T) {
	body := strings.Repeat("aB3/", 16)
	passage := rapid.SampledFrom([][]string{
		{"plain"}, {""}, {"!warning"}, {strings.Repeat("x ", 8187) + "password=hunter2x " + strings.Repeat("y ", 9000)},
		{"-----BEGIN " + "PRIVATE KEY-----", body, body, body, "Zm9v", "-----END " + "PRIVATE KEY-----"},
	})
	rapid.Check(t, func(r *rapid.T) {
		lines := slices.Concat(rapid.SliceOfN(passage, 0, 8).Draw(r, "log")...)
		source, tail := stored(t, lines, rapid.Bool().Draw(r, "terminal")), rapid.IntRange(0, len(lines)+2).Draw(r, "tail")
		want := strings.Split(source.Masker.String(strings.Join(lines, "\n")), "\n")[max(0, len(lines)-tail):len(lines)]
		got, older, err := readAll(source, tail)
		if err != nil || !slices.Equal(got, want) || older != (tail < len(lines)) {
			r.Fatalf("got %.40q, older %t, %v; want %.40q", got, older, err, want)
		}
	})
}

func TestNoLineIsPassedOnBeforeItIsConfirmed(t *testing.T) {
	withheld := errors.New("withheld")
	for _, source := range []Source{stored(t, []string{"a", "b"}, false), storedByPodman(t, false, "a\nb\n")} {
		source.Confirm = func() error { return withheld }
		for _, tail := range []int{All, 1} {
			if got, _, err := readAll(source, tail); got != nil || !errors.Is(err, withheld) {
				t.Errorf("tail %d gave %q, %v", tail, got, err)
			}
		}
	}
}

func TestTheOtherStreamDoesNotBreakAKeyUp(t *testing.T) {
	body := strings.Repeat("aB3/", 16)
	got, _, err := readAll(stored(t, []string{"-----BEGIN " + "PRIVATE KEY-----", body, "!in between, and so on", body}, false), 2)
	if err != nil || !slices.Equal(got, []string{"!in between, and so on", "[MASKED]"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnEntryWithNoNewline(t *testing.T) {
	for podman, want := range map[bool][]string{false: {"abc", "def"}, true: {"abcdef"}} {
		var log []byte
		for i, text := range []string{"abc", "def\n"} {
			entry := fmt.Sprintf("2026-01-02T15:04:0%d.000000000Z %s", i, text)
			log = append(append(log, 1, 0, 0, 0, 0, 0, 0, byte(len(entry))), entry...)
		}
		got, _, err := readAll(served(newMasker(t), docker.LogFormat{Podman: podman}, func(runtime.LogQuery) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(log)), nil
		}), All)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTailsTooLongToHold(t *testing.T) {
	lines := make([]string, 40_000)
	for i := range lines {
		lines[i] = fmt.Sprint("line ", i)
	}
	source := stored(t, lines, false)
	for _, tail := range []int{35_000, 50_000} {
		got, older, err := readAll(source, tail)
		if err != nil || !slices.Equal(got, lines[max(0, len(lines)-tail):]) || older != (tail < len(lines)) {
			t.Errorf("tail %d gave %d lines, older %t, %v", tail, len(got), older, err)
		}
	}
}

func TestAHugeLineComesWholeOrIsCutAtASpace(t *testing.T) {
	huge := strings.Repeat("........ ", 5<<20/9)
	if got, _, err := readAll(stored(t, []string{"first", huge}, false), 1); err != nil || !slices.Equal(got, []string{huge}) {
		t.Errorf("got %.40q, %v", got, err)
	}
	got, _, err := readAll(stored(t, []string{strings.Repeat(huge, 4), "next"}, false), All)
	if err != nil || len(got) != 2 || !strings.HasSuffix(got[0], " ........"+cutNotice) || got[1] != "next" {
		t.Errorf("got %.40q, %v", got, err)
	}
}

func TestNewestKeepsWhatFits(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		n := Newest{MaxBytes: rapid.IntRange(50, 300).Draw(r, "bytes"), MaxLines: rapid.IntRange(All, 8).Draw(r, "lines")}
		var lines []string
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 24)).Draw(r, "sizes") {
			lines = append(lines, strings.Repeat("é", size)+"\n")
			_ = n.Add(Line{Bytes: []byte(strings.Repeat("é", size))})
		}
		if n.MaxLines != All {
			lines = lines[max(0, len(lines)-n.MaxLines):]
		}
		want := strings.Join(lines, "")
		if got := n.Text(); !strings.HasSuffix(want, got) || len(got) > n.MaxBytes || n.Overflowed() != (len(want) > n.MaxBytes) {
			r.Fatalf("kept %q of %q, overflowed %t", got, want, n.Overflowed())
		}
	})
}

func TestSearchShowsTheMatchInALongLine(t *testing.T) {
	s, err := NewSearch("needle", false, 1, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	filler := strings.Repeat("日", 5000)
	_, _ = s.Add(Line{Bytes: []byte(filler)}), s.Add(Line{[]byte("stamp " + filler + "NEEDLE" + filler), 6})
	m := s.Matches()[0]
	if all := m.Line + m.Context[0]; !strings.HasPrefix(m.Line, "stamp [...") || !strings.Contains(m.Line, "NEEDLE") || len(all) > 3*maxShownBytes || !utf8.ValidString(all) {
		t.Errorf("got %+v", m)
	}
}

func TestParseWindow(t *testing.T) {
	now := time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	for since, want := range map[string]string{
		"42m": "2026-03-04T11:18:00Z", "2d": "2026-03-02T12:00:00Z", "2026-01-02": "2026-01-02T00:00:00Z",
		"2026-01-02T03:04:05.5+01:00": "2026-01-02T02:04:05.5Z", "2026-01-02 03:04:05": "2026-01-02T03:04:05Z",
		"1000000000.25": "2001-09-09T01:46:40.25Z",
	} {
		if w, err := ParseWindow("", since, "", now); err != nil || w.Since.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("since %s gave %v, %v", since, w.Since, err)
		}
	}
	for _, bad := range [][3]string{{"-2", "", ""}, {"1.5", "", ""}, {"", "-5m", ""}, {"", "", "soon"}, {"", "1m", "1h"}} {
		if w, err := ParseWindow(bad[0], bad[1], bad[2], now); err == nil {
			t.Errorf("%q gave %+v", bad, w)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("2026-01-02T15:04:05.000000000Z a\r\nb"), true, "1", "5m")
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x192026-01-02T15:04:05Z a\nb\n"), false, "all", "")
	masker := newMasker(f)
	f.Fuzz(func(t *testing.T, data []byte, terminal bool, tail, since string) {
		w, err := ParseWindow(tail, since, "", time.Unix(1e9, 0))
		if err != nil {
			return
		}
		source := served(masker, docker.LogFormat{Terminal: terminal}, func(runtime.LogQuery) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(data)), nil
		})
		lines := 0
		_, err = source.Read(t.Context(), w, func(line Line) error {
			if lines++; bytes.Contains(line.Bytes, []byte("\n")) || w.Tail != All && lines > w.Tail {
				t.Errorf("line %d is %q", lines, line.Bytes)
			}
			return nil
		})
		if err != nil && !strings.HasPrefix(err.Error(), "the log broke off") {
			t.Error(err)
		}
	})
}

// storedByPodman serves a log that was split anywhere, each piece stamped with a
// whole second. Any Until falls after the first piece.
func storedByPodman(t testing.TB, terminal bool, pieces ...string) Source {
	format := docker.LogFormat{Podman: true, Terminal: terminal}
	return served(newMasker(t), format, func(q runtime.LogQuery) (io.ReadCloser, error) {
		if q.Tail != All {
			return nil, errors.New("asked for Podman's own tail")
		}
		var out []byte
		for second, piece := range pieces {
			for entry := range strings.Lines(piece) {
				if format.Stamped() {
					entry = fmt.Sprintf("2026-01-02T15:04:0%dZ %s", second, entry)
				}
				if !terminal {
					out = append(out, 1, 0, 0, 0, 0, 0, 0, byte(len(entry)))
				}
				out = append(out, entry...)
			}
			if !q.Until.IsZero() {
				break
			}
		}
		return io.NopCloser(bytes.NewReader(out)), nil
	})
}

func TestPodmansPiecesNeverPartASecret(t *testing.T) {
	const log = "one\npassword=hunter2x\nthree\n"
	want := []string{"one", "password=[MASKED]", "three"}
	rapid.Check(t, func(r *rapid.T) {
		terminal, cut := rapid.Bool().Draw(r, "terminal"), rapid.IntRange(1, len(log)-1).Draw(r, "cut")
		source := storedByPodman(t, terminal, log[:cut], log[cut:])
		tail := rapid.IntRange(0, 3).Draw(r, "tail")
		if got, older, err := readAll(source, tail); err != nil || older != (tail < 3) || !slices.Equal(got, want[3-tail:]) {
			r.Fatalf("got %q, %t, %v", got, older, err)
		}
		_, err := source.Read(context.Background(), Window{Tail: All, Until: time.Unix(1, 0)}, func(line Line) error {
			if text := string(line.Bytes[line.TextStart:]); !slices.Contains(want, text) {
				return fmt.Errorf("until left the part %q", text)
			}
			return nil
		})
		if err != nil {
			r.Fatal(err)
		}
	})
}
