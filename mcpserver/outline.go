package mcpserver

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxOutlineBytes bounds what is kept of a message that is too large.
const maxOutlineBytes = 4 << 10

// nesting tracks the depth of JSON text, one byte at a time.
type nesting struct {
	depth             int
	inString, escaped bool
}

func (n *nesting) advance(c byte) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.inString, n.escaped = c != '"', c == '\\'
	case c == '"':
		n.inString = true
	case c == '{', c == '[':
		n.depth++
	case c == '}', c == ']':
		n.depth--
	}
}

// An outline keeps the top level of a JSON object, with nested values left empty.
// It finds the id of a request that is too large to hold, even if the id comes
// last. A client would wait forever for an error that did not carry its id.
type outline struct {
	nesting
	kept []byte
}

func (o *outline) add(data []byte) {
	for _, c := range data {
		before := o.depth
		o.advance(c)
		if min(before, o.depth) <= 1 && len(o.kept) < maxOutlineBytes {
			o.kept = append(o.kept, c)
		}
	}
}

// id returns the zero ID if there is none to be found.
func (o *outline) id() jsonrpc.ID {
	var message struct {
		ID any `json:"id"`
	}
	_ = json.Unmarshal(o.kept, &message)
	id, _ := jsonrpc.MakeID(message.ID)
	return id
}
