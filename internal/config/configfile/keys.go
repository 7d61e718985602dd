package configfile

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
)

// A Key is a setting that a struct field receives.
type Key struct {
	Path     string       // dotted
	Type     reflect.Type // the field's type
	Field    reflect.StructField
	Owner    reflect.Type // the struct that declares Field
	Inverted bool         // the field holds the opposite of the key
	Default  any          // the field's value, as the file would give it

	index []int // of the field, from the outermost struct
}

// Keys lists the keys of v, a struct or a pointer to one, in the order of its
// fields. A list, map or pointer is one key: call Keys on its element for the
// rest. A key that several fields share appears once for each.
func Keys(v any) []Key {
	value := reflect.Indirect(reflect.ValueOf(v))
	keys := keysOf(value.Type(), "", nil)
	for i, key := range keys {
		field := value.FieldByIndex(key.index)
		keys[i].Default = field.Interface()
		if key.Inverted {
			keys[i].Default = !field.Bool()
		}
	}
	return keys
}

func keysOf(t reflect.Type, parent string, index []int) []Key {
	var keys []Key
	for field := range t.Fields() {
		tag := field.Tag.Get("config")
		if tag == "" || tag == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}
		name, inverted := strings.CutPrefix(tag, "!")
		path, index := join(parent, name), slices.Concat(index, field.Index)
		switch {
		case tag == ",inline":
			keys = append(keys, keysOf(field.Type, parent, index)...)
		case field.Type.Kind() == reflect.Struct && field.Type != reflect.TypeFor[Section]() && !readsText(field.Type):
			keys = append(keys, keysOf(field.Type, path, index)...)
		default:
			keys = append(keys, Key{Path: path, Type: field.Type, Field: field, Owner: t, Inverted: inverted, index: index})
		}
	}
	return keys
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// A schema is the tree of keys that one struct accepts.
type schema struct {
	fields   []Key // that receive this key's value
	foreign  bool
	names    []string // of children, in order
	children map[string]*schema
}

func newSchema(t reflect.Type, foreign []string) *schema {
	root := &schema{}
	for _, key := range keysOf(t, "", nil) {
		leaf := root.insert(key.Path)
		leaf.fields = append(leaf.fields, key)
	}
	for _, path := range foreign {
		root.insert(path).foreign = true
	}
	return root
}

func (s *schema) insert(path string) *schema {
	for name := range strings.SplitSeq(path, ".") {
		if s.children == nil {
			s.children = map[string]*schema{}
		}
		if s.children[name] == nil {
			s.children[name] = &schema{}
			s.names = append(s.names, name)
		}
		s = s.children[name]
	}
	return s
}

// walk visits every key below s, whose own path is parent.
func (s *schema) walk(parent string, visit func(parent, name string)) {
	for _, name := range s.names {
		visit(parent, name)
		s.children[name].walk(join(parent, name), visit)
	}
}
