//go:build linux

package hostmcp_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/policy/gate"
)

// serveAsking returns a project's server that asks about every command.
func (s *commandSite) serveAsking(t *testing.T) *hostmcp.Server {
	project := openWith(t, hostmcp.ProjectOptions{Workspace: s.dir}, fmt.Sprintf(`
docker: {agent_tools: true}
security: {allowed_containers: [%s], unlisted: ask}
host_access: {host_commands: {enabled: true}}
ssh: {enabled: true, hosts: {box: {host: 127.0.0.1, port: %d, user: %s, key: %s}}}
`, s.container.Name, s.sshd.Port, s.sshd.User, s.sshd.KeyFile))
	if err := project.TrustFile(); err != nil {
		t.Fatal(err)
	}
	server, err := project.NewServer(hostmcp.Options{Approver: s})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return server
}

func TestAlwaysInEveryBackEnd(t *testing.T) {
	s := newCommandSite(t)
	s.lay(t, "touch real; ln -s real link")
	server := s.serveAsking(t)
	// always returns the answer to "always" for the one question that a call raises.
	always := func(_ string, err error) (*hostmcp.Edit, error) {
		t.Helper()
		if !errors.Is(err, gate.ErrDenied) || len(s.questions) != 1 {
			t.Fatalf("%d questions: %v", len(s.questions), err)
		}
		q := s.questions[0]
		s.questions = nil
		return server.Always(q)
	}
	for _, r := range s.runners(t, server) {
		name := r.tool.Info().Name
		edit, err := always(r.run(t, "touch '"+name+"*'"))
		if err == nil {
			err = edit.Apply()
		}
		if _, refused := r.run(t, "touch '"+name+"*'"); errors.Join(err, refused) != nil {
			t.Fatalf("%s: %v, %v", name, err, refused)
		}
		if _, err := always(r.run(t, "touch "+name+"x")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		_, err = always(r.run(t, "touch link"))
		wantError(t, err, "symlink")
	}

	// The rules that were just added do not cover these, and no other rule is offered.
	for _, c := range []struct {
		tool, argument string
		value          any
		want           string
	}{
		{"docker_exec", "stdin", "", "stdin"},
		{"docker_exec", "cwd", "/tmp", "working directory"},
		{"docker_exec", "env", map[string]string{"CI": "1"}, "environment"},
		{"docker_interactive_exec", "container", s.container.Name, "terminal"},
	} {
		_, err := server.Call(t.Context(), c.tool, map[string]any{"container": s.container.Name, "command": "touch 'docker_exec*'", c.argument: c.value})
		_, err = always("", err)
		wantError(t, err, c.want)
	}
	_, err := server.Call(t.Context(), "file_put", map[string]any{"host": "box", "path": s.dir + "/new", "content": "text", "mode": "644"})
	_, err = always("", err)
	wantError(t, err, "content")
}
