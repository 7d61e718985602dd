//go:build unix

package hostmcp_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const askAboutAll = "security: {rules: [{effect: ask, action: '*'}]}\nhost_access: {host_commands: {enabled: true}}\n"

// naysayer refuses at once.
type naysayer struct{}

func (naysayer) Approve(context.Context, gate.Question) (gate.Answer, error) {
	return gate.Answer{}, nil
}

// installRecorders puts programs on PATH that append their input and arguments to ~/NAME.log.
func installRecorders(t *testing.T, names ...string) {
	t.Helper()
	bin := filepath.Join(os.Getenv("HOME"), "bin")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for _, name := range names {
		writeFile(t, bin+"/"+name, "#!/bin/sh\nprintf '%s\\n' \"$(cat) $*\" >> ~/"+name+".log\n")
		if err := os.Chmod(bin+"/"+name, 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func recorded(names ...string) (text string) {
	for _, name := range names {
		data, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), name+".log"))
		text += string(data)
	}
	return text
}

func askInVain(t *testing.T, server *hostmcp.Server, tool string, args any) {
	t.Helper()
	if _, err := server.Call(t.Context(), tool, args); !errors.Is(err, gate.ErrDenied) {
		t.Fatalf("got %v, want a denial", err)
	}
}

func TestAnEmbedderIsNotifiedOnlyAsConfigured(t *testing.T) {
	for setting, wantDesktop := range map[string]bool{"": false, ", notify: none": false, ", notify: desktop": true} {
		workspace, secret := newWorkspace(t), testenv.Secret()
		installRecorders(t, "tell", "notify-send", "osascript")
		writeFile(t, workspace+"/.env", "API_KEY="+secret+"\n")
		cfg := mustParse(t, workspace, askAboutAll+"approvals: {notify_command: [tell]"+setting+"}")
		server := newServer(t, cfg, hostmcp.Options{Approver: naysayer{}})
		askInVain(t, server, "exec_host_command", map[string]string{"command": "echo " + secret})
		onDesktop := func() bool { return strings.Contains(recorded("notify-send", "osascript"), "echo [MASKED]") }
		testenv.Eventually(t, "the notifications", func() bool { return recorded("tell") != "" && onDesktop() == wantDesktop })
		if told := recorded("tell"); !strings.Contains(told, `"command":"echo [MASKED]"`) || !strings.Contains(told, `"project":"`+workspace+`"`) {
			t.Errorf("the command read %s", told)
		}
		if err := server.Close(); err != nil || onDesktop() != wantDesktop {
			t.Errorf("with %q, the desktop was told: %v", setting, err)
		}
	}
}

// A plugin's tool stands in for a container's, so that no engine is needed.
func TestNotificationsKeepWhatTheGateKeepsPrivate(t *testing.T) {
	workspace, secret := newWorkspace(t), testenv.Secret()
	installRecorders(t, "tell")
	writeFile(t, workspace+"/app.conf", "API_KEY="+secret+"\n")
	server := newServer(t, mustParse(t, workspace, `
security:
  allowed_containers: [app]
  permissions: {exec: true}
  rules: [{effect: ask, action: '*'}]
  blocked_paths: {manual: {app: [/app/app.conf]}}
approvals: {notify_command: [tell]}`), hostmcp.Options{Approver: naysayer{}})
	for name, private := range map[string]bool{"open": false, "private": true} {
		err := server.Register(gate.NewTool(gate.ToolInfo{Name: name, PrivateCommand: private}, func(context.Context, *gate.Call, struct{}) (gate.Plan, error) {
			return gate.Plan{
				Requests: []policy.Request{{
					Action: policy.ContainerExec, Target: "app", Command: []string{"echo", name + "-word", secret}, Mounts: []policy.Mount{{Source: workspace, Target: "/app"}},
				}},
				Run: func(context.Context) (gate.Result, error) { return gate.Result{}, nil },
			}, nil
		}))
		if err != nil {
			t.Fatal(err)
		}
		askInVain(t, server, name, nil)
	}
	testenv.Eventually(t, "two notifications", func() bool { return strings.Count(recorded("tell"), "\n") == 2 })
	if told := recorded("tell"); !strings.Contains(told, "echo open-word [MASKED]") || strings.Contains(told, "private-word") || strings.Contains(told, secret) {
		t.Errorf("the command read %s", told)
	}
}

func TestABrokenNotifierIsOnlyLogged(t *testing.T) {
	for command, want := range map[string]string{"[no-such-program]": "not found", "[sh, -c, 'echo oops >&2; exit 7']": "status 7: oops", "[sleep, '600']": ""} {
		var log lockedBuffer
		cfg := mustParse(t, newWorkspace(t), askAboutAll+"approvals: {notify_command: "+command+"}")
		server := newServer(t, cfg, hostmcp.Options{Approver: naysayer{}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		askInVain(t, server, "exec_host_command", map[string]string{"command": "df"})
		if want == "" && strings.Contains(log.String(), "notify_command") {
			t.Errorf("the call waited for the notifier: %s", log.String())
		}
		testenv.Eventually(t, want, func() bool { return strings.Contains(log.String(), want) })
	}
}

func TestBadNotificationSettingsNameTheirLine(t *testing.T) {
	workspace := newWorkspace(t)
	writeFile(t, os.Getenv("HOME")+"/out/tell", "")
	for yaml, want := range map[string]string{
		"approvals: {notify: loud}":                      "desktop or none",
		"approvals: {notify_command: ['']}":              "first word",
		"approvals: {notify_command: [sh, ./notify.sh]}": "./notify.sh",
		"approvals: {notify_command: [sh, ~/out/tell]}\nhost_access: {confine: {writable: [~/out]}}":                     "/out/tell",
		"approvals: {notify_command: [" + workspace + "/x]}\nhost_access: {workspace_root: " + testenv.ShortDir(t) + "}": workspace + "/x",
	} {
		cfg, err := parse(workspace, yaml)
		if err == nil {
			_, err = hostmcp.New(cfg, hostmcp.Options{})
		}
		if fault, ok := errors.AsType[*policy.ConfigError](err); !ok || fault.Source.Line != 1 || !strings.Contains(fault.Problem, want) {
			t.Errorf("%s: got %v, want %q", yaml, err, want)
		}
	}
}

func TestNotificationSettingsNeedARestart(t *testing.T) {
	workspace := newWorkspace(t)
	server := newServer(t, mustParse(t, workspace, ""), hostmcp.Options{})
	keys, err := server.Reload(mustParse(t, workspace, "approvals: {notify: none, notify_command: [cat]}"))
	if err != nil || !slices.Equal(keys, []string{"approvals.notify", "approvals.notify_command"}) {
		t.Errorf("got %q, %v", keys, err)
	}
}
