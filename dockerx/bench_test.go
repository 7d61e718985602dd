package dockerx_test

import (
	"context"
	"io"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const logLine = "2026/01/02 15:04:05 INFO request served method=GET path=/api/v1/orders/1234 status=200 took=12ms ok"

// audited returns an agent whose calls are masked and written to an audit file.
func audited(b *testing.B) *agent {
	file, err := audit.Open(audit.Config{Enabled: true, File: filepath.Join(b.TempDir(), "audit.log")})
	must(b, err)
	b.Cleanup(func() { must(b, file.Close()) })
	return setup{
		policy: blocking + "  exec_whitelist: {'*': [pwd, 'cat /app/*']}\n",
		gate:   gate.Options{Audit: file, CallsPerSecond: 1 << 20},
	}.start(b)
}

// compare times ours and the engine's by turns, and reports their medians.
func compare(b *testing.B, ours, engine func()) {
	ours()
	var times [2][]time.Duration
	for b.Loop() {
		for i, work := range []func(){ours, engine} {
			start := time.Now()
			work()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(0), "ours-ms")
	b.ReportMetric(median(1), "engine-ms")
	b.ReportMetric(median(0)/median(1), "ratio")
}

func rawLogs(api *client.Client, id, tail string) error {
	body, err := api.ContainerLogs(context.Background(), id, container.LogsOptions{ShowStdout: true, ShowStderr: true, Timestamps: true, Tail: tail})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	return err
}

func BenchmarkGetLogs(b *testing.B) {
	c, a, api := logging(b, enginetest.Options{}, strings.Repeat(logLine+"\n", 5000)), audited(b), enginetest.Client(b)
	in := args{"container": c.Name, "tail": 100}
	b.Run("1 client", func(b *testing.B) {
		compare(b, func() { a.in(b).ok("get_logs", in) }, func() { must(b, rawLogs(api, c.ID, "100")) })
	})
	b.Run("50 clients", func(b *testing.B) {
		var clients [50]*client.Client
		for i := range clients {
			clients[i] = enginetest.Client(b)
		}
		crowd := func(call func(*client.Client) error) func() {
			return func() {
				var group errgroup.Group
				for _, api := range clients {
					group.Go(func() (err error) {
						for i := 0; i < 10 && err == nil; i++ {
							err = call(api)
						}
						return err
					})
				}
				must(b, group.Wait())
			}
		}
		compare(b, crowd(func(*client.Client) error {
			_, err := a.try("get_logs", in)
			return err
		}), crowd(func(api *client.Client) error { return rawLogs(api, c.ID, "100") }))
	})
}

func BenchmarkSearchLogs100MB(b *testing.B) {
	c := enginetest.Start(b, enginetest.Options{Script: "yes '" + logLine + "' | head -c 100000000; echo FATAL"})
	c.Wait()
	a, api := audited(b), enginetest.Client(b)
	var peak uint64
	compare(b, func() {
		done := make(chan struct{})
		var sampler errgroup.Group
		sampler.Go(func() error {
			for heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ; {
				metrics.Read(heap)
				peak = max(peak, heap[0].Value.Uint64())
				select {
				case <-done:
					return nil
				case <-time.After(50 * time.Millisecond):
				}
			}
		})
		equal(b, a.search(args{"container": c.Name, "pattern": "fatal", "tail": "all"}).Count, 1)
		close(done)
		must(b, sampler.Wait())
	}, func() { must(b, rawLogs(api, c.ID, "all")) })
	b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
}

func BenchmarkAgainstAnExec(b *testing.B) {
	c, a := enginetest.Start(b, blockedTree(enginetest.Busybox)), audited(b)
	for _, bench := range []struct {
		name, tool string
		in         args
		raw        string
	}{
		{"exec pwd", "exec_command", args{"command": "pwd"}, "pwd"},
		{"exec cat", "exec_command", args{"command": "cat /app/notes.txt"}, "cat /app/notes.txt"},
		{"read_file", "read_file", args{"path": "/app/notes.txt"}, "cat /app/notes.txt"},
		{"list_files", "list_files", args{"path": "/app"}, "ls -la /app"},
	} {
		b.Run(bench.name, func(b *testing.B) {
			bench.in["container"] = c.Name
			compare(b, func() { a.in(b).ok(bench.tool, bench.in) }, func() { c.Exec(strings.Fields(bench.raw)...) })
		})
	}
}

func BenchmarkGetStats(b *testing.B) {
	c, a, api := enginetest.Start(b, enginetest.Options{}), audited(b), enginetest.Client(b)
	compare(b, func() { a.ok("get_stats", args{"container": c.Name}) }, func() {
		response, err := api.ContainerStats(context.Background(), c.ID, false)
		must(b, err)
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		must(b, err)
	})
}
