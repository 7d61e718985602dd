package tutorial

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/docker/docker/api/types/container"

	_ "github.com/hostmcp/hostmcp/cmd/hostmcp/cli" // so that a change to the binary voids the cached result
	"github.com/hostmcp/hostmcp/internal/testing/doccheck"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestTutorial(t *testing.T) {
	r := newReader(t)
	r.needCompose()
	enginetest.Start(t, enginetest.Options{}) // the page must hold on an engine that has other containers
	// In case the test stops before the page's own last step.
	t.Cleanup(func() { _ = r.start("cd ~/shop && docker compose down --timeout 0").wait() })
	r.follow(doccheck.Read(t, "docs/tutorial.md"))
}

func TestReadmeExample(t *testing.T) {
	if _, err := os.Stat("/usr/bin/python3"); err != nil {
		testenv.Skip(t, "needs /usr/bin/python3")
	}
	r := newReader(t)
	r.run("the setup", step{command: `make install && export PATH=~/go/bin:$PATH && mkdir ~/shop && cd ~/shop`})

	workspace := r.localize("/home/you/shop")
	config := "database:\n  host: db\n  port: 54320\n  password: correct-horse-battery\n"
	if err := os.WriteFile(filepath.Join(workspace, "config.yml"), []byte(config), 0o644); err != nil {
		t.Fatal(err)
	}
	r.must(os.CopyFS(workspace, os.DirFS("testdata/shop")))
	binds := []string{workspace + ":/app"}
	for _, dir := range []string{"/usr", "/lib", "/lib64"} { // for this machine's Python
		if _, err := os.Stat(dir); err == nil {
			binds = append(binds, dir+":"+dir+":ro")
		}
	}
	start := func(service, script string) *enginetest.Container {
		return enginetest.Start(t, enginetest.Options{
			ExactName: r.localize("shop-" + service + "-1"), Labels: map[string]string{"com.docker.compose.service": service}, Binds: binds, Script: script,
			Customize: func(_ *container.Config, host *container.HostConfig) { host.ExtraHosts = []string{"db:127.0.0.1"} },
		})
	}
	start("api", "/usr/bin/python3 /app/api.py").Wait()
	start("worker", "/usr/bin/python3 /app/worker.py").WaitForLog("idle")
	start("web", "seq 8000 | sed 's,.*,GET /items/& 200,'; exec sleep 9999").WaitForLog("/8000 ")

	r.run("the setup", step{command: "hostmcp serve --port 18080", output: "...\nVisible containers: shop-api-1, shop-web-1, shop-worker-1\n...\n", keepsRunning: true})
	r.follow(doccheck.Read(t, "README.md"))
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		page, got string
		want      bool
	}{
		{"a  b\n", "a b\n", true},
		{"a\n", "b\n", false},
		{"a\n", "a\nb\n", false},
		{"a\nb\n", "a\n", false},
		{"a.\n", "ab\n", false},
		{"a\n...\nd\n", "a\nb\nc\nd\n", true},
		{"a\n...\nd\n", "a\nb\n", false},
		{"2026-12-25 09:02:57 denied\n", "2027-01-01 10:00:00 denied\n", true},
		{"2026-12-25 09:02:57 denied\n", "2026-12-25 09:02:57 success\n", false},
		{"password: [MASKED]\n", "password: hunter2\n", false},
	} {
		if got := matches(c.page, c.got); got != c.want {
			t.Errorf("matches(%q, %q) = %v", c.page, c.got, got)
		}
	}
}
