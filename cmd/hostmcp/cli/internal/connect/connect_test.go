package connect

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

func steps(t *testing.T, client string, s Setup) Guide {
	t.Helper()
	s.Port = 18080
	guide, err := Steps(client, s)
	if err != nil {
		t.Fatal(err)
	}
	return guide
}

func TestEntries(t *testing.T) {
	const (
		url    = "http://host.docker.internal:18080/mcp"
		relay  = "client stdio --url unix:///run/hostmcp/s.sock"
		header = `--header "Authorization: Bearer $HOSTMCP_TOKEN"`
		env    = `--env "HOSTMCP_TOKEN=$HOSTMCP_TOKEN"`
		args   = `"command":"hostmcp","args":["client","stdio","--url","unix:///run/hostmcp/s.sock"],"env":{"HOSTMCP_TOKEN":"${env:HOSTMCP_TOKEN}"}`
		bearer = `"url":"` + url + `","headers":{"Authorization":"Bearer ${env:HOSTMCP_TOKEN}"}`
	)
	asked := func(entry string) string {
		return `{"servers":{"hostmcp":{` + strings.Replace(entry, "env:HOSTMCP_TOKEN", "input:hostmcp-token", 1) +
			`}},"inputs":[{"type":"promptString","id":"hostmcp-token","description":"hostmcp token","password":true}]}`
	}
	for client, want := range map[string][2]string{
		"claude": {"claude mcp add --transport http hostmcp " + url + " " + header, "claude mcp add --transport stdio hostmcp " + env + " -- hostmcp " + relay},
		"gemini": {"gemini mcp add --scope user --transport http " + header + " hostmcp " + url, "gemini mcp add --scope user " + env + " hostmcp hostmcp -- " + relay},
		"codex":  {"codex mcp add hostmcp --url " + url + " --bearer-token-env-var HOSTMCP_TOKEN", "codex mcp add hostmcp " + env + " -- hostmcp " + relay},
		"cursor": {`{"mcpServers":{"hostmcp":{` + bearer + `}}}`, `{"mcpServers":{"hostmcp":{"type":"stdio",` + args + `}}}`},
		"vscode": {asked(`"type":"http",` + bearer), asked(`"type":"stdio",` + args)},
	} {
		for i, socket := range []string{"", "/srv/run/s.sock"} {
			got := steps(t, client, Setup{OS: "linux", Auth: true, Socket: socket}).Entry
			if compact, err := json.Marshal(json.RawMessage(got)); err == nil {
				got = string(compact)
			}
			if got != want[i] {
				t.Errorf("%s:\n got %s\nwant %s", client, got, want[i])
			}
			if text := steps(t, client, Setup{OS: "linux", Socket: socket}).String(); strings.Contains(strings.ToLower(text), "token") {
				t.Errorf("%s speaks of a token that is not needed:\n%s", client, text)
			}
		}
	}
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		setup     Setup
		has, lack string
	}{
		{Setup{OS: "darwin", Host: "127.0.0.1"}, "//host.docker.internal:", "add-host"},
		{Setup{OS: "darwin", Socket: "/run/s"}, "//host.docker.internal:", "unix://"},
		{Setup{OS: "linux", Host: "127.0.0.1"}, "server.socket", "unix://"},
		{Setup{OS: "linux", Host: "127.0.0.1", Bridge: true}, "--add-host=host.docker.internal:host-gateway", "cannot reach"},
		{Setup{OS: "linux", Host: "0.0.0.0"}, "extra_hosts", "cannot reach"},
		{Setup{OS: "linux", Host: "10.0.0.5"}, "//10.0.0.5:18080/mcp", "add-host"},
		{Setup{OS: "linux", Host: "0.0.0.0", Socket: "/run/s", Local: true}, "//127.0.0.1:18080/mcp", "sandbox"},
		{Setup{OS: "linux", Host: "::1", Local: true}, "'http://[::1]:18080/mcp'", "sandbox"},
	} {
		if text := steps(t, "claude", c.setup).String(); !strings.Contains(text, c.has) || strings.Contains(text, c.lack) {
			t.Errorf("%+v: want %q and no %q in:\n%s", c.setup, c.has, c.lack, text)
		}
	}
}

func TestOddPathsStayText(t *testing.T) {
	const name = "it's $(a b);.sock"
	guide := steps(t, "claude", Setup{OS: "linux", Socket: filepath.Join("/my dir\nreboot", name)})
	if words, err := shell.Split(guide.Entry); err != nil || words[len(words)-1] != "unix:///run/hostmcp/"+name {
		t.Errorf("%s is read as %q, %v", guide.Entry, words, err)
	}
	for line := range strings.Lines(strings.TrimSuffix(guide.String(), guide.Entry+"\n")) {
		if !strings.HasPrefix(line, "#") {
			t.Errorf("%q is not a comment", line)
		}
	}
}

func TestDesktop(t *testing.T) {
	guide := steps(t, "desktop", Setup{OS: "windows", Auth: true, Serve: []string{`C:\bin\hostmcp.exe`, "serve", "--stdio"}, Env: map[string]string{"DOCKER_CONTEXT": "x"}})
	got, _ := json.Marshal(json.RawMessage(guide.Entry))
	want := `{"mcpServers":{"hostmcp":{"command":"C:\\bin\\hostmcp.exe","args":["serve","--stdio"],"env":{"DOCKER_CONTEXT":"x"}}}}`
	if string(got) != want || !strings.Contains(guide.Where, "%APPDATA%") {
		t.Errorf("got:\n%s", guide)
	}
}

func TestGuideNamesWhatElseAClientNeeds(t *testing.T) {
	for client, want := range map[string]string{"codex": "mcp_servers.hostmcp.default_tools_approval_mode=approve", "gemini": "trusted folder"} {
		for _, setup := range []Setup{{OS: "linux", Local: true}, {OS: "linux", Socket: "/run/s", Auth: true}, {OS: "darwin"}} {
			if guide := steps(t, client, setup); !strings.Contains(guide.String(), want) || strings.Contains(guide.Entry, want) {
				t.Errorf("want %q in the steps, and not in the command:\n%s", want, guide)
			}
		}
	}
}
