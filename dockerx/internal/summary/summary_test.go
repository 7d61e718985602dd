package summary

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

const stamp = "2026-01-05T10:00:00.123456789Z"

// word returns a different word, with no digit in it, for each n.
func word(n int) string {
	return strings.Map(func(r rune) rune { return r - '0' + 'q' }, fmt.Sprint(n))
}

func counts(s *Summary) map[string]int {
	found := map[string]int{}
	for _, g := range s.Groups() {
		found[g.Headline] = g.Count
	}
	return found
}

func TestWordsThatVaryBecomeParameters(t *testing.T) {
	var lines []string
	for i := range 100 {
		lines = append(lines, fmt.Sprintf("user %s logged in from 10.0.0.%d", word(i), i), fmt.Sprintf("重试%d次", i))
	}
	groups := summarize(append(lines, "连接3次")...).Groups()
	if len(groups) != 3 || groups[1].Count != 100 || groups[1].Search != "logged in from 10.0.0." {
		t.Error(render(groups))
	}
}

func TestARareLineIsNotLostToSimilarOnes(t *testing.T) {
	for rare, common := range map[string]string{
		"INFO backup of ann was skipped":                   "INFO backup of %s was made",
		"ERROR backup of ann was made":                     "INFO backup of %s was made",
		`"GET /ann HTTP/1.1" 500 3`:                        `"GET /%s HTTP/1.1" 200 3`,
		`"GET /ann HTTP/1.1" 404 3`:                        `"GET /%s HTTP/1.1" 200 3`,
		`{"level":"info","app":"a","msg":"cache skipped"}`: `{"level":"info","app":"%s","msg":"cache filled"}`,
	} {
		for _, place := range []int{0, 1, minValues - 1, minValues, 500, 1000} {
			var lines []string
			for i := range 1000 {
				lines = append(lines, fmt.Sprintf(common, word(i)))
			}
			groups := summarize(slices.Insert(lines, place, rare)...).Groups()
			if len(groups) != 2 || groups[0].Example != rare || groups[0].Count != 1 {
				t.Errorf("%s as line %d:\n%s", rare, place, render(groups))
			}
		}
	}
}

