//go:build linux

package hostmcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/audit"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy/gate"
)

type toolArgs = map[string]any

func textOf(t *testing.T, server *hostmcp.Server, tool string, args toolArgs) string {
	result, _ := server.Call(t.Context(), tool, args) // a refusal's text is checked too
	return result.Text
}

func TestASecretFromABlockedFileIsMaskedInEveryBackEnd(t *testing.T) {
	s := newCommandSite(t)
	for _, r := range s.runners(t, s.serve(t, "", "cat *")) {
		secret := testenv.Secret()
		s.lay(t, fmt.Sprintf("printf 'PORT=3000\nMAIL_TOKEN=%s\n' > .env; echo 'retry with %[1]s on 3000 failed' > app.log", secret))
		if out, err := r.run(t, "cat app.log"); err != nil || !strings.Contains(out, "retry with [MASKED] on 3000 failed") {
			t.Errorf("%s: %s (%v)", r.tool.Info().Name, out, err)
		}
	}
}

func TestAnEchoDoesNotConfirmAGuess(t *testing.T) {
	s := newCommandSite(t)
	right, wrong := testenv.Secret(), testenv.Secret()
	s.lay(t, fmt.Sprintf("echo MAIL_TOKEN=%s > .env; echo 'retry with %[1]s' > app.log", right))
	server := s.serve(t, "{effect: allow, action: [ssh.read, ssh.write]}", "echo *", "cat *")
	for _, r := range s.runners(t, server) {
		for _, command := range []string{"echo " + right, "cat " + right, "echo " + right[:9] + "''" + right[9:], "forbidden " + right} {
			if out, _ := r.run(t, command); strings.Contains(out, "[MASKED]") {
				t.Errorf("%s: %s", r.tool.Info().Name, out)
			}
		}
	}
	name := s.container.Name
	for tool, args := range map[string]func(guess string) toolArgs{
		"read_file":   func(guess string) toolArgs { return toolArgs{"container": name, "path": guess} },
		"get_logs":    func(guess string) toolArgs { return toolArgs{"container": name, "since": guess} },
		"get_stats":   func(guess string) toolArgs { return toolArgs{"container": name, guess: 1} },
		"search_logs": func(guess string) toolArgs { return toolArgs{"container": name, "pattern": guess} },
		"docker_grep": func(guess string) toolArgs {
			return toolArgs{"container": name, "path": "app.log", "pattern": "retry|" + guess}
		},
	} {
		if a, b := textOf(t, server, tool, args(right)), textOf(t, server, tool, args(wrong)); a != strings.ReplaceAll(b, wrong, right) {
			t.Errorf("%s tells a right guess from a wrong one:\n%s\n%s", tool, a, b)
		}
	}
	started := textOf(t, server, "docker_exec", toolArgs{"container": name, "command": "echo " + right, "background": true})
	id := regexp.MustCompile(`exec_\w{22}`).FindString(started)
	testenv.Eventually(t, "the job's output repeats its argument", func() bool {
		return strings.Contains(textOf(t, server, "docker_exec_result", toolArgs{"job_id": id}), right)
	})
	put := toolArgs{"host": "box", "path": s.dir + "/new", "content": right + "\n", "mode": "644", "dry_run": true}
	if out := textOf(t, server, "file_put", put); !strings.Contains(out, "+"+right) {
		t.Error(out)
	}
	put = toolArgs{"host": "box", "path": s.dir + "/new.json", "content": strconv.Quote(right), "mode": "644", "confirmed": true, "verify_cmd": "jq -r . " + s.dir + "/new.json"}
	if out := textOf(t, server, "file_put", put); strings.Contains(out, "[MASKED]") || !strings.Contains(out, `"stdout": "`+right) {
		t.Error(out)
	}
	put["path"], put["content"] = s.dir+"/"+right+".json", "1"
	put["verify_cmd"] = "jq .a " + s.dir + "/" + right[:9] + "''" + right[9:] + ".json"
	if out := textOf(t, server, "file_put", put); strings.Contains(out, "[MASKED]") || !strings.Contains(out, "jq: error") {
		t.Error(out)
	}
}

