package terminal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/masking"
)

// render flushes after each piece.
func render(pieces ...string) string {
	var out strings.Builder
	w := &textWriter{out: &out}
	for _, piece := range pieces {
		_, _ = io.WriteString(w, piece)
		w.flush()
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
		w := &textWriter{out: &out}
		_, _ = io.WriteString(w, "Pin: ")
		w.flush()
		w.typed("abc\r")
		_, _ = io.WriteString(w, reply)
		if w.flush(); out.String() != want {
			t.Errorf("%q gave %q, want %q", reply, &out, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("a\x1b[31mb\r\x1b[Kc\b\x1b]0;t\a\n"), 3)
	f.Fuzz(func(t *testing.T, data []byte, cut int) {
		cut = min(max(cut, 0), len(data))
		var whole, split bytes.Buffer
		_, _ = (&textWriter{out: &whole}).Write(data)
		w := &textWriter{out: &split}
		_, _ = w.Write(data[:cut])
		_, _ = w.Write(data[cut:])
		if whole.String() != split.String() || bytes.ContainsAny(whole.Bytes(), "\x1b\r\b\x00") {
			t.Fatalf("whole %q, split %q", &whole, &split)
		}
	})
}

// echo opens a session whose program prints what is typed.
func echo(t *testing.T, table *Table, owner string) (*Session, error) {
	s, err := table.Open(t.Context(), Info{Owner: owner}, new(masking.Masker), func(ctx context.Context) (Program, error) {
		r, w := io.Pipe()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		return Program{Input: w, Wait: func(out io.Writer) (int, error) {
			_, err := io.Copy(out, r)
			return -1, err
		}}, nil
	})
	if err == nil {
		t.Cleanup(func() { table.Remove(s) })
	}
	return s, err
}

func TestASecretIsMaskedAcrossReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := echo(t, new(Table), "a")
		secret, all := testenv.Secret(), ""
		for _, piece := range []string{"pass", "word\x1b[1m=" + secret[:9], secret[9:] + "\r\n"} {
			out, _ := s.Exchange(t.Context(), piece, time.Second)
			all += out.Text
		}
		if all != "password=[MASKED]\n" {
			t.Errorf("got %q", all)
		}
	})
}

func TestTheNewestOutputIsKept(t *testing.T) {
	var n newest
	_, _ = io.WriteString(&n, "old"+strings.Repeat("é", MaxOutputBytes/2)+"!")
	if text, lost := n.take(); lost != 5 || !strings.HasPrefix(text, "é") || !strings.HasSuffix(text, "!") {
		t.Errorf("lost %d, kept %d", lost, len(text))
	}
}

func TestAnExchangeEndsAtSilenceOrAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := echo(t, new(Table), "a")
		for lines, want := range map[int]time.Duration{3: 1400 * time.Millisecond, 60: MaxWait} {
			go func() {
				for range lines {
					time.Sleep(300 * time.Millisecond)
					_, _ = io.WriteString(s.input, "x\n")
				}
			}()
			start := time.Now()
			if _, err := s.Exchange(t.Context(), "", 500*time.Millisecond); err != nil || time.Since(start) != want {
				t.Errorf("%d lines took %v, %v; want %v", lines, time.Since(start), err, want)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestSessionsAreLimitedOwnedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		kept, _ := echo(t, &table, "a")
		var idle *Session
		for range MaxSessions - 1 {
			idle, _ = echo(t, &table, "b")
		}
		if _, err := echo(t, &table, "a"); !errors.Is(err, ErrFull) {
			t.Errorf("a ninth session: %v", err)
		}
		if _, err := table.Find("b", kept.ID); !errors.Is(err, ErrUnknown) || len(table.List("a")) != 1 {
			t.Errorf("another's session: %v", err)
		}
		time.Sleep(DefaultIdleTime - time.Second)
		table.Touch(kept)
		time.Sleep(2 * time.Second)
		if len(table.List("b")) != 0 || !idle.ended() || kept.ended() {
			t.Error("the wrong sessions expired")
		}
		if err := table.Close(t.Context(), kept); err != nil || !kept.ended() {
			t.Errorf("Close: %v", err)
		}
	})
}
