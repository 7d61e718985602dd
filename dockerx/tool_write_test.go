package dockerx_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	writing      = blocking + "  permissions: {write: true}\n"
	unrestricted = writing + "  mode: permissive\n"
)

func oddNames() []string {
	return []string{"two words", `it's "quoted"`, "line\nbreak", "-rf", "é日本", `$(x) %s\n*`, "ends\n"}
}

// worker is an agent with the docker_* tools and one container.
type worker struct {
	*agent
	c         *enginetest.Container
	workspace string
}

func newWorker(t *testing.T, s setup, opts enginetest.Options) worker {
	t.Helper()
	s.docker.AgentTools = true
	if s.workspace == "" {
		s.workspace = t.TempDir()
	}
	c := enginetest.Start(t, opts)
	return worker{s.start(t), c, s.workspace}
}

// on returns arguments, given as names and values, for the worker's container.
func (w worker) on(pairs ...any) args {
	in := args{"container": w.c.Name}
	for i := 0; i < len(pairs); i += 2 {
		in[pairs[i].(string)] = pairs[i+1]
	}
	return in
}

// raw reads a file behind the tools' back.
func (w worker) raw(path string) string {
	out, _ := w.c.Exec("cat", "--", path)
	return out
}

// eachUser runs a test as root and as another user, with busybox and with GNU tools.
func eachUser(t *testing.T, test func(*testing.T, worker)) {
	for _, opts := range []enginetest.Options{{User: "root"}, {User: "app"}, {User: "root", Image: enginetest.GNU}, {User: "app", Image: enginetest.GNU}} {
		t.Run(opts.User+" "+string(opts.Image), func(t *testing.T) {
			t.Parallel()
			opts.WorkDir = "/home/app"
			test(t, newWorker(t, setup{policy: unrestricted}, opts))
		})
	}
}

// records is an audit sink.
type records struct {
	mu   sync.Mutex
	text strings.Builder
}

func (r *records) Record(_ context.Context, e audit.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text.WriteString(show(e) + "\n")
	return nil
}

// human grants everything, and keeps the previews.
type human struct{ previews chan string }

func (h human) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	h.previews <- q.Preview
	return gate.Answer{Granted: true}, nil
}

func TestAgentToolsNeedTheirSwitches(t *testing.T) {
	listed := func(s setup) (*agent, int) {
		s.docker.Host = "unix://" + filepath.Join(t.TempDir(), "none")
		a, n := s.start(t), 0
		for _, tool := range a.gate.Tools(t.Context()) {
			if strings.HasPrefix(tool.Info().Name, "docker_") {
				n++
			}
		}
		return a, n
	}
	on, write := dockerx.Config{AgentTools: true}, args{"container": "test-x", "path": "f", "content": ""}
	for key, s := range map[string]setup{
		"docker.agent_tools":         {policy: writing},
		"security.permissions.write": {policy: allowed, docker: on},
		"security.mode":              {policy: writing + "  mode: strict\n", docker: on},
	} {
		a, _ := listed(s)
		a.refused("docker_write_file", write, key)
		a.refused("docker_cp_from", args{"container": "test-x", "local_path": "f", "remote_path": "f"}, key)
	}

	// No engine is there, so these limits are met before anything is looked up.
	a, n := listed(setup{policy: unrestricted, docker: on})
	equal(t, n, 19)
	a.ok("docker_close", nil)
	large := strings.Repeat("x", 5<<20+1)
	a.fails("docker_write_file", args{"container": "test-x", "path": "f", "content": large}, "5 MiB")
	a.fails("docker_apply_patch", args{"container": "test-x", "patch": large}, "5 MiB")
	a.fails("docker_exec", args{"container": "test-x", "command": "cat", "stdin": large}, "5 MiB")
	a.fails("docker_interactive_input", args{"session_id": "x", "input": large}, "64 KiB")
}