func TestOneLineAmongMany(t *testing.T) {
	s := New()
	log, common := s.Log("app"), []byte("job 7 ended well")
	for i := range 20_000 {
		if i == 12_000 {
			log.Add(nil, []byte("job 7 ended early"))
		} else {
			log.Add(nil, common)
		}
	}
	if got, want := counts(s), (map[string]int{"job 7 ended early": 1, "job 7 ended well": 19_999}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFloodLosesNoErrorAndIsCounted(t *testing.T) {
	var lines []string
	for i := range MaxTemplates + 50 {
		lines = append(lines, word(i))
	}
	s := summarize(append(lines, "ERROR no stock", word(0))...)
	groups := s.Groups()
	if len(groups) != MaxTemplates+1 || s.Dropped() != 50 || groups[0].Example != "ERROR no stock" || groups[MaxTemplates].Count != 2 {
		t.Errorf("%d groups, %d dropped, first %+v, last %+v", len(groups), s.Dropped(), groups[0], groups[len(groups)-1])
	}
}

func TestMemoryIsBounded(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, s := heap(), New()
	log := s.Log("app")
	for i := range 3 * (MaxTemplates + 10) {
		log.Add(nil, []byte([]string{"INFO", "WARN", "ERROR"}[i%3]+strings.Repeat(" "+strings.Repeat("x", 200)+word(i), 4)))
	}
	log.Add(nil, []byte(`{"stack":"Error: x`+strings.Repeat(`\n  at f (a.js:1)`, 500_000)))
	log.Add(nil, []byte("Error: "+strings.Repeat("x", 8<<20)))
	for range 5000 {
		log.Add(nil, []byte("\tat a.B.c(B.java:1)"))
	}
	used := heap() - before
	t.Logf("%d KiB for %d groups", used>>10, len(s.Groups()))
	if used > 8<<20 || len(s.Groups()) != 3*MaxTemplates {
		t.Errorf("%d bytes for %d groups", used, len(s.Groups()))
	}
	log.Close()
}

func TestLogsShareGroups(t *testing.T) {
	s := New()
	var wg sync.WaitGroup
	for i, name := range []string{"web", "api", "db"} {
		wg.Go(func() {
			log := s.Log(name)
			defer log.Close()
			for n := range 100 {
				log.Add(fmt.Appendf(nil, "2026-01-05T10:0%d:00Z", i), []byte("ERROR no stock of "+word(n)))
			}
		})
	}
	wg.Wait()
	g := s.Groups()[0]
	if g.Count != 300 || s.Lines() != 300 || !slices.Equal(g.Containers, []string{"api", "db", "web"}) ||
		g.First.Format(time.TimeOnly) != "10:00:00" || g.Last.Format(time.TimeOnly) != "10:02:00" {
		t.Errorf("%+v", g)
	}
}

func TestALateTraceIsNotAboutAnEarlierError(t *testing.T) {
	for second, want := range map[string]int{"00": 1, "05": 2} {
		s := New()
		log := s.Log("app")
		log.Add([]byte("2026-01-05T10:00:00Z"), []byte("ERROR no stock"))
		log.Add([]byte("2026-01-05T10:00:"+second+"Z"), []byte("TypeError: x"))
		log.Close()
		if len(s.Groups()) != want {
			t.Errorf("after %s s:\n%s", second, render(s.Groups()))
		}
	}
}

func TestKnownLinesAllocateNothing(t *testing.T) {
	for name, lines := range captured(t) {
		log, at := New().Log("app"), []byte(stamp)
		var texts [][]byte
		for _, text := range lines {
			texts = append(texts, []byte(text))
		}
		feed := func() {
			for _, text := range texts {
				log.Add(at, text)
			}
		}
		feed()
		feed()
		if n := testing.AllocsPerRun(10, feed); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

// checkGroups asserts what holds of any summary.
func checkGroups(t *testing.T, lines []string) {
	t.Helper()
	s := summarize(lines...)
	groups, events := s.Groups(), 0
	for _, g := range groups {
		events += g.Count
		found := 0
		for _, text := range lines {
			if strings.Contains(text, g.Search) {
				found++
			}
		}
		if found < g.Count || g.Count < 1 || len(g.Example) > maxExampleBytes || len(g.Headline) > maxHeadlineBytes ||
			strings.ContainsAny(g.Headline+g.Search, "\n\r\x1b") || !utf8.ValidString(g.Example+" "+g.Headline+" "+g.Search) {
			t.Fatalf("%#v, whose search finds %d lines of %q", g, found, lines)
		}
	}
	ordered := slices.IsSortedFunc(groups, func(a, b Group) int { return cmp.Or(cmp.Compare(b.Level, a.Level), a.Count-b.Count) })
	if !ordered || s.Lines() != len(lines) || events+s.Dropped() > len(lines) {
		t.Fatalf("%d lines and %d events of %q:\n%s", s.Lines(), events, lines, render(groups))
	}
}

func TestEveryEventIsCountedOnceAtItsLevel(t *testing.T) {
	shapes := []struct {
		level  Level
		format string
	}{
		{Info, "INFO user %s has %d orders"},
		{Warning, "WARN user %s has %d orders\nINFO next"},
		{Error, "ERROR user %s has %d orders"},
		{Info, `"GET /%s HTTP/1.1" 200 %d`},
		{Error, `"GET /%s HTTP/1.1" 503 %d`},
		{Error, `{"level":50,"msg":"no %s","err":{"stack":"Error: é\n    at f (a.js:%d:1)"}}`},
		{Error, "ERROR saving\nTraceback (most recent call last):\n  File \"%s.py\", line %d, in f\n    g()\nKeyError: 'a'"},
		{Error, "SEVERE: saving\na.BException: %s\n\tat a.B.c(B.java:%d)\nCaused by: a.CException\n\t... 3 more"},
		{Error, "panic: no %s\n\ngoroutine %d [running]:\nmain.main()\n\t/app/main.go:3 +0x1"},
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var lines []string
		var want, got [Error + 1]int
		for range random.IntN(100) {
			shape := shapes[random.IntN(len(shapes))]
			want[shape.level]++
			want[Info] += strings.Count(shape.format, "INFO next")
			lines = append(lines, strings.Split(fmt.Sprintf(shape.format, word(random.IntN(12)), random.IntN(1000)), "\n")...)
		}
		checkGroups(t, lines)
		for _, g := range summarize(lines...).Groups() {
			got[g.Level] += g.Count
		}
		if got != want {
			t.Fatalf("seed %d: events by level are %v, want %v", seed, got, want)
		}
	}
}

func TestLinesCutAndShuffled(t *testing.T) {
	all := slices.Concat(slices.Collect(maps.Values(captured(t)))...)
	for _, lines := range levelled {
		all = append(all, strings.Split(lines, "\n")...)
	}
	slices.Sort(all)
	random := rand.New(rand.NewPCG(1, 0))
	pick := func() string { return all[random.IntN(len(all))] }
	for range 300 {
		var lines []string
		for range 10 {
			a, b := pick(), pick()
			start := a[:random.IntN(len(a)+1)]
			lines = append(lines, pick(), start, start+b[random.IntN(len(b)+1):])
		}
		checkGroups(t, lines)
	}
}

func FuzzSummary(f *testing.F) {
	for _, lines := range captured(f) {
		f.Add(strings.Join(lines, "\n"))
	}
	for _, lines := range levelled {
		for text := range strings.SplitSeq(lines, "\n") {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, log string) { checkGroups(t, strings.Split(log, "\n")) })
}

func BenchmarkAdd(b *testing.B) {
	logs := captured(b)
	for name, format := range map[string]string{
		"access":     `10.0.0.%d - - [05/Jan/2026:10:00:00 +0000] "GET /api/%s HTTP/1.1" 200 157 "-" "Mozilla/5.0 (X11; Linux x86_64)"`,
		"json":       `{"time":"2026-01-05T10:00:00.123Z","level":"info","msg":"request served","ms":%d,"user":"%s","path":"/health"}`,
		"logfmt":     `time=2026-01-05T10:00:00.123Z level=info msg="request served" ms=%d user=%s path=/health`,
		"levelled":   `2026-01-05 10:00:00,123 INFO shop.orders: loaded order %d of the customer %s from the cache`,
		"unlevelled": `the worker has loaded order %d of the customer %s from the cache and sent it on`,
		"flood":      `%d %[2]s a%[2]s b%[2]s c%[2]s d%[2]s e%[2]s f%[2]s g%[2]s h%[2]s i%[2]s j%[2]s k%[2]s`,
	} {
		for i := range 10_000 {
			logs[name] = append(logs[name], fmt.Sprintf(format, i, word(i)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		b.Run(name, func(b *testing.B) {
			var texts [][]byte
			for _, text := range logs[name] {
				texts = append(texts, []byte(text))
			}
			b.SetBytes(int64(len(strings.Join(logs[name], "\n"))))
			b.ReportAllocs()
			log, at := New().Log("app"), []byte(stamp)
			for b.Loop() {
				for _, text := range texts {
					log.Add(at, text)
				}
			}
		})
	}
}
