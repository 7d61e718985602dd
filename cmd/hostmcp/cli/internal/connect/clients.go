package connect

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// desktop is the one client that starts the server itself.
const desktop = "desktop"

// The token reaches a command through the shell, so that it is never printed.
const (
	headerOption = ` --header "Authorization: Bearer $` + tokenVar + `"`
	envOption    = ` --env "` + tokenVar + `=$` + tokenVar + `"`
)

const (
	geminiCaveat = `Gemini CLI connects to MCP servers only in a trusted folder. Trust the project's when it asks, or
for a run with no terminal, set GEMINI_CLI_TRUST_WORKSPACE=true`
	codexCaveat = `codex exec cannot ask you, so it refuses the tools that are not read-only. To leave those to
hostmcp's policy, give it: -c mcp_servers.` + serverName + `.default_tools_approval_mode=approve`
	sharedSettings = `This client has one list of servers for all your projects. If another project is in it as
` + serverName + `, give this one a different name, or that project's agent will reach this server.`
)

type client struct {
	where        string // a format that takes the place
	entry        func(route) string
	asksForToken bool
	perUser      bool   // its entry applies in every project
	caveat       string // what else the client needs before it calls a tool
}

func clients() map[string]client {
	return map[string]client{
		"claude": {where: "Run this %s:", entry: claude},
		"gemini": {where: "Run this %s:", entry: gemini, perUser: true, caveat: geminiCaveat},
		"codex":  {where: "Run this %s:", entry: codex, perUser: true, caveat: codexCaveat},
		"cursor": {where: "Merge this into .cursor/mcp.json, or ~/.cursor/mcp.json %s:", entry: cursor},
		"vscode": {where: "Merge this into the project's .vscode/mcp.json %s:", entry: vscode, asksForToken: true},
	}
}

// Clients returns the names that [Steps] knows.
func Clients() []string {
	return slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(clients())), desktop)))
}

// ifToken returns option where the route needs a token.
func (r route) ifToken(option string) string {
	if r.token {
		return option
	}
	return ""
}

// claude takes every word after --header or --env as one more, so they follow the name.
func claude(r route) string {
	if r.url != "" {
		return "claude mcp add --transport http " + serverName + " " + shell.Quote(r.url) + r.ifToken(headerOption)
	}
	return "claude mcp add --transport stdio " + serverName + r.ifToken(envOption) + " -- " + shell.Join(r.command)
}

// gemini would by default write the token into the project.
func gemini(r route) string {
	const add = "gemini mcp add --scope user"
	if r.url != "" {
		return add + " --transport http" + r.ifToken(headerOption) + " " + serverName + " " + shell.Quote(r.url)
	}
	return add + r.ifToken(envOption) + " " + serverName + " " + shell.Quote(r.command[0]) + " -- " + shell.Join(r.command[1:])
}

func codex(r route) string {
	const add = "codex mcp add " + serverName
	if r.url != "" {
		return add + " --url " + shell.Quote(r.url) + r.ifToken(" --bearer-token-env-var "+tokenVar)
	}
	return add + r.ifToken(envOption) + " -- " + shell.Join(r.command)
}

// settings is a client's JSON file.
type settings struct {
	MCPServers map[string]server `json:"mcpServers,omitempty"`
	Servers    map[string]server `json:"servers,omitempty"`
	Inputs     []input           `json:"inputs,omitempty"`
}

// input is a value that VS Code asks for once, and keeps in its own store.
type input struct {
	Type        string `json:"type"`
	ID          string `json:"id"`
	Description string `json:"description"`
	Password    bool   `json:"password"`
}

type server struct {
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

func (s settings) String() string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s) // only strings
	return strings.TrimSpace(out.String())
}

// server takes what the editor will replace with the token.
func (r route) server(token string) server {
	if r.url != "" {
		s := server{Type: "http", URL: r.url}
		if r.token {
			s.Headers = map[string]string{"Authorization": "Bearer " + token}
		}
		return s
	}
	s := server{Type: "stdio", Command: r.command[0], Args: r.command[1:]}
	if r.token {
		s.Env = map[string]string{tokenVar: token}
	}
	return s
}

func cursor(r route) string {
	s := r.server("${env:" + tokenVar + "}")
	if r.url != "" {
		s.Type = "" // it finds the transport itself
	}
	return settings{MCPServers: map[string]server{serverName: s}}.String()
}

func vscode(r route) string {
	const id = "hostmcp-token"
	s := settings{Servers: map[string]server{serverName: r.server("${input:" + id + "}")}}
	if r.token {
		s.Inputs = []input{{"promptString", id, "hostmcp token", true}}
	}
	return s.String()
}

func desktopGuide(s Setup) Guide {
	file := "claude_desktop_config.json (Settings, Developer, Edit Config)"
	switch s.OS {
	case "darwin":
		file = "~/Library/Application Support/Claude/claude_desktop_config.json"
	case "windows":
		file = `%APPDATA%\Claude\claude_desktop_config.json`
	}
	entry := server{Command: s.Serve[0], Args: s.Serve[1:], Env: s.Env}
	before := []string{"Claude Desktop starts the server itself, with no terminal to ask on. After each change\nto a config in the workspace, run: hostmcp trust"}
	if s.OtherProjects {
		before = append(before, sharedSettings)
	}
	return Guide{
		Before: before,
		Where:  "Merge this into " + file + ",\nand restart Claude Desktop:",
		Entry:  settings{MCPServers: map[string]server{serverName: entry}}.String(),
	}
}
