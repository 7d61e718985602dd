package audit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
)

// tester is what [testing.T] and rapid.T have in common.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
	Cleanup(func())
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state", "audit.log") }

func open(t tester, config audit.Config) *audit.File {
	t.Helper()
	f, err := audit.Open(config)
	must(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func call(i int) audit.Event {
	return audit.Event{Type: audit.ToolCall, Tool: "get_logs", Result: audit.Success, CallID: fmt.Sprint(i)}
}

// write records the calls numbered from first up to but not including end.
func write(t tester, f *audit.File, first, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		must(t, f.Record(context.Background(), call(i)))
	}
}

func read(t tester, path string, filter audit.Filter) []audit.Record {
	t.Helper()
	var records []audit.Record
	for record, err := range audit.Read(path, filter) {
		must(t, err)
		records = append(records, record)
	}
	return records
}

func verify(t tester, path string) audit.Report {
	t.Helper()
	report, err := audit.Verify(path, "")
	must(t, err)
	return report
}

func broken(t tester, path, what string) audit.ChainError {
	t.Helper()
	_, err := audit.Verify(path, "")
	chain, ok := errors.AsType[*audit.ChainError](err)
	if !ok {
		t.Fatalf("%s: Verify gave %v, want a ChainError", what, err)
	}
	return *chain
}

func readLines(t tester, path string) [][]byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	var lines [][]byte
	for line := range bytes.Lines(data) {
		lines = append(lines, line)
	}
	return lines
}

func writeLines(t tester, path string, lines [][]byte) {
	t.Helper()
	// In place: some file systems flush a file that was cut to nothing first.
	data := bytes.Join(lines, nil)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	must(t, err)
	_, err = file.Write(data)
	must(t, errors.Join(err, file.Truncate(int64(len(data))), file.Close()))
}

func appendText(t tester, path, text string) {
	t.Helper()
	writeLines(t, path, append(readLines(t, path), []byte(text)))
}
