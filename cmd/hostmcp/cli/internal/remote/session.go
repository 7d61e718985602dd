package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// progressPatience is the least that a call may stay silent after news of its
	// progress. It outlasts a server's usual wait for a human.
	progressPatience = time.Minute
	// maxMessageBytes bounds one message in either direction.
	maxMessageBytes = 64 << 20
)

// Client is how the server sees this program, and where its news goes.
type Client struct {
	Name, Version string
	// Progress, if set, receives the server's news of a call under way.
	Progress func(message string)
	// Advice, if set, receives what a result says beside its text.
	Advice func(text string)
}

// Session is a connection to a server, for one call at a time.
type Session struct {
	endpoint  Endpoint
	advice    func(text string)
	transport transport
	session   *mcp.ClientSession
	deadline  atomic.Pointer[time.Timer] // of the latest request
}

// Connect opens a session. A server that cannot be reached gives a [*Problem].
func (e Endpoint) Connect(ctx context.Context, client Client) (*Session, error) {
	s := &Session{endpoint: e, advice: client.Advice, transport: e.transport(true)}
	sdk := mcp.NewClient(&mcp.Implementation{Name: client.Name, Version: client.Version}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{},
		ProgressNotificationHandler: func(_ context.Context, news *mcp.ProgressNotificationClientRequest) {
			s.deadline.Load().Reset(max(e.Timeout, progressPatience))
			if client.Progress != nil {
				client.Progress(news.Params.Message)
			}
		},
	})
	err := s.request(ctx, func(ctx context.Context) (err error) {
		s.session, err = sdk.Connect(ctx, e.streamable(s.transport), nil)
		return err
	})
	if err != nil {
		s.transport.CloseIdleConnections()
		return nil, err
	}
	return s, nil
}

func (e Endpoint) streamable(via http.RoundTripper) *mcp.StreamableClientTransport {
	return &mcp.StreamableClientTransport{
		Endpoint: e.route("/mcp"), HTTPClient: &http.Client{Transport: via},
		MaxRetries: -1, DisableStandaloneSSE: true, MaxEventSize: maxMessageBytes,
	}
}

// request runs do under the endpoint's timeout, and diagnoses its failure.
func (s *Session) request(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(s.endpoint.Timeout, func() { cancel(s.endpoint.silence()) })
	defer deadline.Stop()
	s.deadline.Store(deadline)

	err := do(ctx)
	if err == nil {
		return nil
	}
	err = explain(ctx, err)
	if _, diagnosed := errors.AsType[*Problem](err); diagnosed || ctx.Err() != nil {
		return err
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return answer
	}
	return s.endpoint.broken(err)
}

// ToolError is the text of a tool's refusal or failure.
type ToolError string

func (e ToolError) Error() string { return string(e) }

// Call calls a tool and returns its text. A result marked as an error is a [ToolError].
func (s *Session) Call(ctx context.Context, tool string, args any) (string, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: args}
	params.SetProgressToken(tool)
	var result *mcp.CallToolResult
	err := s.request(ctx, func(ctx context.Context) (err error) {
		result, err = s.session.CallTool(ctx, params)
		return err
	})
	if err != nil {
		return "", err
	}
	var parts []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			if len(parts) == 0 { // a second text is advice for a model, and would spoil JSON
				parts = append(parts, content.Text)
			} else if s.advice != nil {
				s.advice(content.Text)
			}
		case *mcp.ImageContent:
			parts = append(parts, fmt.Sprintf("[%s, %d bytes, not shown]", content.MIMEType, len(content.Data)))
		}
	}
	text := strings.Join(parts, "\n")
	if result.IsError {
		return "", ToolError(text)
	}
	return text, nil
}

// Tool is a tool as the server lists it.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputSchema any    `json:"inputSchema"`
}

// Tools lists the tools that the server offers to this caller.
func (s *Session) Tools(ctx context.Context) ([]Tool, error) {
	tools := []Tool{}
	err := s.request(ctx, func(ctx context.Context) error {
		for tool, err := range s.session.Tools(ctx, nil) {
			if err != nil {
				return err
			}
			tools = append(tools, Tool{tool.Name, tool.Description, tool.InputSchema})
		}
		return nil
	})
	return tools, err
}

// Server returns the name and version that the server gives itself.
func (s *Session) Server() string {
	if info := s.session.InitializeResult().ServerInfo; info != nil {
		return strings.TrimSpace(info.Name + " " + info.Version)
	}
	return "an unnamed server"
}

// Close ends the session.
func (s *Session) Close() error {
	defer s.transport.CloseIdleConnections()
	return s.session.Close()
}
