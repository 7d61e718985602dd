package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/internal/command/shell"
	"github.com/hostmcp/hostmcp/internal/config/configpath"
	"github.com/hostmcp/hostmcp/policy/gate"
)

func TestServerURLOrder(t *testing.T) {
	t.Setenv("HOSTMCP_HOME", t.TempDir())
	workspaceWith := func(config string) (dir, file string) {
		dir = t.TempDir()
		file = filepath.Join(dir, configpath.Default)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(config), 0o600)); err != nil {
			t.Fatal(err)
		}
		return dir, file
	}
	plain, _ := workspaceWith("server: {port: 1001}\nkey_of_a_newer_version: true\n")
	other, otherFile := workspaceWith("server: {port: 1002}\n")
	broken, _ := workspaceWith("server: {port: 70000}\n")
	for _, c := range []struct {
		flag, variable, workspace string
		where                     configpath.Location
		want                      string // empty for a usage error
	}{
		{"http://a:1", "http://b:2", plain, configpath.Location{}, "http://a:1"},
		{"", "http://b:2", plain, configpath.Location{Config: otherFile}, "http://b:2"},
		{"", "", plain, configpath.Location{Config: otherFile}, "http://host.docker.internal:1002"},
		{"", "", plain, configpath.Location{Workspace: other}, "http://host.docker.internal:1002"},
		{"", "", plain, configpath.Location{}, "http://host.docker.internal:1001"},
		{"", "", t.TempDir(), configpath.Location{}, "http://host.docker.internal:18080"},
		{"", "", plain, configpath.Location{Config: otherFile + ".missing"}, ""},
		{"", "", broken, configpath.Location{}, ""},
	} {
		t.Setenv("HOSTMCP_SERVER_URL", c.variable)
		t.Setenv("WORKSPACE", c.workspace)
		got, err := (&client{app: &app{where: c.where}, url: c.flag}).endpoint(t.Context())
		if _, usage := errors.AsType[usageError](err); usage != (c.want == "") || err == nil && got.String() != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestSandboxFindsAProjectMountedElsewhere(t *testing.T) {
	if fileExists(filepath.Join(sandboxWorkspace, configpath.Default)) {
		t.Skip("this machine has a project in " + sandboxWorkspace)
	}
	dir := t.TempDir()
	file := filepath.Join(dir, configpath.Default)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("server: {port: 1003}"), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Dir(file))
	t.Setenv("WORKSPACE", "")
	if port, err := (&client{app: &app{}}).configuredPort(); port != 1003 || err != nil {
		t.Errorf("got %d, %v", port, err)
	}
}

