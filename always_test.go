package hostmcp_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const growingConfig = `# My policy
security:
  allowed_containers: [api]   # just this one
  unlisted: ask
  blocked_paths: {auto_import: {enabled: true}}
  rules:
    - {effect: ask, command: "echo migrate*"}

host_access: {host_commands: {enabled: true}}
audit: {enabled: true, file: ~/audit.log}
ssh: {enabled: true, hosts: {web: {host: 127.0.0.1, port: 1, user: deploy}}}
`

// growing is a trusted project's server, whose human gives one answer to every question.
type growing struct {
	*hostmcp.Server
	t         *testing.T
	opts      hostmcp.ProjectOptions
	path      string
	answer    gate.Answer
	questions chan gate.Question
}

func (g *growing) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	g.questions <- q
	return g.answer, nil
}

func newGrowing(t *testing.T, opts hostmcp.ProjectOptions, yaml string) *growing {
	t.Helper()
	if _, err := exec.LookPath("echo"); err != nil {
		t.Skip("there is no echo")
	}
	g := &growing{t: t, opts: opts, path: opts.Config, questions: make(chan gate.Question, 100)}
	if g.path == "" {
		g.path = configIn(opts.Workspace)
	}
	writeFile(t, g.path, yaml)
	project := g.project()
	var err error
	if !project.Exempt() {
		err = project.TrustFile()
	}
	if err == nil {
		g.Server, err = project.NewServer(hostmcp.Options{Approver: g})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func (g *growing) project() *hostmcp.Project {
	g.t.Helper()
	project, err := hostmcp.OpenProject(g.opts)
	if err != nil {
		g.t.Fatal(err)
	}
	return project
}

func (g *growing) run(command string) error {
	_, err := g.Call(g.t.Context(), "exec_host_command", map[string]string{"command": command})
	return err
}

// ask returns the question that a host command raises.
func (g *growing) ask(command string) gate.Question {
	g.t.Helper()
	if err := g.run(command); len(g.questions) != 1 {
		g.t.Fatalf("%s raised %d questions: %v", command, len(g.questions), err)
	}
	return <-g.questions
}

func (g *growing) edit(command string) *hostmcp.Edit {
	g.t.Helper()
	edit, err := g.Always(g.ask(command))
	if err != nil {
		g.t.Fatal(err)
	}
	return edit
}

func (g *growing) content() string {
	data, _ := os.ReadFile(g.path)
	return string(data)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAlwaysAddsOneTrustedRuleThatIsInForce(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, growingConfig)
	if err := os.Chmod(g.path, 0o666); err != nil {
		t.Fatal(err)
	}
	const rule = `    - {effect: allow, exact: true, action: host.exec, target: host, command: "echo '*'", client: local}` + "\n"
	edit := g.edit("echo *")
	if !strings.Contains(edit.String(), "\n  | +"+rule) || g.content() != growingConfig {
		t.Errorf("before Apply, the edit is\n%s\nand the file\n%s", edit, g.content())
	}
	if err := errors.Join(edit.Apply(), g.project().CheckTrust(), g.run("echo *")); err != nil {
		t.Fatal(err)
	}
	if want := strings.Replace(growingConfig, "\nhost_access", rule+"\nhost_access", 1); g.content() != want {
		t.Errorf("the file is\n%s", g.content())
	}
	if info, _ := os.Stat(g.path); info.Mode().Perm() != 0o666 {
		t.Errorf("the mode is %v", info.Mode())
	}
	g.ask("echo a")
	if _, err := g.Call(gate.WithCaller(t.Context(), gate.Caller{Name: "ci"}), "exec_host_command", map[string]string{"command": "echo *"}); err == nil {
		t.Error("another caller may run it too")
	}
	wantError(t, edit.Apply(), "changed meanwhile")
	wantError(t, new(hostmcp.Edit).Apply(), "empty")
}

func TestAlwaysWritesAnyWordsAsText(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, growingConfig)
	for _, command := range []string{"echo 'a\n    - {effect: allow}'", "echo '\x1b[2K\u202e\u2028\u00a0'", `echo '}, {' "'" '\' '#' ! '~' '&a'`} {
		edit, rules := g.edit(command), len(g.Gate().Policy().Config().Rules)
		if shown := edit.String(); strings.Count(shown, "\n  | +") != 1 || strings.ContainsAny(shown, "\x1b\u202e\u2028") {
			t.Errorf("%q is shown as %q", command, shown)
		}
		if err := errors.Join(edit.Apply(), g.run(command)); err != nil || len(g.Gate().Policy().Config().Rules) != rules+1 {
			t.Errorf("%q: %v\n%s", command, err, g.content())
		}
	}
}

func TestAnExactRuleFollowsNoSymlinkOutOfTheWorkspace(t *testing.T) {
	actual, outside := newWorkspace(t), t.TempDir()
	workspace := filepath.Join(t.TempDir(), "alias")
	if err := os.Symlink(actual, workspace); err != nil {
		t.Skip(err)
	}
	writeFile(t, filepath.Join(outside, "a.log"), "private")
	writeFile(t, filepath.Join(actual, "logs", "a.log"), "public")
	writeFile(t, filepath.Join(actual, "moved", "a.log"), "public")
	if err := os.Symlink(outside, filepath.Join(actual, "logs", "venv")); err != nil {
		t.Fatal(err)
	}
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace}, growingConfig)
	resolved, _ := filepath.EvalSymlinks(actual)
	commands := []string{"cat logs/a.log", "cat " + filepath.ToSlash(resolved) + "/logs/a.log", "grep -r p logs"}
	for _, command := range commands {
		if err := errors.Join(g.edit(command).Apply(), g.run(command)); err != nil {
			t.Fatal(err)
		}
	}
	for _, target := range []string{"moved", outside} {
		logs := filepath.Join(actual, "logs")
		if err := errors.Join(os.RemoveAll(logs), os.Symlink(target, logs)); err != nil {
			t.Fatal(err)
		}
		for _, command := range commands {
			if err := g.run(command); target == outside {
				wantError(t, err, "link out of the workspace")
			} else if err != nil {
				t.Errorf("%s, with a symlink that stays in the workspace: %v", command, err)
			}
		}
	}
}

