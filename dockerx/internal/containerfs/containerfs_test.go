package containerfs

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/dockerx/internal/process"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/dockerx/internal/runtime/docker"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

type fixture struct {
	*Pool
	started   *enginetest.Container
	container *runtime.Container
}

func start(t *testing.T, idleTime time.Duration, options enginetest.Options) fixture {
	t.Helper()
	t.Parallel()
	started := enginetest.Start(t, options)
	e := docker.New(docker.Discovery{Host: enginetest.Host(t)})
	c, err := e.Inspect(t.Context(), started.ID)
	must(t, err)
	pool := NewPool(process.NewRunner(func(context.Context) string { return "" }), idleTime)
	t.Cleanup(func() {
		pool.Close()
		e.Close()
	})
	return fixture{pool, started, c}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func anywhere(string) error { return nil }

func read(ctx context.Context, files FS, path string, judge Judge) (text string, err error) {
	err = files.Read(ctx, path, judge, func(r io.Reader) error {
		content, err := io.ReadAll(r)
		text = string(content)
		return err
	})
	return text, err
}

func (f fixture) wantFile(t *testing.T, path, want string) {
	t.Helper()
	must(t, f.Use(t.Context(), f.container, func(files FS) error {
		got, err := read(t.Context(), files, path, anywhere)
		if err == nil && got != want {
			t.Errorf("%s holds %.100q, want %.100q", path, got, want)
		}
		return err
	}))
}

func TestAnIdleShellExpires(t *testing.T) {
	f := start(t, 50*time.Millisecond, enginetest.Options{Files: map[string]string{"/a": "a"}})
	f.wantFile(t, "/a", "a")
	testenv.Eventually(t, "the shell to end", func() bool { return len(f.started.Processes()) == 1 })
	f.wantFile(t, "/a", "a")
}

func TestStuckReadsHoldNobodyUpAndAreKilled(t *testing.T) {
	f := start(t, time.Hour, enginetest.Options{Files: map[string]string{"/a": "a"}})
	f.started.Sh("mkfifo /pipe")
	ctx, cancel := context.WithCancel(t.Context())
	var stuck sync.WaitGroup
	for range readersPerContainer {
		stuck.Go(func() {
			if err := f.UseLive(ctx, f.container, func(live *Live) error {
				_, _, err := live.ask(ctx, `tool cat /pipe`)
				return err
			}); !errors.Is(err, context.Canceled) {
				t.Errorf("a stuck read gave %v", err)
			}
		})
	}
	count := func() int { return strings.Count(strings.Join(f.started.Processes(), "\n"), "cat /pipe") }
	testenv.Eventually(t, "every shell to be stuck", func() bool { return count() == readersPerContainer })
	f.wantFile(t, "/a", "a")
	cancel()
	stuck.Wait()
	testenv.Eventually(t, "the stuck shells to end", func() bool { return count() == 0 })
}

func TestBytesSurviveEveryBlockBoundary(t *testing.T) {
	files := map[string]string{}
	for _, size := range []int{1, blockBytes, 2 * blockBytes, 2*blockBytes + 1, 6*blockBytes - 1} {
		content := make([]byte, size)
		for i := range content {
			content[i] = byte(i % 251)
		}
		files["/"+strings.Repeat("f", len(files)+1)] = string(content)
	}
	f := start(t, time.Hour, enginetest.Options{Image: enginetest.GNU, Files: files, Links: map[string]string{"/bin/sh": "bash"}})
	for path, content := range files {
		f.wantFile(t, path, content)
	}
}

func TestAShellWithoutItsToolsFallsBackToTheArchive(t *testing.T) {
	f := start(t, time.Hour, enginetest.Options{Image: enginetest.GNU, Files: map[string]string{"/a": "a"}})
	f.started.Sh("rm /bin/dd")
	f.wantFile(t, "/a", "a")
}

func TestAContainerThatHasJustStoppedIsStillRead(t *testing.T) {
	f := start(t, time.Hour, enginetest.Options{Files: map[string]string{"/a": "a"}})
	f.wantFile(t, "/a", "a")
	f.started.Kill()
	f.wantFile(t, "/a", "a")
}

func TestASwapAfterTheJudgementGainsNothing(t *testing.T) {
	dir := t.TempDir()
	f := start(t, time.Hour, enginetest.Options{Binds: []string{dir + ":/app"}, Files: map[string]string{"/vault/file": "kept"}})
	sub := filepath.Join(dir, "sub")
	reset := func() {
		must(t, errors.Join(os.RemoveAll(sub), os.RemoveAll(sub+".old"), os.Mkdir(sub, 0o755), os.WriteFile(sub+"/file", []byte("plain"), 0o644)))
		must(t, os.Chtimes(dir, time.Time{}, time.Unix(1, 0)))
	}
	swap := func(string) error { return errors.Join(os.Rename(sub, sub+".old"), os.Symlink("/vault", sub)) }

	errVault := errors.New("blocked")
	judge := func(path string) error {
		if path == "/app/sub/file" {
			return swap(path)
		}
		return map[string]error{"/vault/file": errVault}[path]
	}

	// Behind a link the file is opened and then judged. Otherwise it is judged first, and again if it has moved.
	must(t, os.Symlink("sub", filepath.Join(dir, "link")))
	must(t, f.UseLive(t.Context(), f.container, func(live *Live) error {
		reset()
		if got, err := read(t.Context(), live, "/app/link/file", judge); got != "plain" || err != nil {
			t.Errorf("through a link, the shell read %q, %v", got, err)
		}
		reset()
		if got, err := read(t.Context(), live, "/app/sub/file", judge); got != "" || !errors.Is(err, errVault) {
			t.Errorf("the shell read %q, %v", got, err)
		}
		return nil
	}))

	reset()
	archive, err := NewArchive(t.Context(), f.container)
	must(t, err)
	swapBack := func(io.Reader) error { return errors.Join(os.Remove(sub), os.Rename(sub+".old", sub)) }
	if err := archive.Read(t.Context(), "/app/sub/file", swap, swapBack); !errors.Is(err, ErrChanged) {
		t.Errorf("the archive gave %v", err)
	}
}

func TestWalksAndGlobs(t *testing.T) {
	f := start(t, time.Hour, enginetest.Options{
		Files: map[string]string{"/d/a b": "", "/d/sub/new\nline": "", "/e/x": ""}, Links: map[string]string{"/d/link": "/e"},
	})
	f.started.Sh("mkfifo /d/pipe")
	want := map[string]Type{"/d/a b": File, "/d/sub": Dir, "/d/sub/new\nline": File, "/d/link": Link, "/d/pipe": Special}
	walk := func(files FS) error {
		got := map[string]Type{}
		err := files.Walk(t.Context(), "/d", func(n Node) error {
			got[n.Path] = n.Type
			return nil
		})
		if !maps.Equal(got, want) {
			t.Errorf("%T walked %q", files, got)
		}
		return err
	}
	archive, err := NewArchive(t.Context(), f.container)
	must(t, err)
	must(t, errors.Join(walk(archive), f.Use(t.Context(), f.container, walk)))

	must(t, f.UseLive(t.Context(), f.container, func(live *Live) error {
		for pattern, want := range map[string][]string{"/d/a *": {"/d/a b"}, "/d/*/?": {"/d/link/x"}, "/d/$(echo a)*": nil} {
			if got, err := live.Glob(t.Context(), pattern); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s gave %q, %v", pattern, got, err)
			}
		}
		return nil
	}))
}

func FuzzParseListing(f *testing.F) {
	f.Add("total 8\nlrwxrwxrwx 1 root root 4 Jan  2 15:04 a b -> ../c\ncrw-rw-rw- 1 0 0 1,   3 Jan  2  2020 null\n")
	f.Fuzz(func(t *testing.T, text string) {
		var again strings.Builder
		for _, entry := range parseListing(Node{"/d", Dir}, text+"\n", false).Entries {
			if again.WriteString(entry.Line + "\n"); entry.Type != 0 && !strings.HasPrefix(entry.Path, "/") {
				t.Errorf("%q has the path %q", entry.Line, entry.Path)
			}
		}
		if again.String() != text+"\n" {
			t.Errorf("the lines became %q", again.String())
		}
	})
}
