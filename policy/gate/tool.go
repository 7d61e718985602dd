package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate/internal/toolargs"
)

// ToolInfo describes a tool to clients and to the gate.
type ToolInfo struct {
	// Name is up to 64 letters, digits, "_" and "-", starting with a letter.
	Name string
	// Alias is a second name, which may also hold dots.
	Alias string
	// Description tells a model when to use the tool.
	Description string
	// ReadOnly says that the tool changes nothing. Any other tool runs only once its
	// start is in the audit log.
	ReadOnly bool
	// Destructive and Idempotent are hints for clients.
	Destructive, Idempotent bool
	// Action, if set, hides and refuses the tool while policy turns that action off.
	Action policy.Action
	// OtherActions keep the tool on while policy leaves any of them on, even if Action is off.
	OtherActions []policy.Action
	// DisabledBy, if set, hides the tool, and is the configuration key that its refusal names.
	DisabledBy string
	// StartsJobs says that a plan may hold a [Job].
	StartsJobs bool
	// PrivateCommand keeps all but the first word of the requests' commands out of the audit log.
	PrivateCommand bool
	// JSONErrors makes the text of a refusal or failure a JSON object with an "error" member.
	JSONErrors bool
	// Output, if set, is a value of the struct type that [Result.Data] holds.
	// Clients then get its schema, and the data as structured content too.
	Output any
	// Meta is a JSON object, sent to clients as the tool's _meta.
	Meta json.RawMessage
}

// Tool is a tool that only a [Gate] can run. Make one with [NewTool].
type Tool struct {
	info          ToolInfo
	input, output json.RawMessage
	invalid       error
	servesJobs    bool
	spec          *toolargs.Spec
	decode        func(json.RawMessage) (any, error)
	prepare       func(context.Context, *Call, any) (Plan, error)
}

// NewTool makes a tool whose arguments are the struct In.
//
// prepare may look things up, but must change nothing: it runs before policy
// has been judged, and again after a human has answered.
//
// In's tags give the schema and the checks. Unknown arguments are refused. A
// number, boolean, list or object may come as its JSON in a string, as some clients
// send it. prepare, the human who approves and the audit log all get the decoded value.
//
//	json:"name"            required, unless it has omitempty or a default, or is a pointer
//	jsonschema:"text"      the description
//	arg:"a,b=c"            options:
//	  default=V              the value when absent
//	  min=N, max=N           bounds of a number, or of the length of a string, list or map
//	  clamp                  lower a number to max instead of refusing it
//	  enum=a|b               the allowed strings
//	  numeric                a string that may be given as a number; 10.0 gives "10"
//	  lone                   a list that may be given as one string
//	  hidden                 accepted, but not in the schema
//	  audit=omit|length|names  record "***", only the length, or only a map's keys
//
// A mistake in info or In is reported by [Gate.Register].
func NewTool[In any](info ToolInfo, prepare func(ctx context.Context, call *Call, in In) (Plan, error)) Tool {
	t := Tool{info: info}
	if t.spec, t.invalid = toolargs.For(reflect.TypeFor[In]()); t.invalid != nil {
		return t
	}
	t.input = t.spec.InputSchema()
	if info.Output != nil {
		spec, err := toolargs.For(reflect.TypeOf(info.Output))
		if err != nil {
			t.invalid = err
			return t
		}
		t.output = spec.OutputSchema()
	}
	t.decode = func(data json.RawMessage) (any, error) {
		var in In
		err := t.spec.Decode(data, &in)
		return in, err
	}
	if prepare != nil {
		t.prepare = func(ctx context.Context, call *Call, in any) (Plan, error) { return prepare(ctx, call, in.(In)) }
	}
	return t
}

// Info returns what the tool was made with.
func (t Tool) Info() ToolInfo { return t.info }

// InputSchema returns the JSON Schema of the arguments. Do not change it.
func (t Tool) InputSchema() json.RawMessage { return t.input }

// OutputSchema returns the JSON Schema of [ToolInfo.Output], or nil. Do not change it.
func (t Tool) OutputSchema() json.RawMessage { return t.output }

// RecordedArgs returns a call's arguments as the audit record has them, but not
// yet masked, and whether no value was left out. Invalid arguments give nil.
func (t Tool) RecordedArgs(args json.RawMessage) (recorded json.RawMessage, whole bool) {
	if t.decode == nil {
		return nil, false
	}
	decoded, err := t.decode(args)
	if err != nil {
		return nil, false
	}
	return t.spec.Redacted(decoded), !t.spec.Withholds(decoded)
}

var (
	validName  = lazyregexp.New(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	validAlias = lazyregexp.New(`^([A-Za-z][A-Za-z0-9_.-]{0,63})?$`)
)

func (t Tool) validate() error {
	problem := t.invalid
	switch {
	case !validName.MatchString(t.info.Name) || !validAlias.MatchString(t.info.Alias):
		problem = errors.New(`a name is up to 64 letters, digits, "_" and "-", starting with a letter`)
	case problem != nil:
	case t.prepare == nil:
		problem = errors.New("it has no prepare function")
	case t.info.Meta != nil && json.Unmarshal(t.info.Meta, &struct{}{}) != nil:
		problem = errors.New("its Meta is not a JSON object")
	default:
		return nil
	}
	return fmt.Errorf("tool %q is invalid: %w", t.info.Name, problem)
}

func (t Tool) names() []string {
	if t.info.Alias == "" {
		return []string{t.info.Name}
	}
	return []string{t.info.Name, t.info.Alias}
}

// disabledBy returns the configuration key that turns the tool off, if one does.
func (t Tool) disabledBy(rules *policy.Evaluator) string {
	if t.info.DisabledBy != "" || t.info.Action == "" {
		return t.info.DisabledBy
	}
	for _, other := range t.info.OtherActions {
		if _, off := rules.Disabled(other); !off {
			return ""
		}
	}
	key, _ := rules.Disabled(t.info.Action)
	return key
}
