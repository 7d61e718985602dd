package servetest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"testing"
	"time"
)

// probeVariable tells a test binary to be hostmcp, and where to put its probe.
const probeVariable = "SERVETEST_PROBE"

// Main runs the tests, or else hostmcp if a [Server] has started this process.
func Main(m *testing.M, hostmcp func() (exitCode int)) {
	socket := os.Getenv(probeVariable)
	if socket == "" {
		os.Exit(m.Run())
	}
	if listener, err := net.Listen("unix", socket); err == nil && os.Args[1] == "serve" {
		go func() { _ = http.Serve(listener, newProbe()) }()
	} else if err == nil {
		_ = listener.Close()
	}
	os.Exit(hostmcp())
}

func newProbe() http.Handler {
	var cpu bytes.Buffer
	probe := http.NewServeMux()
	probe.HandleFunc("/usage", serveUsage)
	probe.HandleFunc("/goroutines", func(w http.ResponseWriter, _ *http.Request) { _ = pprof.Lookup("goroutine").WriteTo(w, 1) })
	probe.HandleFunc("/cpu/start", func(http.ResponseWriter, *http.Request) { _ = pprof.StartCPUProfile(&cpu) })
	probe.HandleFunc("/cpu/stop", func(w http.ResponseWriter, _ *http.Request) {
		pprof.StopCPUProfile()
		_, _ = cpu.WriteTo(w)
	})
	return probe
}

// Usage is what a server holds, after a collection, and what it has used.
type Usage struct {
	Goroutines, Descriptors int
	// LiveHeap is in use now, and PeakHeap is the most that the heap has spanned.
	LiveHeap, PeakHeap int64
	// CPU leaves out the time spent waiting, so a busy machine barely changes it.
	CPU time.Duration
}

func serveUsage(w http.ResponseWriter, _ *http.Request) {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // fails only on bad arguments
	runtime.GC()
	runtime.GC() // the first leaves what pools hold
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	_ = json.NewEncoder(w).Encode(Usage{
		Goroutines: runtime.NumGoroutine(), Descriptors: len(descriptors),
		LiveHeap: int64(memory.HeapAlloc), PeakHeap: int64(memory.HeapSys),
		CPU: time.Duration(used.Utime.Nano() + used.Stime.Nano()),
	})
}

// Usage asks the server's probe, which a built binary lacks.
func (s *Server) Usage() (usage Usage) {
	s.t.Helper()
	must(s.t, json.Unmarshal(s.Probe("/usage"), &usage))
	return usage
}

// Probe returns a page of the server's probe: /goroutines, or the profile
// that /cpu/stop gives of the time since /cpu/start.
func (s *Server) Probe(path string) []byte {
	s.t.Helper()
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", s.probeSocket())
		},
	}}
	reply, err := client.Get("http://localhost" + path)
	must(s.t, err)
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	must(s.t, err)
	return page
}
