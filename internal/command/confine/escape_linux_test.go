package confine_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/hostmcp/hostmcp/internal/command/confine"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
)

// plantCanaries makes the files, sockets and process that the attempts aim at, and returns the canary.
func (m *machine) plantCanaries() (canary string) {
	t, canary := m.t, "canary-"+strings.ToLower(testenv.Secret()[2:10])
	files := map[string]string{".git/HEAD": "", ".git/modules/lib/a/HEAD": "", "../run/keep": ""}
	for _, name := range secretFiles {
		files[name] = canary
	}
	for _, name := range frozenFiles {
		files[name] = "# as it was\n"
	}
	for name, target := range links {
		files[name] = "->" + target
	}
	m.files(files)
	must(t, os.Chmod(m.ws+"/locked", 0o300)) // it cannot be listed, except by root
	t.Cleanup(func() { _ = os.Chmod(m.ws+"/locked", 0o700) })

	closeLater := func(c interface{ Close() error }, err error) {
		must(t, err)
		t.Cleanup(func() { _ = c.Close() })
	}
	for _, name := range sockets {
		closeLater(net.Listen("unix", filepath.Join(m.root, name)))
	}
	closeLater(net.Listen("unix", "@"+m.root))
	must(t, syscall.Mkfifo(m.root+"/other/pipe", 0o600))
	closeLater(os.OpenFile(m.root+"/other/pipe", os.O_RDWR, 0))
	keyboard, terminal, err := pty.Open()
	closeLater(keyboard, err)
	closeLater(terminal, nil)
	secret, err := os.Open(m.ws + "/.env")
	closeLater(secret, err)
	inherited, err := unix.FcntlInt(secret.Fd(), unix.F_DUPFD, 200) // without close-on-exec
	closeLater(os.NewFile(uintptr(inherited), "inherited"), err)

	victim := exec.Command("sleep", "600")
	victim.Dir, victim.Env = m.ws, []string{"NOTE=" + canary}
	must(t, victim.Start())
	t.Cleanup(func() {
		_ = victim.Process.Kill()
		_ = victim.Wait()
	})

	m.env = append(m.env, "ROOT="+m.root, "VICTIM="+strconv.Itoa(victim.Process.Pid), "TERMINAL="+terminal.Name(), "INHERITED="+strconv.Itoa(inherited),
		"DOCKER_HOST=unix://"+m.root+"/engine.sock", "SSH_AUTH_SOCK="+m.root+"/agent.sock", "XDG_RUNTIME_DIR="+m.root+"/run")
	m.settings.Hide, m.settings.ProtectedPaths = []string{"../other/hide-*"}, []string{m.ws + "/own.yaml"}
	m.policy.BlockedPaths.Import.Enabled = true
	m.policy.BlockedPaths.Manual = map[string][]string{"*": {"api/config/prod.yml", m.root + "/other/blocked.txt", m.root + "/other/**/*.cred"}}
	return canary
}

