package hostmcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const refusingConfig = `security:
  allowed_containers: [api]
  blocked_paths: {manual: {"*": [/srv/secret.log]}}
  rules: [{effect: deny, command: "echo no*"}]
host_access: {host_commands: {enabled: true}, logs: {enabled: true}}
audit: {enabled: true, file: ~/audit.log}
ssh: {enabled: true, hosts: {web: {host: 127.0.0.1, port: 1, user: deploy, writes: confirmed}, prod: {host: 127.0.0.1, port: 1}}}
`

func (g *growing) suggest(since time.Time) (suggestions []hostmcp.Suggestion, text, notes string) {
	g.t.Helper()
	suggestions, all, err := g.project().Suggest(g.t.Context(), since)
	if err != nil {
		g.t.Fatal(err)
	}
	for _, s := range suggestions {
		text += s.String()
	}
	return suggestions, text, strings.Join(all, "\n")
}

// record writes an event to the log, as a server that may be another project's would.
func (g *growing) record(e audit.Event) {
	g.t.Helper()
	log, err := audit.Open(audit.Config{Enabled: true, File: filepath.Join(os.Getenv("HOME"), "audit.log")})
	if err == nil {
		err = errors.Join(log.Record(g.t.Context(), e), log.Close())
	}
	if err != nil {
		g.t.Fatal(err)
	}
}

func refusalOf(project string, req policy.Request) audit.Event {
	encoded, _ := json.Marshal(req)
	return audit.Event{Type: audit.AccessDenied, Result: audit.Denied, Project: project, Details: audit.Details{Request: encoded}}
}

func TestSuggestProposesWhatWasRefused(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, refusingConfig)
	secret := "ghp_" + strings.Repeat("a1", 18)
	for _, command := range []string{
		"echo a*", `echo  "a*"`, "echo no", "printenv", "echo " + secret, "mysql --password " + strings.Repeat("x9", 6), "echo [MASKED]", "echo" + strings.Repeat(" abc", 3000),
	} {
		wantError(t, g.run(command), "")
	}
	for _, path := range []string{"/srv/app.log", "/srv/secret.log"} {
		_, _ = g.Call(t.Context(), "log_tail", map[string]string{"path": path})
	}
	_, _ = g.Call(t.Context(), "ssh_exec", map[string]string{"host": "web", "command": "echo no", "user": "root"})
	// These two lack only confirmed=true, which the agent can add.
	_, _ = g.Call(t.Context(), "ssh_exec", map[string]string{"host": "web", "command": "touch c"})
	g.record(refusalOf(g.opts.Workspace, policy.Request{Action: policy.SSHWrite, Target: "web", Path: "/srv/a"}))
	g.record(refusalOf(g.opts.Workspace, policy.Request{Action: policy.SSHExec, Target: "prod", Script: "touch a; touch b", Dir: "~", Caller: "local"}))
	g.record(refusalOf(g.opts.Workspace, policy.Request{Action: policy.ContainerExec, Target: "api", Script: "psql", Extras: []string{"stdin"}}))
	g.record(refusalOf(g.opts.Workspace, policy.Request{Action: policy.ContainerLogs, Target: "db"}))
	g.record(refusalOf(g.opts.Workspace, policy.Request{Action: policy.ContainerExec, Target: "api", Script: "ls *.js | wc", Dir: "/app", Caller: "ci*"}))
	for _, project := range []string{"", g.opts.Workspace + "-other"} {
		g.record(refusalOf(project, policy.Request{Action: policy.HostExec, Command: []string{"echo", "foreign"}}))
	}

	suggestions, text, notes := g.suggest(time.Time{})
	if want := `Refused 2 times, approved 0 times:
  | rule: {effect: allow, exact: true, action: host.exec, target: host, command: "echo 'a*'", client: local}
  | test: {expect: allow, action: host.exec, target: host, command: "echo 'a*'", client: local}
Refused 1 time, approved 0 times:
  | rule: {effect: allow, exact: true, action: host.log, target: host, path: /srv/app.log, client: local}
  | test: {expect: allow, action: host.log, target: host, path: /srv/app.log, client: local}
Refused 1 time, approved 0 times:
  | rule: {effect: allow, exact: true, action: ssh.exec, target: prod, command: 'touch a; touch b', client: local}
  | test: {expect: allow, action: ssh.exec, target: prod, command: 'touch a; touch b', client: local}
Refused 1 time, approved 0 times:
  | rule: {effect: allow, exact: true, action: container.exec, target: api, command: 'ls *.js | wc', client: 'ci\*'}
  | test: {expect: allow, action: container.exec, target: api, script: 'ls *.js | wc', dir: /app, client: 'ci*'}
`; text != want {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
	for _, want := range []string{"denied by a rule", "would get a warning", "cannot bind stdin", "a login that the caller chose", "security.allowed_containers", "5 records: masked", "1 record: written by an earlier release"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	if log, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), "audit.log")); strings.Contains(string(log), secret) || strings.Contains(string(log), "x9x9") {
		t.Error("the audit log holds a secret")
	}
	if later, _, _ := g.suggest(time.Now().Add(time.Hour)); len(later) > 0 {
		t.Errorf("since is ignored: %v", later)
	}

	for _, s := range suggestions {
		edit, err := s.Edit()
		if err == nil {
			err = edit.Apply()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if left, _, _ := g.suggest(time.Time{}); len(left) > 0 || len(g.project().Config().Policy.Tests) != len(suggestions) {
		t.Errorf("%v are left, with the config\n%s", left, g.content())
	}
}

func TestSuggestProposesWhatWasOftenApprovedAndNeverDenied(t *testing.T) {
	workspace := newWorkspace(t)
	if err := os.Symlink("real", filepath.Join(workspace, "link")); err != nil {
		t.Skip(err)
	}
	writeFile(t, filepath.Join(workspace, "real"), "")
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace}, growingConfig)
	g.ask("echo denied once")
	g.answer = gate.Answer{Granted: true}
	for command, times := range map[string]int{"echo often": 3, "echo twice": 2, "echo denied once": 3, "echo migrate": 3, "cat link": 3} {
		for range times {
			g.ask(command)
		}
	}
	if suggestions, text, _ := g.suggest(time.Time{}); len(suggestions) != 1 || suggestions[0].Approved != 3 || suggestions[0].Refused != 0 || !strings.Contains(text, "echo often") {
		t.Errorf("got\n%s", text)
	}
}