func TestFileToolsWithAnyName(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		uid, _ := w.c.Exec("id", "-u")
		equal(t, w.ok("docker_ping", w.on()), uid+w.c.ID[:12])
		for _, name := range oddNames() {
			file := name + "/" + name
			equal(t, w.ok("docker_mkdir", w.on("path", name)), "Created directory "+w.c.Name+":"+name)
			equal(t, w.ok("docker_write_file", w.on("path", file, "content", "-one %s\\n'é\n")), "Wrote "+w.c.Name+":"+file+" (13 bytes)")
			contains(t, w.ok("docker_write_file", w.on("path", file, "content", "two\n", "append", true)), "Appended to ")
			w.ok("docker_apply_patch", w.on("patch", fmt.Sprintf("--- %q\n+++ %[1]q\n@@ -2 +2 @@\n-two\n+2\n", file)))
			equal(t, w.ok("docker_read_file", w.on("path", file)), "-one %s\\n'é\n2\n")
			equal(t, w.ok("docker_grep", w.on("pattern", "^2", "path", file)), "2:2")
			contains(t, w.ok("docker_grep", w.on("pattern", "^2", "path", name)), ":2:2")
			contains(t, w.ok("docker_list_dir", w.on("path", name)), "-rw-r--r--")
			w.fails("docker_delete", w.on("path", name), "recursive=true")
			equal(t, w.ok("docker_delete", w.on("path", file)), "Deleted "+file+".")
			equal(t, w.ok("docker_delete", w.on("path", name, "recursive", true)), "Deleted "+name+" recursively.")
		}
		equal(t, w.c.Sh("ls -A /home/app"), "")
		w.ok("docker_delete", w.on("path", "never/there"))

		w.fails("docker_write_file", w.on("path", "a/b/f", "content", "", "create_dirs", false), "no such file")
		for _, content := range []string{"", "nul\x00\x001\r\n", strings.Repeat("é\x00\n", 50_000), strings.Repeat("large\n", 5<<20/6)} {
			w.ok("docker_write_file", w.on("path", "a/b/f", "content", content))
			equal(t, w.raw("a/b/f"), content)
		}
		equal(t, w.c.Sh("stat -c %u /home/app/a /home/app/a/b/f"), uid+uid)
		w.fails("docker_write_file", w.on("path", "a", "content", ""), "directory")
		w.fails("docker_mkdir", w.on("path", "a/b/f/g"), "not a directory")
		w.fails("docker_write_file", w.on("path", "/dev/zero", "content", ""), "device")
	})
}

func TestWritesKeepModeAndOwnerAndTheUsersRights(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		w.c.Sh(`cd /home/app; for f in own shared theirs /etc/open; do echo old >$f; done; ln -s own link
			chown 1000:1000 own; chmod 4750 own; chown 7:7 shared theirs; chmod 666 shared /etc/open`)
		const describe = "cd /home/app; stat -c '%n %a %u %g %F' own shared link /etc/open; ls -A . /etc"
		before, inode := w.c.Sh(describe), w.c.Sh("stat -c %i /home/app/own")
		for _, path := range []string{"link", "shared", "/etc/open"} {
			w.ok("docker_write_file", w.on("path", path, "content", "new"))
			equal(t, w.raw(path), "new")
		}
		equal(t, w.c.Sh(describe), before)
		if w.c.Sh("stat -c %i /home/app/own") == inode {
			t.Error("the file was written in place, though it could have been replaced")
		}
		if uid, _ := w.c.Exec("id", "-u"); uid != "0\n" {
			w.fails("docker_write_file", w.on("path", "theirs", "content", "new"), "permission denied")
			w.fails("docker_write_file", w.on("path", "theirs", "content", "new", "append", true), "permission denied")
			w.fails("docker_write_file", w.on("path", "/etc/new", "content", "new"), "permission denied")
			w.fails("docker_mkdir", w.on("path", "/etc/new"), "permission denied")
			w.fails("docker_delete", w.on("path", "/etc/open"), "Permission denied")
			equal(t, w.raw("theirs"), "old\n")

			// The last change cannot be made, so the others are undone.
			w.fails("docker_apply_patch", w.on("patch", "--- /dev/null\n+++ new/f\n@@ -0,0 +1 @@\n+x\n"+
				"--- theirs\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"+
				"--- own\n+++ own\n@@ -1 +1 @@\n-new\n"+noBreak+"+newer\n"+
				"--- ../../etc/open\n+++ /dev/null\n@@ -1 +0,0 @@\n-new\n"+noBreak), "/etc/open: permission denied")
			equal(t, w.c.Sh(describe)+w.raw("own"), before+"new")
		}
	})
}

