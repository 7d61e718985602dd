package docker

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestCPUPercentCountsCores(t *testing.T) {
	const before = `"precpu_stats":{"cpu_usage":{"total_usage":100},"system_cpu_usage":1000}`
	for raw, want := range map[string]float64{
		`{` + before + `,"cpu_stats":{"cpu_usage":{"total_usage":250},"system_cpu_usage":1400,"online_cpus":4}}`:      150,
		`{` + before + `,"cpu_stats":{"cpu_usage":{"total_usage":200,"percpu_usage":[1,1]},"system_cpu_usage":1400}}`: 50,
		`{` + before + `,"cpu_stats":{"cpu_usage":{"total_usage":0},"system_cpu_usage":1400,"online_cpus":4}}`:        0,
		`{}`: 0,
	} {
		annotated, err := sample{json.RawMessage(raw), time.Now().Add(-time.Second)}.annotate()
		var got struct {
			CPU float64 `json:"cpu_percent"`
			Age int     `json:"sample_age_ms"`
		}
		if err != nil || json.Unmarshal(annotated, &got) != nil || got.CPU != want || got.Age < 1000 {
			t.Errorf("got %s, %v; want %g%%", annotated, err, want)
		}
	}
}

func TestAnUnusedStreamEnds(t *testing.T) {
	id := enginetest.Start(t, enginetest.Options{}).ID
	e := New(Discovery{Host: enginetest.Host(t)})
	defer e.Close()
	s := newSampler(e, time.Millisecond)
	defer s.Close()
	c, err := e.Inspect(t.Context(), id)
	if err == nil {
		_, err = s.Sample(t.Context(), c)
	}
	if err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the stream to end", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.streams) == 0
	})
}
