package dockerx_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
)

func TestCheckCommands(t *testing.T) {
	workspace := t.TempDir()
	for name, content := range map[string]string{"api/.env": "A=1", "src/main.js": "1", "src/.env": "", "src/node_modules/x/.env": "A=1", "vault/token": "1"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(workspace, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(workspace, name), []byte(content), 0o644))
	}
	prefix := enginetest.Name("check")
	for name, opts := range map[string]enginetest.Options{
		"open":    {Binds: []string{workspace + ":/app"}},
		"file":    {Binds: []string{workspace + "/vault/token:/run/vault/token"}},
		"covered": {Binds: []string{workspace + ":/app", "/dev/null:/app/api/.env"}, Tmpfs: []string{"/app/vault"}},
		"clean":   {Binds: []string{workspace + "/src:/app"}},
	} {
		opts.ExactName, opts.NoStart = prefix+"-"+name, true
		enginetest.Start(t, opts)
	}
	const npm = `exec_whitelist: {"*": [npm test]}`
	for _, c := range []struct{ security, commands string }{
		{`exec_whitelist: {"*": [npm test, "make *", "npm *", ./ls, "find *", "awk *", timeout 5 pytest, "git *"]}`, `"./ls", "awk *", "find *", "git *", "make *", "npm *", "npm test", "timeout 5 pytest"`},
		{`exec_whitelist: {"*": ["cat *", "grep *", "ps *", "tail -n *", /bin/ls, git status, find . -name x, timeout 5 ls, "rm /tmp/*"], other: [make]}`, ""},
		{`rules: [{effect: allow, action: container.exec, client: "ci-*", command: [go test ./...]}, {effect: allow, target: other, command: make}]`, `"go test ./..."`},
		{`rules: [{effect: allow, exact: true, action: container.exec, target: [` + prefix + `-open, ` + prefix + `-file], command: ["ls | make", "ls | wc"]}]`, `"ls | make"`},
		{`exec_dangerously: {enabled: true, commands: {"*": [node, cat]}}`, `"node *"`},
		{`mode: permissive`, `"*"`},
		{npm + `, rules: [{effect: ask, command: "npm *"}]`, ""},
		{npm + `, protected_containers: ["*"]`, ""},
		{npm + `, mode: strict`, ""},
	} {
		a := setup{workspace: workspace, policy: fmt.Sprintf(
			`security: {allowed_containers: ["%s-*"], blocked_paths: {manual: {"*": [.env, "**/vault/**"]}}, %s}`, prefix, c.security)}.start(t)
		problems, err := a.backend.CheckCommands(t.Context(), a.gate.Policy())
		must(t, err)
		var got, want string
		for _, p := range problems {
			got += strings.TrimPrefix(p.Container, prefix) + ": " + p.Cause + "\n"
		}
		if c.commands != "" {
			cause := c.commands + " can run the workspace's code, which can read blocked files that are mounted, such as "
			want = "-file: " + cause + "/run/vault/token\n-open: " + cause + "/app/api/.env\n"
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.security, got, want)
		}
	}
}