const noBreak = "\\ No newline at end of file\n"

func TestAFailedWriteLeavesTheOldContent(t *testing.T) {
	t.Parallel()
	host := writeTree(t, map[string]string{"f": "old"})
	w := newWorker(t, setup{policy: writing}, enginetest.Options{
		User: "app", Binds: []string{host + "/f:/mounted", host + ":/readonly:ro"},
		Customize: func(_ *container.Config, h *container.HostConfig) {
			h.Tmpfs = map[string]string{"/small": "size=64k,mode=1777"}
		},
	})
	w.c.Sh("cd /small; mkdir locked; printf old >f; printf old >locked/f; chmod 666 locked/f /mounted; chown app f")
	for _, path := range []string{"/small/f", "/small/locked/f", "/readonly/f"} {
		for _, size := range []int{100 << 10, 1 << 20} {
			for _, appending := range []bool{false, true} {
				w.fails("docker_write_file", w.on("path", path, "content", strings.Repeat("x", size), "append", appending))
				equal(t, w.raw(path), "old")
			}
		}
	}
	w.fails("docker_write_file", w.on("path", "/small/new/f", "content", strings.Repeat("x", 1<<20)), "no space")
	equal(t, w.c.Sh("ls -A /small"), "f\nlocked\n")

	w.ok("docker_write_file", w.on("path", "/mounted", "content", "new"))
	equal(t, onHost(t, host, "f"), "new")
}

func onHost(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(content)
}

func TestBlockedPathsHoldForChanges(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: writing}, blockedTree(enginetest.Busybox))
	const describe = "find /app /secrets -type f | sort | tr '\\n' '\\0' | xargs -0 md5sum 2>&1; find /app /secrets | sort"
	before := w.c.Sh(describe)
	for _, path := range []string{".env", "current", "chain", "data/db.txt", "data/new", "dangling", "up/a/b", "new.key", "/proc/1/root/app/.env"} {
		w.refused("docker_write_file", w.on("path", path, "content", "x"), "blocked")
		w.refused("docker_write_file", w.on("path", path, "content", "x", "append", true), "blocked")
		w.refused("docker_mkdir", w.on("path", path), "blocked")
		w.refused("docker_read_file", w.on("path", path), "blocked")
		w.refused("docker_read_image", w.on("path", path), "blocked")
		w.refused("docker_grep", w.on("path", path, "pattern", "kept"), "blocked")
		w.refused("docker_apply_patch", w.on("dry_run", true, "patch", fmt.Sprintf("--- %s\n+++ %[1]s\n@@ -1 +1 @@\n-a\n+b\n", path)), "blocked")
	}
	w.refused("docker_apply_patch", w.on("strip", 1, "patch", "diff --git a/current b/x\ncopy from current\ncopy to x\n"), "blocked")
	for _, path := range []string{".env", "data/db.txt", ".", "/app/src/..", "/secrets", "private", "/", "/app/..", "/proc/1/root/.", "deep/../.."} {
		w.refused("docker_delete", w.on("path", path, "recursive", true))
	}
	equal(t, w.c.Sh(describe), before)

	w.ok("docker_delete", w.on("path", "linked", "recursive", true))
	w.ok("docker_delete", w.on("path", "data/", "recursive", true))
	equal(t, w.raw("/app/.env")+w.raw("/secrets/db.txt"), kept+kept)
}

func TestAWriteNeverFollowsALinkThatKeepsChanging(t *testing.T) {
	t.Parallel()
	opts := blockedTree(enginetest.Busybox)
	opts.Script = "mkdir real; while :; do mv real d; mv d real; ln -s /secrets d; rm d; done"
	w := newWorker(t, setup{policy: writing}, opts)
	for range 100 {
		_, _ = w.try("docker_write_file", w.on("path", "d/db.txt", "content", "x", "create_dirs", false))
	}
	equal(t, w.c.Sh("ls -A /secrets; cat /secrets/db.txt"), "db.txt\n"+kept)
}