func TestAlwaysSaysWhyItIsNotOffered(t *testing.T) {
	workspace := newWorkspace(t)
	writeFile(t, filepath.Join(workspace, "real.txt"), "text")
	if err := os.Symlink("real.txt", filepath.Join(workspace, "link.txt")); err != nil {
		t.Skip(err)
	}
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace}, growingConfig)
	learned := strings.Repeat("k3", 6)
	g.Gate().Masker().Learn(".env", []string{"DB_PASSWORD=" + learned})
	for command, want := range map[string]string{
		"echo " + learned:                      "secret",
		"echo migrate":                         "a rule asks",
		"cat link.txt":                         "symlink",
		"printenv":                             "warning",
		"echo ghp_" + strings.Repeat("a1", 18): "secret",
		"echo" + strings.Repeat(" abc", 1100):  "longer than",
	} {
		_, err := g.Always(g.ask(command))
		wantError(t, err, want)
	}
	q := g.ask("echo a")
	_, err := newServer(t, mustParse(t, workspace, "{}"), hostmcp.Options{}).Always(q)
	wantError(t, err, "not a project's file")
	own, err := g.project().NewServer(hostmcp.Options{PolicyFor: func(string) *policy.Evaluator { return g.Gate().Policy() }})
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	_, err = own.Always(q)
	wantError(t, err, "policy of its own")
}

