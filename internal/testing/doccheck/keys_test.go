package doccheck

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/hostexec"
	"github.com/hostmcp/hostmcp/internal/config/configfile"
	"github.com/hostmcp/hostmcp/mcpserver"
	"github.com/hostmcp/hostmcp/policy"
)

// A setting is a key of hostmcp.yaml, as its user sees it.
type setting struct {
	path     string
	kind     reflect.Type
	meaning  string
	fallback any       // nil if it is empty
	entry    []setting // the keys of each entry of a list or map
}

// settings lists every key of the file.
func settings(t *testing.T) []setting {
	t.Helper()
	defaults := hostmcp.DefaultConfig()
	// In these fields, empty stands for a value.
	defaults.Masking.Replacement, defaults.Masking.HostPathReplacement = "[MASKED]", "[HOST_PATH]"
	defaults.Host.Env.Mode, defaults.HostTools.ApprovedDir = hostexec.InheritAll, "~/.hostmcp/host-tools"

	source := comments{t, map[string][]ast.Spec{}}
	return append(source.settings(defaults, true),
		setting{path: "version", kind: reflect.TypeFor[int](), fallback: 1, meaning: "The version of the file's format. A newer one is refused."},
		setting{path: "plugins", kind: reflect.TypeFor[map[string]any](), meaning: "Holds each plugin's own settings, under its name."},
	)
}

// comments finds the doc comments of struct fields.
type comments struct {
	t        *testing.T
	packages map[string][]ast.Spec
}

func (c comments) settings(config any, withDefaults bool) (all []setting) {
	for _, key := range configfile.Keys(config) {
		s := setting{path: key.Path, kind: key.Type, meaning: forUsers(key.Field.Name, c.of(key))}
		if goism := regexp.MustCompile(`\[[A-Z][a-z]|\b[A-Z][a-z]+[A-Z][a-z]+\b|\b[Nn]il\b`); s.meaning == "" || goism.MatchString(s.meaning) {
			c.t.Errorf("the comment on %s.%s must explain %s to someone who writes YAML, but gives %q", key.Owner, key.Field.Name, key.Path, s.meaning)
		}
		if withDefaults {
			s.fallback = asWritten(key.Default)
		}
		if kind := key.Type.Kind(); (kind == reflect.Slice || kind == reflect.Map) && key.Type.Elem().Kind() == reflect.Struct {
			s.entry = c.settings(reflect.New(key.Type.Elem()).Interface(), false)
		}
		all = append(all, s)
	}
	return all
}

func (c comments) of(key configfile.Key) string {
	dir := strings.TrimPrefix(key.Owner.PkgPath(), module)
	if c.packages[dir] == nil {
		c.packages[dir] = declarations(c.t, dir)
	}
	for _, spec := range c.packages[dir] {
		if owner, ok := spec.(*ast.TypeSpec); ok && owner.Name.Name == key.Owner.Name() {
			for _, field := range owner.Type.(*ast.StructType).Fields.List {
				if len(field.Names) > 0 && field.Names[0].Name == key.Field.Name {
					return field.Doc.Text()
				}
			}
		}
	}
	return ""
}

// forUsers turns a field's comment into a description of its key. It drops the
// field's name, and each later sentence that names the field or starts "In Go".
func forUsers(field, comment string) string {
	sentences := strings.SplitAfter(strings.Join(strings.Fields(comment), " "), ". ")
	first := regexp.MustCompile(`^`+field+` (is |are )?`).ReplaceAllString(sentences[0], "")
	rest := slices.DeleteFunc(sentences[1:], func(sentence string) bool {
		return strings.HasPrefix(sentence, field+" ") || strings.HasPrefix(sentence, "In Go")
	})
	if first == "" {
		return ""
	}
	return strings.TrimSpace(strings.ToUpper(first[:1]) + first[1:] + strings.Join(rest, ""))
}

// asWritten returns a field's value as the file would give it.
func asWritten(value any) any {
	switch v := value.(type) {
	case time.Duration:
		return v.Seconds()
	case slog.Level:
		return strings.ToLower(v.String())
	case fmt.Stringer:
		return v.String()
	}
	if v := reflect.ValueOf(value); slices.Contains([]reflect.Kind{reflect.Slice, reflect.Map, reflect.String}, v.Kind()) && v.Len() == 0 {
		return nil
	}
	return value
}

// choices returns the values of a type that has only a few.
func choices(kind reflect.Type) []any {
	return map[reflect.Type][]any{
		reflect.TypeFor[policy.Mode]():         {policy.Strict, policy.Moderate, policy.Permissive},
		reflect.TypeFor[policy.Effect]():       {policy.Allow, policy.Ask, policy.Deny},
		reflect.TypeFor[policy.Writes]():       {policy.WritesAsk, policy.WritesConfirmed, policy.WritesDeny},
		reflect.TypeFor[hostexec.EnvMode]():    {hostexec.InheritAll, hostexec.Allowlist},
		reflect.TypeFor[mcpserver.ToolNames](): {mcpserver.Underscore, mcpserver.Dotted},
		reflect.TypeFor[slog.Level]():          {"debug", "info", "warn", "error"},
	}[kind]
}

func TestConfigurationPageListsEveryKey(t *testing.T) {
	sections := []struct{ title, prefix string }{
		{"General", ""},
		{"Server", "server."},
		{"Docker", "docker."},
		{"Security", "security."},
		{"Blocked paths", "security.blocked_paths."},
		{"Masking", "security.output_masking."},
		{"Host path masking", "security.host_path_masking."},
		{"Host", "host_access."},
		{"Host tools", "host_access.host_tools."},
		{"SSH", "ssh."},
		{"Approvals", "approvals."},
		{"Audit", "audit."},
	}
	rows, entries := make([]string, len(sections)), make([]string, len(sections))
	for _, s := range settings(t) {
		var in int // the last section that fits is the narrowest
		for i, section := range sections {
			if strings.HasPrefix(s.path, section.prefix) {
				in = i
			}
		}
		name := "`" + strings.TrimPrefix(s.path, sections[in].prefix) + "`"
		rows[in] += row(name, shownDefault(s.fallback), plain(s.meaning))
		if s.entry != nil {
			entries[in] += "\n" + tableHead("In each entry of "+name, "Meaning")
		}
		for _, key := range s.entry {
			entries[in] += row("`"+key.path+"`", plain(key.meaning))
		}
	}
	var page strings.Builder
	for i, section := range sections {
		heading := "Key"
		if section.prefix != "" {
			heading += " below `" + strings.TrimSuffix(section.prefix, ".") + "`"
		}
		page.WriteString("\n### " + section.title + "\n\n" + tableHead(heading, "Default", "Meaning") + rows[i] + entries[i])
	}
	keepEndCurrent(t, "docs/configuration.md", page.String())
}

func shownDefault(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case []string:
		return "`" + strings.Join(v, "`, `") + "`"
	}
	text, _ := json.Marshal(value)
	return "`" + strings.Trim(string(text), `"`) + "`"
}

// plain keeps Markdown from reading a description as markup.
func plain(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
