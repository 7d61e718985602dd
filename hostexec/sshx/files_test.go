//go:build unix

package sshx_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/masking"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (r *rig) put(file, content string, more args) reply {
	a := args{"path": file, "content": content, "confirmed": true}
	maps.Copy(a, more)
	return r.call("file_put", a)
}

// holds checks a file's content, and that nothing else is left in its directory.
func holds(t *testing.T, file, content string) {
	t.Helper()
	if got, names := read(file), listing(filepath.Dir(file)); got != content || names != filepath.Base(file) {
		t.Errorf("the file holds %.60q, want %.60q; its directory holds %s", got, content, names)
	}
}

// withSlowJQ gives the server a jq that hangs on a new file, for as long as the
// file "testing" that it makes is there.
func withSlowJQ(t *testing.T) *rig {
	bin := t.TempDir()
	check(t, os.Chmod(write(t, bin+"/jq", "#!/bin/sh\ngrep -q old \"$2\" && exit\ntouch ~/testing\nwhile [ -e ~/testing ]; do sleep 0.1; done\n"), 0o700))
	return newRig(t, sshtest.Options{Config: []string{`ForceCommand cd && PATH=` + bin + `:$PATH && eval "$SSH_ORIGINAL_COMMAND"`}}).start("")
}

func TestGet(t *testing.T) {
	r := started(t, "")
	get := func(path string) reply { return r.call("file_get", args{"path": path}) }
	file := r.file("a.txt", "héllo\n")
	get(file).want("path", file, "content", "héllo\n", "mode", "0o600", "uid", os.Getuid(), "size", 7,
		"sha256", sum("héllo\n"), "truncated", false, "mtime", "~Z", "connection", "new")
	get(r.symlink("a.txt", "link")).want("content", "héllo\n", "real_path", file)
	r.call("file_get", args{"path": file, "max_bytes": 2}).want("content", "h", "truncated", true, "size", 7, "sha256", sum("h"))
	get(r.file("empty", "")).want("content", "", "size", 0)
	get(r.file("binary", "a\x00b")).want("content", nil, "note", "~binary", "sha256", sum("a\x00b"))
	get(r.file("latin1", "h\xe9")).want("content", nil)
	big := strings.Repeat("a line of text\n", 70000)
	r.call("file_get", args{"path": r.file("big", big), "max_bytes": 1 << 30}).want("sha256", sum(big[:512<<10]), "content", big[:512<<10], "truncated", true, "size", len(big))

	check(t, syscall.Mkfifo(r.path("fifo"), 0o600))
	get(r.path("fifo")).want("error", "~not a regular file")
	get(r.server.Home).want("error", "~is a directory")
	get(r.path("missing")).want("error", "~does not exist")
	get(r.symlink("loop", "loop")).want("error", "~too many levels")
}

func TestFileToolsRefuseCredentials(t *testing.T) {
	r, secret := started(t, ""), testenv.Secret()
	key := r.file("etc/ssh_host_ed25519_key", secret)
	r.symlink("../a.txt", "etc/named.pem")
	r.file("a.txt", "")
	for _, path := range []string{
		"/" + key, r.symlink(key, "link"), r.symlink("link", "chain"), r.symlink("etc", "dir") + "/ssh_host_ed25519_key",
		r.path("authorized_keys2"), r.symlink("etc/absent.key", "dangling"), r.symlink("etc/named.pem", "via"),
		r.path("etc") + "/../a.txt", "a.txt", r.symlink("/dev/null", "device"),
	} {
		t.Log(path)
		r.call("file_get", args{"path": path}).lacks(secret).refused("")
		r.put(path, "x", args{"mode": "600"}).lacks(secret).refused("")
		r.put(path, "x", args{"mode": "600", "dry_run": true}).lacks(secret).refused("")
	}
	if read(key) != secret || listing(r.path("etc")) != "named.pem ssh_host_ed25519_key" {
		t.Errorf("changed: %s", listing(r.path("etc")))
	}
}