func TestAnEditLosesAndTrustsNoOtherChange(t *testing.T) {
	const settings = ".claude/settings.json"
	// swap moves a file out of the workspace, and leaves a symlink to it.
	swap := func(g *growing, path string) error {
		moved := filepath.Join(g.t.TempDir(), "moved")
		return errors.Join(os.Rename(path, moved), os.Symlink(moved, path))
	}
	for name, c := range map[string]struct {
		change      func(*growing) error
		early, late string
	}{
		"edited": {func(g *growing) error {
			return os.WriteFile(g.path, []byte(growingConfig+"# more\n"), 0o644)
		}, "has changed since it was trusted", "changed meanwhile"},
		"lost a deny rule": {func(g *growing) error {
			return os.Remove(filepath.Join(g.opts.Workspace, settings))
		}, "has lost 1 imported deny rule", "changed meanwhile"},
		"read-only":        {func(g *growing) error { return os.Chmod(g.path, 0o444) }, "read-only", "read-only"},
		"linked file":      {func(g *growing) error { return swap(g, g.path) }, "symlink", "symlink"},
		"linked directory": {func(g *growing) error { return swap(g, filepath.Dir(g.path)) }, "symbolic link", "symbolic link"},
		"linked .sandbox":  {func(g *growing) error { return swap(g, filepath.Dir(filepath.Dir(g.path))) }, "symbolic link", "symbolic link"},
	} {
		t.Run(name, func(t *testing.T) {
			workspace := newWorkspace(t)
			writeFile(t, filepath.Join(workspace, settings), `{"permissions": {"deny": ["Read(./secret.txt)"]}}`)
			g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace}, growingConfig)
			edit := g.edit("echo a")
			if err := c.change(g); err != nil {
				t.Fatal(err)
			}
			content, trusted := g.content(), g.project().CheckTrust() == nil
			_, err := g.Always(g.ask("echo a"))
			wantError(t, err, c.early)
			wantError(t, edit.Apply(), c.late)
			left, _ := os.ReadDir(filepath.Dir(g.path))
			if g.content() != content || (g.project().CheckTrust() == nil) != trusted || len(left) != 1 {
				t.Errorf("the file, its trust or its directory changed: %v\n%s", left, g.content())
			}
		})
	}
}

func TestAlwaysEditsAnExemptConfigUnlessItIsHalfWritten(t *testing.T) {
	workspace, outside := newWorkspace(t), t.TempDir()
	link := filepath.Join(outside, "link.yaml")
	if err := os.Symlink("real.yaml", link); err != nil {
		t.Skip(err)
	}
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace, Config: link}, growingConfig)
	if err := errors.Join(g.edit("echo a").Apply(), g.run("echo a")); err != nil {
		t.Fatal(err)
	}
	if target, _ := os.Readlink(link); target != "real.yaml" {
		t.Error("the person's own symlink was replaced")
	}
	writeFile(t, link, g.content()+"# more\n")
	if _, err := g.Always(g.ask("echo b")); !errors.Is(err, hostmcp.ErrUntrusted) {
		t.Errorf("with an edit that is not in force: %v", err)
	}
}

func TestAlwaysKeepsOverridesOutOfTheFile(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t), Override: func(cfg *hostmcp.Config) error {
		cfg.Policy.AllowedContainers = []string{"api", "extra"}
		return nil
	}}, growingConfig)
	if err := g.edit("echo a").Apply(); err != nil || strings.Contains(g.content(), "extra") || !g.Gate().Policy().Visible(policy.Request{Target: "extra"}) {
		t.Errorf("%v\n%s", err, g.content())
	}
	_, err := g.Always(gate.Question{Plain: true, Requests: []policy.Request{{Action: policy.ContainerExec, Target: "extra", Command: []string{"ls"}}}})
	wantError(t, err, "without this server's flags")
}

func TestOfEditsThatRaceOneWins(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, growingConfig)
	other, err := g.project().NewServer(hostmcp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	second, err := other.Always(g.ask("echo b"))
	if err != nil {
		t.Fatal(err)
	}
	results := make(chan error)
	for _, edit := range []*hostmcp.Edit{g.edit("echo a"), second} {
		go func() { results <- edit.Apply() }()
	}
	a, b := <-results, <-results
	if (a == nil) == (b == nil) || strings.Count(g.content(), "exact") != 1 || g.project().CheckTrust() != nil {
		t.Errorf("%v, %v\n%s", a, b, g.content())
	}
}
