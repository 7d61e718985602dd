package dockerx_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func (w worker) patchOf(name, hunks string) args {
	return w.on("patch", fmt.Sprintf("--- %s\n+++ %[1]s\n%s", name, hunks))
}

func TestTextKeepsItsEncoding(t *testing.T) {
	t.Parallel()
	secret, utf16, hole := testenv.Secret(), testenv.UTF16, strings.Repeat("\x00", 100_000)
	w := newWorker(t, setup{policy: unrestricted}, enginetest.Options{Files: map[string]string{
		"/latin1": "city=M\xfcnchen\nport=80\n", "/russian": "\xcf\xf0\xe8\xe2\xe5\xf2\n", "/long": strings.Repeat("M\xfcnchen\n", 100),
		"/wide": utf16("é\r\n"), "/wide.ini": utf16("[db]\r\npassword = " + secret + "\r\nport=80\r\n"), "/broken": utf16("some text\n") + "x",
		"/broken.ini": utf16("password = "+secret+"\n") + "x", "/mixed": "M\xfcnchen or \xc3\x81vila\n",
		"/bom.ini": "\uFEFF[db]\r\nport=80\r\n", "/rotated.log": hole + "one\n" + hole[:512] + "two\n", "/ascii": "a\npassword=" + secret + "\n",
	}})
	read := func(path string, more ...any) string {
		return w.ok("docker_read_file", w.on(append(more, "path", path)...))
	}
	write := func(path, content string, more ...any) args {
		return w.on(append(more, "path", path, "content", content)...)
	}

	contains(t, read("latin1"), "city=M\uFFFDnchen\n", "not UTF-8", "encoding=")
	contains(t, w.ok("read_file", w.on("path", "long", "max_bytes", 500)), "M\uFFFDnchen\n[The rest was cut", "not UTF-8")
	contains(t, w.ok("docker_grep", w.on("path", "latin1", "pattern", "city")), "1:city=M\uFFFDnchen\n", "do not decode")
	w.refused("docker_write_file", write("latin1", "city=M\uFFFDnchen\nport=81\n"), "U+FFFD", "encoding=")
	w.refused("docker_apply_patch", w.patchOf("latin1", "@@ -1 +1 @@\n-city=M\uFFFDnchen\n+town=M\uFFFDnchen\n"), "U+FFFD")
	w.fails("docker_write_file", write("latin1", "a\n日", "encoding", "latin1"), "line 2", "cannot store")
	w.fails("read_file", w.on("path", "latin1", "encoding", "klingon"), "WHATWG")
	equal(t, w.body("read_file", w.on("path", "latin1", "encoding", "latin1")), "city=München\nport=80\n")
	contains(t, w.ok("docker_write_file", write("latin1", "city=München\nport=81\n", "encoding", "latin1")), "(21 bytes, windows-1252)")
	w.ok("docker_write_file", write("latin1", "ß\n", "encoding", "latin1", "append", true))
	w.ok("docker_apply_patch", w.patchOf("latin1", "@@ -1,2 +1,2 @@\n city=M\uFFFDnchen\n-port=81\n+port=82\n"))
	equal(t, w.raw("/latin1"), "city=M\xfcnchen\nport=82\n\xdf\n")
	w.fails("docker_read_file", w.on("path", "russian"), "encoding=")
	equal(t, read("russian", "encoding", "windows-1251"), "Привет\n")
	contains(t, read("mixed", "encoding", "latin1"), "encoding=x-user-defined")
	w.refused("docker_write_file", write("mixed", "\uFFFD", "encoding", "latin1"), "encoding=x-user-defined")
	w.ok("docker_write_file", write("mixed", read("mixed", "encoding", "x-user-defined")+"more\n", "encoding", "x-user-defined"))
	equal(t, w.raw("/mixed"), "M\xfcnchen or \xc3\x81vila\nmore\n")
	w.ok("docker_write_file", write("new", "a"))
	w.ok("docker_write_file", write("new", "\uFFFD is a character too"))
	russian := strings.Repeat("Привет\n", 20)
	w.ok("docker_write_file", write("notes", "a\n"))
	w.ok("docker_write_file", write("notes", russian, "encoding", "windows-1251", "append", true))
	equal(t, read("notes", "encoding", "windows-1251"), "a\n"+russian)
	w.refused("docker_write_file", write("ascii", russian, "encoding", "windows-1251", "append", true), "binary")

	equal(t, read("wide", "encoding", "latin1"), "é\r\n")
	w.ok("docker_write_file", write("wide", "ü\r\n"))
	w.ok("docker_write_file", write("wide", "ß\r\n", "append", true))
	equal(t, w.raw("/wide"), utf16("ü\r\nß\r\n"))
	contains(t, read("broken"), "some text\n\uFFFD", "not utf-16le:", "Its BOM overrides encoding")
	w.fails("docker_apply_patch", w.patchOf("broken", "@@ -1 +1 @@\n-some text\n+x\n"), "lose bytes")
	w.ok("docker_cp_from", w.on("remote_path", "broken", "local_path", "broken"))
	equal(t, onHost(t, w.workspace, "broken"), utf16("some text\n")+"x")
	w.fails("docker_cp_from", w.on("remote_path", "broken.ini", "local_path", "broken.ini"), "lose bytes")

	const masked = "[db]\r\npassword = [MASKED]\r\nport=80\r\n"
	equal(t, read("wide.ini"), masked)
	contains(t, w.ok("docker_exec", w.on("command", "cat wide.ini")), "password = [MASKED]")
	equal(t, w.ok("docker_grep", w.on("path", "wide.ini", "pattern", "^pass")), "2:password = [MASKED]")
	w.refused("docker_write_file", write("wide.ini", masked), "mask marker")
	w.ok("docker_cp_from", w.on("remote_path", "wide.ini", "local_path", "copy.ini"))
	equal(t, onHost(t, w.workspace, "copy.ini"), utf16(masked))
	w.refused("docker_cp_to", w.on("remote_path", "wide.ini", "local_path", "copy.ini"), "mask marker")
	w.ok("docker_apply_patch", w.patchOf("wide.ini", "@@ -2,2 +2,2 @@\n password = [MASKED]\n-port=80\n+port=81\n"))
	equal(t, w.raw("/wide.ini"), utf16("[db]\r\npassword = "+secret+"\r\nport=81\r\n"))

	equal(t, w.ok("docker_grep", w.on("path", "bom.ini", "pattern", `^\[db`)), "1:[db]")
	w.ok("docker_apply_patch", w.patchOf("bom.ini", "@@ -1,2 +1,3 @@\n-[db]\n+[sql]\n port=80\n+ssl=1\n"))
	equal(t, w.raw("/bom.ini"), "\uFEFF[sql]\r\nport=80\r\nssl=1\r\n")
	w.ok("docker_apply_patch", w.patchOf("bom.ini", "@@ -1 +1 @@\n-\uFEFF[sql]\r\n+\uFEFF[db]\r\n"))
	equal(t, w.raw("/bom.ini"), "\uFEFF[db]\r\nport=80\r\nssl=1\r\n")
	w.ok("docker_apply_patch", w.patchOf("bom.ini", "@@ -1 +1 @@\n-\uFEFF[db]\n+[db]\n"))
	equal(t, w.raw("/bom.ini"), "[db]\r\nport=80\r\nssl=1\r\n")

	equal(t, read("rotated.log"), "one\n"+hole[:512]+"two\n\n[The file starts with 100000 NUL bytes, which are left out.]")
	equal(t, w.ok("docker_grep", w.on("path", "rotated.log", "pattern", "^one")), "1:one")

	// The wrong encoding garbles the marker, and would restore it in a write.
	garbled := read("ascii", "encoding", "utf-16le")
	equal(t, utf16(garbled)[2:], "a\npassword=[MASKED]\n")
	w.refused("docker_write_file", write("ascii", garbled, "encoding", "utf-16le"), "mask marker")
	w.refused("docker_write_file", write("ascii", "password=[MASKED]", "encoding", "utf-16be"), "mask marker")
	equal(t, read("ascii", "encoding", "x-user-defined", "offset", 2), "password=[MASKED]\n")
	equal(t, w.raw("/ascii"), "a\npassword="+secret+"\n")
}