func TestPut(t *testing.T) {
	r := started(t, "")
	file := r.file("d/app.conf", "a\nb\n")
	check(t, os.Chmod(file, 0o640))
	if os.Geteuid() == 0 {
		check(t, os.Chown(file, 1234, 2345))
	}
	before := must(os.Stat(file)).Sys().(*syscall.Stat_t)

	r.put(file, "a\nc\n", args{"confirmed": false}).refused("confirmed=true")
	r.put(file, "a\nc\n", args{"confirmed": false, "dry_run": true, "verify_cmd": "nginx -t"}).want("dry_run", true, "written", false, "exists", true,
		"diff", "~ a\n-b\n+c\n", "old_sha256", sum("a\nb\n"), "new_sha256", sum("a\nc\n"), "new_size", 4, "current.mode", "0o640", "verify_planned", "nginx -t")
	r.put(file, "a\nb\n", nil).want("written", false, "note", "~same content", "diff", "")
	r.put(file, strings.Repeat("x\n", 500), args{"dry_run": true}).want("diff_truncated", true)
	r.put(file, strings.Repeat("x", 512<<10+1), nil).want("error", "~the most is")
	r.put(file, "x", args{"mode": "17777"}).want("error", "~octal")
	r.put(r.path("d/new"), "x", nil).want("error", "~needs a mode")
	r.put(r.path("d/no/new"), "x", args{"mode": "644"}).want("error", "~parent directory")
	holds(t, file, "a\nb\n")

	link := r.symlink("d/app.conf", "link")
	first := r.put(link, "a\nc\n", nil).want("written", true, "backup", "~"+file+".bak_2", "result.mode", "0o640", "result.uid", before.Uid, "result.gid", before.Gid).get("backup")
	second := r.put(file, "", nil).want("result.size", 0).get("backup")
	if read(first) != "a\nb\n" || read(second) != "a\nc\n" || must(os.Stat(first)).Mode() != 0o640 || must(os.Readlink(link)) != "d/app.conf" {
		t.Errorf("backups hold %q and %q", read(first), read(second))
	}
	r.put(file, "", args{"mode": 2750, "backup": false}).want("written", true, "backup", nil, "result.mode", "0o2750")
	r.put(r.path("d/new"), "x", args{"mode": "0644"}).want("exists", false, "old_sha256", nil, "backup", nil, "result.mode", "0o644")
	if names := listing(r.path("d")); len(strings.Fields(names)) != 4 {
		t.Errorf("left %s", names)
	}
}

func TestBrokenNginxConfigIsRolledBack(t *testing.T) {
	sshtest.Program(t, "nginx")
	r := started(t, "")
	good := "pid " + r.path("pid") + ";\nerror_log stderr;\nevents {}\n"
	file := r.file("nginx/nginx.conf", good)
	check(t, os.Chmod(file, 0o640))
	test := "nginx -t -e stderr -c " + file

	r.put(file, good+"nonsense on;\n", args{"verify_cmd": test, "mode": "600"}).want("written", false, "error", "<absent>", "backup", nil, "result", nil,
		"verify_failed", true, "rolled_back", true, "verify.exit_code", 1, "verify.stderr", `~unknown directive "nonsense"`, "verify_after_rollback.exit_code", 0)
	holds(t, file, good)
	if mode := must(os.Stat(file)).Mode(); mode != 0o640 || !strings.Contains(r.auditLog(), `"rolled_back":"true"`) {
		t.Errorf("mode %v, and the record is %s", mode, r.auditLog())
	}
	other := r.path("nginx/new.conf")
	r.put(other, "nonsense;", args{"verify_cmd": "nginx -t -e stderr -c " + other, "mode": "644"}).want("rolled_back", true)
	for _, test := range []string{"yq -i .a=1 " + file, "postconf -e a=b", "jq . /etc/other", "nginx -t; id", "nginx -s reload", "true"} {
		r.put(file, "x", args{"verify_cmd": test}).refused("verify_cmd")
	}
	holds(t, file, good)

	better := good + "worker_processes 2;\n"
	r.put(file, better, args{"verify_cmd": test, "backup": false}).want("written", true, "verify.exit_code", 0, "rolled_back", "<absent>")
	holds(t, file, better)
	r.put(file, "x", args{"verify_cmd": test, "backup": false, "rollback_on_failure": false}).want("written", true, "verify_failed", true, "rolled_back", false)
	holds(t, file, "x")
}

func TestVerifyMayRedirectFromTheFileAlone(t *testing.T) {
	r := started(t, "")
	file, other := r.file("a.json", "1"), r.file("b.json", "2")
	r.put(file, "3", args{"verify_cmd": "jq . < " + file}).want("written", true, "verify.stdout", "3\n")
	for _, test := range []string{"jq . < " + other, "jq . << " + file, "jq . <> " + file, "id; jq . < " + file, "jq . < " + file + "; id", "< " + file} {
		r.put(file, "4", args{"verify_cmd": test}).refused("verify_cmd")
	}
}

