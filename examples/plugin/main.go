// Command plugin is the whole hostmcp command line with one more tool.
//
//	go run ./examples/plugin serve --config examples/plugin/hostmcp.yaml
package main

import (
	"os"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli"
)

func main() { os.Exit(cli.Main(hostmcp.Plugin{Name: "smoke", Setup: setUp})) }
