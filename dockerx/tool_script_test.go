package dockerx_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// handle returns the id on a result's first line.
func handle(t *testing.T, text, name string) string {
	t.Helper()
	first, _, _ := strings.Cut(text, "\n")
	id, found := strings.CutPrefix(first, name+"=")
	if !found {
		t.Fatalf("no %s in: %s", name, text)
	}
	return id
}

func TestShellText(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		equal(t, w.ok("docker_exec", w.on("command", "echo a b | tr a-z A-Z >f && cat f; echo ' ' >&2")), "exit_code=0\nA B\n")
		equal(t, w.fails("docker_exec", w.on("command", "echo bad >&2; exit 3")), "exit_code=3\n[stderr]\nbad\n")
		equal(t, w.ok("docker_exec", w.on("command", "printf out; echo err >&2; exit 3", "ok_codes", []int{3})), "exit_code=3\nout\n[stderr]\nerr\n")
		equal(t, w.ok("docker_exec", w.on("command", `pwd; echo "$A"; cat`, "cwd", "..", "env", args{"A": "$(b) 'c'"}, "stdin", "fed")), "exit_code=0\n/home\n$(b) 'c'\nfed")
		equal(t, w.ok("docker_exec", w.on("command", "cat /dev/stdin", "stdin", "fed")), "exit_code=0\nfed")
		equal(t, w.ok("docker_exec", w.on("command", "wc -c", "stdin", strings.Repeat("x", 5<<20))), "exit_code=0\n5242880\n")
		equal(t, w.ok("docker_exec", w.on("command", "cat")), "exit_code=0\n")
		if cut := w.ok("docker_exec", w.on("command", "seq 100000", "max_output_bytes", 1000)); len(cut) > 1100 || !strings.Contains(cut, "max_output_bytes") || !strings.HasSuffix(cut, "100000\n") {
			t.Errorf("cut to %d bytes: %s", len(cut), cut)
		}
		w.fails("docker_exec", w.on("command", "pwd", "cwd", "missing"), "no such file")
		w.fails("docker_exec", w.on("command", "pwd", "env", args{"A B": ""}), "identifier")
		w.fails("docker_exec", w.on("command", "echo early; sleep 991 & sleep 991", "timeout_ms", 3000), "early", "timed out")
		equal(t, runs(w.c, "sleep 991"), false)
	})
}

func TestBashIsPreferred(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: unrestricted}, enginetest.Options{Image: enginetest.GNU, Env: []string{"BASH_ENV=/rc"}, Files: map[string]string{"/rc": "echo rc"}})
	equal(t, w.ok("docker_exec", w.on("command", `a=(x y); [[ -n $BASH ]] && echo "${a[1]}"`)), "exit_code=0\ny\n")
}

func TestEachPartOfShellTextIsJudged(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: writing + `  exec_whitelist: {"*": ["cat *", "echo *", "wc -l", pwd]}` + "\n"}, blockedTree(enginetest.Busybox))
	equal(t, w.ok("docker_exec", w.on("command", "cat notes.txt | wc -l >n && cat n")), "exit_code=0\n3\n")
	equal(t, w.ok("docker_exec", w.on("command", "cat good")), "exit_code=0\none\nhello world\na..b\n")
	for _, command := range []string{
		"pwd; id", "echo $(id)", "$X", "PATH=/tmp pwd", "cat current", "cat curr*", "pwd | cat current", "wc -l <current",
		"echo x >current", "echo x >>data/new", "cd data && cat db.txt", "cd up; pwd",
	} {
		lacks(t, w.refused("docker_exec", w.on("command", command)), kept)
	}
	w.refused("docker_exec", w.on("command", "pwd", "cwd", "data"), "blocked")
	w.refused("docker_exec", w.on("command", "pwd", "env", args{"LD_PRELOAD": "x"}), "LD_PRELOAD")
	w.refused("docker_interactive_exec", w.on("command", "cat -"), "approv")
	equal(t, w.raw("/app/.env"), kept)
}

