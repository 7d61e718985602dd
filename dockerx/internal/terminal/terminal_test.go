package terminal

import (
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
