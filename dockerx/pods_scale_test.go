package dockerx_test

import (
	"fmt"
	"net/http"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

// mockPod has about 4 KB, as a small real one does.
var mockPod = `{"metadata":{"name":"web-%d","namespace":"shop","uid":"u%[1]d","annotations":{"bulk":"` + strings.Repeat("x", 4000) + `"}},` +
	`"spec":{"containers":[{"name":"app","image":"web:1"}]},` +
	`"status":{"phase":"Running","containerStatuses":[{"name":"app","ready":true,"state":{"running":{}}}]}}`

func liveHeap() int64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// It is not parallel, since it measures the whole process's heap.
func TestListingThousandsOfPods(t *testing.T) {
	const pods = 5000
	var pages, peak atomic.Int64
	server := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limit, err := strconv.Atoi(r.FormValue("limit"))
		if r.URL.Path != "/api/v1/namespaces/shop/pods" || err != nil {
			t.Errorf("a request for %s", r.URL)
			return
		}
		pages.Add(1)
		first, _ := strconv.Atoi(r.FormValue("continue"))
		end, next := min(first+limit, pods), ""
		if end < pods {
			next = strconv.Itoa(end)
		}
		fmt.Fprintf(w, `{"kind":"PodList","metadata":{"continue":%q},"items":[`, next)
		for i := first; i < end-1; i++ {
			fmt.Fprintf(w, mockPod+",", i)
		}
		peak.Store(max(peak.Load(), liveHeap()))
		fmt.Fprintf(w, mockPod+"]}", end-1)
	}))
	config := clusterConfig(t, server.Kubeconfig(t, "token: t"), "shop")
	a := setup{policy: anyPod, docker: config}.start(t)

	before := liveHeap()
	listing := a.ok("list_containers", args{})
	contains(t, listing, `"instance":"k/shop/web-0/app"`, "Pass all=false, or a larger max_bytes.")
	equal(t, pages.Load(), 10)
	grown := peak.Load() - before
	t.Logf("the heap grew by %d KiB for %d KiB of pods, and the result has %d KiB", grown>>10, pods*len(mockPod)>>10, len(listing)>>10)
	if grown > 8<<20 || len(listing) > 1<<20 {
		t.Error("that is too much")
	}

	// What policy hides takes no room from what it shows.
	one := setup{policy: "security: {allowed_containers: [k/shop/web-4999/*]}", docker: config}.start(t)
	equal(t, len(one.pods(args{})), 1)
}

func TestPreviousLogIsOnlyForPods(t *testing.T) {
	t.Parallel()
	a, c := newAgent(t, allowed), enginetest.Start(t, enginetest.Options{})
	a.fails("get_logs", args{"container": c.Name, "previous": true}, "previous is only for pods")
	a.fails("search_logs", args{"container": c.Name, "pattern": "x", "previous": true}, "previous is only for pods")
}
