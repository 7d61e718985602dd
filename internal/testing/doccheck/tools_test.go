package doccheck

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Each toolset is the tools that its config adds to those of the toolsets before it.
var toolsets = []struct{ title, intro, config string }{
	{"Containers", "Listed by default, each while its permission is on. See [containers](containers.md) and [long commands](jobs.md).", ""},
	{"Lifecycle", "With `security.permissions.lifecycle`. `docker_control` also needs `docker.control_tool`.",
		"{security: {permissions: {lifecycle: true}}, docker: {control_tool: true}}"},
	{"Working in a container", "With `docker.agent_tools`. Those that change files also need `security.permissions.write`. See [the docker_* tools](docker-tools.md).",
		"{security: {permissions: {write: true}}, docker: {agent_tools: true}}"},
	{"Host scripts", "With `host_access.host_tools.enabled`. See [host tools](host-tools.md).",
		"host_access: {host_tools: {enabled: true}}"},
	{"Host commands and logs", "With `host_commands.enabled`, `profile.enabled` or `logs.enabled`, below `host_access`. See [host commands](host-commands.md).",
		"host_access: {host_commands: {enabled: true}, profile: {enabled: true}, logs: {enabled: true}}"},
	{"SSH", "With `ssh.enabled`. See [SSH](ssh.md).", "ssh: {enabled: true}"},
}

const everyToolset = `
docker: {agent_tools: true, control_tool: true}
security: {permissions: {lifecycle: true, write: true}}
host_access: {host_tools: {enabled: true}, host_commands: {enabled: true}, profile: {enabled: true}, logs: {enabled: true}}
ssh: {enabled: true}`

func TestToolsPageListsEveryTool(t *testing.T) {
	var index, body strings.Builder
	index.WriteString("\n" + tableHead("Toolset", "Tools"))
	seen := map[string]bool{}
	for _, set := range toolsets {
		fmt.Fprintf(&body, "\n## %s\n\n%s\n", set.title, set.intro)
		var links []string
		var tools []gate.Tool
		for _, tool := range newServer(t, set.config).Gate().Tools(t.Context()) {
			if name := tool.Info().Name; !seen[name] {
				seen[name], links = true, append(links, "[`"+name+"`](#"+name+")")
				tools = append(tools, tool)
			}
		}
		shared := sharedArguments(t, tools)
		if len(shared) > 0 {
			body.WriteString("\n" + tableHead("Shared argument", "Type", "Default", "Meaning") + strings.Join(shared, ""))
		}
		for _, tool := range tools {
			body.WriteString(describe(t, tool, shared))
		}
		index.WriteString(row(set.title, strings.Join(links, ", ")))
	}
	for _, tool := range newServer(t, everyToolset).Gate().Tools(t.Context()) {
		if !seen[tool.Info().Name] {
			t.Errorf("%s is in no toolset", tool.Info().Name)
		}
	}
	keepEndCurrent(t, "docs/tools.md", index.String()+body.String())
}

// argument is the JSON Schema of a tool's argument, or of all of them.
type argument struct {
	Type, Description           string
	Properties                  map[string]argument
	Required, Enum              []string
	Items, AdditionalProperties *argument
	Default                     json.RawMessage
	Minimum, Maximum, MaxLength json.Number
}

func argumentsOf(t *testing.T, tool gate.Tool) (in argument) {
	if err := json.Unmarshal(tool.InputSchema(), &in); err != nil {
		t.Fatalf("%s: %v", tool.Info().Name, err)
	}
	return in
}

// rows returns the arguments' names and their table rows, the required ones first.
func (a argument) rows() (names, rows []string) {
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(a.Properties)), func(name string) bool { return slices.Contains(a.Required, name) })
	for _, name := range slices.Concat(a.Required, optional) {
		arg, fallback := a.Properties[name], ""
		if slices.Contains(a.Required, name) {
			fallback = "required"
		} else if arg.Default != nil {
			fallback = "`" + strings.Trim(string(arg.Default), `"`) + "`"
		}
		names, rows = append(names, "`"+name+"`"), append(rows, row("`"+name+"`", arg.kind(), fallback, plain(arg.Description)))
	}
	return names, rows
}

// sharedArguments returns the rows that three or more tools have in common, at most one for each name.
func sharedArguments(t *testing.T, tools []gate.Tool) (shared []string) {
	uses, taken := map[string]int{}, map[string]bool{}
	for _, tool := range tools {
		names, rows := argumentsOf(t, tool).rows()
		for i, line := range rows {
			uses[line]++
			if uses[line] == 3 && !taken[names[i]] {
				shared, taken[names[i]] = append(shared, line), true
			}
		}
	}
	return shared
}

func describe(t *testing.T, tool gate.Tool, shared []string) string {
	info := tool.Info()
	text := fmt.Sprintf("\n### %s\n\n%s\n", info.Name, plain(info.Description))
	var notes []string
	for note, holds := range map[string]bool{
		"read-only": info.ReadOnly, "destructive": info.Destructive, "idempotent": info.Idempotent,
		"structured result": info.Output != nil, "also called `" + info.Alias + "`": info.Alias != "",
	} {
		if holds {
			notes = append(notes, note)
		}
	}
	if slices.Sort(notes); len(notes) > 0 {
		text += "\n*" + strings.Join(notes, ", ") + "*\n"
	}

	var sharedNames, own []string
	names, rows := argumentsOf(t, tool).rows()
	for i, line := range rows {
		if slices.Contains(shared, line) {
			sharedNames = append(sharedNames, names[i])
		} else {
			own = append(own, line)
		}
	}
	if len(sharedNames) > 0 {
		text += "\nShared arguments: " + strings.Join(sharedNames, ", ") + ".\n"
	}
	if len(own) > 0 {
		text += "\n" + tableHead("Argument", "Type", "Default", "Meaning") + strings.Join(own, "")
	}
	return text
}

func (a argument) kind() string {
	switch {
	case a.Enum != nil:
		return "`" + strings.Join(a.Enum, "`, `") + "`"
	case a.Items != nil:
		return "list of " + a.Items.Type + "s"
	case a.AdditionalProperties != nil:
		return "map of " + a.AdditionalProperties.Type + "s"
	case a.Minimum != "" && a.Maximum != "":
		return fmt.Sprintf("%s, %s to %s", a.Type, a.Minimum, a.Maximum)
	case a.Minimum != "":
		return fmt.Sprintf("%s, from %s", a.Type, a.Minimum)
	case a.Maximum != "" || a.MaxLength != "":
		return fmt.Sprintf("%s, up to %s", a.Type, cmp.Or(a.Maximum, a.MaxLength))
	}
	return a.Type
}

// A client puts the whole list into its model's context on every turn.
func TestDefaultToolListIsSmall(t *testing.T) {
	const most = 12_000
	for name, config := range map[string]string{
		"an empty config":   "",
		"with host scripts": "host_access: {host_tools: {enabled: true}}",
	} {
		reply := listTools(t, newServer(t, config))
		t.Logf("%s: %d bytes", name, len(reply))
		if len(reply) > most {
			t.Errorf("%s: tools/list is %d bytes, and the most is %d", name, len(reply), most)
		}
	}
}

func listTools(t *testing.T, server *hostmcp.Server) []byte {
	t.Helper()
	request := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	reply := httptest.NewRecorder()
	server.Handler().ServeHTTP(reply, request)
	if !bytes.Contains(reply.Body.Bytes(), []byte(`"get_logs"`)) {
		t.Fatalf("tools/list gave %d %s", reply.Code, reply.Body)
	}
	return reply.Body.Bytes()
}
