package audit_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/audit"
)

func callIDs(records []audit.Record) []string {
	var ids []string
	for _, record := range records {
		if record.Type == audit.ToolCall {
			ids = append(ids, record.CallID)
		}
	}
	return ids
}

func numbers(first, end int) []string {
	var ids []string
	for i := first; i < end; i++ {
		ids = append(ids, fmt.Sprint(i))
	}
	return ids
}

func TestRotationBySize(t *testing.T) {
	for keep := range 4 {
		path := logPath(t)
		write(t, open(t, audit.Config{File: path, Keep: keep, MaxBytes: 1000}), 0, 30)
		files, _ := filepath.Glob(path + "*")
		if len(files) != keep+1 || len(verify(t, path).Files) != keep+1 {
			t.Errorf("keep %d: %v", keep, files)
		}
		for _, file := range files {
			if info, _ := os.Stat(file); (info.Size() > 1000) != (keep == 0) {
				t.Errorf("keep %d: %s has %d bytes", keep, file, info.Size())
			}
		}
	}
}

func TestRotateIfAlone(t *testing.T) {
	config := audit.Config{File: logPath(t), Keep: 2}
	f := open(t, config)
	expect := func(f *audit.File, want bool, when string) {
		t.Helper()
		if got, err := f.RotateIfAlone(); got != want || err != nil {
			t.Errorf("%s: rotated %v, %v", when, got, err)
		}
	}
	expect(f, false, "empty")
	write(t, f, 0, 1)
	other := open(t, config)
	expect(f, false, "with another writer")
	expect(other, false, "with a writer that has just tried")
	must(t, other.Close())
	expect(f, true, "alone")
	must(t, f.Close())

	f = open(t, config)
	expect(f, false, "no event since")
	write(t, f, 1, 2)
	must(t, f.Close())
	expect(open(t, audit.Config{File: config.File}), false, "keep 0")
	if report := verify(t, config.File); report.Records != 3 || len(report.Files) != 2 {
		t.Errorf("%+v", report)
	}
}

func TestInterruptedRotation(t *testing.T) {
	renames := [][2]string{{".2", ".3"}, {".1", ".2"}, {"", ".1"}}
	for done := range len(renames) {
		config := audit.Config{File: logPath(t), Keep: 2, MaxBytes: 1000}
		write(t, open(t, config), 0, 20)
		before := verify(t, config.File)
		for _, rename := range renames[:done+1] {
			must(t, os.Rename(config.File+rename[0], config.File+rename[1]))
		}
		f := open(t, config)
		if _, err := audit.Verify(config.File, before.Head); err != nil {
			t.Fatalf("after %d renames: %v", done+1, err)
		}
		for i := 20; i < 32; i++ {
			write(t, f, i, i+1)
			verify(t, config.File)
		}
		if got := verify(t, config.File).Files; len(got) != 3 {
			t.Errorf("after %d renames: %v", done+1, got)
		}
	}
}

func TestAFailedRotationLosesNoRecord(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path, Keep: 9, MaxBytes: 1000})
	obstacle := filepath.Join(filepath.Dir(path), ".audit.log.next")
	must(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	write(t, f, 0, 10)
	must(t, os.RemoveAll(obstacle))
	write(t, f, 10, 11)
	if got := callIDs(read(t, path, audit.Filter{})); !slices.Equal(got, numbers(0, 11)) || len(verify(t, path).Files) != 2 {
		t.Error(got)
	}
}

// However writers with different settings come, go, rotate and crash, the log
// verifies and holds the newest events, in order.
func TestAnyHistoryVerifies(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		must(t, seed.Value.Set("1"))
	}
	rapid.Check(t, func(r *rapid.T) {
		path := logPath(t)
		reopen := func() *audit.File {
			return open(r, audit.Config{
				File: path, Keep: rapid.IntRange(0, 3).Draw(r, "keep"), MaxBytes: rapid.Int64Range(0, 1500).Draw(r, "max"),
			})
		}
		writers := []*audit.File{reopen(), reopen()}
		written := 0
		for range 15 {
			who := rapid.IntRange(0, 1).Draw(r, "writer")
			switch rapid.SampledFrom([]string{"write", "write", "write", "restart", "crash"}).Draw(r, "step") {
			case "write":
				write(r, writers[who], written, written+1)
				written++
			case "restart":
				must(r, writers[1-who].Close())
				_, err := writers[who].RotateIfAlone()
				must(r, err)
				writers[1-who] = reopen()
			case "crash":
				if lines := readLines(r, path); len(lines) > 0 && !slices.Contains(lines[len(lines)-1], '\n') {
					appendText(r, path, "\n")
				}
				appendText(r, path, `{"time":"20`)
			}
			verify(r, path)
			got := callIDs(read(r, path, audit.Filter{}))
			if !slices.Equal(got, numbers(written-len(got), written)) {
				r.Fatalf("wrote %d, read %v", written, got)
			}
		}
	})
}

func TestRotateOnStartDiscardsOnlyItsOwnHistory(t *testing.T) {
	for name, c := range map[string]struct {
		config  audit.Config
		earlier string // the project of the first record
		want    int    // records left of seven
	}{
		"its own":            {audit.Config{Keep: 3}, "/a", 4},
		"an older release's": {audit.Config{Keep: 3}, "", 4},
		"another project's":  {audit.Config{Keep: 3}, "/b", 7},
		"by size only":       {audit.Config{Keep: 3, SkipRotationOnStart: true}, "/a", 7},
	} {
		c.config.File = logPath(t)
		f := open(t, c.config)
		must(t, f.Record(t.Context(), audit.Event{Type: audit.ToolCall, Tool: "t", Project: c.earlier}))
		for range 6 {
			_, err := f.RotateOnStart("/a")
			must(t, err)
			must(t, f.Record(t.Context(), audit.Event{Type: audit.ToolCall, Tool: "t", Project: "/a"}))
		}
		verify(t, c.config.File)
		if got := len(read(t, c.config.File, audit.Filter{Tool: "t"})); got != c.want {
			t.Errorf("%s: %d records are left, want %d", name, got, c.want)
		}
	}
}
