package main

import (
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/examples/internal/agent"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"sdkserver": main}) }

func TestOwnAndGuardedToolsSideBySide(t *testing.T) {
	testenv.Home(t)
	shop := enginetest.Start(t, enginetest.Options{Name: "shop", Script: "echo ready password=" + testenv.Secret()})
	other := enginetest.Start(t, enginetest.Options{Name: "billing", NoStart: true})
	shop.WaitForLog("ready")

	a := agent.Connect(t, &mcp.CommandTransport{Command: exec.Command("sdkserver", shop.Name)})
	a.Gets("clock", agent.Args{}, "T")
	a.Gets("get_logs", agent.Args{"container": shop.Name}, "ready password=[MASKED]")
	a.IsRefused("get_logs", agent.Args{"container": other.Name}, "allowed_containers")
}
