package mcpserver

import (
	"encoding/json"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp/internal/fit"
)

// isPlainCall picks the tool calls of which the SDK would check nothing more and
// change nothing. For each POST it builds a session, with goroutines, and decodes
// the body again and again: about a fifth of the cost of a quick call.
func isPlainCall(r *http.Request, req request) bool {
	switch r.Header.Get(versionHeader) {
	case "", oldestRevision, "2025-03-26", "2025-06-18", "2025-11-25":
		return req.Method == methodCallTool && req.params.Name != "" && req.params.Meta.Revision == "" && !wantsStream(req) &&
			r.Header.Get("Content-Type") == "application/json"
	}
	return false
}

// answerPlainCall takes a call through the same middleware as the SDK would.
func (s *Server) answerPlainCall(w *response, from origin, req request) *refusal {
	result, err := s.plainCalls(from.context(), methodCallTool, &mcp.CallToolRequest{
		ID: req.ID, Params: &mcp.CallToolParamsRaw{Name: req.params.Name, Arguments: req.params.Arguments},
	})
	var reply json.RawMessage
	if err == nil {
		reply, err = fit.Marshal(struct {
			Version string     `json:"jsonrpc"`
			ID      any        `json:"id"`
			Result  mcp.Result `json:"result"`
		}{"2.0", req.ID.Raw(), result})
	}
	if err != nil {
		return refuse(http.StatusOK, "%v", err).answering(req.ID, jsonrpc.CodeInternalError)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-cache, no-transform")
	_, _ = w.Write(reply) // a failure ends the request
	return nil
}
