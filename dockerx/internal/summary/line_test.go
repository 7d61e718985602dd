package summary

import (
	"strings"
	"testing"
)

// The lines here are written in each format, not captured. Their levels are model-labelled.
var levelled = map[Level]string{
	Error: `sh: 1: x: not found
Segmentation fault (core dumped)
Killed
missing required environment variable DATABASE_URL
Invalid configuration: port
Error: connect ECONNREFUSED 10.0.0.2:5432
Error: 0 replicas are ready
exec /app/server: exec format error
exec /app/server: no such file or directory
/entrypoint.sh: line 3: DATABASE_URL: parameter not set
dial tcp 10.0.0.2:5432: connect: connection refused
Build finished with 3 errors
failed to fetch GET /orders 404
request failed status=404
npm ERR! code ELIFECYCLE
npm error Missing script: "start"
nginx: [emerg] unknown directive "foo" in /etc/nginx/nginx.conf:3
[Mon Jan 05 10:00:00.123456 2026] [core:error] [pid 7] AH00124: too many redirects
2026-01-05T10:00:00.123456Z 0 [ERROR] [MY-010119] [Server] Aborting
E0105 10:00:00.123456       1 reflector.go:138] watch ended
2026-01-05 10:00:00.123 ERROR 1 --- [main] o.s.boot.SpringApplication : Application run ended
10:00:00.123 [http-nio-8080-exec-1] ERROR c.e.Orders - no stock
[2026-01-05T10:00:00,123][ERROR][o.e.b.Bootstrap] node is stopping
[2026-01-05 10:00:00] production.ERROR: no stock
[2026-01-05 10:00:00 +0000] [1] [CRITICAL] WORKER TIMEOUT (pid:8)
ERROR:root:no stock
Jan  5 10:00:00 web sshd[7]: error: kex_exchange_identification
Jan  5 10:00:00 web daemon.err ntpd[7]: no servers
<11>Jan  5 10:00:00 web app: no stock
fail: Microsoft.AspNetCore.Server.Kestrel[13]
thread 'main' panicked at src/main.rs:2:5:
INFO:     10.0.0.1:4000 - "GET / HTTP/1.1" 500 Internal Server Error
GET /orders 503 12.1 ms - 21
[GIN] 2026/01/05 - 10:00:00 | 500 |     1.2ms |  10.0.0.1 | GET      "/orders"
INFO request method=GET path=/ status=502
` + "\x1b[90m10:00:00\x1b[0m \x1b[31mERR\x1b[0m no stock" + `
{"level":50,"msg":"no stock"}
{"level": "fatal", "message": "no stock"}
{"data":{"level":"info"},"severity":"ERROR","message":"no stock"}
{"message":"no stock","level":400,"level_name":"ERROR"}
{"t":{"$date":"2026-01-05T10:00:00.000+00:00"},"s":"E","c":"STORAGE","msg":"no space"}
{"level":30,"res":{"statusCode":500},"msg":"request completed"}
{"level":"info","msg":"GET /orders 500"}
{"msg":"saving","error":"disk is full"}
{"level":"error","msg":"cut sho
ts=2026-01-05T10:00:00Z lvl=eror msg="no stock"`,
	Warning: `W0105 10:00:00.123456       1 main.go:3] cannot reach the cache
2026-01-05 10:00:00,123 - shop - WARNING - retrying after an error
/app/x.py:3: DeprecationWarning: use y
npm warn config production
{"level":40,"msg":"failed once"}
level=warning msg="failed once"`,
	Info: `Compiled with 0 errors
Tests: 12 passed, 0 failed
finished without error
no errors found
sync done error=nil
sync done, err: <nil>
Tests run: 5, Failures: 0, Errors: 0, Skipped: 0
done failed=0 error=""
Registered the error handler
Loaded /app/error.html and error.log
INFO the last attempt failed with an error
2026-01-05 10:00:00 [info] Error: this is only quoted
I0105 10:00:00.123456       1 main.go:3] failed over
10.0.0.1 - - [05/Jan/2026:10:00:00 +0000] "GET /error HTTP/1.1" 200 500 "-" "failed"
10.0.0.1:4000 - "GET /x HTTP/1.1" 404 Not Found
GET /orders took 512 ms
processed 500 orders
{"level":"info","msg":"level=error failed","error":"quoted"}
{"level":30,"msg":"x","data":{"level":"error"}}
{"msg":"done","error":null}
level=info msg="failed over" to the replica
level=info msg="done level=error" err=nil`,
}

