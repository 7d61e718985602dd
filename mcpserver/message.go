package mcpserver

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/hostmcp/hostmcp/internal/text/fit"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const (
	methodInitialize  = "initialize"
	methodDiscover    = "server/discover"
	methodListen      = "subscriptions/listen"
	methodPing        = "ping"
	methodListTools   = "tools/list"
	methodCallTool    = "tools/call"
	methodInitialized = "notifications/initialized"
	methodCancelled   = "notifications/cancelled"

	oldestRevision = "2024-11-05"
	// statelessRevision is the first to have neither a handshake nor sessions.
	statelessRevision = "2026-07-28"

	toolsChangedMessage = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
)

// A refusal is a JSON-RPC error that a transport sends without the SDK, with its HTTP status.
type refusal struct {
	status int
	id     jsonrpc.ID
	jsonrpc.Error
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, Error: jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}}
}

func overLimit(status int, format string, args ...any) *refusal {
	return refuse(status, "%v: %s", gate.ErrLimit, fmt.Sprintf(format, args...))
}

func tooLarge() *refusal {
	return overLimit(http.StatusRequestEntityTooLarge, "a request may be at most %d MiB; send less at a time", maxMessageBytes>>20)
}

func serverClosed() *refusal { return refuse(http.StatusServiceUnavailable, "%v", gate.ErrClosed) }

// asReplyTo makes r the reply to the request with this id.
func (r *refusal) asReplyTo(id jsonrpc.ID, code int64) *refusal {
	r.id, r.Code = id, code
	return r
}

// encode omits an unknown id. JSON-RPC would have null, which MCP forbids and its clients reject.
func (r *refusal) encode() []byte {
	data, _ := fit.Marshal(struct { // strings and numbers cannot fail to encode
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id,omitempty"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", r.id.Raw(), &r.Error})
	return data
}

// request is a request or notification, with the parameters that transports need.
// They never select a tool or its arguments: only the SDK decodes those.
type request struct {
	*jsonrpc.Request
	params struct {
		Name      string          `json:"name"` // decoded only to check its type
		RequestID json.RawMessage `json:"requestId"`
		Meta      struct {
			ProgressToken any    `json:"progressToken"`
			Revision      string `json:"io.modelcontextprotocol/protocolVersion"`
		} `json:"_meta"`
	}
}

// decode parses one message or a batch, and enforces the limits. It drops
// responses, because the server sends no requests. Unlike the SDK's errors, a
// refusal never quotes the input.
func decode(data []byte) (requests []request, batch bool, _ *refusal) {
	if tooDeep(data) {
		return nil, false, overLimit(http.StatusBadRequest, "JSON may be nested at most %d levels deep", maxJSONDepth)
	}
	if !json.Valid(data) {
		return nil, false, refuse(http.StatusBadRequest, "the message is not valid JSON").asReplyTo(jsonrpc.ID{}, jsonrpc.CodeParseError)
	}
	messages := []json.RawMessage{data}
	if batch = bytes.TrimSpace(data)[0] == '['; batch {
		if messages = splitBatch(data); len(messages) == 0 || len(messages) > maxBatch {
			return nil, true, overLimit(http.StatusBadRequest, "a batch holds 1 to %d messages", maxBatch)
		}
	}
	for _, raw := range messages {
		message, err := jsonrpc.DecodeMessage(raw)
		if err != nil {
			return nil, batch, refuse(http.StatusBadRequest, `the message is not JSON-RPC 2.0: it needs "jsonrpc":"2.0", a "method", and a string or whole number as any "id"`)
		}
		call, ok := message.(*jsonrpc.Request)
		if !ok {
			continue
		}
		req := request{Request: call}
		if len(call.Params) > 0 && json.Unmarshal(call.Params, &req.params) != nil {
			return nil, batch, refuse(http.StatusBadRequest, `"params" must be an object, in which "name" is a string and "_meta" an object`).
				asReplyTo(call.ID, jsonrpc.CodeInvalidParams)
		}
		requests = append(requests, req)
	}
	return requests, batch, nil
}

// splitBatch returns the members of a valid JSON array, stopping once there are too many.
func splitBatch(data []byte) (members []json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, err := decoder.Token()
	for err == nil && decoder.More() && len(members) <= maxBatch {
		var member json.RawMessage
		err = decoder.Decode(&member)
		members = append(members, member)
	}
	return members
}

func tooDeep(data []byte) bool {
	var n nesting
	for i := 0; i < len(data) && n.depth <= maxJSONDepth; i++ {
		n.advance(data[i])
	}
	return n.depth > maxJSONDepth
}

// cancelled returns the id of the request that r cancels, if r is a cancellation.
func (r request) cancelled() (jsonrpc.ID, bool) {
	if r.Method != methodCancelled {
		return jsonrpc.ID{}, false
	}
	decoder := json.NewDecoder(bytes.NewReader(r.params.RequestID))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return jsonrpc.ID{}, false
	}
	id, err := jsonrpc.MakeID(value)
	return id, err == nil
}