func TestUnfinishedTestRollsBack(t *testing.T) {
	r := withSlowJQ(t)
	file, underWay := r.file("d/a.json", "old"), r.path("testing")
	a := func() args {
		_ = os.Remove(underWay)
		return args{"path": file, "content": "new", "confirmed": true, "verify_cmd": "jq . " + file}
	}
	slow := a()
	slow["timeout"] = 3
	r.call("file_put", slow).want("rolled_back", true, "written", false, "verify.exit_code", nil, "verify.note", "~timed out", "verify_after_rollback.exit_code", 0)
	holds(t, file, "old")

	cut := a()
	r.when(underWay, r.link.Cut)
	r.call("file_put", cut).want("error", "~connection was lost", "error", "~was rolled back")
	holds(t, file, "old")

	cancelled := a()
	ctx, cancel := context.WithCancel(t.Context())
	r.when(underWay, cancel)
	r.callWith(ctx, "file_put", cancelled).want("error", "~was rolled back")
	holds(t, file, "old")

	closed := a()
	ctx, cancel = context.WithCancel(t.Context())
	r.when(underWay, func() { r.link.SetDown(true); r.hangUp(); cancel() })
	r.callWith(ctx, "file_put", closed).want("error", "~was rolled back")
	holds(t, file, "old")
	r.link.SetDown(false)

	down := a()
	r.when(underWay, func() { r.link.SetDown(true); r.link.Cut() })
	message := r.call("file_put", down).want("error", "~the rollback failed").get("error")
	if kept := must(filepath.Glob(r.path("d/.hostmcp-*"))); len(kept) != 1 || read(kept[0]) != "old" || !strings.Contains(message, kept[0]) {
		t.Errorf("%q should name the old file, among %v", message, kept)
	}
}

// The link is cut at points all through a write, until one gets through untouched.
func TestCutLinkNeverLeavesHalfAFile(t *testing.T) {
	r := started(t, "")
	content := strings.Repeat("new\n", 500)
	failures := 0
	for sent := 50; ; sent += 130 {
		file := r.file(fmt.Sprint(sent, "/f"), "old")
		r.call("file_get", args{"path": file}).want("content", "old")
		connections := r.server.Connections()
		r.link.CutAfter(sent)
		answer := r.put(file, content, args{"backup": false})
		r.link.CutAfter(0)
		if answer.get("written") == "true" {
			holds(t, file, content)
		} else {
			failures++
			answer.want("error", "~connection was lost", "error", "~was not changed")
			holds(t, file, "old")
		}
		if r.server.Connections() == connections || t.Failed() {
			break
		}
	}
	if failures < 10 {
		t.Errorf("only %d writes were cut short, so they were replayed or the test is too weak", failures)
	}
}

func TestConcurrentWritesLoseNothingUnseen(t *testing.T) {
	r := started(t, "")
	file := r.file("d/f", "start")
	answers := make([]reply, 8)
	var all sync.WaitGroup
	for i := range answers {
		all.Go(func() { answers[i] = r.put(file, fmt.Sprint(i), args{"backup": false}) })
	}
	all.Wait()
	replaced := map[string]string{}
	for _, answer := range answers {
		if answer.get("written") != "true" {
			answer.want("error", "~changed in the meantime")
		} else if _, twice := replaced[answer.get("old_sha256")]; twice {
			t.Error("two writes replaced the same content")
		} else {
			replaced[answer.get("old_sha256")] = answer.get("new_sha256")
		}
	}
	if len(replaced) == 0 || listing(r.path("d")) != "f" {
		t.Errorf("%d writes left %s", len(replaced), listing(r.path("d")))
	}
}

func TestAnswersDoNotDependOnAMaskedValue(t *testing.T) {
	r, guess := started(t, ""), testenv.Secret()
	text := func(secret string) string { return "port=80\npassword=" + secret + "\n" }
	answers := func(secret string) (docs []map[string]any) {
		file := r.file("app.conf", text(secret))
		for _, answer := range []reply{
			r.call("file_get", args{"path": file}).want("content", text("[MASKED]"), "sha256", sum(text("[MASKED]")), "masked", true),
			r.call("file_get", args{"path": file, "max_bytes": 20}),
			r.call("file_get", args{"path": file, "max_bytes": 40}),
			r.put(file, text(guess), args{"dry_run": true}),
			r.put(file, "port=80\n"+guess, args{"dry_run": true}),
			r.put(file, text(guess), args{"backup": false}).want("written", true),
		} {
			delete(answer.doc, "duration_ms")
			delete(answer.doc, "connection")
			for _, part := range []any{answer.doc, answer.doc["current"], answer.doc["result"]} {
				object, _ := part.(map[string]any)
				delete(object, "mtime")
			}
			docs = append(docs, answer.doc)
		}
		return docs
	}
	if right, wrong := answers(guess), answers(testenv.Secret()+"longer"); !reflect.DeepEqual(right, wrong) {
		t.Errorf("a right guess gives\n%v\nand a wrong one\n%v", right, wrong)
	}
}

func TestRollbackDoesNotPrintAMaskedValue(t *testing.T) {
	sshtest.Program(t, "jq")
	r, secret := started(t, ""), testenv.Secret()
	file := r.file("a.json", `{"password":"`+secret+`"}`)
	r.put(file, "{", args{"verify_cmd": "jq -r .password " + file}).want("rolled_back", true, "verify_after_rollback.exit_code", 0).lacks(secret)
}

