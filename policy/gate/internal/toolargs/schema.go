package toolargs

import "encoding/json"

// schema is the plain part of JSON Schema that every client accepts: one type
// per property, and no references.
type schema struct {
	Type        string             `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
	Additional  *schema            `json:"additionalProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Default     any                `json:"default,omitempty"`
	Minimum     *float64           `json:"minimum,omitempty"`
	Maximum     *float64           `json:"maximum,omitempty"`
	MaxLength   *float64           `json:"maxLength,omitempty"`
}

// InputSchema returns the JSON Schema of the struct as a tool's arguments.
func (s *Spec) InputSchema() json.RawMessage { return marshal(s.root.schema(false)) }

// OutputSchema returns the JSON Schema of the struct as a tool's result.
func (s *Spec) OutputSchema() json.RawMessage { return marshal(s.root.schema(true)) }

func (s *shape) schema(output bool) *schema {
	out := &schema{Type: s.kind}
	switch {
	case s.kind == "array":
		out.Items = s.elem.schema(output)
	case s.elem != nil:
		out.Additional = s.elem.schema(output)
	case s.kind == "object":
		out.Properties = map[string]*schema{}
	}
	for _, f := range s.fields {
		if f.hidden {
			continue
		}
		out.Properties[f.name] = f.propertySchema(output)
		if f.required {
			out.Required = append(out.Required, f.name)
		}
	}
	return out
}

func (f field) propertySchema(output bool) *schema {
	out := f.schema(output)
	out.Description, out.Enum, out.Default = f.description, f.enum, f.fallback
	switch f.kind {
	case "integer", "number":
		out.Minimum, out.Maximum = f.min, f.max
	case "string":
		out.MaxLength = f.max
	}
	if output && f.nullable {
		out.Type = "" // clients validate results, and some refuse a list of types
	}
	return out
}
