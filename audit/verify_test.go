package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
)

// eachLog runs test on a single file, on rotated files, and on a log whose
// oldest files rotation has discarded.
func eachLog(t *testing.T, test func(t *testing.T, path string, files []string)) {
	for name, keep := range map[string]int{"single": 0, "rotated": 9, "discarded": 2} {
		t.Run(name, func(t *testing.T) {
			path := logPath(t)
			write(t, open(t, audit.Config{File: path, Keep: keep, MaxBytes: 1100}), 0, 12)
			report := verify(t, path)
			if (report.FirstSeq > 1) != (name == "discarded") || (len(report.Files) > 1) != (keep > 0) {
				t.Fatalf("the log is not %s: %+v", name, report)
			}
			test(t, path, report.Files)
		})
	}
}

func TestEveryEditIsFound(t *testing.T) {
	eachLog(t, func(t *testing.T, path string, files []string) {
		for _, file := range files {
			lines := readLines(t, file)
			for i, line := range lines {
				if file == path && i == len(lines)-1 {
					break
				}
				// Every byte of a file's first line; a sample of the others.
				for at := len(line) - 1; at >= 0; at -= 1 + 10*min(i, 1) {
					line[at] ^= 1
					writeLines(t, file, lines)
					broken(t, path, fmt.Sprintf("%s:%d, byte %d", file, i+1, at))
					line[at] ^= 1
				}
				edited := slices.Clone(lines)
				edited[i] = bytes.Replace(line, []byte("INFO"), []byte("WARN"), 1)
				writeLines(t, file, edited)
				if got, want := broken(t, path, "edit").Position, (audit.Position{File: file, Line: i + 1}); got != want {
					t.Errorf("an edit at %v is reported at %v", want, got)
				}
			}
			writeLines(t, file, lines)
		}
	})
}

func TestEveryRemovalAndReorderingIsFound(t *testing.T) {
	eachLog(t, func(t *testing.T, path string, files []string) {
		for _, file := range files {
			lines := readLines(t, file)
			try := func(what string, i, j int, changed [][]byte) {
				writeLines(t, file, changed)
				broken(t, path, fmt.Sprintf("%s: %s %d, %d", file, what, i+1, j+1))
			}
			for i := range lines {
				try("repeat", i, i, slices.Insert(slices.Clone(lines), i, lines[i]))
				try("blank line", i, i, slices.Insert(slices.Clone(lines), i, []byte("\n")))
				for j := i; j < len(lines); j++ {
					if file != path || j < len(lines)-1 {
						try("remove", i, j, slices.Delete(slices.Clone(lines), i, j+1))
					}
					if swapped := slices.Clone(lines); i != j {
						swapped[i], swapped[j] = lines[j], lines[i]
						try("swap", i, j, swapped)
					}
				}
			}
			if len(files) > 1 {
				try("empty", 0, 0, nil)
			}
			if file != path {
				must(t, os.Remove(file))
				broken(t, path, "remove "+file)
			}
			writeLines(t, file, lines)
		}
	})
}

func TestAChangedPrevIsBlamedOnItsOwnLine(t *testing.T) {
	path := logPath(t)
	write(t, open(t, audit.Config{File: path}), 0, 4)
	lines := readLines(t, path)
	lines[1][len(lines[1])-5] ^= 1
	writeLines(t, path, lines)
	if got := broken(t, path, "prev"); got.Line != 2 {
		t.Error(got)
	}
}

func TestRotationHidesNoLoss(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path, Keep: 9, MaxBytes: 1100})
	write(t, f, 0, 8)
	must(t, os.Remove(verify(t, path).Files[0]))
	write(t, f, 8, 16)
	if got := broken(t, path, "oldest file"); !strings.Contains(got.Problem, "records 1 to 4 are missing") {
		t.Error(got)
	}
}

func TestKeptHead(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path})
	write(t, f, 0, 3)
	head := verify(t, path).Head
	write(t, f, 3, 5)
	if _, err := audit.Verify(path, strings.ToUpper(head)); err != nil {
		t.Errorf("a log that grew: %v", err)
	}
	writeLines(t, path, readLines(t, path)[:2])
	if _, err := audit.Verify(path, head); !errors.Is(err, audit.ErrHeadNotFound) {
		t.Errorf("a log cut short: %v", err)
	}
	if _, err := audit.Verify(path, head[:12]); err == nil || !strings.Contains(err.Error(), "64 hex digits") {
		t.Errorf("a short hash: %v", err)
	}
}

