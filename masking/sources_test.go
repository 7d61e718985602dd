package masking

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

var sources = flag.String("sources", "..", "directories for BenchmarkSourceFiles, listed as in PATH")

// BenchmarkSourceFiles counts the source files in which masking changes a line, and
// with -v prints those lines. Tests are left out, because they do hold passwords.
func BenchmarkSourceFiles(b *testing.B) {
	m := new(Masker)
	files, changed := 0, 0
	visit := func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"test", "tests", "testdata", "idle_test"}, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular(), hasSuffixFold([]byte(path), "_test.go"),
			!slices.Contains([]string{".py", ".go", ".js", ".mjs", ".cjs", ".ts"}, filepath.Ext(path)):
			return nil
		}
		text, err := os.ReadFile(path)
		spans := m.Find(text)
		files++
		changed += min(len(spans), 1)
		for _, span := range spans {
			before := text[max(bytes.LastIndexByte(text[:span.Start], '\n')+1, span.Start-60):span.Start]
			after, _, _ := bytes.Cut(upTo(text[span.End:], 30), []byte("\n"))
			if testing.Verbose() {
				fmt.Printf("%s: %s«%.60s»%s\n", path, before, text[span.Start:span.End], after)
			}
		}
		return err
	}
	for b.Loop() {
		files, changed = 0, 0
		for _, dir := range filepath.SplitList(*sources) {
			if err := filepath.WalkDir(dir, visit); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(files), "files")
	b.ReportMetric(float64(changed), "changed")
	b.ReportMetric(100*float64(changed)/float64(files), "%changed")
}
