//go:build unix

package hostexec_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const logs = `
host_access: {logs: {enabled: true, allow: [ROOT/logs]}}
security: {rules: [{effect: deny, action: host.log, path: "**/denied.log"}]}
`

type logReply struct {
	Returned  int `json:"lines_returned"`
	Requested int `json:"lines_requested"`
	Content   []string
	Note      string
}

func (h *host) tail(content string, in args) logReply {
	h.t.Helper()
	if content != "" {
		h.files(map[string]string{"../logs/app.log": content})
	}
	in["path"] = h.root + "/logs/app.log"
	return decode[logReply](h, "log_tail", in)
}

func TestLogTailFields(t *testing.T) {
	h := newHost(t, setup{yaml: logs})
	h.files(map[string]string{"../logs/a": "one\r\n\ntwo \xff\nthree", "../logs/empty": "", "current": "->../logs/a"})
	for path, want := range map[string]string{
		"/logs/a":     `"lines_returned":4,"lines_requested":50,"grep":null,"content":["one","","two �","three"]}`,
		"/ws/current": `"lines_returned":4,"lines_requested":50,"grep":null,"content":["one","","two �","three"]}`,
		"/logs/empty": `"lines_returned":0,"lines_requested":50,"grep":null,"content":[]}`,
	} {
		got, _ := json.Marshal(decode[json.RawMessage](h, "log_tail", args{"path": h.root + path}))
		if want = `{"path":"` + h.root + path + `",` + want; string(got) != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
	if got := h.tail(strings.Repeat("x\n", 600), args{"lines": 9999}); got.Returned != 500 || got.Requested != 500 {
		t.Errorf("clamping: %d of %d", got.Returned, got.Requested)
	}
	got := h.tail(strings.Repeat(strings.Repeat("long ", 5000)+"\n", 20)+"newest\n", args{})
	if got.Returned != len(got.Content) || got.Returned > 5 || got.Content[got.Returned-1] != "newest" || !strings.HasSuffix(got.Content[0], "cut]") || got.Note == "" {
		t.Errorf("cutting: %d lines, note %q", got.Returned, got.Note)
	}
}

func TestLogTailRefusals(t *testing.T) {
	h := newHost(t, setup{yaml: logs})
	h.files(map[string]string{
		"../private": "HIDDEN", "../logs/a": "HIDDEN", "../logs/tls.key": "HIDDEN", "../logs/dir/x": "",
		"../logs/out": "->../private", "../logs/key": "->tls.key", "../logs/denied.log": "->a", "../link": "->private",
	})
	must(t, syscall.Mkfifo(h.root+"/logs/fifo", 0o600))
	for path, want := range map[string][]string{
		"/private":         {`"refused"`, "not in allowed list"},
		"/missing":         {`"refused"`, "not in allowed list"},
		"/link":            {`"refused"`, "!/private"},
		"/logs/out":        {`"refused"`, "not in allowed list"},
		"/logs/key":        {`"refused"`, "path is blocked"},
		"/logs/denied.log": {`"refused"`, "denied by a rule"},
		"/logs/../logs/a":  {`"refused"`, "invalid path"},
		"/logs/*":          {`"refused"`, "invalid path"},
		"/logs/dir":        {"not a regular file", "!refused"},
		"/logs/fifo":       {"not a regular file"},
		"/logs/missing":    {"no such file"},
	} {
		text, err := h.call("log_tail", args{"path": h.root + path})
		if err == nil || !json.Valid([]byte(text)) {
			t.Errorf("%s: %v\n%s", path, err, text)
		}
		wantIn(t, text, append(want, `"error"`, "!HIDDEN")...)
	}
}

func TestLogTailMatchesAPlainReading(t *testing.T) {
	h, random := newHost(t, setup{yaml: logs}), rand.New(rand.NewPCG(7, 7))
	for range 25 {
		count, grep := 1+random.IntN(100), []string{"", "7 .", "777 "}[random.IntN(3)]
		var log strings.Builder
		var want []string
		for i := range 1 + random.IntN(3000) {
			line := fmt.Sprintf("line %d %s", i, strings.Repeat(".", random.IntN(200)))
			fmt.Fprintln(&log, line)
			if strings.Contains(line, grep) {
				want = append(want, line)
			}
		}
		want = want[max(len(want)-count, 0):]
		if got := h.tail(log.String(), args{"lines": count, "grep": grep}); !slices.Equal(got.Content, want) || got.Note != "" {
			t.Fatalf("%d bytes, last %d with %q: got %d lines, want %d; %s", log.Len(), count, grep, len(got.Content), len(want), got.Note)
		}
	}
}

func TestLogTailSearchesMaskedText(t *testing.T) {
	h, secret := newHost(t, setup{yaml: logs}), testenv.Secret()
	if got := h.tail("password="+secret+"\n", args{"grep": "password=" + secret[:5]}); got.Returned != 0 {
		t.Errorf("a right guess matched: %q", got.Content)
	}
	if got := h.tail("", args{"grep": "password"}); !slices.Equal(got.Content, []string{"password=[MASKED]"}) {
		t.Errorf("got %q", got.Content)
	}
	// The key's first line lies before the first window, and the rest of it inside.
	filler, body := "an ordinary line\n", strings.Repeat((secret + secret + secret)[:64]+"\n", 50)
	key := "-----BEGIN " + "PRIVATE KEY-----\n" + body + "-----END " + "PRIVATE KEY-----\n"
	if got := h.tail(strings.Repeat(filler, 9000)+key+strings.Repeat(filler, 850), args{"grep": secret[:8], "lines": 1}); got.Returned != 0 {
		t.Errorf("a key's body matched: %q", got.Content)
	}
}

// sparseLog makes a log of any size that takes little room, with 22 MiB of lines at its end.
func (h *host) sparseLog(size int64) {
	h.files(map[string]string{"../logs/app.log": "needle\n"})
	file, err := os.OpenFile(h.root+"/logs/app.log", os.O_WRONLY, 0)
	must(h.t, err)
	defer file.Close()
	line := strings.Repeat("- ", 50) + "\n"
	end := strings.Repeat(line, int(min(size, 22<<20))/len(line)) + "last\n"
	_, err = file.WriteAt([]byte(end), size)
	must(h.t, err)
}

func TestLogTailOfAHugeLog(t *testing.T) {
	h := newHost(t, setup{yaml: logs})
	h.sparseLog(10 << 30)
	if got := h.tail("", args{"lines": 1}); !slices.Equal(got.Content, []string{"last"}) || got.Note != "" {
		t.Errorf("%+v", got)
	}
	if got := h.tail("", args{"grep": "needle"}); got.Returned != 0 || !strings.Contains(got.Note, "last 20 MiB") {
		t.Errorf("%+v", got)
	}
}

func BenchmarkLogTail(b *testing.B) {
	for name, size := range map[string]int64{"100KB": 50 << 10, "10GB": 10 << 30} {
		b.Run(name, func(b *testing.B) {
			h := newHost(b, setup{yaml: logs})
			h.sparseLog(size)
			for b.Loop() {
				h.tail("", args{})
			}
		})
	}
}

func TestLogTailDecodesAndSkipsRunsOfNULs(t *testing.T) {
	h, secret := newHost(t, setup{yaml: logs}), testenv.Secret()
	end := "one\r\npassword = " + secret + "\r\n"
	for name, content := range map[string]string{
		"UTF-16":      testenv.UTF16(end),
		"long UTF-16": testenv.UTF16(strings.Repeat("上 a line\r\n", 10_000) + end),
		"BOM":         "\uFEFF" + end,
		"NULs":        strings.Repeat("\x00", 2<<20) + end,
	} {
		if got := h.tail(content, args{"lines": 2}); !slices.Equal(got.Content, []string{"one", "password = [MASKED]"}) {
			t.Errorf("%s: got %.100q", name, got.Content)
		}
	}
}

func TestAMissingLogNamesItsLookalike(t *testing.T) {
	h := newHost(t, setup{yaml: logs})
	h.files(map[string]string{"../logs/my\u00a0app.log": "x", "../private": "x", "../logs/a\u00a0link": "->../private", "../logs/my\u00a0tls.key": "x"})
	for name, want := range map[string]bool{"my app.log": true, "a link": false, "my tls.key": false} {
		result, err := h.gate.Call(t.Context(), "log_tail", args{"path": h.root + "/logs/" + name})
		if err == nil || strings.Contains(result.Text, "looks the same") != want {
			t.Errorf("%s: %s", name, result.Text)
		}
	}
}

func TestLogTailReadsPastNULsInsideALine(t *testing.T) {
	h, secret, run := newHost(t, setup{yaml: logs}), testenv.Secret(), strings.Repeat("\x00", 2<<20)
	if got := h.tail("cut sh"+run+"started\n", args{"grep": "started"}); !slices.Equal(got.Content, []string{"cut shstarted"}) {
		t.Errorf("a run inside a line: got %.100q", got.Content)
	}
	if got := h.tail("pass"+run+"word="+secret+"\n", args{"grep": secret[:8]}); got.Returned != 0 {
		t.Errorf("a search confirmed part of a secret: %q", got.Content)
	}
}

func TestLogTailShowsAndSearchesVisibleText(t *testing.T) {
	h, secret := newHost(t, setup{yaml: logs}), testenv.Secret()
	log := "\x1b[31mERROR\x1b[0m db timeout\r\n10%\r100%\npass\x1b[0mword=" + secret + "\n"
	for grep, want := range map[string][]string{
		"":         {"ERROR db timeout", "100%", "password=[MASKED]"},
		"ERROR db": {"ERROR db timeout"},
		"10%":      {},
		secret[:8]: {},
	} {
		for _, content := range []string{log, testenv.UTF16(log)} {
			if got := h.tail(content, args{"grep": grep}); !slices.Equal(got.Content, want) {
				t.Errorf("grep %q: got %q, want %q", grep, got.Content, want)
			}
		}
	}
}