func TestFlagsBeatVariables(t *testing.T) {
	t.Setenv("HOSTMCP_TOKEN", "from-variable\n")
	t.Setenv("HOSTMCP_TIMEOUT", "90")
	c := &client{app: &app{}, url: "http://a"}
	if got, err := c.endpoint(t.Context()); err != nil || got.Token != "from-variable" || got.Timeout != 90*time.Second {
		t.Errorf("from variables: %+v, %v", got, err)
	}
	c.token, c.timeout = "from-flag", "2m"
	if got, err := c.endpoint(t.Context()); err != nil || got.Token != "from-flag" || got.Timeout != 2*time.Minute {
		t.Errorf("from flags: %+v, %v", got, err)
	}
	for _, bad := range []client{{timeout: "0"}, {timeout: "-1"}, {timeout: "9999999"}, {token: "a\r\nX-Header: b"}} {
		bad.app, bad.url = c.app, c.url
		if _, err := bad.endpoint(t.Context()); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestDoctorGuessesItsPlace(t *testing.T) {
	t.Setenv("HOSTMCP_SERVER_URL", "")
	t.Setenv("DOCKER_HOST", "")
	for _, c := range []struct {
		files     []string
		url       string
		where     configpath.Location
		host, way bool
	}{
		{host: true},
		{files: []string{"/.dockerenv"}, way: true},
		{files: []string{"/.dockerenv", "/var/run/docker.sock"}, host: true},
		{files: []string{"/run/.containerenv"}, where: configpath.Location{Workspace: "."}, host: true},
		{url: "http://a", way: true},
		{url: "http://a", where: configpath.Location{Config: "c"}, host: true, way: true},
	} {
		d := &doctor{client: &client{app: &app{where: c.where}, url: c.url}}
		if host, way := d.guessPlace(func(path string) bool { return slices.Contains(c.files, path) }); host != c.host || way != c.way {
			t.Errorf("%+v: got host %v, way %v", c, host, way)
		}
	}
}

func TestDoctorOnAnUnknownName(t *testing.T) {
	var out strings.Builder
	d := &doctor{client: &client{app: &app{stdout: &out}, url: "http://host.docker.internal:18080"}}
	endpoint, err := d.endpoint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	endpoint.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, &net.DNSError{IsNotFound: true} }
	d.checkEndpoint(t.Context(), endpoint)
	if !regexp.MustCompile(`^fail +server +cannot resolve the name .*\n +In a container on Linux.*--add-host`).MatchString(out.String()) || d.conclude() == nil {
		t.Errorf("got:\n%s", &out)
	}
}

// cannedTools answers each call with the next of its texts.
type cannedTools struct {
	answers []string
	called  []string
	delay   time.Duration
}

func (c *cannedTools) Call(_ context.Context, tool string, _ any) (string, error) {
	if c.called = append(c.called, tool); len(c.called) > len(c.answers) {
		return "", errors.New("the server has gone")
	}
	time.Sleep(c.delay)
	return c.answers[len(c.called)-1], nil
}

func (*cannedTools) Close() error { return nil }

func TestContainersCannotDriveTheTerminal(t *testing.T) {
	const evil = `x\u001b[2J\u009b\u202e\r\nforged`
	for _, c := range []struct {
		args   []string
		answer string
	}{
		{[]string{"list"}, `[{"name":"a","image":"` + evil + `"}]`},
		{[]string{"list", "--json"}, "[{\"image\":\"\u009b\u202eforged\"}]"},
		{[]string{"inspect", "a"}, `{"Config":{"Image":"` + evil + `"},"Mounts":[{"Destination":"` + evil + `"}]}`},
		{[]string{"commands"}, `{"containers":{"a":["` + evil + `"]},"note":"` + evil + `"}`},
		{[]string{"blocked-paths"}, `{"all_blocked_paths":[{"pattern":"` + evil + `"}]}`},
		{[]string{"host-tools", "list"}, `{"tools":[{"description":"` + evil + `"}]}`},
	} {
		var out strings.Builder
		s := commandSet{app: &app{stdout: &out, stderr: &out}, open: func(context.Context, bool) (toolbox, error) {
			return &cannedTools{answers: []string{c.answer}}, nil
		}}
		root := group("x", "", "", s.listCommand(), s.inspectCommand(), s.commandsCommand(), s.blockedPathsCommand(), s.hostToolsCommand())
		root.SetArgs(c.args)
		err := root.ExecuteContext(t.Context())
		if text := out.String(); err != nil || !strings.Contains(text, "forged") || strings.ContainsAny(text, "\x1b\u009b\u202e\r") || strings.Contains(text, "\nforged") {
			t.Errorf("%v: %v, %q", c.args, err, text)
		}
	}
}

func TestInspectSummary(t *testing.T) {
	var c inspection
	err := json.Unmarshal([]byte(`{"RestartCount": 2, "State": {"Status": "exited", "ExitCode": 137, "OOMKilled": true, "StartedAt": "0001-01-01T00:00:00Z"},
		"NetworkSettings": {"Networks": {"web": {"IPAddress": "172.18.0.2"}}, "Ports": {"80/tcp": [{"HostIp": "::", "HostPort": "8080"}], "53/udp": null}},
		"Mounts": [{"Type": "volume", "Name": "data", "Source": "/var/lib/x", "Destination": "/data", "RW": true}]}`), &c)
	got := slices.Concat([]string{c.state(), c.started()}, c.networks(), c.ports(), c.mounts())
	want := []string{"exited, exit code 137, out of memory, 2 restarts", "never", "web 172.18.0.2", "53/udp", "[::]:8080->80/tcp", "data -> /data (volume, rw)"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJobEndings(t *testing.T) {
	snapshot := func(state gate.JobState, code *int, text string) string {
		doc, _ := json.Marshal(gate.Snapshot{State: state, ExitCode: code, Error: "execution timed out", Chunks: []gate.Chunk{{Stream: "stdout", Text: text}}})
		return string(doc)
	}
	running := snapshot(gate.JobRunning, nil, "a")
	for name, c := range map[string]struct {
		tools              cannedTools
		out, err, lastCall string
	}{
		"quick":        {cannedTools{answers: []string{snapshot(gate.JobCompleted, new(3), "a")}}, "Exit Code: 3\na", "exit status 3", "run"},
		"slow":         {cannedTools{answers: []string{running, running, snapshot(gate.JobCompleted, new(1), "b")}, delay: quickCommand}, "aab\nExit Code: 1\n", "exit status 1", "host_exec_status"},
		"would wrap":   {cannedTools{answers: []string{snapshot(gate.JobCompleted, new(256), "")}}, "Exit Code: 256\n", "exit status 1", "run"},
		"timed out":    {cannedTools{answers: []string{snapshot(gate.JobFailed, nil, "a")}}, "a", "execution timed out", "run"},
		"killed":       {cannedTools{answers: []string{snapshot(gate.JobCompleted, nil, "a")}}, "a", "it was ended by a signal", "run"},
		"lost the way": {cannedTools{answers: []string{running}}, "a", "the server has gone", "host_exec_cancel"},
	} {
		var out, notes strings.Builder
		err := (&app{stdout: &out, stderr: &notes}).runJob(t.Context(), &c.tools, "run", nil, true)
		if calls := c.tools.called; out.String() != c.out || err == nil || err.Error() != c.err || calls[len(calls)-1] != c.lastCall {
			t.Errorf("%s: printed %q and gave %v after %v", name, &out, err, calls)
		}
	}
}

func onTerminal(pieces ...string) string {
	var out strings.Builder
	s := &screen{out: &out, terminal: true}
	for _, piece := range pieces {
		_ = s.write(piece)
	}
	s.finish()
	return out.String()
}

func TestScreen(t *testing.T) {
	for text, want := range map[string]string{
		"50%\r\x1b[K✔️ done\n":  "50%\r\x1b[K✔️ done\n\x1b[0m",
		"\x1b]52;c;aGk=\a":      `\x1b]52;c;aGk=\a`,
		"\x1b[2A\u009b2J\x1b[3": `\x1b[2A\u009b2J\x1b[3`,
	} {
		if got := onTerminal(text); got != want {
			t.Errorf("%q is shown as %q, want %q", text, got, want)
		}
	}
}

// FuzzScreen checks that only colours pass, wherever the text is split.
func FuzzScreen(f *testing.F) {
	f.Add("a\x1b[1;3", "1mb\x1b]0;x\a")
	f.Add("\x1b", "[6n")
	colours := regexp.MustCompile(`\x1b\[[0-9;:]*[mK]|[\n\t\r\x08]`)
	f.Fuzz(func(t *testing.T, first, second string) {
		first, second = strings.ToValidUTF8(first, "?"), strings.ToValidUTF8(second, "?") // as chunks are
		got := onTerminal(first, second)
		if got != onTerminal(first+second) || strings.ContainsFunc(colours.ReplaceAllString(got, ""), unicode.IsControl) {
			t.Errorf("%q then %q is shown as %q", first, second, got)
		}
	})
}

func TestSkillNamesRealToolsAndCommands(t *testing.T) {
	server, err := hostmcp.New(hostmcp.Config{Docker: dockerx.Config{Sockets: []string{}, Getenv: func(string) string { return "" }}}, hostmcp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for _, match := range regexp.MustCompile("`(diagnose|wait_for|(?:list|get|host|exec|read|search|summarize)_[a-z_]+)`").FindAllStringSubmatch(skill, -1) {
		if _, err := server.Call(t.Context(), match[1], nil); errors.Is(err, gate.ErrUnknownTool) {
			t.Errorf("the skill names %s, which is no tool", match[1])
		}
	}
	for _, line := range regexp.MustCompile(`(?m)^hostmcp (client .*)$`).FindAllStringSubmatch(skill, -1) {
		words, _ := shell.Split(line[1])
		cmd, rest, err := new(app).rootCommand().Find(words)
		if err = errors.Join(err, cmd.ParseFlags(rest)); err != nil || cmd.ValidateArgs(cmd.Flags().Args()) != nil {
			t.Errorf("the skill shows %q, which is not accepted: %v", line[0], err)
		}
	}
}