func TestAMaskedValueIsNeitherLostNorGuessed(t *testing.T) {
	t.Parallel()
	secret, log := testenv.Secret(), &records{}
	config := "password=" + secret + "\nport=80\n"
	w := newWorker(t, setup{policy: writing, gate: gate.Options{Audit: log}}, enginetest.Options{Files: map[string]string{
		"/config": config, "/unended": "password=" + secret, "/doc": "It shows [MASKED].\n",
	}})
	shown := w.ok("docker_read_file", w.on("path", "config"))
	equal(t, shown, "password=[MASKED]\nport=80\n")
	patch := func(hunk string) args { return w.on("patch", "--- config\n+++ config\n"+hunk) }
	w.refused("docker_write_file", w.on("path", "config", "content", shown+"more\n"), "docker_apply_patch")
	w.refused("docker_write_file", w.on("path", "new", "content", shown), "docker_apply_patch")
	w.refused("docker_apply_patch", patch("@@ -1 +1 @@\n-password=[MASKED]\n+password=[MASKED] # note\n"), "mask marker")
	w.refused("docker_apply_patch", patch("@@ -0,0 +1 @@\n+GIF89a\x00\n"), "binary")
	w.refused("docker_write_file", w.on("path", "config", "content", "\x00", "append", true), "binary")
	w.ok("docker_write_file", w.on("path", "doc", "content", "[MASKED] and [MASKED]"))
	// As over SSH, a marker that was there before is no licence to write one over a value.
	w.ok("docker_write_file", w.on("path", "mixed", "content", "password="+secret+"\n"))
	w.c.Sh("echo 'It shows [MASKED].' >>/mixed")
	w.refused("docker_write_file", w.on("path", "mixed", "content", "password=[MASKED]\n"), "mask marker")
	equal(t, w.raw("/config"), config)
	_, _ = w.try("docker_write_file", w.on("path", "unended", "content", `["X"]`, "append", true))
	lacks(t, w.ok("docker_read_file", w.on("path", "unended")), secret)

	answers := func(guess string) (all string) {
		in := patch("@@ -1,2 +1,2 @@\n password=" + guess + "\n-port=80\n+port=81\n")
		all += w.fails("docker_apply_patch", in, "config: hunk #1")
		in["dry_run"] = true
		all += w.fails("docker_apply_patch", in)
		all += w.fails("docker_apply_patch", patch("@@ -1 +1 @@\n-"+guess+"\n+x\n"), "just as it reads")
		all += w.ok("docker_grep", w.on("path", "config", "pattern", guess[:8]))
		return all + w.ok("docker_grep", w.on("path", "config", "pattern", guess[:8], "invert", true))
	}
	w.gate.Masker().Add(secret) // so that a right guess, if it were quoted, would be masked
	equal(t, answers(secret), answers("Zq7"+testenv.Secret()[3:]))

	w.ok("docker_apply_patch", patch("@@ -1,2 +1,2 @@\n password=[MASKED]\n-port=80\n+port=8181\n"))
	equal(t, w.raw("/config"), "password="+secret+"\nport=8181\n")
	lacks(t, log.text.String(), secret, "port=8181", "more")
}

