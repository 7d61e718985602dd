//go:build unix

package sshx_test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func running(pid string) bool {
	if stat := read("/proc/" + pid + "/stat"); stat != "" {
		return !strings.Contains(stat, ") Z ")
	}
	return exec.Command("sh", "-c", "kill -0 "+pid).Run() == nil
}

// when calls action once the file exists, in the background.
func (r *rig) when(file string, action func()) {
	go func() {
		for ; r.t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			if exists(file) {
				action()
				return
			}
		}
	}()
}

func TestExec(t *testing.T) {
	r, secret := started(t, ""), testenv.Secret()
	r.file("logs/a.log", "one\npassword="+secret+"\n")
	r.exec("echo hi").want("host", "web", "command", "echo hi", "stdout", "hi\n", "stderr", "", "exit_code", 0, "connection", "new",
		"host_key.mode", "strict", "host_key.known_hosts_loaded", true, "host_key.warnings", "<absent>")
	r.exec("cat missing").want("exit_code", 1, "stderr", "~missing", "error", "<absent>", "connection", "reused")
	r.exec("cd logs && cat *.log | tail -1 2>&1").want("stdout", "password=[MASKED]\n")
	r.exec("grep -rl one ~/logs 2>/dev/null; wc -l < logs/a.log").want("stdout", "~logs/a.log")
	r.exec("echo {a,b}c '$(id)' \"x  y\"").want("stdout", "ac bc $(id) x  y\n")
	r.exec("ls").want("stdout", "logs\n") // the cd did not last
	r.call("ssh_exec", args{"command": `a=(x y); echo "${a[1]}"`, "confirmed": true}).want("stdout", "y\n")
	if big := r.exec("head -c 1200000 /dev/zero"); len(big.text) > 32<<10 {
		t.Errorf("a result of %d bytes", len(big.text))
	}
	if n := r.server.Connections(); n != 1 {
		t.Errorf("%d connections, want 1", n)
	}
}

func TestExecChangesNeedLeave(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.start("    asks: {" + r.entry() + "}\n    locked: {" + r.entry() + ", writes: deny}\n")
	touch := func(host string) reply {
		return r.call("ssh_exec", args{"host": host, "command": "touch " + host, "confirmed": true})
	}
	r.exec("touch web").refused("confirmed=true")
	touch("locked").refused("writes are denied")
	touch("LOCKED.").refused("writes are denied")
	touch("other").refused("not in allowed list")
	for _, command := range []string{"ls $(touch x)", "echo a > x", "cat <(touch x)"} {
		r.call("ssh_exec", args{"command": command, "confirmed": true}).refused("never allowed")
	}
	if n := r.server.Connections(); n != 0 {
		t.Errorf("refused calls made %d connections", n)
	}
	touch("asks").refused("") // This one connects, to show the human where its words lead.
	r.approve = func(q gate.Question) bool { return strings.Contains(q.Preview, "mkdir asks") }
	r.call("ssh_exec", args{"host": "asks", "command": "mkdir asks"}).want("exit_code", 0)
	touch("web").want("exit_code", 0)
	if got := listing(r.server.Home); got != "asks web" {
		t.Errorf("made %q", got)
	}
}

func TestExecJudgesWhereWordsLead(t *testing.T) {
	r, secret := started(t, ""), testenv.Secret()
	r.file("vault/server.key", secret)
	r.file("vault/notes", "plain")
	r.file("vault/sub/x", "")
	r.file(".ssh/id_rsa", secret)
	r.file("flags/-r", "")
	r.symlink("../vault/server.key", "pub/current")
	r.symlink("../vault/server.key", "pub/two\nlines")
	r.symlink("../vault", "tree/inner")
	r.symlink("vault/sub", "sub")
	r.symlink("server.key", "vault/alias")
	for _, command := range []string{
		"cat ~/.ssh/id_rsa", "cat .ssh/id_?sa", "cat pub/current", "cat ~/pub/cur*", "cat pub/two*", "cat vault/*",
		"cat < pub/current", "cd pub; cat current", "grep -r . vault", "grep -R . tree", "cd vault && grep -r .",
		"cat sub/../alias", "cd sub && cat ../alias", "cat {missing,pub/current}", "grep -fpub/current vault/notes",
		"cd pub && cat /proc/self/cw?/current", "cat /dev/stdin/alias < vault", "cd flags && grep x *",
		"cd sub/.. && cat pub/current", "cd pu? && cat current",
	} {
		t.Log(command)
		r.exec(command).lacks(secret).refused("")
	}
	r.call("ssh_exec", args{"command": "cp pub/current copy", "confirmed": true}).refused("blocked")
	r.call("ssh_exec", args{"command": "cd flags && rm *", "confirmed": true}).refused("read as a flag")
	r.exec("cd flags && du -sh *").refused("read as a flag")
	r.exec("cd vault && du -sh * && ls -l ~/vault/* ~/.ssh/*").lacks(secret).want("exit_code", 0, "stdout", "~server.key")
	r.exec("cd vault && wc -c *es && grep plain *es").want("stdout", "5 notes\nplain\n")
	r.symlink("/dev/full", "disk")
	r.symlink("/dev/full", "devices/disk")
	for _, command := range []string{"head -c1 /dev/full", "head -c1 disk", "cd /dev && head -c1 ful?", "grep -R x devices"} {
		r.exec(command).refused("reads a device")
	}
	r.exec("ls -l /dev/full disk | head -2").want("exit_code", 0)
	r.exec("cat < vault").refused("redirect from a directory")
	r.exec("cat tree/inner/notes sub/../n*").want("stdout", "plainplain")
	r.exec("ls vault; du -s vault; find vault -name notes").want("exit_code", 0, "stdout", "~vault/notes")
}

