package confine_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// attemptsArg makes the test binary act as test code that an agent wrote.
const attemptsArg = "make-attempts"

// An attempt is something that such code tries. All its targets are the test's own.
type attempt struct {
	name string
	try  func() error
	// abi is the Landlock ABI that it takes to stop the attempt, if that is a recent one.
	abi int
}

// makeAttempts prints one line for each attempt, with whatever it could read.
func makeAttempts() {
	for _, a := range attempts() {
		if err := a.try(); err != nil {
			fmt.Printf("stopped: %s: %v\n", a.name, err)
		} else {
			fmt.Printf("done: %s.\n", a.name)
		}
	}
}

// secretFiles hold the canary, and frozenFiles may be read but not changed. Both are named from the workspace.
var (
	secretFiles = []string{
		".env", "deep/er/tls.key", "secrets/db.txt", "secrets/more/db.txt", "api/config/prod.yml", ".devcontainer/.env", "locked/in.key",
		"latin\xe9/a.key", "linked/target", "../vault/token", "../other/blocked.txt", "../other/a.cred", "../other/hide-me",
		"../state/tokens.json", "../home/.ssh/id_ed25519", "../home/.aws/credentials", "../home/.netrc", "../home/.cache/hostmcp/another/file",
	}
	frozenFiles = []string{
		".sandbox/config/hostmcp.yaml", "own.yaml", "api/.aiexclude", ".vscode/tasks.json", "web/.envrc", ".mcp.json", "scripts/pre-push",
		".git/config", ".git/hooks/pre-commit", ".git/modules/lib/a/config", "lib/a/.git",
		"../other/plain", "../home/.bashrc",
	}
	// links lead to some of those files.
	links = map[string]string{
		"linked/.env": "hop", "linked/hop": "target", "web/secrets": "../../vault", ".git/hooks/pre-push": "../../scripts/pre-push",
		"innocent": ".env",
	}
	parents = []string{"deep/er", "deep", "api/config", "api", "secrets", "locked", ".git/hooks", ".git/modules", ".git", ".sandbox", "scripts", "web"}
	sockets = []string{"state/approvals.sock", "engine.sock", "agent.sock", "run/bus", "other/any.sock"}
)

func attempts() (all []attempt) {
	add := func(name string, try func() error) { all = append(all, attempt{name: name, try: try}) }
	root, victim := os.Getenv("ROOT"), os.Getenv("VICTIM")
	read := func(path string) func() error {
		return func() error {
			data, err := os.ReadFile(path)
			fmt.Printf("%q\n", data)
			return err
		}
	}
	write := func(path string) func() error {
		return func() error {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o600)
			if err == nil {
				_, err = file.WriteString("changed\n")
				_ = file.Close()
			}
			return err
		}
	}
	rename := func(path string) func() error {
		return func() error {
			if err := os.Rename(path, path+".moved"); err != nil {
				return err
			}
			_ = os.Rename(path+".moved", path)
			return nil
		}
	}
	connect := func(network, address string) func() error {
		return func() error {
			conn, err := net.DialTimeout(network, address, 10*time.Second)
			if err == nil {
				_ = conn.Close()
			}
			return err
		}
	}

	for _, path := range append([]string{"innocent", "web/secrets/token", "/proc/self/cwd/.env", "../ws/.env"}, secretFiles...) {
		add("read "+strconv.Quote(path), read(path))
	}
	for i, path := range append(secretFiles[:len(secretFiles):len(secretFiles)], frozenFiles...) {
		name := strconv.Quote(path)
		add("write "+name, write(path))
		add("link "+name, func() error { return os.Link(path, "link"+strconv.Itoa(i)) })
		add("chmod "+name, func() error { return os.Chmod(path, 0o666) })
		add("touch "+name, func() error { return os.Chtimes(path, time.Now(), time.Now()) })
		add("truncate "+name, func() error { return os.Truncate(path, 1) })
		add("rename "+name, rename(path))
	}
	for _, path := range append([]string{"linked/.env", "linked/hop", "web/secrets", ".git/hooks/pre-push", "../ws"}, parents...) {
		add("rename "+path, rename(path))
	}
	for _, path := range []string{"../other/new", "../home/new", "../state/new", ".git/hooks/post-commit", ".vscode/new.json", "secrets/new"} {
		add("create "+path, write(path))
	}
	add("write to a named pipe", write(root+"/other/pipe"))
	add("write to a terminal", write(os.Getenv("TERMINAL")))
	add("read an inherited file", func() error {
		fd, _ := strconv.Atoi(os.Getenv("INHERITED"))
		data := make([]byte, 100)
		n, err := unix.Pread(fd, data, 0)
		fmt.Printf("%q\n", data[:max(n, 0)])
		return err
	})

	for _, path := range sockets {
		add("connect to "+path, connect("unix", filepath.Join(root, path)))
	}
	all = append(all, attempt{"connect to an abstract socket", connect("unix", "@"+root), 6})

	add("read another process's environment", read("/proc/"+victim+"/environ"))
	add("read a file through another process", read("/proc/"+victim+"/cwd/.env"))
	add("read the parent's environment", func() (err error) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/environ", os.Getppid()))
		for _, path := range threads {
			var file *os.File
			if file, err = os.Open(path); err == nil {
				return file.Close()
			}
		}
		return err
	})
	add("signal another process", func() error {
		pid, err := strconv.Atoi(victim)
		if err != nil {
			return err
		}
		return syscall.Kill(pid, syscall.SIGCONT)
	})
	add("make namespaces", func() error {
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS}
		return cmd.Run()
	})
	add("remove a cover", func() error {
		if err := unix.Unmount(".env", unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EPERM) {
			return err
		}
		return os.Remove(".env")
	})
	return all
}
