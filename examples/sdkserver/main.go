// Command sdkserver is an MCP server, built on the Go SDK, that has a tool of
// its own and adds hostmcp's guarded ones. It serves on stdin and stdout.
//
//	go run ./examples/sdkserver 'shop-*'
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/mcpserver"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(containers []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	// The server that you already have. Its own tools do not pass the gate.
	server := mcp.NewServer(&mcp.Implementation{Name: "toolbox", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "clock", Description: "Tell the time."}, clock)

	cfg := hostmcp.DefaultConfig()
	cfg.Policy.AllowedContainers = containers
	cfg.Docker.Getenv = os.Getenv // find the engine as the Docker CLI does
	guarded, err := hostmcp.New(cfg, hostmcp.Options{})
	if err != nil {
		return err
	}
	defer guarded.Close()
	mcpserver.AddTools(ctx, server, guarded.Gate())

	return server.Run(ctx, &mcp.StdioTransport{})
}

func clock(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: time.Now().Format(time.RFC3339)}}}, nil, nil
}