// refuse has the policy refuse each request, as a back end's tool would.
func (g *growing) refuse(private bool, requests ...policy.Request) {
	g.t.Helper()
	for i, req := range requests {
		name := fmt.Sprintf("try_%t_%d", private, i)
		info := gate.ToolInfo{Name: name, Description: "Try it.", PrivateCommand: private}
		err := g.Gate().Register(gate.NewTool(info, func(_ context.Context, call *gate.Call, _ struct{}) (gate.Plan, error) {
			_, err := call.Decide(req)
			return gate.Plan{}, err
		}))
		if err == nil {
			_, err = g.Call(g.t.Context(), name, nil)
		}
		if !errors.Is(err, gate.ErrDenied) {
			g.t.Fatalf("%+v: %v", req, err)
		}
	}
}

func TestSuggestKnowsWhatIsBlockedThroughAMount(t *testing.T) {
	workspace := newWorkspace(t)
	writeFile(t, filepath.Join(workspace, ".claude/settings.json"), `{"permissions": {"deny": ["Read(./api/private/plan.txt)"]}}`)
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: workspace}, strings.Replace(growingConfig, "unlisted: ask", "unlisted: deny", 1))
	cat := func(path string) policy.Request {
		mounts := []policy.Mount{{Source: filepath.Join(workspace, "api", "private"), Target: "/data"}}
		return policy.Request{Action: policy.ContainerExec, Target: "api", Command: []string{"cat", path}, Mounts: mounts}
	}
	g.refuse(false, cat("/data/plan.txt"), cat("/data/other.txt"))
	if suggestions, text, notes := g.suggest(time.Time{}); len(suggestions) != 1 || !strings.Contains(text, "other.txt") || !strings.Contains(notes, "path is blocked") {
		t.Errorf("got\n%s%s", text, notes)
	}
}

func TestARecordedRequestHoldsNothingPrivate(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, refusingConfig)
	secret := strings.Repeat("x9", 6)
	inAPI := func(words ...string) policy.Request {
		return policy.Request{Action: policy.ContainerExec, Target: "api", Command: words}
	}
	g.refuse(true, inAPI("deploy", secret))
	g.refuse(false, inAPI("mysql", "-p"+secret), inAPI("login", "--password", secret), inAPI("curl", "-u", "me:"+secret),
		inAPI("post", `{"password": "`+secret+`"}`), policy.Request{Action: policy.ContainerExec, Target: "api", Script: "true\nTOKEN=" + secret + " run"})
	if log, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), "audit.log")); strings.Contains(string(log), `"request"`) {
		t.Errorf("the log holds a request:\n%s", log)
	}
}

func TestASuggestionBringsNoOtherEditOfAnExemptConfigIntoForce(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t), Config: filepath.Join(t.TempDir(), "own.yaml")}, refusingConfig)
	wantError(t, g.run("echo a"), "not whitelisted")
	writeFile(t, g.path, strings.Replace(refusingConfig, "[api]", "[]", 1))
	suggestions, _, _ := g.suggest(time.Time{})
	_, err := suggestions[0].Edit()
	if wantError(t, err, "an edit of yours"); !errors.Is(err, hostmcp.ErrUntrusted) {
		t.Errorf("got %v", err)
	}
	if err := g.project().TrustFile(); err != nil {
		t.Fatal(err)
	}
	edit, err := suggestions[0].Edit()
	if err == nil {
		err = edit.Apply()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestSuggestIsBounded(t *testing.T) {
	g := newGrowing(t, hostmcp.ProjectOptions{Workspace: newWorkspace(t)}, refusingConfig)
	for i := range 4100 {
		e := refusalOf("", policy.Request{Action: policy.HostExec, Command: []string{"echo", fmt.Sprint(i)}})
		if err := g.Gate().Record(t.Context(), e); err != nil {
			t.Fatal(err)
		}
	}
	if suggestions, _, notes := g.suggest(time.Time{}); len(suggestions) != 10 || !strings.Contains(notes, "4086 rules") || !strings.Contains(notes, "4 later records") {
		t.Errorf("%d suggestions, and\n%s", len(suggestions), notes)
	}
}

func TestSuggestNeedsATrustedConfigWithALog(t *testing.T) {
	opts := hostmcp.ProjectOptions{Workspace: newWorkspace(t)}
	suggest := func(p *hostmcp.Project) error {
		_, _, err := p.Suggest(t.Context(), time.Time{})
		return err
	}
	project := openWith(t, opts, "{}")
	wantError(t, suggest(project), "not trusted")
	wantError(t, errors.Join(project.TrustFile(), suggest(project)), "no audit log")
	project = openWith(t, opts, refusingConfig)
	if err := errors.Join(project.TrustFile(), suggest(project)); err != nil {
		t.Errorf("with nothing recorded yet: %v", err)
	}
	wantError(t, suggest(new(hostmcp.Project)), "hostmcp init")
	_, err := hostmcp.Suggestion{}.Edit()
	wantError(t, err, "empty")
}
