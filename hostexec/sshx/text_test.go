//go:build unix

package sshx_test

import (
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestTextKeepsItsEncoding(t *testing.T) {
	r, secret, utf16 := started(t, ""), testenv.Secret(), testenv.UTF16
	get := func(path, encoding string) reply { return r.call("file_get", args{"path": path, "encoding": encoding}) }
	as := func(encoding string) args { return args{"encoding": encoding, "backup": false} }

	file := r.file("latin1/f", "city=M\xfcnchen\nport=80\n")
	get(file, "").want("content", "city=M\uFFFDnchen\nport=80\n", "note", "~not UTF-8", "note", "~encoding=")
	get(file, "latin1").want("content", "city=München\nport=80\n", "note", "<absent>", "size", 21, "sha256", sum(read(file)), "truncated", false)
	get(file, "klingon").want("error", "~WHATWG")
	r.put(file, "city=M\uFFFDnchen\nport=81\n", nil).refused("U+FFFD")
	r.put(file, "日", as("latin1")).want("error", "~cannot store")
	r.put(file, "city=München\nport=80\n", as("latin1")).want("written", false, "note", "~same content")
	r.put(file, "city=München\nport=81\n", as("latin1")).want("diff", "~ city=München\n-port=80\n+port=81\n", "new_size", 21, "new_sha256", sum("city=M\xfcnchen\nport=81\n"))
	holds(t, file, "city=M\xfcnchen\nport=81\n")

	file = r.file("mixed", "M\xfcnchen or \xc3\x81vila\n")
	get(file, "latin1").want("note", "~encoding=x-user-defined")
	r.put(file, "\uFFFD", as("latin1")).want("error", "~U+FFFD", "hint", "~encoding=x-user-defined")

	file = r.file("wide/f", utf16("é\r\n"))
	get(file, "latin1").want("content", "é\r\n", "size", 8, "truncated", false)
	r.put(file, strings.Repeat("x", 300<<10), nil).want("error", "~the most is")
	r.put(file, "ü\r\n", as("")).want("written", true)
	holds(t, file, utf16("ü\r\n"))

	file = r.file("wide.ini", utf16("password = "+secret+"\n"))
	get(file, "").want("content", "password = [MASKED]\n", "masked", true, "sha256", sum("password = [MASKED]\n"), "size", 20)
	r.exec("cat "+file).want("stdout", "password = [MASKED]\n")
	r.put(file, "password = [MASKED]\n", nil).refused("mask marker")
	file = r.file("unmarked.ini", utf16("password = " + secret + "\n")[2:])
	get(file, "").want("content", nil, "note", "~encoding=")
	get(file, "utf-16le").want("content", "password = [MASKED]\n")
	r.put(file, "password = [MASKED]\n", nil).refused("mask marker")

	file = r.file("ascii", "password="+secret+"\n")
	garbled := get(file, "utf-16le").want("masked", true).get("content")
	if shown := utf16(garbled)[2:]; shown != "password=[MASKED]\n" {
		t.Errorf("as UTF-16, the read gave the bytes %q", shown)
	}
	r.put(file, garbled, as("utf-16le")).refused("mask marker")

	hole := strings.Repeat("\x00", 20_000)
	get(r.file("log", hole+"one\n"+hole[:64]+"two\n"), "").want("content", "one\n"+hole[:64]+"two\n", "note", "~20000 NUL bytes", "truncated", false)
	get(r.file("log", strings.Repeat(hole, 50)+"one\n"), "").want("content", nil, "note", "~more NUL bytes", "truncated", true)
}

func TestAMissingFileNamesItsLookalike(t *testing.T) {
	r := started(t, "")
	r.file("cafe\u0301/at 9\u202fAM.txt", "")
	r.symlink(r.file("etc/ssh_host_ed25519_key", ""), "a\u00a0link")
	asked, found := r.path("caf\u00e9/at 9 AM.txt"), `~/cafe\u0301/at 9\u202fAM.txt"`
	r.call("file_get", args{"path": asked}).want("error", "~does not exist", "error", found)
	r.put(asked, "x", nil).want("error", found)
	r.call("file_get", args{"path": r.path("a link")}).want("error", "~does not exist").lacks("looks the same")
}