func TestAnEncodingDisguisesNothingFromTheApprover(t *testing.T) {
	t.Parallel()
	w, human := newReviewed(t, enginetest.Options{Files: map[string]string{"/d/latin1": "M\xfcnchen\n"}})
	shown := func(in args) string {
		*human = reviewer{grants: 1, whileAsking: func() {}}
		w.ok("docker_write_file", in)
		return human.previews[0]
	}
	contains(t, shown(w.on("path", "/d/latin1", "content", "Köln\n", "encoding", "latin1")), "-München\n+Köln\n", "windows-1252")
	contains(t, shown(w.on("path", "/d/script", "content", "\u6469\u0a3b", "encoding", "utf-16le")), "+id;\n", "utf-16le")

	w.put("wide.ini", testenv.UTF16("city = Köln\n"))
	*human = reviewer{grants: 1, whileAsking: func() {}}
	w.ok("docker_cp_to", w.on("local_path", "wide.ini", "remote_path", "/d/wide.ini"))
	contains(t, human.previews[0], "city = Köln\n")
}

func TestAMissingFileNamesItsLookalike(t *testing.T) {
	t.Parallel()
	eachKind(t, func(image enginetest.Image) enginetest.Options {
		return enginetest.Options{
			Image: image, WorkDir: "/app", Links: map[string]string{"/app/a\u00a0link": ".env"},
			Files: map[string]string{"/app/cafe\u0301/at 9\u202fAM.txt": "", "/app/a\u00a0b.key": kept, "/app/.env": kept},
		}
	}, func(t *testing.T, c *enginetest.Container) {
		a := newAgent(t, blocking)
		at := func(path string) args { return args{"container": c.Name, "path": path} }
		a.fails("read_file", at("caf\u00e9/at 9 AM.txt"), "no such file", `"/app/cafe\u0301/at 9\u202fAM.txt"`)
		a.fails("list_files", at("caf\u00e9"), `"/app/cafe\u0301"`)
		for _, path := range []string{"a b.key", "a link", "caf\u00e9/other"} {
			lacks(t, a.fails("read_file", at(path)), "looks the same")
		}
	})
}

