package endurance

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// inNamespaces starts dockerd with an empty /run, so that it finds no
// containerd of the machine's, and with no pid files from its last life.
const inNamespaces = `mount -t proc proc /proc && mount -t tmpfs tmpfs /run && echo {} >/run/daemon.json &&
exec "$0" --host "$DOCKER_HOST" --config-file /run/daemon.json --data-root "$HOME/data" --shutdown-timeout 1 \
	--bridge=none --iptables=false --ip-forward=false --ip-masq=false >"$HOME/log" 2>&1`

// privateEngine is a dockerd that a test may restart. It has its own network,
// mounts and processes, so it disturbs nothing and leaves nothing behind.
type privateEngine struct {
	t       *testing.T
	dir     string
	dockerd *exec.Cmd
}

// startEngine makes a new engine the test's DOCKER_HOST.
func startEngine(t *testing.T) *privateEngine {
	enginetest.Host(t) // with none, the tests were not asked to run containers
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root, to start a Docker engine of its own")
	}
	e := &privateEngine{t: t, dir: testenv.ShortDir(t)}
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(e.dir, "docker.sock"))
	e.start()
	return e
}

func (e *privateEngine) start() {
	dockerd := exec.Command("/bin/sh", "-c", inNamespaces, sshtest.Program(e.t, "dockerd"))
	dockerd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin", "HOME=" + e.dir, "DOCKER_HOST=" + os.Getenv("DOCKER_HOST")}
	dockerd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	must(e.t, dockerd.Start())
	if e.dockerd == nil {
		e.t.Cleanup(func() { e.stop(syscall.SIGTERM) })
	}
	e.dockerd = dockerd
	api := enginetest.Client(e.t)
	testenv.Eventually(e.t, "the private engine to answer", func() bool {
		_, err := api.Ping(e.t.Context())
		return err == nil
	})
}

// stop returns once the engine and its containers are gone.
func (e *privateEngine) stop(signal syscall.Signal) {
	_ = e.dockerd.Process.Signal(signal) // it may have been stopped already
	_ = e.dockerd.Wait()
}