func TestARunningWriterExposesALostEnd(t *testing.T) {
	for name, damage := range map[string]func([][]byte) [][]byte{
		"cut":     func(lines [][]byte) [][]byte { return lines[:2] },
		"emptied": func([][]byte) [][]byte { return nil },
		"edited": func(lines [][]byte) [][]byte {
			return append(lines[:2], bytes.Replace(lines[2], []byte("success"), []byte("denied"), 1))
		},
	} {
		path := logPath(t)
		f := open(t, audit.Config{File: path})
		write(t, f, 0, 3)
		writeLines(t, path, damage(readLines(t, path)))
		write(t, f, 3, 4)
		broken(t, path, name)
	}
}

func TestTornLine(t *testing.T) {
	path := logPath(t)
	write(t, open(t, audit.Config{File: path}), 0, 3)
	lines := readLines(t, path)
	for cut := 1; cut < len(lines[2]); cut += 1 + min(6, len(lines[2])-2-cut) {
		writeLines(t, path, [][]byte{lines[0], lines[1], lines[2][:cut]})
		torn, records := []audit.Position{{File: path, Line: 3}}, 2
		if cut == len(lines[2])-1 { // only the newline is missing
			torn, records = nil, 3
		}
		for _, added := range []int{0, 2} {
			write(t, open(t, audit.Config{File: path}), 0, added)
			if report := verify(t, path); !slices.Equal(report.Torn, torn) || report.Records != records+added {
				t.Fatalf("cut at %d, %d added: %+v", cut, added, report)
			}
		}
		if torn == nil {
			return
		}
		healed := readLines(t, path)
		writeLines(t, path, slices.Delete(slices.Clone(healed), 2, 3))
		broken(t, path, "torn line removed")
		writeLines(t, path, slices.Replace(healed, 2, 3, []byte("{\"other\n")))
		broken(t, path, "torn line changed")
	}
	t.Fatal("the last cut was not tried")
}

func TestTornLinesAcrossRotation(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path, Keep: 1})
	write(t, f, 0, 1)
	appendText(t, path, "{\"time\":\"20\n{\"ti") // two crashes in a row
	if got := verify(t, path).Torn; len(got) != 2 {
		t.Errorf("before: %v", got)
	}
	for _, want := range []int{2, 0} {
		_, err := f.RotateIfAlone()
		must(t, err)
		write(t, f, 1, 2)
		if got := verify(t, path).Torn; len(got) != want {
			t.Errorf("got %v, want %d torn lines", got, want)
		}
	}
}

func TestAddedTextIsNotATornLine(t *testing.T) {
	for _, text := range []string{"note\n", "{}\n", "{}", "note\n{\"ti"} {
		path := logPath(t)
		write(t, open(t, audit.Config{File: path}), 0, 1)
		appendText(t, path, text)
		if got := broken(t, path, text); got.Line != 2 {
			t.Error(got)
		}
	}
}

// Whatever a log ends in, a writer goes on from it: it refuses clearly, or adds
// a record that readers find and that breaks no unbroken chain.
func FuzzLog(f *testing.F) {
	f.Add([]byte(`{"time":"20`))
	f.Add([]byte("\x00\x00\n\n"))
	f.Add([]byte(`{"v":1,"seq":1,"prev":"` + strings.Repeat("0", 64) + `"}`))
	f.Add([]byte(`{"v":2}`))
	path := filepath.Join(f.TempDir(), "audit.log")
	f.Fuzz(func(t *testing.T, data []byte) {
		writeLines(t, path, [][]byte{data})
		_, before := audit.Verify(path, "")
		log, err := audit.Open(audit.Config{File: path})
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		must(t, err)
		defer log.Close()
		write(t, log, 7, 8)
		if _, after := audit.Verify(path, ""); before == nil && after != nil {
			t.Fatal(after)
		}
		var last audit.Record
		for record, err := range audit.Read(path, audit.Filter{Last: 1}) {
			if last = record; errors.Is(err, errors.ErrUnsupported) {
				return
			}
		}
		if last.CallID != "7" {
			t.Fatalf("the last record is %+v", last)
		}
	})
}
