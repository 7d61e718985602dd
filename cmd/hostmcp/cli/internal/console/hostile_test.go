package console

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli/internal/control"
	"github.com/hostmcp/hostmcp/internal/operator/state"
	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// Invisible has characters that reorder or hide text.
const Invisible = "\u202e\u2066\u200b"

// Hostile returns markup and invisible characters that name the field which they are in.
func Hostile(field string) string { return "<b><img src=x>" + field + Invisible }

// Shown is how a person must see Hostile(field).
func Shown(field string) string { return "<b><img src=x>" + field + `\u202e\u2066\u200b` }

// filled returns a value with hostile text in every string, and so in any that is added later.
func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem(), "")
	return value
}

func fill(v reflect.Value, name string) {
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Now().Add(time.Hour)))
		return
	case json.RawMessage:
		v.SetBytes([]byte(`"` + Hostile(name) + `"`))
		return
	case map[string]string:
		v.Set(reflect.ValueOf(map[string]string{Hostile("key"): Hostile(name)}))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(Hostile(name))
		if name == "ID" { // which no agent chooses
			v.SetString("1")
		}
	case reflect.Int:
		v.SetInt(1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), v.Type().Field(i).Name)
		}
	}
}

// hostileServers has one of everything, and counts and fails what it is told to do.
type hostileServers struct {
	status  control.Status
	actions chan string
}

var errHostile = errors.New(Hostile("Failure"))

func (s hostileServers) act(name string) error {
	s.actions <- name
	return errHostile
}

func (s hostileServers) Servers(context.Context) ([]control.Status, error) {
	return []control.Status{s.status}, errHostile
}

func (s hostileServers) Changes(context.Context) ([]control.Change, error) {
	return filled[[]control.Change](), nil
}

func (s hostileServers) Always(context.Context, string) (control.Change, error) {
	rule := filled[control.Change]()
	rule.Problem = ""
	return rule, nil
}

func (s hostileServers) Answer(context.Context, string, gate.Answer) error { return s.act("answer") }
func (s hostileServers) RevokeGrant(context.Context, string, string) error { return s.act("revoke") }
func (s hostileServers) CancelJob(context.Context, string, string) error   { return s.act("cancel") }
func (s hostileServers) Accept(context.Context, string, string) error      { return s.act("accept") }

// NewHostile returns a console in which every text from a server or a log is [Hostile].
func NewHostile(t *testing.T) *Console {
	servers := hostileServers{filled[control.Status](), make(chan string, 100)}
	c, err := Listen(Options{Servers: servers, State: state.At(t.TempDir()), SignedIn: func() {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.listener.Close() })
	c.history.add(recordOf(filled[audit.Event]()))
	return c
}

func recordOf(e audit.Event) audit.Record {
	encoded, _ := fit.Marshal(e)
	return audit.Record{Event: e, JSON: encoded}
}