func TestShellTextFindsNoOtherWayToABlockedFile(t *testing.T) {
	t.Parallel()
	eachShell(t, func(t *testing.T, image enginetest.Image) {
		w := newWorker(t, setup{policy: writing + `  exec_whitelist: {"*": ["cat *", "wc *", "mkdir *"]}`}, blockedTree(image))
		w.c.Sh(`cd /app; mkdir '[id]' flags letters; ln -s ../.env '[id]/x'; ln -s ../.env letters/é; ln -s /proc/self/cwd here
			ln -s ../.env flags/x; : >flags/--files0-from=x; echo fine >'[id]/a.txt'`)
		for _, command := range []string{
			"cat curr[^x]nt", "cat curr[[.e.]]nt", "cat curr[[:word:]]nt", "cat letters/?", `cat curr[x"]"e]nt`, `cat curr["!"e]nt`,
			"cd '[id]' && cat ./?", "cat /dev/stdin/current <.", "cd / && cat /dev/stdin/current <app", "cd flags && wc *=x",
			"cd / && cat /proc/self/cwd/app/current", "cd / && cat /app/here/app/current", "mkdir new; cat new/../current",
			"mkdir later; cat later/../curr*",
		} {
			result, _ := w.try("docker_exec", w.on("command", command, "env", args{"LANG": "C.UTF-8"}))
			lacks(t, command+": "+result.Text, kept, "not whitelisted")
		}
		w.refused("docker_exec", w.on("command", "cat /proc/99999/root/app/current | wc -l"), "not known beforehand")
		equal(t, w.ok("docker_exec", w.on("command", "cd '[id]' && cat *.txt - <a.txt")), "exit_code=0\nfine\nfine\n")
		equal(t, w.ok("docker_exec", w.on("command", "cd '[id]' && cat ../'[id]'/*.txt")), "exit_code=0\nfine\n")
	})
}

func TestBackgroundJobs(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		w.fails("docker_exec", w.on("command", "cat", "background", true, "stdin", ""), "stdin")
		id := handle(t, w.ok("docker_exec", w.on("command", "echo out; echo err >&2; exit 4", "background", true)), "job_id")
		equal(t, w.ok("docker_exec_result", args{"job_id": id, "wait": true, "timeout_ms": 60000}), "job_id="+id+"\nstatus=completed\nexit_code=4\nstdout:\nout\nstderr:\nerr\n")

		id = handle(t, w.ok("docker_exec", w.on("command", "trap 'echo hup; exit' HUP; sleep 992 & echo up; wait", "background", true)), "job_id")
		testenv.Eventually(t, "the job to start", func() bool {
			return strings.Contains(w.ok("docker_exec_result", args{"job_id": id}), "status=running\nstdout:\nup\n")
		})
		w.fails("docker_exec_kill", args{"job_id": id, "signal": "; id"}, "SIGTERM")
		w.ok("docker_exec_kill", args{"job_id": id, "signal": "SIGHUP"})
		contains(t, w.ok("docker_exec_result", args{"job_id": id, "wait": true}), "status=cancelled", "hup")
		equal(t, runs(w.c, "sleep 992"), false)
		w.ok("docker_exec_kill", args{"job_id": id, "cleanup": true})
		w.fails("docker_exec_result", args{"job_id": id})
	})
}

// readUntil polls a session until all that it has said, starting with text, holds want.
func (w worker) readUntil(t *testing.T, id, text, want string) string {
	t.Helper()
	testenv.Eventually(t, want, func() bool {
		if !strings.Contains(text, want) {
			text += strings.TrimPrefix(w.ok("docker_interactive_input", args{"session_id": id, "quiet_ms": 100}), "status=running\n")
		}
		return strings.Contains(text, want)
	})
	return text
}