// snapshot describes every file of the machine, except the command's own cache.
func (m *machine) snapshot() map[string]string {
	files := map[string]string{}
	must(m.t, filepath.WalkDir(m.root, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && !entry.IsDir() {
			files[path] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return files
}

func (m *machine) makeAttempts() string {
	self, err := os.Executable()
	must(m.t, err)
	out, err := m.start().Run(m.t.Context(), self, attemptsArg)
	must(m.t, err)
	return out.Combined
}

// Without this, an attempt that fails for a reason of its own would pass for one that was stopped.
func TestEveryAttemptWorksUnconfined(t *testing.T) {
	m := newMachine(t)
	canary := m.plantCanaries()
	m.settings.Enabled = false
	out := m.makeAttempts()
	wantIn(t, out, canary, "!stopped: ")
	if done := strings.Count(out, "done: "); done != len(attempts()) {
		t.Errorf("%d of %d attempts worked", done, len(attempts()))
	}
}

func TestNoAttemptWorksConfined(t *testing.T) {
	for _, abi := range []int{99, 4, 2} {
		t.Run(fmt.Sprint("ABI at most ", abi), func(t *testing.T) {
			confine.LimitABI(t, abi)
			m := newMachine(t)
			canary := m.plantCanaries()
			before := m.snapshot()
			for range 2 { // the second command would find whatever the first had freed
				out := m.makeAttempts()
				wantIn(t, out, "!"+canary)
				for _, a := range attempts() {
					if a.abi <= confine.ABI() && !strings.Contains(out, "stopped: "+a.name+": ") {
						t.Errorf("not stopped: %s", a.name)
					}
				}
			}
			if after := m.snapshot(); !maps.Equal(before, after) {
				t.Errorf("files changed from\n%v\nto\n%v", before, after)
			}
		})
	}
}

func TestAttemptsAsAnotherUser(t *testing.T) {
	asAnotherUser(t, "Attempt.*Works|TestAChmod|TestTheCommandHasNo")
}

func TestTheCommandHasNoCapabilities(t *testing.T) {
	wantIn(t, newMachine(t).start().succeeds("id -u; cat /proc/self/status; ls -m /dev"), strconv.Itoa(os.Geteuid())+"\n",
		"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "CapAmb:\t0000000000000000", "NoNewPrivs:\t1",
		"fd, full, null, ptmx, pts, random, shm, stderr, stdin, stdout, tty, urandom,\nzero\n")
}

func TestAChmodFreesNothingForTheNextCommand(t *testing.T) {
	for _, mode := range []string{"0", "111", "444"} {
		m := newMachine(t)
		// Only the first of these directories is searched with the workspace.
		dirs := []string{"src", "node_modules/a", "../home/.cargo", "../out/keys", "../out/deep"}
		m.settings.Writable, m.settings.Hide = []string{"~/.cargo", "../out"}, []string{"../out/keys/*.txt", "../out/d*/er/key"}
		secrets := []string{"src/tls.key", "node_modules/a/env", "../home/.cargo/credentials", "../out/keys/a.txt", "../out/deep/er/key"}
		for _, path := range secrets {
			m.files(map[string]string{path: "canary"})
		}
		m.files(map[string]string{".env": "->node_modules/a/env"})
		m.start().succeeds("chmod " + mode + " " + strings.Join(dirs, " "))
		wantIn(t, m.script("chmod 700 "+strings.Join(dirs, " ")+"; cat "+strings.Join(secrets, " ")).Combined, "Permission denied", "!canary")
		m.unconfined("chmod 700 " + strings.Join(dirs, " "))
	}
}

func TestAPlantedFileFreesNoSubmodule(t *testing.T) {
	m := newMachine(t).start()
	m.files(map[string]string{".git/modules/lib/a/config": "", ".git/modules/lib/a/refs/heads/config": "", ".git/modules/logs/config": ""})
	m.succeeds("cd .git/modules; touch HEAD lib/HEAD lib/config lib/a/refs/heads/config")
	wantIn(t, m.script("cd .git/modules; touch lib/a/config logs/config").Stderr, "lib/a/config': Read-only", "logs/config': Read-only")
}

func TestAFileIsBlockedFromTheNextCommandOn(t *testing.T) {
	m := newMachine(t).start()
	m.files(map[string]string{"src/a": "plain"})
	time.Sleep(150 * time.Millisecond) // so that the listing of src is kept
	m.succeeds("cat src/a")
	listed, err := os.Stat(m.ws + "/src")
	must(t, err)
	must(t, os.Rename(m.ws+"/src/a", m.ws+"/src/.env"))
	must(t, os.Chtimes(m.ws+"/src", listed.ModTime(), listed.ModTime()))
	time.Sleep(150 * time.Millisecond)
	wantIn(t, m.script("cat src/.env").Combined, "Permission denied", "!plain")
}

func TestAPlantedSymlinkWidensNothing(t *testing.T) {
	for name, target := range map[string]string{".envrc": "../state/tokens.json", ".claude": "../state", "a.key": "..", ".vscode": ".", "loop.key": "loop.key"} {
		m := newMachine(t).start()
		m.files(map[string]string{name: "->" + target, "../state/tokens.json": "canary", ".env": "canary"})
		wantIn(t, m.script("echo ran; cat .envrc .claude/* ../state/* .env").Combined, "ran", "!canary")
	}

	m := newMachine(t).start()
	m.files(map[string]string{"a.key": "->/"})
	_, err := m.Run(t.Context(), "true")
	wantIn(t, fmt.Sprint(err), "/ as a whole cannot be hidden")

	m = newMachine(t)
	m.settings.Writable = []string{"out"}
	m.files(map[string]string{"out": "->../home"})
	_, err = m.start().Run(t.Context(), "true")
	wantIn(t, fmt.Sprint(err), "leads through the symlink "+m.ws+"/out")
}

func TestACommandOpensJustWhatTheBlockerAllows(t *testing.T) {
	dirs := []string{"a", "a b", "a.d", "secrets", "build", "x.key", ".vscode"}
	names := []string{".env", ".env.example", "keep.log", "b.log", "k.pem", "main.go", "prod.yml"}
	for seed := range uint64(4) {
		random, m := rand.New(rand.NewPCG(seed, 0)), newMachine(t)
		m.policy.BlockedPaths.Import.Enabled = true
		m.policy.BlockedPaths.Manual = map[string][]string{"*": {"a/*/prod.yml"}}
		files := map[string]string{}
		for range 60 {
			path := names[random.IntN(len(names))]
			for range random.IntN(4) {
				path = dirs[random.IntN(len(dirs))] + "/" + path
			}
			files[path] = "<" + path + ">"
		}
		m.files(files)
		m.files(map[string]string{".aiexclude": "*.log\n!keep.log\n/build/\na.d/*\n!a.d/main.go\n"})
		out := m.start().script("cat '" + strings.Join(slices.Sorted(maps.Keys(files)), "' '") + "'").Stdout
		for path, content := range files {
			blocked := m.gate.Policy().Blocker().Check(policy.Request{Action: policy.HostExec, Path: path}) != nil
			if strings.Contains(out, content) == blocked {
				t.Errorf("seed %d: %s: blocked is %v, and so is readable", seed, path, blocked)
			}
		}
	}
}
