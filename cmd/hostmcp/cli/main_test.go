package cli_test

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hostmcp/hostmcp/cmd/hostmcp/cli"
)

// TestMain puts this binary on the PATH under these names, for scripts and exec.Command alike.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"hostmcp":         func() { os.Exit(cli.Main()) },
		"hostmcp-greeter": ExampleMain,
		// These stand in for the desktop's notifiers, so that no test shows a notification.
		"notify-send": func() {},
		"osascript":   func() {},
		"powershell":  func() {},
	})
}
