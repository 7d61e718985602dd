package masking

import (
	"bytes"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// logText returns the log of a typical stack. One line in 20 has words that wake
// the rules, and with secrets one in 500 holds one.
func logText(size int, secrets bool) []byte {
	ordinary := []string{
		`10.0.{digits:1}.{digits:2} - - [04/Mar/2025:05:06:07 +0000] "GET /api/v1/orders/{digits:6} HTTP/1.1" 200 {digits:4} "-" "Mozilla/5.0 (X11; Linux x86_64)"`,
		`level=info msg="request completed" method=POST path=/api/cart status=201 duration={digits:2}ms request_id={uuid}`,
		`{"level":"info","time":{digits:13},"pid":1,"hostname":"{hex:12}","msg":"job finished","queue":"mail","attempt":1}`,
		`INFO  [main] o.s.b.w.embedded.tomcat.TomcatWebServer : Tomcat started on port 8080 (http) with context path ''`,
		`LOG:  checkpoint complete: wrote {digits:3} buffers (0.4%); 0 WAL file(s) added, 0 removed, 1 recycled`,
		`    at Layer.handle [as handle_request] (/app/node_modules/express/lib/router/layer.js:{digits:2}:5)`,
		`DEBUG SELECT id, name, created_at FROM products WHERE category_id = {digits:3} ORDER BY name LIMIT 50`,
		`WARN upstream https://inventory.example.test/stock/{digits:5} answered in {digits:3} ms, retrying`,
	}
	suspicious := []string{
		`Failed password for invalid user admin from 203.0.113.{digits:2} port {digits:5} ssh2`,
		`level=debug msg="cache miss" key=user:{digits:4} backend=redis://cache:6379`,
		`INFO auth: token refreshed for session {uuid} by task-{digits:4}`,
	}
	secret := []string{`connecting to postgres://app:{pw}@db/app`, `Authorization: Bearer {jwt}`, `login password={pw} ok`}

	f := newFiller(1)
	var text []byte
	for n := 1; len(text) < size; n++ {
		lines := ordinary
		if secrets && n%500 == 0 {
			lines = secret
		} else if n%20 == 0 {
			lines = suspicious
		}
		text = append(text, stamp+f.fill(lines[f.IntN(len(lines))])+"\n"...)
	}
	return text
}

func cpuTimeOf(run func()) time.Duration {
	start := cpuTime()
	run()
	return cpuTime() - start
}

// BenchmarkAgainstRegexpLoop sets the built-in rules and five patterns against a
// loop over those five alone, on one core, and fails under 120 times its speed.
func BenchmarkAgainstRegexpLoop(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const rounds, target = 10, 120
	text := logText(8<<20, true)
	m := mustNew(b, Config{Patterns: classicPatterns})
	out := m.Append(nil, text)
	var ours, loop time.Duration
	for b.Loop() {
		// The two take turns, so that they meet the same load.
		masked := text
		for _, expr := range classicPatterns {
			re := regexp.MustCompile(expr)
			loop += cpuTimeOf(func() {
				masked = re.ReplaceAll(masked, []byte(defaultReplacement))
			})
			runtime.GC() // the loop's garbage is charged to neither
			ours += cpuTimeOf(func() {
				for range rounds {
					out = m.Append(out[:0], text)
				}
			}) / time.Duration(rounds*len(classicPatterns))
		}
	}
	megabytes := float64(b.N*len(text)) / 1e6
	b.ReportMetric(megabytes/ours.Seconds(), "masker-MB/s")
	b.ReportMetric(megabytes/loop.Seconds(), "loop-MB/s")
	b.ReportMetric(float64(loop)/float64(ours), "times-faster")
	if loop < target*ours {
		b.Errorf("%d times as fast as the loop, want %d", loop/ours, target)
	}
}

func BenchmarkWriter(b *testing.B) {
	text := logText(8<<20, true)
	homes := []string{"/home/ann"}
	for _, tt := range []struct {
		name   string
		config Config
		known  int
	}{
		{"builtin", Config{Homes: homes}, 0},
		{"known=20", Config{Homes: homes}, 20},
		{"known=4096", Config{Homes: homes}, maxKnown},
		{"unanchored", Config{Homes: homes, Patterns: []string{`\b\d{16}\b`}}, 0},
	} {
		b.Run(tt.name, func(b *testing.B) {
			m, f := mustNew(b, tt.config).WithHostPaths(), newFiller(2)
			for range tt.known {
				m.Add(f.value("b64", 32))
			}
			w := m.NewWriter(io.Discard)
			_ = w.Flush() // builds the index
			spent := cpuTimeOf(func() {
				for b.Loop() {
					_, _ = w.Write(text)
				}
			})
			b.ReportMetric(float64(b.N*len(text))/1e6/spent.Seconds(), "cpu-MB/s")
		})
	}
}

func BenchmarkAwkwardText(b *testing.B) {
	m := mustNew(b, Config{Patterns: classicPatterns, Homes: []string{"/home/ann"}}).WithHostPaths()
	for _, tt := range []struct{ name, unit string }{
		{"one-clean-line", "ordinary "},
		{"one-line-of-secrets", "password=hunter2x "},
		{"home-paths", "at /home/ann/app/index.js:1\n"},
	} {
		text := bytes.Repeat([]byte(tt.unit), 10<<20/len(tt.unit))
		b.Run(tt.name, func(b *testing.B) {
			spent := cpuTimeOf(func() {
				for b.Loop() {
					m.Append(nil, text)
				}
			})
			b.ReportMetric(float64(b.N*len(text))/1e6/spent.Seconds(), "cpu-MB/s")
		})
	}
}

func TestCleanTextAllocatesNothing(t *testing.T) {
	text := append(logText(64<<10, false), "\x1b[32mINFO\x1b[0m max_tokens=5 password: null\n"...)
	m := mustNew(t, Config{Homes: []string{"/home/ann"}}).WithHostPaths()
	m.Add("known-value-1")
	w := m.NewWriter(io.Discard)
	if allocs := testing.AllocsPerRun(5, func() { _, _ = w.Write(text) }); allocs > 0 || !bytes.Equal(m.Append(nil, text), text) {
		t.Errorf("%v allocations, or the text is not clean", allocs)
	}
}

// Each of these, repeated, makes some matcher read far ahead or back. If one
// did so for every repeat, a long line would cost many times what short ones do.
func TestTimeIsLinear(t *testing.T) {
	m := mustNew(t, Config{Patterns: classicPatterns[4:], Homes: []string{"/home/ann"}}).WithHostPaths()
	m.Add(strings.Repeat("ab", 20) + "c")
	for _, unit := range []string{
		"password", "token=", "token=${", "key=", `key="`, `key=\"`, "token ", "password: a ", "cookie=a=b;", "Authorization: Digest a,",
		"://", "://a:", "redis://a:", "a:1@tcp(", "-eyJ", "sk-", "sk-A1", "bearer+", "bearer ", "mysql -p", "curl -u a:", "token=\\",
		"token,", "value,", "${A:", "${TOKEN:", "pwd={", "pwd={}}", `"token","`, "(token) VALUES ", "(token) VALUES ('", `"d":"`, ":*:", ",a:5432:b:c:", "://a:${A:x@ ",
		"user a on >", `"auth" "`, "AUTH ", "login ", "password is ", "htpasswd -b ", "ldapadd -w ", "identified by '", `"stringData":{`, "kind: Secret ", "const ", "mongo -p 1",
		keyHeader, "BEGIN ", "/home/ann ", "\x1b[1m", "\x1b[", "ab", "\r", defaultReplacement + "token=",
	} {
		const short = 1 << 10
		line := strings.Repeat(unit, short/len(unit))
		cost := func(text string) time.Duration { return cpuTimeOf(func() { m.String(text) }) }
		many, one := cost(strings.Repeat(line+"\n", window/short)), cost(strings.Repeat(line, window/short))
		if one > 15*many+100*time.Millisecond {
			t.Errorf("%q: %v as one line, %v as many", unit, one, many)
		}
	}
}
