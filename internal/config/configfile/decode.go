package configfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

type decoder struct {
	file   string
	scopes []scope // the structs being decoded, outermost first
}

// A scope is a struct's keys, and where in the document they belong.
type scope struct {
	key    string
	schema *schema
}

func decode(file, key string, n *node, v any, foreign []string) error {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("configfile: cannot decode into %T: need a pointer", v)
	}
	d, out := &decoder{file: file}, pointer.Elem()
	if len(foreign) > 0 && out.Kind() == reflect.Struct {
		return d.structure(key, n, out, foreign)
	}
	return d.value(key, n, out)
}

func (d *decoder) fail(key string, n *node, problem string) error {
	return &Error{File: d.file, Line: n.line, Key: key, Problem: problem}
}

func (d *decoder) mismatch(key string, n *node, want string) error {
	found := quote(n.text)
	switch n.kind {
	case list:
		found = "a list"
	case mapping:
		found = `keys ("name: value")`
	}
	return d.fail(key, n, "expected "+want+", found "+found)
}

func (d *decoder) value(key string, n *node, out reflect.Value) error {
	switch t := out.Type(); {
	case n.isNull():
		return nil
	case t == reflect.TypeFor[Section]():
		out.Set(reflect.ValueOf(Section{file: d.file, key: key, node: n}))
		return nil
	case n.kind == scalar && readsText(t):
		if err := out.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(n.text)); err != nil {
			return d.fail(key, n, err.Error())
		}
		return nil
	case t.Kind() == reflect.Pointer:
		// A copy, because others may share the default.
		fresh := reflect.New(t.Elem())
		if !out.IsNil() {
			fresh.Elem().Set(out.Elem())
		}
		out.Set(fresh)
		return d.value(key, n, fresh.Elem())
	case t.Kind() == reflect.Slice:
		return d.list(key, n, out)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return d.mapping(key, n, out)
	case t.Kind() == reflect.Struct:
		return d.structure(key, n, out, nil)
	case readsText(t):
		return d.mismatch(key, n, "one value")
	default:
		if want := setScalar(n, out); want != "" {
			return d.mismatch(key, n, want)
		}
		return nil
	}
}

func (d *decoder) list(key string, n *node, out reflect.Value) error {
	if n.kind == mapping {
		return d.mismatch(key, n, `a list ("- item")`)
	}
	items := n.asList()
	fresh := reflect.MakeSlice(out.Type(), len(items), len(items))
	for i, item := range items {
		key := key + "[" + strconv.Itoa(i) + "]"
		if item.isNull() {
			return d.fail(key, item, `empty list item; remove it, or write "" for empty text`)
		}
		if err := d.value(key, item, fresh.Index(i)); err != nil {
			return err
		}
	}
	out.Set(fresh)
	return nil
}

func (d *decoder) mapping(key string, n *node, out reflect.Value) error {
	if n.kind != mapping {
		return d.mismatch(key, n, `keys ("name: value")`)
	}
	t := out.Type()
	fresh := reflect.MakeMapWithSize(t, len(n.keys))
	for _, name := range n.keys {
		element := reflect.New(t.Elem()).Elem()
		if err := d.value(join(key, name), n.children[name], element); err != nil {
			return err
		}
		fresh.SetMapIndex(reflect.ValueOf(name).Convert(t.Key()), element)
	}
	out.Set(fresh)
	return nil
}

func (d *decoder) structure(key string, n *node, out reflect.Value, foreign []string) error {
	s := newSchema(out.Type(), foreign)
	d.scopes = append(d.scopes, scope{key, s})
	defer func() { d.scopes = d.scopes[:len(d.scopes)-1] }()
	return d.group(key, n, out, s, false)
}

// group decodes the keys below one parent into the fields of out. If shared
// is set, the keys that s lacks are someone else's.
func (d *decoder) group(parent string, n *node, out reflect.Value, s *schema, shared bool) error {
	if n.isNull() {
		return nil
	}
	if n.kind != mapping {
		return d.mismatch(parent, n, "keys ("+strings.Join(s.names, ", ")+")")
	}
	for _, name := range n.keys {
		key, value, known := join(parent, name), n.children[name], s.children[name]
		if known == nil {
			if shared {
				continue
			}
			return d.fail(key, value, "unknown key; "+d.suggest(parent, name, s))
		}
		if err := d.fields(key, value, out, known.fields); err != nil {
			return err
		}
		if len(known.names) > 0 {
			if err := d.group(key, value, out, known, shared || known.foreign || len(known.fields) > 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) fields(key string, n *node, out reflect.Value, fields []Key) error {
	for _, f := range fields {
		field := out.FieldByIndex(f.index)
		if err := d.value(key, n, field); err != nil {
			return err
		}
		if f.Inverted && !n.isNull() {
			field.SetBool(!field.Bool())
		}
	}
	return nil
}

// setScalar stores n in out. If it does not fit, it returns what would.
func setScalar(n *node, out reflect.Value) (want string) {
	switch {
	case out.Type() == reflect.TypeFor[time.Duration]():
		duration, ok := parseDuration(n.text)
		if !ok {
			return `a number of seconds, 0 or more, or a time such as "15m"`
		}
		out.SetInt(int64(duration))
	case out.Kind() == reflect.String:
		if n.kind != scalar {
			return "text (in quotes if it holds a colon or starts with a bracket)"
		}
		out.SetString(n.text)
	case out.Kind() == reflect.Bool:
		switch strings.ToLower(n.text) {
		case "true", "yes", "y", "on":
			out.SetBool(true)
		case "false", "no", "n", "off":
			out.SetBool(false)
		default:
			return "true or false"
		}
	case out.CanInt():
		i, err := strconv.ParseInt(n.text, 0, out.Type().Bits())
		if err != nil {
			return wholeNumber(err)
		}
		out.SetInt(i)
	case out.CanUint():
		u, err := strconv.ParseUint(n.text, 0, out.Type().Bits())
		if err != nil {
			return wholeNumber(err) + ", 0 or more"
		}
		out.SetUint(u)
	case out.CanFloat():
		f, err := strconv.ParseFloat(n.text, out.Type().Bits())
		if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
			return "a number"
		}
		out.SetFloat(f)
	default:
		return "nothing (Go type " + out.Type().String() + " cannot be configured)"
	}
	return ""
}

func wholeNumber(err error) string {
	if errors.Is(err, strconv.ErrRange) {
		return "a smaller number"
	}
	return "a whole number"
}

func parseDuration(text string) (time.Duration, bool) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	return duration, err == nil && duration >= 0
}