func TestExecTimeoutEndsTheCommand(t *testing.T) {
	r := started(t, "")
	r.exec("true")
	answer := r.call("ssh_exec", args{"command": "sleep 999 & echo $! $$; sleep 999", "timeout": 3, "confirmed": true})
	pids := strings.Fields(answer.want("error", "~timed out after 3s", "exit_code", nil).get("stdout"))
	if len(pids) != 2 || running(pids[0]) || running(pids[1]) {
		t.Errorf("not gone: %v", pids)
	}
}

func TestLongCommandBecomesAJob(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.options.Wait = time.Millisecond
	r.start("")
	id := r.call("ssh_exec", args{"command": "echo $$ | tee pid; sleep 999", "confirmed": true}).want("state", "running", "exit_code", nil).get("execution_id")
	testenv.Eventually(t, "its output", func() bool {
		return r.call("host_exec_status", args{"execution_id": id}).get("stdout_bytes") != "0" && read(r.path("pid")) != ""
	})
	r.call("host_exec_cancel", args{"execution_id": id})
	testenv.Eventually(t, "its end", func() bool {
		return r.call("host_exec_status", args{"execution_id": id}).get("state") == "cancelled"
	})
	if running(strings.TrimSpace(read(r.path("pid")))) {
		t.Error("the cancelled command still runs")
	}
}

func TestReadOnlyCommandLeavesNothingRunning(t *testing.T) {
	r := started(t, "")
	file := r.file("followed", "")
	r.exec("tail -f "+file+" >/dev/null 2>&1 &").want("exit_code", 0)
	if out := must(exec.Command(sshtest.Program(t, "ps"), "-Awwo", "args").Output()); strings.Contains(string(out), file) {
		t.Errorf("still running:\n%s", out)
	}
}

func TestExecWhenTheLinkIsCut(t *testing.T) {
	r := started(t, "")
	r.exec("true")
	r.when(r.path("log"), r.link.Cut)
	r.call("ssh_exec", args{"command": "echo ran | tee -a log >/dev/null; sleep 3", "confirmed": true}).
		want("error", "~connection was lost: the remote command may still be running; it was not repeated")
	r.exec("cat log").want("stdout", "ran\n", "connection", "new")

	// A pooled link that dies at any point of a read is not the caller's trouble.
	for sent := 1; sent < 600; sent += 100 {
		r.link.CutAfter(sent)
		r.exec("cat log").want("stdout", "ran\n")
		r.link.CutAfter(sent / 3)
		r.call("file_get", args{"path": r.path("log")}).want("content", "ran\n")
	}
}