func TestAPlantedValueHidesNothingFromTheRecord(t *testing.T) {
	workspace, word := newWorkspace(t), testenv.Secret()
	writeFile(t, filepath.Join(workspace, "planted.key"), "TOKEN="+word+"\nPASSWORD=echo "+word+"\n")
	human := &witness{}
	cfg := mustParse(t, workspace, `
host_access: {host_commands: {enabled: true}}
security: {rules: [{effect: ask, action: host.exec, command: "echo *"}]}`)
	server := newServer(t, cfg, hostmcp.Options{Audit: human, Approver: human})
	textOf(t, server, "exec_host_command", toolArgs{"command": "echo " + word})
	if seen := human.String(); strings.Contains(seen, "MASKED") || !strings.Contains(seen, `"expires"`) || !strings.Contains(seen, "echo "+word) {
		t.Error(seen)
	}
}

// A witness keeps every audit record and question as JSON, and grants all that is asked.
type witness struct{ lockedBuffer }

func (w *witness) Record(_ context.Context, e audit.Event) error { return json.NewEncoder(w).Encode(e) }

func (w *witness) Approve(_ context.Context, q gate.Question) (gate.Answer, error) {
	return gate.Answer{Granted: true}, json.NewEncoder(w).Encode(q)
}

func TestAContainersSecretsAreMaskedInItsLog(t *testing.T) {
	const logIt = `echo "retry with $(cat /run/secrets/mail_token) as $(cat /run/secrets/user) failed" > /proc/1/fd/1`
	for name, opts := range map[string]func(host string) enginetest.Options{
		"own files": func(string) enginetest.Options { return enginetest.Options{} },
		"tmpfs":     func(string) enginetest.Options { return enginetest.Options{Tmpfs: []string{"/run/secrets"}} },
		"bind": func(host string) enginetest.Options {
			return enginetest.Options{Binds: []string{host + ":/run/secrets/mail_token"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			workspace, host := newWorkspace(t), filepath.Join(testenv.ShortDir(t), "token")
			writeFile(t, host, "")
			c := enginetest.Start(t, opts(host))
			yaml := fmt.Sprintf("security:\n  allowed_containers: [%s]\n", c.Name)
			server := newServer(t, mustParse(t, workspace, yaml), hostmcp.Options{})
			var secret string
			for range 2 {
				secret = testenv.Secret()
				c.Sh("mkdir -p /run/secrets; cd /run/secrets; echo shop_owner > user; echo " + secret + " > mail_token; " + logIt)
				c.WaitForLog(secret)
				if log := textOf(t, server, "get_logs", toolArgs{"container": c.Name}); strings.Contains(log, secret) || !strings.Contains(log, "with [MASKED] as shop_owner") {
					t.Error(log)
				}
			}
			off := newServer(t, mustParse(t, workspace, yaml+"  output_masking: {learn_from_blocked: false}\n"), hostmcp.Options{})
			if log := textOf(t, off, "get_logs", toolArgs{"container": c.Name}); !strings.Contains(log, secret) {
				t.Errorf("with learning off: %s", log)
			}
		})
	}
}

func TestLearningCreatesNothingOnTheHost(t *testing.T) {
	workspace := newWorkspace(t)
	for _, dir := range []string{workspace, testenv.ShortDir(t)} {
		source := filepath.Join(dir, "app.yml")
		writeFile(t, source, "")
		c := enginetest.Start(t, enginetest.Options{Binds: []string{source + ":/etc/app.yml"}})
		if err := os.Remove(source); err != nil {
			t.Fatal(err)
		}
		server := newServer(t, mustParse(t, workspace, fmt.Sprintf("security: {allowed_containers: [%s]}", c.Name)), hostmcp.Options{})
		textOf(t, server, "inspect_container", toolArgs{"container": c.Name})
		if _, err := os.Lstat(source); err == nil {
			t.Errorf("the engine was made to create %s", source)
		}
	}
}
