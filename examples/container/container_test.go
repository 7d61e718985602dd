//go:build linux

// Package container tests the Dockerfile and the Compose file beside it.
package container

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/gotool"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// service holds the Compose keys that the test knows how to apply. Any other fails it.
type service struct {
	Build, Restart, User string
	GroupAdd             []string `yaml:"group_add"`
	CapDrop              []string `yaml:"cap_drop"`
	SecurityOpt          []string `yaml:"security_opt"`
	ReadOnly             bool     `yaml:"read_only"`
	Ports, Volumes       []string
}

func readService(t *testing.T, variables map[string]string) service {
	t.Helper()
	text, err := os.ReadFile("compose.yaml")
	must(t, err)
	decoder := yaml.NewDecoder(strings.NewReader(os.Expand(string(text), func(reference string) string {
		name, _, _ := strings.Cut(reference, ":")
		return variables[name]
	})))
	decoder.KnownFields(true)
	var file struct {
		Services struct{ Hostmcp service }
		Volumes  map[string]struct{}
	}
	must(t, decoder.Decode(&file))
	return file.Services.Hostmcp
}

// flags returns the service as flags of `docker run`, with no network in place of its ports.
func (s service) flags() []string {
	flags := []string{"--network=none", "--restart=" + s.Restart, "--user=" + s.User, fmt.Sprint("--read-only=", s.ReadOnly)}
	for flag, values := range map[string][]string{"group-add": s.GroupAdd, "cap-drop": s.CapDrop, "security-opt": s.SecurityOpt, "volume": s.Volumes} {
		for _, value := range values {
			if flag == "volume" {
				value = strings.TrimPrefix(value, "state:") // a volume that goes with the container
			}
			flags = append(flags, "--"+flag+"="+value)
		}
	}
	return flags
}

func TestPublishedOnLoopbackOnly(t *testing.T) {
	if ports := readService(t, nil).Ports; len(ports) != 1 || ports[0] != "127.0.0.1:18080:18080" {
		t.Errorf("the ports are %q", ports)
	}
}

func TestHardenedContainerServes(t *testing.T) {
	socket, local := strings.CutPrefix(enginetest.Host(t), "unix://")
	if _, err := exec.LookPath("docker"); err != nil || !local {
		testenv.Skip(t, "needs the docker command, and an engine on a Unix socket")
	}
	info, err := os.Stat(socket)
	must(t, err)
	s := readService(t, map[string]string{"DOCKER_SOCKET": socket, "DOCKER_GID": fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid)})
	name := enginetest.Name("hostmcp")
	buildImage(t, s.Build, name)
	t.Cleanup(func() { _, _ = tryDocker("rm", "--force", "--volumes", name) })
	docker(t, append(append([]string{"run", "--detach", "--name", name}, s.flags()...), name)...)
	testenv.Eventually(t, "the server's start", func() bool { return strings.Contains(docker(t, "logs", name), "is serving on") })

	secret := testenv.Secret()
	shop := enginetest.Start(t, enginetest.Options{Name: "shop", Script: "echo ready password=" + secret})
	shop.WaitForLog("ready")
	token := regexp.MustCompile(`hostmcp_\w+`).FindString(docker(t, "exec", name, "/hostmcp", "token", "create", "agent"))
	logs := func(token, container string) (string, error) {
		return tryDocker("exec", "--env=HOSTMCP_TOKEN="+token, name, "/hostmcp", "client", "--url=http://127.0.0.1:18080",
			"call", "get_logs", fmt.Sprintf(`{"container":%q}`, container))
	}
	if out, err := logs(token, shop.Name); err != nil || !strings.Contains(out, "ready password=[MASKED]") {
		t.Errorf("with a token: %v: %s", err, out)
	}
	if out, err := logs("", shop.Name); err == nil || !strings.Contains(out, "token") {
		t.Errorf("with no token: %v: %s", err, out)
	}
	if out, err := logs(token, name); err == nil || !strings.Contains(out, "allowed_containers") {
		t.Errorf("the server's own container: %v: %s", err, out)
	}
	if out := docker(t, "exec", name, "/hostmcp", "audit", "show", "/state/audit.log"); !strings.Contains(out, shop.Name) {
		t.Errorf("the audit log lacks the call: %s", out)
	}
	docker(t, "exec", name, "/hostmcp", "approvals")
	checkConfinement(t, name)

	docker(t, "stop", name)
	if status := docker(t, "inspect", "--format={{.State.ExitCode}}", name); status != "0" {
		t.Errorf("it stopped with status %s: %s", status, docker(t, "logs", name))
	}
}

func buildImage(t *testing.T, context, tag string) {
	t.Helper()
	checkout, dir := gotool.InCheckout(t), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(context)))
	checkout.Run(t, "build", "-o", filepath.Join(dir, "hostmcp"), "./cmd/hostmcp")
	testenv.Home(t)
	docker(t, "build", "--force-rm", "--tag", tag, dir)
	t.Cleanup(func() { _, _ = tryDocker("rmi", tag) })
}

// checkConfinement asks the kernel, from a container that shares the server's processes.
func checkConfinement(t *testing.T, name string) {
	t.Helper()
	facts := docker(t, "run", "--rm", "--network=none", "--pid=container:"+name, enginetest.ImageName(t, enginetest.Busybox),
		"cat", "/proc/1/status", "/proc/1/mounts")
	for _, want := range []string{`Name:\thostmcp$`, `Uid:(\t65532){4}$`, `CapEff:\t0+$`, `CapBnd:\t0+$`, `NoNewPrivs:\t1$`, `\S+ / \S+ ro[, ]`} {
		if !regexp.MustCompile(`(?m)^` + want).MatchString(facts) {
			t.Errorf("no line matches %s in:\n%s", want, facts)
		}
	}
}

func tryDocker(args ...string) (string, error) {
	out, err := exec.Command("docker", args...).CombinedOutput()
	return string(bytes.TrimSpace(out)), err
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tryDocker(args...)
	if err != nil {
		t.Fatalf("docker %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
