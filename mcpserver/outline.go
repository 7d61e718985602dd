package mcpserver

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxOutlineBytes bounds what is kept of a message that is too large.
const maxOutlineBytes = 4 << 10

// An outline keeps the top level of a JSON object that passes through it, with
// nested values left empty. That finds the id of a request too large to hold,
// which some clients put last. Without it, they would wait for ever.
type outline struct {
	kept              []byte
	depth             int
	inString, escaped bool
}

func (o *outline) add(data []byte) {
	for _, c := range data {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.inString, o.escaped = c != '"', c == '\\'
		case c == '"':
			o.inString = true
		case c == '{', c == '[':
			o.depth++
		case c == '}', c == ']':
			o.depth--
		}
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
