package doccheck

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/internal/config/configfile"
)

const (
	schemaPath  = "docs/hostmcp.schema.json"
	examplePath = "docs/hostmcp.example.yaml"
)

// schema is the part of JSON Schema, draft 7, that the file needs.
type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []any              `json:"enum,omitempty"`
	Default     any                `json:"default,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Additional  any                `json:"additionalProperties,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
}

// Null is allowed wherever the loader takes it for the default.
func group() *schema {
	return &schema{Type: []string{"object", "null"}, Additional: false, Properties: map[string]*schema{}}
}

func groupOf(t *testing.T, keys []setting) *schema {
	root := group()
	for _, s := range keys {
		parent, names := root, strings.Split(s.path, ".")
		for _, name := range names[:len(names)-1] {
			if parent.Properties[name] == nil {
				parent.Properties[name] = group()
			}
			parent = parent.Properties[name]
		}
		leaf := schemaOf(t, s.kind, s.entry)
		leaf.Description, leaf.Default = s.meaning, s.fallback
		parent.Properties[names[len(names)-1]] = leaf
	}
	return root
}

func schemaOf(t *testing.T, kind reflect.Type, entry []setting) *schema {
	if values := choices(kind); values != nil {
		return &schema{Enum: append(values, nil)}
	}
	if kind == reflect.TypeFor[time.Duration]() {
		return &schema{Type: []string{"number", "string", "null"}, Minimum: new(0)}
	}
	switch kind.Kind() {
	case reflect.Bool:
		return &schema{Type: []string{"boolean", "null"}}
	case reflect.Int, reflect.Int64:
		return &schema{Type: []string{"integer", "null"}, Minimum: new(0)}
	case reflect.String:
		return &schema{Type: []string{"string", "number", "null"}}
	case reflect.Struct:
		return groupOf(t, entry)
	case reflect.Interface:
		return &schema{}
	case reflect.Map:
		return &schema{Type: []string{"object", "null"}, Additional: schemaOf(t, kind.Elem(), entry)}
	case reflect.Slice:
		list := &schema{Type: []string{"array", "null"}, Items: schemaOf(t, kind.Elem(), entry)}
		list.Items.Type = slices.DeleteFunc(list.Items.Type, func(name string) bool { return name == "null" })
		if entry == nil {
			list.Type = append(list.Type, list.Items.Type...) // one value stands for a list of one
		}
		return list
	}
	t.Fatalf("no schema is known for %s", kind)
	return nil
}

func TestSchemaIsCurrent(t *testing.T) {
	root := groupOf(t, settings(t))
	root.Draft, root.Title = "http://json-schema.org/draft-07/schema#", "hostmcp.yaml"
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	lists := regexp.MustCompile(`\[\n(\s+("[^"\n]*"|null),?\n)+\s+\]`)
	onOneLine := func(list string) string { return "[" + strings.Join(strings.Fields(list[1:len(list)-1]), " ") + "]" }
	keepCurrent(t, schemaPath, lists.ReplaceAllStringFunc(string(text), onOneLine)+"\n")
}

// validate checks a config against the published schema, as an editor would.
func validate(t *testing.T, text string) error {
	t.Helper()
	var published jsonschema.Schema
	if err := json.Unmarshal([]byte(read(t, schemaPath)), &published); err != nil {
		t.Fatal(err)
	}
	resolved, err := published.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	var config any
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		t.Fatal(err)
	}
	return resolved.Validate(config)
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	for text, valid := range map[string]bool{
		read(t, examplePath):                  true,
		"":                                    true,
		"server:":                             true,
		"server: {wait_seconds: 2m}":          true,
		"security: {allowed_containers: api}": true,
		"security: {exec_whitelist: {api: , db: [pwd]}}": true,
		"plugins: {mine: {anything: [1]}}":               true,
		"server: {port: high}":                           false,
		"server: {port: -1}":                             false,
		"security: {mode: lax}":                          false,
		"security: {allowed_containers: [a, null]}":      false,
		"security: {rules: [{effect: maybe}]}":           false,
		"security: {rules: [{effect: ask, paths: x}]}":   false,
		"ssh: {hosts: {web: {hostname: x}}}":             false,
	} {
		_, loadErr := parse(t, text)
		if schemaErr := validate(t, text); (loadErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%.60q: want valid = %v, but the loader says %v and the schema %v", text, valid, loadErr, schemaErr)
		}
	}
}

func TestUnknownKeysAreRejectedInEverySection(t *testing.T) {
	parents := map[string]bool{}
	for _, s := range settings(t) {
		parents[s.path[:strings.LastIndex(s.path, ".")+1]] = true
	}
	for _, parent := range slices.Sorted(maps.Keys(parents)) {
		text := "{" + strings.ReplaceAll(parent, ".", ": {") + "no_such_key: 1" + strings.Repeat("}", strings.Count(parent, ".")+1)
		_, loadErr := parse(t, text)
		for _, err := range []error{loadErr, validate(t, text)} {
			if err == nil || !strings.Contains(err.Error(), "no_such_key") {
				t.Errorf("%s gave %v", text, err)
			}
		}
	}
}

func TestExampleSetsEveryKey(t *testing.T) {
	text := read(t, examplePath)
	doc, err := configfile.Parse(examplePath, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range settings(t) {
		if !doc.Has(s.path) {
			t.Errorf("%s lacks %s", examplePath, s.path)
		}
		for _, key := range s.entry {
			entries := []string{"[0]", "[1]", "[2]", "[3]", ".web", ".db", ".staging", ".builder", ".prod"}
			if !slices.ContainsFunc(entries, func(entry string) bool { return doc.Has(s.path + entry + "." + key.path) }) {
				t.Errorf("no entry of %s in %s has %s", s.path, examplePath, key.path)
			}
		}
	}
	if warnings := newServer(t, text).Warnings(); len(warnings) > 0 {
		t.Errorf("the example should set a good one, but gives %v", warnings)
	}
}