func TestPatchesAreWholeOrNothing(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		w.c.Sh("cd /home/app; for f in edit gone moved; do echo $f >$f; done; chmod 640 moved; chown 1000:1000 *")
		const describe = "cd /home/app; find . -type f -exec stat -c '%n %a' {} + -exec cat {} +"
		const good = "diff --git a/edit b/edit\nold mode 100644\nnew mode 100755\n--- a/edit\n+++ b/edit\n@@ -1 +1 @@\n-edit\n+edited\n" +
			"diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n" +
			"diff --git a/moved b/d/here\nrename from moved\nrename to d/here\n" +
			"diff --git a/d/new b/d/new\nnew file mode 100644\n--- /dev/null\n+++ b/d/new\n@@ -0,0 +1 @@\n+new\n"
		before := w.c.Sh(describe)
		w.fails("docker_apply_patch", w.on("patch", good), "strip=1")
		w.fails("docker_apply_patch", w.on("strip", 1, "patch", good+"--- a/edit\n+++ b/edit\n@@ -1 +1 @@\n-edit\n+x\n"), "edit: hunk #1", `reads "edited\n"`)
		w.fails("docker_apply_patch", w.on("patch", "--- /dev/null\n+++ edit\n@@ -0,0 +1 @@\n+x\n"), "already exists")
		contains(t, w.ok("docker_apply_patch", w.on("strip", 1, "patch", good, "dry_run", true)), "Nothing was changed")
		equal(t, w.c.Sh(describe), before)

		// /dev/null is no absolute name: these start at the working directory.
		equal(t, w.ok("docker_apply_patch", w.on("strip", 1, "patch", good)), "Patch applied.\nmodify edit\ndelete gone\nrename moved to d/here\ncreate d/new")
		equal(t, w.c.Sh("cd /home/app; ls -A; stat -c '%n %a' edit d/*; cat edit d/*"), "d\nedit\nedit 755\nd/here 640\nd/new 644\nedited\nmoved\nnew\n")
		w.ok("docker_apply_patch", w.on("patch", "--- /dev/null\n+++ /tmp/absolute\n@@ -0,0 +1 @@\n+x\n"))
		equal(t, w.raw("/tmp/absolute"), "x\n")
	})
}

func TestAHumanSeesWhatWillChange(t *testing.T) {
	t.Parallel()
	h := human{make(chan string, 1)}
	w := newWorker(t, setup{policy: unrestricted + "  rules: [{effect: ask, action: [file.write, container.exec]}]\n", gate: gate.Options{Approver: h}},
		enginetest.Options{Files: map[string]string{"/f": "a\nb\n"}})
	w.ok("docker_write_file", w.on("path", "f", "content", "a\nc\n"))
	contains(t, <-h.previews, " a\n-b\n+c\n")
	w.ok("docker_apply_patch", w.on("patch", "--- f\n+++ f\n@@ -1 +1 @@\n-a\n+z\n", "dry_run", true))
	equal(t, len(h.previews), 0)
	w.ok("docker_exec", w.on("command", "cat", "stdin", "fed", "env", args{"A": "b"}))
	contains(t, <-h.previews, `A="b"`, "fed")
}

func TestAgentReadsByPages(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: allowed}, enginetest.Options{})
	w.c.Sh("seq 200000 >/long")
	whole, pages := w.raw("/long"), ""
	for first := 1; first <= 200_001; first += 25_000 {
		pages += w.ok("docker_read_file", w.on("path", "long", "offset", first, "limit", 25_000))
	}
	equal(t, pages, whole)
	equal(t, w.ok("docker_read_file", w.on("path", "long", "offset", 0, "limit", 0)), whole)
	equal(t, w.ok("docker_read_file", w.on("path", "long")), w.c.Sh("seq 200"))
	contains(t, w.ok("docker_grep", w.on("path", "long", "pattern", "1")), "1:1\n10:10\n", "more matches than fit")
	equal(t, w.ok("docker_grep", w.on("pattern", "^199999$", "path", "/", "glob", "long")), "/long:199999:199999")
}

func TestImagesAreKnownByTheirContent(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	secret := testenv.Secret()
	w := newWorker(t, setup{policy: allowed}, enginetest.Options{User: "app", Files: map[string]string{
		"/odd\nname": picture.String(), "/text.png": "password=" + secret, "/text.gif": "GIF89a\npassword=" + secret, "/zeros.png": "\x00\x00",
		"/a.svg": "<?xml version=\"1.0\"?>\n<!-- password=" + secret + " -->\n<svg/>",
	}})
	result, err := w.try("docker_read_image", w.on("path", "odd\nname"))
	must(t, err)
	equal(t, result.Text, fmt.Sprintf("odd\nname (image/png, %d bytes)", picture.Len()))
	equal(t, show(result.Images), show([]gate.Image{{MIMEType: "image/png", Data: picture.Bytes()}}))
	for _, path := range []string{"text.png", "text.gif", "zeros.png"} {
		w.fails("docker_read_image", w.on("path", path), "is not a PNG")
	}
	result, err = w.try("docker_read_image", w.on("path", "a.svg"))
	must(t, err)
	contains(t, result.Text, "image/svg+xml", "password=[MASKED]", "<svg/>")
	equal(t, len(result.Images), 0)
	w.c.Sh("truncate -s 21M /large.png")
	w.fails("docker_read_image", w.on("path", "large.png"), "20 MiB")
}

