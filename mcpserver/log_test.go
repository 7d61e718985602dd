package mcpserver

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestVerbosity(t *testing.T) {
	for verbosity := range logHeaders + 1 {
		f := start(t, Options{Config: Config{Auth: true}, Verbosity: verbosity})
		token, bearer := f.token("ci")
		known, private := testenv.Secret(), "correct-horse"
		f.gate.Masker().Add(known)

		session := f.post(strings.Replace(initialize, "by-hand", `by\u001b[2J\n`+known, 1), bearer).header.Get(sessionHeader)
		for _, call := range []string{
			callOf(1, "echo", `{"text":"visible `+known+`","repeat":2000}`),
			callOf(2, "echo", `{"typed":"`+private+`"}`),
			callOf(3, "echo", `{"env":{"COLOUR":"`+private+`"}}`),
			callOf(4, "echo", `{"tyepd":"`+private+`"}`),
			callOf(5, "ehco", `{"typed":"`+private+`"}`),
			callOf(6, "off", `{"typed":"`+private+`"}`),
		} {
			f.post(call, bearer, sessionHeader+": "+session, "X-Platform-Pass: "+private, "User-Agent: agent/1").expect(t, http.StatusOK)
		}
		f.send(http.MethodGet, "/", "", bearer)
		f.sse(bearer).close()
		check(t, f.stop())

		log := f.logged()
		lacks(t, log, token, known, private, "\x1b")
		contains(t, log, "client connected", `"connections that never initialized" count=2`)
		for text, from := range map[string]int{"visible [MASKED]": logMessages, "COLOUR": logMessages, "did not initialize": logProbes, "agent/1": logHeaders} {
			if got := strings.Contains(log, text); got != (verbosity >= from) {
				t.Errorf("verbosity %d: %q is logged: %t", verbosity, text, got)
			}
		}
		for line := range strings.Lines(log) {
			if len(line) > 2*maxLoggedBytes {
				t.Errorf("a line of %d bytes", len(line))
			}
		}
	}
}