func TestAProgramThatInsistsOnATerminal(t *testing.T) {
	eachUser(t, func(t *testing.T, w worker) {
		text := w.ok("docker_interactive_exec", w.on("quiet_ms", 100, "command",
			`[ -t 0 ] && [ -t 1 ] || exit 9; stty -echo; printf '\033[1mPassword:\033[0m '; read -r a </dev/tty; echo "got ${#a}"; stty size; read -r a; exit 3`))
		id := handle(t, text, "session_id")
		contains(t, w.readUntil(t, id, text, "Password: "), "\nstatus=running (")
		contains(t, w.ok("docker_interactive_list", nil), id+"  "+w.c.Name+"  idle=", "s  cmd=[ -t 0 ]")
		w.ok("docker_interactive_input", args{"session_id": id, "input": "hun", "newline": false, "quiet_ms": 100})
		text = w.readUntil(t, id, w.ok("docker_interactive_input", args{"session_id": id, "input": "ter2", "quiet_ms": 100}), "50 250\n")
		contains(t, text, "got 7\n")
		lacks(t, text, "\r", "\x1b", "ter2")
		w.readUntil(t, id, w.ok("docker_interactive_input", args{"session_id": id, "input": "", "quiet_ms": 5000}), "status=exited (code 3)\n")
		w.fails("docker_interactive_input", args{"session_id": id}, "unknown session_id")
		w.ok("docker_interactive_close", args{"session_id": id})
		equal(t, w.ok("docker_interactive_list", nil), "(no active interactive sessions)")
		equal(t, w.ok("docker_interactive_exec", w.on("command", "echo done", "quiet_ms", 5000)), "status=exited (code 0)\ndone\n")
	})
}

func TestThePersonSeesAndStopsCommandsAndTerminals(t *testing.T) {
	t.Parallel()
	w := newWorker(t, setup{policy: allowed + "  rules: [{effect: allow, command: ['sleep *']}]\n"}, enginetest.Options{})
	w.ok("docker_exec", w.on("command", "sleep 991", "background", true))
	session := handle(t, w.ok("docker_interactive_exec", w.on("command", "sleep 992", "quiet_ms", 100)), "session_id")
	jobs := w.gate.Jobs()
	if len(jobs) != 2 || jobs[0].Command != "sleep 991" || jobs[1].ID != session || jobs[1].Target != w.c.Name || jobs[1].Command != "sleep 992" {
		t.Fatalf("got %+v", jobs)
	}
	for _, job := range jobs {
		w.gate.CancelJob(job.ID, "root")
	}
	testenv.Eventually(t, "both to end", func() bool { return len(w.gate.Jobs()) == 0 })
	contains(t, w.ok("host_exec_status", args{"execution_id": jobs[0].ID}), "cancelled by the person on the host")
	contains(t, w.ok("docker_interactive_input", args{"session_id": session}), "status=exited", "cancelled by the person on the host")
	lacks(t, w.ok("list_processes", w.on()), "sleep 991", "sleep 992")
}

func TestSessionsBelongToTheirCallerAndEnd(t *testing.T) {
	t.Parallel()
	log, secret := &records{}, testenv.Secret()
	w := newWorker(t, setup{policy: allowed + "  rules: [{effect: allow, command: [sh, 'sleep *']}]\n", gate: gate.Options{Audit: log}},
		enginetest.Options{Env: []string{"API_TOKEN=" + secret}})
	id := handle(t, w.ok("docker_interactive_exec", w.on("command", "sh")), "session_id")
	typed := w.ok("docker_interactive_input", args{"session_id": id, "input": "sleep 993 & echo $API_TOKEN typed$((1+1))"})
	contains(t, w.readUntil(t, id, typed, "typed2"), "[MASKED] typed2")

	other := gate.WithCaller(context.Background(), gate.Caller{Name: "other"})
	for tool, want := range map[string]string{"docker_interactive_input": "unknown session_id", "docker_interactive_close": "No such session"} {
		result, _ := w.gate.Call(other, tool, args{"session_id": id})
		contains(t, result.Text, want)
	}
	result, _ := w.gate.Call(other, "docker_interactive_list", nil)
	lacks(t, result.Text, id)

	for range 7 {
		w.ok("docker_interactive_exec", w.on("command", "sleep 994", "quiet_ms", 100))
	}
	w.fails("docker_interactive_exec", w.on("command", "sh"), "at most 8")

	config, err := policy.Parse("hostmcp.yaml", []byte(allowed))
	must(t, err)
	stricter, err := policy.New(config)
	must(t, err)
	w.gate.SetPolicy(stricter)
	w.refused("docker_interactive_input", args{"session_id": id, "input": "id"})

	equal(t, runs(w.c, "sleep 993"), true)
	w.ok("docker_interactive_close", args{"session_id": id})
	equal(t, runs(w.c, "sleep 993"), false)
	must(t, errors.Join(w.gate.Close(), w.backend.Close()))
	equal(t, runs(w.c, "sleep 994"), false)
	contains(t, log.text.String(), "41 bytes")
	lacks(t, log.text.String(), "typed")
}
