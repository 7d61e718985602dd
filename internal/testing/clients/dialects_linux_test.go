//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// A prompt is what the tests need from a request to the model.
type prompt struct {
	tools   []function
	results []string // of the tool calls so far
	whole   string
}

// A function is a tool, as an agent names it to the model.
type function struct {
	Name      string
	Namespace string
}

// A toolCall is a reply of the model. Its zero value ends the conversation.
type toolCall struct {
	function
	id   string
	args json.RawMessage
}

// A dialect is the least of a model API that an agent accepts. Replies are event streams.
type dialect struct {
	route string // the end of the path
	read  func(body []byte) (prompt, error)
	write func(io.Writer, toolCall)
}

func quoted(text string) []byte {
	data, _ := json.Marshal(text) // a string cannot fail
	return data
}

// typedEvent writes an event whose name is also its "type". fields is a format for the others.
func typedEvent(w io.Writer, name, fields string, args ...any) {
	fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", name, name, fmt.Sprintf(fields, args...))
}

// blocks is content that an API takes as a string or as a list.
type blocks []struct {
	Type, Text string
	Content    blocks
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"text":%s}]`, data)
	}
	type list blocks
	return json.Unmarshal(data, (*list)(b))
}

func (b blocks) String() string {
	var text strings.Builder
	for _, block := range b {
		text.WriteString(block.Text)
	}
	return text.String()
}

var anthropicMessages = dialect{
	route: "/messages",
	read: func(body []byte) (prompt, error) {
		var request struct {
			Tools    []function
			Messages []struct{ Content blocks }
		}
		err := json.Unmarshal(body, &request)
		p := prompt{tools: request.Tools}
		for _, message := range request.Messages {
			for _, block := range message.Content {
				if block.Type == "tool_result" {
					p.results = append(p.results, block.Content.String())
				}
			}
		}
		return p, err
	},
	write: func(w io.Writer, call toolCall) {
		block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
		if call.Name != "" {
			block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, call.id, call.Name)
			delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoted(string(call.args))), "tool_use"
		}
		typedEvent(w, "message_start", `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, call.id)
		typedEvent(w, "content_block_start", `,"index":0,"content_block":%s`, block)
		typedEvent(w, "content_block_delta", `,"index":0,"delta":%s`, delta)
		typedEvent(w, "content_block_stop", `,"index":0`)
		typedEvent(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, stop)
		typedEvent(w, "message_stop", "")
	},
}

var openAIResponses = dialect{
	route: "/responses",
	read: func(body []byte) (p prompt, err error) {
		var request struct {
			Tools []struct {
				Name  string
				Tools []function
			}
			Input []struct {
				Type   string
				Output blocks
			}
		}
		err = json.Unmarshal(body, &request)
		for _, namespace := range request.Tools {
			for _, tool := range namespace.Tools {
				p.tools = append(p.tools, function{tool.Name, namespace.Name})
			}
		}
		for _, item := range request.Input {
			if item.Type == "function_call_output" {
				p.results = append(p.results, item.Output.String())
			}
		}
		return p, err
	},
	write: func(w io.Writer, call toolCall) {
		item := `{"type":"message","role":"assistant","id":"last","content":[{"type":"output_text","text":"done"}]}`
		if call.Name != "" {
			item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"namespace":%q,"arguments":%s}`, call.id, call.Name, call.Namespace, quoted(string(call.args)))
		}
		typedEvent(w, "response.created", `,"response":{"id":"r"}`)
		typedEvent(w, "response.output_item.done", `,"item":%s`, item)
		typedEvent(w, "response.completed", `,"response":{"id":"r","usage":{"input_tokens":1,"output_tokens":1,"total_tokens":2}}`)
	},
}

var geminiContent = dialect{
	route: ":streamGenerateContent",
	read: func(body []byte) (p prompt, err error) {
		var request struct {
			Tools    []struct{ FunctionDeclarations []function }
			Contents []struct {
				Parts []struct {
					FunctionResponse *struct {
						Response struct{ Output, Error string }
					}
				}
			}
		}
		err = json.Unmarshal(body, &request)
		for _, group := range request.Tools {
			p.tools = append(p.tools, group.FunctionDeclarations...)
		}
		for _, content := range request.Contents {
			for _, part := range content.Parts {
				if result := part.FunctionResponse; result != nil {
					p.results = append(p.results, result.Response.Output+result.Response.Error)
				}
			}
		}
		return p, err
	},
	write: func(w io.Writer, call toolCall) {
		part := `{"text":"done"}`
		if call.Name != "" {
			part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s},"thoughtSignature":"x"}`, call.Name, call.args)
		}
		fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],"usageMetadata":{"totalTokenCount":2}}`+"\n\n", part)
	},
}
