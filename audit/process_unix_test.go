//go:build unix

package audit_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/audit"
)

const (
	roleVariable = "AUDIT_TEST_ROLE"
	pathVariable = "AUDIT_TEST_PATH"
)

func TestMain(m *testing.M) {
	role, ok := map[string]func(path string) error{"writer": writeAndReport, "full": fillDisk}[os.Getenv(roleVariable)]
	if !ok {
		os.Exit(m.Run())
	}
	if err := role(os.Getenv(pathVariable)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func child(t *testing.T, role, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role, pathVariable+"="+path)
	cmd.Stderr = os.Stderr
	return cmd
}

func sharedConfig(path string) audit.Config {
	return audit.Config{File: path, Keep: 1000, MaxBytes: 32 << 10}
}

// writeAndReport prints the id of each event once it is recorded, and goes on
// for as many events as it has been sent bytes.
func writeAndReport(path string) error {
	f, err := audit.Open(sharedConfig(path))
	for i, permits := 0, bufio.NewReader(os.Stdin); err == nil; i++ {
		if _, err = permits.ReadByte(); err != nil {
			break
		}
		id := fmt.Sprintf("%d-%d", os.Getpid(), i)
		if err = f.Record(context.Background(), audit.Event{Type: audit.ToolCall, CallID: id}); err == nil {
			_, err = fmt.Println(id)
		}
	}
	return err
}

// killInMidWrite starts three writers, kills each after it has recorded so many
// events, and returns every id that they reported.
func killInMidWrite(t *testing.T, path string, after int) []string {
	reports := make(chan []string)
	for range 3 {
		cmd := child(t, "writer", path)
		stdin, err := cmd.StdinPipe()
		must(t, err)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		_, err = stdin.Write(make([]byte, 50))
		must(t, err)
		go func() {
			var ids []string
			for lines := bufio.NewScanner(stdout); lines.Scan(); {
				if ids = append(ids, lines.Text()); len(ids) == after {
					_ = cmd.Process.Kill()
				}
			}
			if err := cmd.Wait(); len(ids) < after {
				t.Errorf("a writer ended after %d events: %v", len(ids), err)
			}
			reports <- ids
		}()
	}
	return slices.Concat(<-reports, <-reports, <-reports)
}

func TestKilledProcessesLoseNoRecord(t *testing.T) {
	path := logPath(t)
	var reported []string
	for round := range 50 {
		reported = append(reported, killInMidWrite(t, path, 1+round%20)...)
	}
	open(t, sharedConfig(path)) // finishes a rotation that a kill cut short
	stored := map[string]bool{}
	for _, id := range callIDs(read(t, path, audit.Filter{})) {
		stored[id] = true
	}
	for _, id := range reported {
		if !stored[id] {
			t.Fatalf("event %s was reported as recorded, and is not in the log", id)
		}
	}
	if report := verify(t, path); report.FirstSeq != 1 || len(report.Files) < 2 {
		t.Errorf("%+v", report)
	}
}

func TestVerifyWhileOthersWrite(t *testing.T) {
	config := audit.Config{File: logPath(t), Keep: 2, MaxBytes: 2000}
	done := make(chan error)
	for _, f := range slices.Repeat([]*audit.File{open(t, config), open(t, config)}, 2) {
		go func() {
			var err error
			for i := 0; i < 100 && err == nil; i++ {
				err = f.Record(t.Context(), call(i))
			}
			done <- err
		}()
	}
	for running := 4; running > 0; {
		if report := verify(t, config.File); len(report.Torn) > 0 {
			t.Errorf("%+v", report)
		}
		select {
		case err := <-done:
			must(t, err)
			running--
		default:
		}
	}
}

// fillDisk stands a limit on file size in for a full disk: a write that crosses
// it is short, and later ones fail.
func fillDisk(path string) error {
	ctx := context.Background()
	f, err := audit.Open(audit.Config{File: path, Keep: 1})
	if err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := errors.Join(f.Record(ctx, call(0)), syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)); err != nil {
		return err
	}
	for _, full := range []syscall.Rlimit{{Cur: 300, Max: limit.Max}, {Cur: 10, Max: limit.Max}} {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full); err != nil {
			return err
		}
		if err := f.Record(ctx, call(99)); !errors.Is(err, syscall.EFBIG) {
			return fmt.Errorf("Record on a full disk: %w", err)
		}
	}
	if _, err := f.RotateIfAlone(); !errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("RotateIfAlone on a full disk: %w", err)
	}
	return errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit), f.Record(ctx, call(1)))
}

func TestFullDisk(t *testing.T) {
	path := logPath(t)
	must(t, child(t, "full", path).Run())
	if got, report := callIDs(read(t, path, audit.Filter{})), verify(t, path); !slices.Equal(got, numbers(0, 2)) || len(report.Torn) > 0 {
		t.Errorf("calls %v, %+v", got, report)
	}
}

func TestFilesArePrivate(t *testing.T) {
	config := audit.Config{File: logPath(t), Keep: 2, MaxBytes: 1000}
	open(t, config)
	must(t, os.Chmod(config.File, 0o644))
	write(t, open(t, config), 0, 6)
	must(t, filepath.Walk(filepath.Dir(config.File), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestLinksAndPipesAreRefused(t *testing.T) {
	victim := filepath.Join(t.TempDir(), "victim")
	must(t, os.WriteFile(victim, []byte("mine"), 0o600))
	for name, plant := range map[string]func(path string) error{
		"link":          func(path string) error { return os.Symlink(victim, path) },
		"dangling link": func(path string) error { return os.Symlink(victim+"2", path) },
		"pipe":          func(path string) error { return syscall.Mkfifo(path, 0o600) },
	} {
		path := logPath(t)
		f := open(t, audit.Config{File: path})
		must(t, errors.Join(os.Remove(path), plant(path)))
		_, openErr := audit.Open(audit.Config{File: path})
		for _, err := range []error{openErr, f.Record(t.Context(), call(0))} {
			if err == nil || !strings.Contains(err.Error(), "not a regular file") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	files, _ := filepath.Glob(victim + "*")
	if data, _ := os.ReadFile(victim); !bytes.Equal(data, []byte("mine")) || len(files) != 1 {
		t.Errorf("written through a link: %q, %v", data, files)
	}
}

func TestALostDirectoryIsMadeAgain(t *testing.T) {
	path := logPath(t)
	f := open(t, audit.Config{File: path})
	write(t, f, 0, 2)
	must(t, os.RemoveAll(filepath.Dir(path)))
	write(t, f, 2, 3)
	if got := broken(t, path, "removed"); !strings.Contains(got.Problem, "records 1 to 2 are missing") {
		t.Error(got)
	}
}
