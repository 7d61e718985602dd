package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
)

// A service is a container of a stack. Its programs are this machine's, and /app
// holds noise.log and the built testdata/crash.
type service struct {
	name string
	// script is shell text. Without it, argv is run.
	script string
	argv   []string
	// healthcheck, memoryMiB, restart and user are as in a Compose file.
	healthcheck string
	memoryMiB   int64
	restart     container.RestartPolicyMode
	user        string
	// cause is what diagnose must say of it. A healthy service has none.
	cause []string
}

const (
	noise = "cat /app/noise.log; "
	// ready ends the script of a service that stays up.
	ready = "echo ready; exec sleep 9999"
	// nginx logs to the container's own streams, as its official image does.
	nginx = `echo 'pid /tmp/pid; user root; error_log stderr; events {} http { access_log /dev/stdout; client_body_temp_path /tmp; proxy_temp_path /tmp;
		fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp; server { listen 127.0.0.1:8080; return 200; } }' >/tmp/nginx.conf; `
	runNginx = "nginx -e stderr -c /tmp/nginx.conf"
)

// buried runs a program between two stretches of noise, in a service that stays up.
func buried(program string) string { return noise + program + "; " + noise + ready }

var healthy = []service{
	{
		name: "proxy", healthcheck: "curl -fsS http://127.0.0.1:8080/health",
		script: nginx + runNginx + "; curl -s 'http://127.0.0.1:8080/{orders,errors,users}/[1-3000]'; " + ready,
	},
	{name: "worker", script: noise + noise + ready, memoryMiB: 256},
}

var faults = []service{
	{
		name: "oom-kill", memoryMiB: 48, cause: []string{"FAILING", "code 137", "OOM-killed", "48 MiB"},
		script: noise + `exec python3 -c 'rows = [b"x" * 2**20 + bytes(i) for i in range(999)]'`,
	},
	{
		name: "restart-loop", restart: container.RestartPolicyAlways, cause: []string{"FAILING", "restart loop", "Cannot find module 'left-pad'"},
		script: `echo 'require("left-pad")' >/tmp/server.js; exec node /tmp/server.js`,
	},
	{
		name: "health-check", healthcheck: "curl -fsS http://127.0.0.1:8080/health", cause: []string{"FAILING", "unhealthy", "Failed to connect to 127.0.0.1 port 8080"},
		script: noise + ready,
	},
	{
		name: "python-exception", cause: []string{"KeyError: 'customer_id'"},
		script: buried(`python3 -c 'import logging
try: {}["customer_id"]
except Exception: logging.exception("order 7 was not saved")'`),
	},
	{
		name: "taken-port", cause: []string{"FAILING", "127.0.0.1:8080", "Address already in use"},
		script: nginx + runNginx + "; " + noise + "exec " + runNginx,
	},
	{name: "missing-program", argv: []string{"gunicorn-9", "app:app"}, cause: []string{"FAILING", "gunicorn-9", "not found"}},
	{
		name: "memory-near-limit", memoryMiB: 256, cause: []string{"% of its limit", "of 256 MiB"},
		script: noise + `exec python3 -uc 'import time; cache = b"x" * (228 << 20); print("ready"); time.sleep(9999)'`,
	},
	{
		name: "node-exception", cause: []string{"TypeError: Cannot read properties of undefined"},
		script: buried(`node -e 'try { JSON.parse("{}").user.id } catch (e) { console.error(e) }'`),
	},
	{name: "segfault", script: noise + `exec python3 -c 'import ctypes; ctypes.string_at(0)'`, cause: []string{"FAILING", "code 139", "SIGSEGV"}},
	{
		name: "config-error", cause: []string{"FAILING", `unknown directive "lisen"`},
		script: nginx + "sed -i s/listen/lisen/ /tmp/nginx.conf; exec " + runNginx,
	},
	{
		name: "refused-connection", cause: []string{"FAILING", "ECONNREFUSED 127.0.0.1:5432"},
		script: noise + `exec node -e 'require("net").connect(5432, "127.0.0.1")'`,
	},
	{name: "go-exception", script: buried("/app/crash serve"), cause: []string{"index out of range"}},
	{name: "go-panic", script: noise + "exec /app/crash", cause: []string{"FAILING", "assignment to entry in nil map"}},
	{name: "full-disk", script: buried("head -c 2M /dev/zero >/data/upload"), cause: []string{"No space left on device"}},
	{name: "permission", user: "app", script: noise + "exec mkdir /var/cache", cause: []string{"FAILING", "/var/cache", "Permission denied"}},
	{name: "unset-variable", script: noise + `set -u; exec psql "$DATABASE_URL"`, cause: []string{"FAILING", "DATABASE_URL"}},
}

// writeNoise writes at least size bytes of harmless lines, in four formats and some
// hundreds of kinds, with other values in each line. It always writes the same ones.
func writeNoise(w io.Writer, size int) error {
	r, out := rand.New(rand.NewPCG(1, 2)), bufio.NewWriter(w)
	pick := func(words string) string {
		all := strings.Fields(words)
		return all[r.IntN(len(all))]
	}
	at := time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)
	for size > 0 {
		at = at.Add(time.Duration(r.IntN(1e8)))
		noun := pick("order user cart invoice session product review coupon shipment refund")
		verb := pick("created updated loaded cached queued indexed exported archived")
		var line string
		switch stamp := at.Format(time.RFC3339Nano); r.IntN(5) {
		case 0:
			line = fmt.Sprintf(`10.0.%d.%d - - [%s] "%s /api/%ss/%d HTTP/1.1" %s %d "-" "curl/7.88.1"`,
				r.IntN(256), r.IntN(256), at.Format("02/Jan/2006:15:04:05 -0700"), pick("GET POST PUT"), noun, r.IntN(1e6), pick("200 201 304 404"), r.IntN(9999))
		case 1:
			line = fmt.Sprintf(`{"time":%q,"level":"info","msg":"%s %s","trace":"%016x","errors":0,"ms":%.2f}`, stamp, noun, verb, r.Uint64(), r.Float64()*99)
		case 2:
			line = fmt.Sprintf(`time=%s level=%s msg="%s %s" id=%d err=nil`, stamp, pick("debug info info warn"), noun, verb, r.IntN(1e6))
		case 3:
			line = fmt.Sprintf("%s INFO [pool-%d] %s %d was %s in %d ms", at.Format(time.DateTime), r.IntN(8), noun, r.IntN(1e6), verb, r.IntN(500))
		default:
			line = fmt.Sprintf("%s INFO GET /health 200 %dµs", at.Format(time.DateTime), r.IntN(900))
		}
		n, _ := fmt.Fprintln(out, line) // Flush repeats the error
		size -= n
	}
	return out.Flush()
}