func TestGrep(t *testing.T) {
	eachKind(t, blockedTree, func(t *testing.T, c *enginetest.Container) {
		w := worker{agent: setup{policy: blocking, docker: dockerx.Config{AgentTools: true}}.start(t), c: c}
		for want, in := range map[string]args{
			"(no matches)": w.on("pattern", "kept|ELF"),
			"./linked/plain:1:X\n./src/main.go:1:X marks it": w.on("pattern", "X"),
			"/app/src/main.go:1:X marks it":                  w.on("pattern", "x", "ignore_case", true, "glob", "*.{go,c}", "path", "/app/"),
			"./linked/plain:1:X":                             w.on("pattern", "X", "glob", "!src"),
			"3:a..b":                                         w.on("pattern", "..", "fixed_strings", true, "path", "good"),
			"./tests/t:1:a test":                             w.on("pattern", "a|hell", "word_regexp", true, "glob", "tests/*"),
			"1:one":                                          w.on("pattern", "z", "invert", true, "max_results", 1, "path", "notes.txt"),
			`"./it's \"é\"\n$(x)":1:odd`:                     w.on("pattern", "odd"),
		} {
			equal(t, w.ok("docker_grep", in), want)
		}
		w.fails("docker_grep", w.on("pattern", "("), "fixed_strings")
		w.fails("docker_grep", w.on("pattern", "x", "path", "missing"), "no such file")
		w.refused("docker_grep", w.on("pattern", "x", "path", "data"), "blocked")
	})
}

func TestGrepReportsWhatItCannotRead(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: allowed}, enginetest.Options{User: "app", WorkDir: "/d", Files: map[string]string{
		"/d/open": "found", "/d/closed": "found", "/d/shut/f": "found", "/d/wide": strings.Repeat("é", 1<<20) + " needle " + strings.Repeat("é", 1<<12),
	}})
	w.c.Sh("chmod 700 /d/closed /d/shut; mkfifo /d/fifo")
	contains(t, w.ok("docker_grep", w.on("pattern", "found")), "./open:1:found\nCould not be read (2):", "closed (permission denied", "shut (permission denied")
	w.fails("docker_grep", w.on("pattern", "absent"), "(no matches)", "closed")
	contains(t, w.ok("docker_grep", w.on("pattern", "needle", "path", "wide")), "1:…é", "é needle é", "é…")
}

func TestAGrantCoversItsPathAndNoLink(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: unrestricted + "  rules: [{effect: ask, action: file.*}]\n", gate: gate.Options{Approver: human{make(chan string, 16)}}},
		enginetest.Options{WorkDir: "/app", Files: map[string]string{"/app/src/f": "a\n"}, Links: map[string]string{"/app/notes": "src/f"}})
	w.ok("docker_read_file", w.on("path", "src/f"))
	w.ok("docker_list_dir", w.on())
	w.ok("docker_grep", w.on("pattern", "a", "path", "src"))
	w.ok("docker_write_file", w.on("path", "new/deep/g", "content", "b\n"))
	w.ok("docker_apply_patch", w.on("patch", "--- new/deep/g\n+++ new/deep/g\n@@ -1 +1 @@\n-b\n+c\n"))
	w.ok("docker_cp_from", w.copying("out", "src"))
	w.ok("docker_cp_to", w.copying("out", "new"))
	w.ok("docker_delete", w.on("path", "new", "recursive", true))
	w.refused("docker_read_file", w.on("path", "notes"), "by its real path")
	w.refused("docker_write_file", w.on("path", "notes", "content", "x"), "by its real path")
	equal(t, w.raw("/app/src/f"), "a\n")
}