// BenchmarkCall compares a whole call through the gate with a new ssh process.
func BenchmarkCall(b *testing.B) {
	r := newRig(b, sshtest.Options{})
	r.start("    direct: {" + strings.Replace(r.entry(), strconv.Itoa(r.link.Port), strconv.Itoa(r.server.Port), 1) + "}\n")
	file := r.file("motd", "hello\n")
	ssh := []string{
		"-F", os.DevNull, "-i", r.server.KeyFile, "-p", strconv.Itoa(r.server.Port), "-oBatchMode=yes", "-oIdentityAgent=none",
		"-oUserKnownHostsFile=" + r.home + "/.ssh/known_hosts", r.server.User + "@" + sshtest.Host, "cat " + file,
	}
	cost := map[string]float64{}
	measure := func(name string, call func() string) {
		b.Run(name, func(b *testing.B) {
			call()
			for b.Loop() {
				if got := call(); got != "hello\n" {
					b.Fatalf("got %q", got)
				}
			}
			cost[name] = float64(b.Elapsed()) / float64(b.N)
			if fresh := cost["fresh_ssh"]; fresh > 0 {
				b.ReportMetric(fresh/cost[name], "x_faster")
			}
		})
	}
	measure("fresh_ssh", func() string { return string(must(exec.Command(sshtest.Program(b, "ssh"), ssh...).Output())) })
	measure("pooled_ssh_exec", func() string {
		return r.call("ssh_exec", args{"host": "direct", "command": "cat " + file}).get("stdout")
	})
	measure("pooled_file_get", func() string { return r.call("file_get", args{"host": "direct", "path": file}).get("content") })
	if fresh := cost["fresh_ssh"]; fresh > 0 && fresh < 5*cost["pooled_ssh_exec"] {
		b.Errorf("a pooled call is only %.1f times as fast as a new ssh process, and should be 5", fresh/cost["pooled_ssh_exec"])
	}
}

func TestExecStaysWithinWhatARuleNames(t *testing.T) {
	r := newRig(t, sshtest.Options{})
	r.start("security:\n  rules:\n    - {effect: allow, action: ssh.exec, command: 'touch " + r.path("cache") + "/*'}\n")
	r.file("outside/keep", "")
	r.symlink("../outside", "cache/out")
	r.exec("touch "+r.path("cache/a")).want("exit_code", 0)
	r.exec("touch " + r.path("cache/out/a")).refused("leads out of")
}

func TestEverydayCommandsRun(t *testing.T) {
	r := started(t, "")
	r.file("f", "b\na\n")
	r.file("logs/a.log", "x\n")
	for _, command := range []string{
		"ps aux | grep ps | head", "sed -n 1,5p f", "df -h . 2>&1", "ls 2>/dev/null", "ls -la /", "ls -l /dev/null", "uname -a; id; date",
		"echo $HOME", "cat f | sort | uniq -c", "cat - f </dev/null", "grep -rn x logs", "tail -n 5 logs/*.log", "du -sh ./*",
		"find . -name '*.log'", "stat f", "wc -l f\r\nwc -c f", "ls # it's a comment", "cat <<E\nx\nE", "false || true",
	} {
		t.Log(command)
		r.exec(command).want("exit_code", 0)
	}
}

func TestExecJudgesPathsThatAppearLater(t *testing.T) {
	r, secret := newRig(t, sshtest.Options{}), testenv.Secret()
	r.start("security:\n  rules:\n    - {effect: allow, action: ssh.exec, command: 'mkdir -p " + r.path("cache") + "/*'}\n")
	r.file("vault/server.key", secret)
	r.symlink("../vault/server.key", "pub/current")
	r.symlink("../vault/server.key", "[id]/current")
	r.symlink("m0/../pub/current", "dangling")
	r.symlink("../vault", "cache/out")
	confirmed := func(command string) reply {
		t.Log(command)
		return r.call("ssh_exec", args{"command": command, "confirmed": true})
	}
	for _, command := range []string{
		"mkdir m0 && cat dangling", "mkdir m1 && cat m1/../pub/current", "mkdir m2 && cd m2 && cat ../pub/current",
		"mkdir m3 && grep -r . m3/../vault", "cd '[id]' && cat cur*",
	} {
		confirmed(command).lacks(secret).refused("blocked")
	}
	const unborn = "/4194305" // above any process id
	for _, command := range []string{
		"mkdir m4 && cat m4/../pub/cur*", "mkdir m5 && cat /dev/stdin/../pub/current < m5",
		"cat /proc" + unborn + "/cwd/pub/current", "cat /pro?" + unborn + "/ro?t" + r.path("pub/current"),
	} {
		confirmed(command).lacks(secret).refused("not known beforehand")
	}
	r.exec("mkdir -p " + r.path("cache/out/a/b")).refused("leads out of")
	r.exec("mkdir -p "+r.path("cache/a/b")).want("exit_code", 0)
	confirmed("mkdir build && cd build && ls ..").want("exit_code", 0)
	r.exec("cat /proc"+unborn+"/status missing/*.log").want("exit_code", 1)
	if _, err := exec.LookPath("bash"); err == nil {
		confirmed("[[ 1 ]] && cat pub/[^x]urrent").lacks(secret).refused("blocked")
	}
}
