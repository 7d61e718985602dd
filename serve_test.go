package hostmcp_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
)

func TestInstructionsTeachOnlyTheListedTools(t *testing.T) {
	instructions := func(yaml string) string {
		const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","clientInfo":{"name":"x"}}}`
		var out bytes.Buffer
		server := newServer(t, mustParse(t, newWorkspace(t), yaml), hostmcp.Options{})
		if err := server.ServeStdio(t.Context(), strings.NewReader(initialize), &out); err != nil {
			t.Fatal(err)
		}
		var reply struct{ Result struct{ Instructions string } }
		if err := json.Unmarshal(out.Bytes(), &reply); err != nil {
			t.Fatal(err)
		}
		return reply.Result.Instructions
	}
	text := instructions("security: {allowed_containers: [app]}")
	for _, want := range []string{"start with diagnose", "wait_for", "summarize_logs", "Compose service", `until="end"`} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %s", want, text)
		}
	}
	if len(text+"\n\n") > 2048-1600 {
		t.Errorf("%d bytes leave no room for the host scripts within 2 KB", len(text))
	}
	if text := instructions("security: {allowed_containers: [app], permissions: {logs: false}}"); strings.Contains(text, "summarize_logs") {
		t.Errorf("a disabled tool is taught: %s", text)
	}
}
