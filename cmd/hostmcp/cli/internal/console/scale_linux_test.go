package console_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/browsertest"
	"github.com/hostmcp/hostmcp/internal/testing/gotool"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
)

// writeLog writes records of the usual size, each a call of its own, which is the most work for the console.
func writeLog(t testing.TB, path string, records int) {
	file, err := os.Create(path)
	must(t, err)
	out, began := bufio.NewWriter(file), time.Now().Add(-time.Duration(records)*time.Second)
	for i := range records {
		fmt.Fprintf(out, `{"time":%[1]q,"level":"INFO","msg":"audit_event","event_type":"tool_call","tool":"exec_command","container":"shop-%[2]d",`+
			`"result":"success","project":"/home/dev/shop","caller":"local","client_name":"claude-code","session_id":"%026[3]d","call_id":"%026[4]d","duration_ms":52,`+
			`"details":{"arguments":{"container":"shop-%[2]d","command":"npm test -- case%[4]d."},"command":"npm test -- case%[4]d.","actions":["container.exec"],`+
			`"rule":"/home/dev/shop/.sandbox/config/hostmcp.yaml:12 (security.exec_whitelist)","exit_code":0},"v":1,"seq":%[4]d,"prev":"%064[4]d"}`+"\n",
			began.Add(time.Duration(i)*time.Second).Format(time.RFC3339), i%10, i/500, i+1)
	}
	must(t, out.Flush())
	must(t, file.Close())
}

// afterAction returns how many milliseconds pass, by the page's clock, from an action until its result has been drawn.
func afterAction(tab *browsertest.Tab, action, rangeText string) (millis float64) {
	tab.Eval(`window.millis = 0; void (async () => {
		const began = performance.now(), form = document.getElementById('filters');
		const set = (name, value) => { form[name].value = value; form.dispatchEvent(new Event('input')) };
		`+action+`;
		do await new Promise(requestAnimationFrame); while (!document.getElementById('range').innerText.startsWith('`+rangeText+`'));
		window.millis = performance.now() - began;
	})()`, nil)
	tab.Wait("millis")
	tab.Eval("millis", &millis)
	return millis
}

// testLongHistory checks that the page holds one page of rows, however many there are. With -v it prints the times.
// It runs the binary as it is released, since the race detector makes reading many times slower.
func testLongHistory(t *testing.T, browser *browsertest.Browser) {
	m, binary := newMachine(t), filepath.Join(t.TempDir(), "hostmcp")
	gotool.InCheckout(t).Run(t, "build", "-o", binary, "./cmd/hostmcp")
	writeLog(t, filepath.Join(m.state, "audit.log"), 100_000)
	began := time.Now()
	console := start(t, servetest.Prepare(t, servetest.Options{StateDir: m.state, Binary: binary}).Command("console", "--no-open"))
	tab := browser.Open(t, console.link)
	tab.Click("[href='#activity']")
	tab.WaitText("#range", "of 100,000.")
	t.Logf("all records were shown %s after the start", time.Since(began).Round(time.Millisecond))

	for _, step := range [][3]string{
		{"the next page", "document.getElementById('older').click()", "101 to 200 of 100,000."},
		{"a filter", "set('container', 'shop-3')", "1 to 100 of 10,000."},
		{"clearing it", "set('container', '')", "1 to 100 of 100,000."},
		{"a search", "set('search', 'case4.')", "1 to 1 of 1."},
	} {
		millis := afterAction(tab, step[1], step[2])
		t.Logf("%s took %.0f ms", step[0], millis)
		var elements int
		tab.Eval("document.querySelectorAll('*').length", &elements)
		if elements > 2000 {
			t.Errorf("after %s the page has %d elements", step[0], elements)
		}
	}
	t.Log(regexp.MustCompile(`VmHWM.*`).FindString(read(t, fmt.Sprintf("/proc/%d/status", console.pid))))
}