func TestLevels(t *testing.T) {
	for want, lines := range levelled {
		for text := range strings.SplitSeq(lines, "\n") {
			if groups := summarize(text).Groups(); len(groups) != 1 || groups[0].Level != want {
				t.Errorf("%s\nwant one group of level %s, got %s", text, want, render(groups))
			}
		}
	}
}

func TestALinesOwnTimestampIsIgnored(t *testing.T) {
	stamps := []string{
		"2026-01-05T10:00:00Z", "2026-01-05T10:00:00.123456789+01:00", "2026-01-05 10:00:00,123", "2026/01/05 10:00:00",
		"2026-01-05 10:00:00.123 UTC", "[2026-01-05 10:00:00 +0000]", "[Mon Jan 05 10:00:00.123456 2026]", "Feb  5 10:00:00",
		"Jan 5, 2026 3:43:49 PM", "10:00:00.123", "[05/Jan/2026:10:00:00 +0000]", "1:M 05 Jan 2026 10:00:00.123", "2026-01-05T10:00:00:",
	}
	for _, stamp := range stamps {
		if g := summarize(stamp+" ready", "ready").Groups(); len(g) != 1 || g[0].Example != "ready" {
			t.Errorf("%s: %s", stamp, render(g))
		}
	}
	for text, want := range map[string]string{
		`{"time":"10:00:00","msg":"ready"}`: `{"msg":"ready"}`,
		`{"msg":"ready", "ts":1767607200}`:  `{"msg":"ready"}`,
		`time=10:00:00 msg=ready`:           `msg=ready`,
		"3 workers are ready":               "3 workers are ready",
		"10:00:00":                          "10:00:00",
	} {
		if got := summarize(text).Groups()[0].Example; got != want {
			t.Errorf("the example of %s is %s, want %s", text, got, want)
		}
	}
}

func TestEventsOfSeveralLines(t *testing.T) {
	for name, c := range map[string]struct{ log, want string }{
		"details":           {"ERROR bad settings:\n  - PORT is required\nINFO bye", "ERROR bad settings: - PORT is required|INFO bye"},
		"padded levels":     {"ERROR no stock\n  INFO next order", "ERROR no stock|INFO next order"},
		"two exceptions":    {"Error: a\nError: b", "Error: a|Error: b"},
		"unusual class":     {"ERROR saving\ncom.shop.Conflict: taken\n\tat com.shop.A.b(A.java:1)", "com.shop.Conflict: taken"},
		"unusual in Python": {"Traceback (most recent call last):\n  File \"a.py\", line 1, in f\nINFO: other\nsocket.timeout: slow", "socket.timeout: slow|INFO: other"},
		"lower-case error":  {"/app/node_modules/pg/x.js:4\nthrow e\n^\n\nerror: no role\n    at f (/app/a.js:1:1)", "error: no role"},
		"prefixed header":   {"Error: a\n    at f (a.js:1:1)\nSaving: TypeError: b\n    at g (a.js:2:1)", "Error: a|Saving: TypeError: b"},
		"stamped frames":    {"10:00:00 Error: a\n10:00:00     at f (a.js:1:1)", "Error: a"},
		"a crash is apart":  {"ERROR no stock\npanic: boom", "ERROR no stock|panic: boom"},
		"start cut off":     {"\tat a.B.c(B.java:1)\n\tat a.B.d(B.java:2)", "(part of a stack trace)"},
		"an older failure":  {"bind: address already in use\nbye\nTraceback (most recent call last):\nKeyError: 1", "KeyError: 1|bind: address already in use|bye"},
		"zap":               {`{"level":"error","msg":"saving","error":"taken","stacktrace":"main.save\n\t/app/main.go:9"}`, "saving: taken"},
	} {
		var got []string
		for _, g := range summarize(strings.Split(c.log, "\n")...).Groups() {
			got = append(got, g.Headline)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
