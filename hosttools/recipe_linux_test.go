package hosttools

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/doccheck"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

const apiService = `services:
  db: {image: never-started, volumes: ["/elsewhere:/data"]}
  api:
    build: api
    depends_on: [db]
    network_mode: none
    stop_signal: SIGKILL
    environment: {WORD: "${WORD:-default}", PRICE: "$$5"}
    volumes: ["./data/live:/live", "/dev/null:/live/masked"]
`

// needCompose gives the test a home in which "docker compose" works.
func needCompose(t *testing.T) {
	plugins := testenv.Home(t) + "/.docker/cli-plugins"
	if program := os.Getenv("HOSTMCP_TEST_COMPOSE"); program != "" {
		must(t, errors.Join(os.MkdirAll(plugins, 0o700), os.Symlink(program, plugins+"/docker-compose")))
	}
	if exec.Command("docker", "compose", "version").Run() != nil || exec.Command("jq", "--version").Run() != nil {
		testenv.Skip(t, "needs jq, and Docker Compose 2 as a plugin or named by HOSTMCP_TEST_COMPOSE")
	}
}

// The recipe runs as the page has it, except for the project's name.
func TestComposeRecipe(t *testing.T) {
	image, name := enginetest.ImageName(t, enginetest.Busybox), enginetest.Name("shop")
	needCompose(t)
	blocks := doccheck.Read(t, "docs/host-tools.md").Blocks
	recipe := blocks[slices.IndexFunc(blocks, func(b doccheck.Block) bool { return b.Language == "bash" })].Text
	recipe = strings.Replace(recipe, "project=shop", "project="+name, 1)
	docker := func(args ...string) string {
		output, _ := exec.Command("docker", args...).CombinedOutput()
		return string(output)
	}
	t.Cleanup(func() {
		docker("rm", "--force", name+"-api-1")
		docker("rmi", name+"-api")
	})
	inside := func() string {
		return docker("exec", name+"-api-1", "sh", "-c", "env; ls -A /src; cat /src/code /live/file /run/secrets/*")
	}

	s := serve(t, newProject(t), 0)
	for path, content := range map[string]string{
		"compose.yaml": apiService, "api/Dockerfile": "FROM " + image + "\nCOPY . /src\nCMD [\"sleep\", \"999\"]\n",
		"api/Dockerfile.dockerignore": "private\n", "api/private": "", "api/code": "first build\n", "data/live/file": "mounted\n",
		// Compose would read these in the workspace.
		".env": "WORD=planted\nCOMPOSE_PROFILES=\"unfinished", "api/.dockerignore": "code\n",
		"compose.override.yaml": "services: {api: {environment: {OVERRIDE: planted}}}",
		"more.yaml":             "services: {base: {image: none, environment: {EXTENDED: reviewed}}}", "vars": "VARS=reviewed\n",
	} {
		s.put(path, content)
	}
	wantIn(t, s.approveAndRun("rebuild.sh", recipe), "Exit Code: 0")
	wantIn(t, inside(), "first build", "mounted", "WORD=default", "PRICE=$5", "!planted", "!private")
	wantIn(t, docker("inspect", name+"-api-1"), `working_dir": "`+s.workspace+`"`)

	s.put("api/code", "second build\n")
	wantIn(t, s.run("rebuild.sh"), "Exit Code: 0")
	wantIn(t, inside(), "second build")

	s.put("api/code", "third build\n")
	for _, source := range []string{"/data/live", "/data"} {
		path := s.workspace + source
		must(t, errors.Join(os.Rename(path, path+".moved"), os.Symlink(path+".moved", path)))
		wantIn(t, s.run("rebuild.sh"), "Exit Code: 1", "no symlink")
		must(t, errors.Join(os.Remove(path), os.Rename(path+".moved", path)))
	}
	const extends, envFile = "    extends: {file: more.yaml, service: base}\n", "    env_file: vars\n"
	const secret = "    secrets: [s]\nsecrets: {s: {file: ./linked}}\n"
	must(t, os.Symlink("vars", s.workspace+"/linked"))
	for compose, want := range map[string]string{
		apiService + extends: "more.yaml: no such file", apiService + "include: [more.yaml]\n": "more.yaml: no such file",
		apiService + envFile: "vars not found", apiService + secret: "no symlink",
		strings.Replace(apiService, "./data/live", "..", 1):           "not a relative path inside",
		strings.Replace(apiService, "build: api", "build: linked", 1): "no symlink",
		strings.Replace(apiService, "./data/live", "vol", 1) + "volumes: {vol: {driver: local, driver_opts: {type: none, o: bind, device: ./linked}}}": "no symlink",
	} {
		s.put("compose.yaml", compose)
		wantIn(t, s.run("rebuild.sh"), "compose.yaml changed since approval")
		wantIn(t, s.approveAndRun("rebuild.sh", recipe), want, "!Exit Code: 0")
	}
	wantIn(t, inside(), "second build")

	s.put("compose.yaml", apiService+extends+envFile+strings.Replace(secret, "linked", "api/code", 1))
	wantIn(t, s.approveAndRun("rebuild.sh", strings.Replace(recipe, "@pin:", "@pin: more.yaml vars", 1)), "Exit Code: 0")
	wantIn(t, inside(), "EXTENDED=reviewed", "VARS=reviewed", "third build\nmounted\nthird build")

	s.put("api/code", "fourth build\n")
	s.put("compose.yaml", apiService)
	wantIn(t, s.approveAndRun("rebuild.sh", strings.Replace(recipe, "--detach", "--no-start", 1)), "Exit Code: 0")
	wantIn(t, docker("inspect", name+"-api-1"), `"Status": "created"`)
}
