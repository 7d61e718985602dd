package enginetest

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/image"
	"github.com/gofrs/flock"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// Image is a root file system made from this machine's own programs.
type Image string

// The images. Each has the users root and app (uid 1000), /tmp, and
// /var/run as a link to /run.
const (
	// Busybox has every busybox applet in /bin.
	Busybox Image = "busybox"
	// NoShell has no shell. Its only programs are /bin/sleep and /bin/echo.
	NoShell Image = "noshell"
	// GNU has dash as /bin/sh, bash, and the common GNU file tools.
	GNU Image = "gnu"
)

// imageVersion is part of each tag. Raise it when an image's content changes.
const imageVersion = "2"

const gnuPrograms = "dash bash cat chmod chown cp dd echo env find grep head hostname id ln ls mkdir mkfifo " +
	"mktemp mv pwd readlink rm rmdir sed seq sleep stat stty tail touch tr wc"

// ImageName imports an image unless the engine has it, and returns its tag.
// The empty Image is [Busybox].
func ImageName(t testing.TB, kind Image) string {
	t.Helper()
	if kind == "" {
		kind = Busybox
	}
	api, tag := Client(t), "hostmcp-test-"+string(kind)+":"+imageVersion
	present := func() bool {
		_, err := api.ImageInspect(context.Background(), tag)
		return err == nil
	}
	if present() {
		return tag
	}

	// The test binaries of several packages share one engine.
	engine := sha256.Sum256([]byte(Host(t)))
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("hostmcp-test-images-%x.lock", engine[:6])))
	must(t, "lock the test images", lock.Lock())
	defer lock.Close()
	if present() {
		return tag
	}

	source := image.ImportSource{Source: bytes.NewReader(rootFS(t, kind)), SourceName: "-"}
	progress, err := api.ImageImport(context.Background(), source, tag, image.ImportOptions{})
	must(t, "import "+tag, err)
	defer progress.Close()
	if report, _ := io.ReadAll(progress); !present() {
		t.Fatalf("import %s: %s", tag, report)
	}
	return tag
}

func rootFS(t testing.TB, kind Image) []byte {
	t.Helper()
	var root archive
	root.dir("/tmp", 0o1777, 0)
	root.dir("/run", 0o755, 0)
	root.link("/var/run", "/run")
	root.dir("/root", 0o700, 0)
	root.dir("/home/app", 0o755, 1000)
	root.file("/etc/passwd", 0o644, []byte("root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"))
	root.file("/etc/group", 0o644, []byte("root:x:0:\napp:x:1000:\n"))

	switch kind {
	case Busybox:
		busybox := root.program(t, "busybox", "/bin/busybox")
		applets, err := exec.Command(busybox, "--list").Output()
		must(t, "list busybox's applets", err)
		for applet := range strings.FieldsSeq(string(applets)) {
			if applet != "busybox" {
				root.link("/bin/"+applet, "busybox")
			}
		}
	case NoShell:
		root.program(t, "busybox", "/bin/sleep")
		root.link("/bin/echo", "sleep")
	case GNU:
		for name := range strings.FieldsSeq(gnuPrograms) {
			root.program(t, name, "/bin/"+name)
		}
		root.link("/bin/sh", "dash")
	default:
		t.Fatalf("there is no test image called %q", kind)
	}
	return root.bytes(t)
}

// archive collects the entries of a tar file.
type archive struct {
	entries []entry
	copied  map[string]bool
}

type entry struct {
	header  tar.Header
	content []byte
}

func (a *archive) add(header tar.Header, content []byte) {
	header.Name, header.Size = strings.TrimPrefix(header.Name, "/"), int64(len(content))
	a.entries = append(a.entries, entry{header, content})
}

func (a *archive) dir(path string, mode int64, owner int) {
	a.add(tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode, Uid: owner, Gid: owner}, nil)
}

func (a *archive) file(path string, mode int64, content []byte) {
	a.add(tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: mode}, content)
}

func (a *archive) link(path, target string) {
	a.add(tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target, Mode: 0o777}, nil)
}

var libraryPath = regexp.MustCompile(`/\S+`)

// program adds one of this machine's programs, with the libraries it needs, and
// returns where it was found.
func (a *archive) program(t testing.TB, name, target string) string {
	t.Helper()
	found, err := exec.LookPath(name)
	if err != nil {
		testenv.Skip(t, "needs %s, built for Linux, to make a test image", name)
	}
	a.copy(t, found, target)
	libraries, _ := exec.Command("ldd", found).Output() // fails for a static program, which needs none
	for _, library := range libraryPath.FindAllString(string(libraries), -1) {
		a.copy(t, library, library)
	}
	return found
}

func (a *archive) copy(t testing.TB, source, target string) {
	t.Helper()
	if a.copied[target] {
		return
	}
	if a.copied == nil {
		a.copied = map[string]bool{}
	}
	a.copied[target] = true
	content, err := os.ReadFile(source)
	must(t, "read "+source, err)
	a.file(target, 0o755, content)
}

func (a *archive) bytes(t testing.TB) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, e := range a.entries {
		must(t, "pack "+e.header.Name, w.WriteHeader(&e.header))
		_, err := w.Write(e.content)
		must(t, "pack "+e.header.Name, err)
	}
	must(t, "finish an archive", w.Close())
	return packed.Bytes()
}
