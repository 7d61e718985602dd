package hostmcp_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
)

func readLog(t *testing.T, file string) (records []audit.Record) {
	t.Helper()
	for record, err := range audit.Read(file, audit.Filter{}) {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func TestEveryRecordNamesItsProject(t *testing.T) {
	const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","clientInfo":{"name":"c","version":"1"}}}` + "\n"
	for name, forPerson := range map[string]bool{"for an agent": false, "for a person, who has no workspace": true} {
		t.Run(name, func(t *testing.T) {
			workspace := newWorkspace(t)
			t.Chdir(workspace)
			project, err := hostmcp.OpenProject(hostmcp.ProjectOptions{ForPerson: forPerson})
			if err != nil {
				t.Fatal(err)
			}
			server, err := project.NewServer(hostmcp.Options{})
			if err != nil {
				t.Fatal(err)
			}
			_, called := server.Call(t.Context(), "get_security_policy", nil)
			served := server.ServeStdio(t.Context(), strings.NewReader(initialize), t.Output())
			if err := errors.Join(called, served, server.Close()); err != nil {
				t.Fatal(err)
			}
			var types []audit.Type
			for _, record := range readLog(t, filepath.Join(os.Getenv("HOME"), ".hostmcp", "audit.log")) {
				types = append(types, record.Type)
				if record.Project != workspace {
					t.Errorf("the project is not %s in %s", workspace, record.JSON)
				}
			}
			if want := []audit.Type{audit.ToolCall, audit.ClientConnect, audit.ClientDisconnect}; !slices.Equal(types, want) {
				t.Errorf("recorded %v, want %v", types, want)
			}
		})
	}
}