func TestAPatchCannotHideTextFromTheMasker(t *testing.T) {
	t.Parallel()
	content := testenv.UTF16("[db]\npassword = " + testenv.Secret() + "\n")
	w := newWorker(t, setup{policy: unrestricted}, enginetest.Options{Files: map[string]string{"/wide.ini": content}})
	// These characters are stored as "aa", so the file would not count as binary without its BOM.
	w.fails("docker_apply_patch", w.patchOf("wide.ini", "@@ -1 +1 @@\n-\uFEFF[db]\n+"+strings.Repeat("\u6161", 5000)+"\n"), "BOM")
	if w.raw("/wide.ini") != content {
		t.Errorf("the file changed, and a search finds %q", w.ok("docker_grep", w.on("path", "wide.ini", "pattern", "p.a.s.s")))
	}
}

func TestGrepSaysWhatItDidNotReadAsWritten(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: unrestricted}, enginetest.Options{Files: map[string]string{
		"/latin1": strings.Repeat("M\xfcnchen ", 1000), "/utf8": "x" + strings.Repeat("語", 1000), "/log": "fatal\n",
	}})
	grep := func(path, pattern string, more ...any) string {
		return w.ok("docker_grep", w.on(append(more, "path", path, "pattern", pattern)...))
	}
	contains(t, grep("latin1", "nchen"), "1:M\uFFFDnchen ", "…", "do not decode")
	lacks(t, grep("utf8", "x"), "\uFFFD", "do not decode")
	contains(t, grep("log", "error|fatal", "fixed_strings", true), "(no matches)", "Without fixed_strings")
	equal(t, grep("log", "error|fatal"), "1:fatal")
	equal(t, grep("log", "error|panic"), "(no matches)")
	equal(t, grep("log", "db.local", "fixed_strings", true), "(no matches)")
}