func TestMarkerIsNeverWrittenOverAValue(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.options.Masker = must(masking.New(masking.Config{Homes: []string{r.home}}))
	r.start("")
	for _, text := range []string{"port=80\npassword=" + testenv.Secret() + "\n", "port=80\nroot " + r.home + "/www;\n"} {
		file := r.file("d/app.conf", text)
		seen := r.call("file_get", args{"path": file}).want("masked", true).get("content")
		r.put(file, strings.Replace(seen, "80", "81", 1), nil).refused("mask marker")
		holds(t, file, text)
	}
	r.put(r.path("notes"), "it shows [MASKED]", args{"mode": "644"}).want("written", true, "warnings", "~mask marker")
}

func TestHumanSeesTheDiffAndTheGrantIsBoundToIt(t *testing.T) {
	r, secret := newRig(t, sshtest.Options{}), testenv.Secret()
	r.start("    asks: {" + r.entry() + "}\n")
	file := r.file("d/f", "first\n")
	var previews []string
	r.approve = func(q gate.Question) bool {
		previews = append(previews, q.Preview)
		write(t, file, "edited meanwhile\n")
		return len(previews) == 1
	}
	content := strings.Repeat("line\n", 300) + "password=" + secret + "\n"
	r.put(file, content, args{"host": "asks"}).lacks(secret).refused("")
	holds(t, file, "edited meanwhile\n")
	if len(previews) != 2 || !strings.Contains(previews[0], "-first\n") || !strings.Contains(previews[0], "+password="+secret) || !strings.Contains(previews[1], "-edited meanwhile") {
		t.Errorf("the human saw %q", previews)
	}
	r.approve = func(gate.Question) bool { return true }
	r.put(file, "agreed\n", args{"host": "asks", "backup": false, "confirmed": false}).want("written", true)
	holds(t, file, "agreed\n")
}

func TestAGrantToPutIsBoundToTheFileAndItsMode(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.start("    asks: {" + r.entry() + "}\n")
	first, second := r.file("first", "old\n"), r.file("second\n+forged", "old\n")
	link := r.symlink(first, "link")
	var previews []string
	r.approve = func(q gate.Question) bool {
		switch previews = append(previews, q.Preview); len(previews) {
		case 1:
			check(t, os.Chmod(first, 0o755))
		case 2:
			check(t, os.Remove(link))
			r.symlink(second, "link")
		}
		return len(previews) < 3
	}
	r.put(link, "new\n", args{"host": "asks"}).refused("")
	if len(previews) != 3 || !strings.Contains(previews[1], "keep its mode 0755") || !strings.Contains(previews[2], "second") || strings.Contains(previews[2], "\n+forged") {
		t.Errorf("the human saw %q", previews)
	}
	if read(first)+read(second) != "old\nold\n" {
		t.Error("a refused write changed a file")
	}
}

func TestAGrantToGetDoesNotFollowASymlink(t *testing.T) {
	r := started(t, "security:\n  rules: [{effect: ask, action: ssh.read}]\n")
	notes, other := r.file("notes", "notes"), r.file("other", "unseen")
	r.approve = func(gate.Question) bool { return true }
	r.call("file_get", args{"path": notes}).want("content", "notes")
	r.approve = func(gate.Question) bool { return os.Remove(notes) == nil && os.Symlink(other, notes) == nil }
	r.call("file_get", args{"path": notes}).lacks("unseen").want("outcome", "refused", "hint", "~by its real path")
}

func TestRulesAndTheTest(t *testing.T) {
	sshtest.Program(t, "jq")
	r := newRig(t, sshtest.Options{})
	r.start("    asks: {" + r.entry() + "}\nsecurity:\n  rules:\n    - {effect: allow, action: ssh.write, path: '" + r.path("open") + "/**'}\n" +
		"    - {effect: deny, action: ssh.exec, command: 'nginx *'}\n    - {effect: ask, action: ssh.exec, command: 'php *'}\n")
	file := r.file("open/a.json", "1")
	r.put(file, "2", args{"host": "asks", "verify_cmd": "jq . " + file}).want("written", true, "verify.stdout", "2\n")
	r.put(file, "3", args{"host": "asks", "verify_cmd": "nginx -t"}).refused("denied by a rule")
	r.put(file, "3", args{"host": "asks", "verify_cmd": "php -l " + file}).refused("")
	r.put(r.symlink(r.file("closed", "1"), "open/out"), "3", args{"host": "asks"}).refused("")
	if read(file) != "2" || read(r.path("closed")) != "1" {
		t.Error("a refused write changed a file")
	}
}
