// Package service writes the file with which systemd or launchd keeps a server
// running. It only makes text.
package service

import (
	"encoding/xml"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// A Service is a command to keep running.
type Service struct {
	// Name tells it from the user's other servers. It holds only letters, digits, "-" and "_".
	Name string
	// Dir is where it runs, and Command starts with an absolute path.
	Dir     string
	Command []string
	// Env is set on top of the manager's own variables.
	Env map[string]string
	// Home is the user's home directory.
	Home string
}

// A File is a service in one manager's format.
type File struct {
	// Text is the content, and Path where it belongs, for a shell to expand.
	Text, Path string
	// Start holds the commands that start it, now and from then on.
	Start []string
	// Restart is the command that starts it afresh, and Log the one that shows its output.
	Restart, Log string
}

const systemdUnit = `[Unit]
Description=hostmcp for %s
StartLimitIntervalSec=120
StartLimitBurst=5

[Service]
Type=exec
%s
ExecReload=/bin/kill -HUP $MAINPID
# The server stops its own jobs first.
KillMode=mixed
Restart=on-failure
RestartSec=5
# Status 2 is a config that is faulty or not trusted, which a restart cannot mend.
RestartPreventExitStatus=2
# Otherwise a crash would exit with 2 as well. A core file would hold secrets.
Environment=GOTRACEBACK=crash
LimitCORE=0
# Add no sandboxing here. Host commands inherit it, and RestrictNamespaces or
# SystemCallFilter would keep hostmcp from confining them.

[Install]
WantedBy=default.target
`

// Systemd returns a user unit. It fails if a variable is not UTF-8, because systemd would drop it.
func Systemd(s Service) (File, error) {
	var settings []string
	command := s.Command
	if isPlain(s.Dir) && isPlain(command[0]) {
		settings = append(settings, "WorkingDirectory="+strings.ReplaceAll(s.Dir, "%", "%%"))
	} else {
		command = append([]string{"/bin/sh", "-c", `cd "$0" && exec "$@"`, s.Dir}, command...)
	}
	var words []string
	for _, word := range command {
		words = append(words, quote(strings.ReplaceAll(word, "$", "$$")))
	}
	settings = append(settings, "ExecStart="+strings.Join(words, " "))
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if !utf8.ValidString(s.Env[name]) {
			return File{}, fmt.Errorf("systemd cannot set %s to %q, which is not UTF-8: rename that path", name, s.Env[name])
		}
		settings = append(settings, "Environment="+quote(name+"="+s.Env[name]))
	}
	unit := "hostmcp-" + s.Name + ".service"
	return File{
		Text: fmt.Sprintf(systemdUnit, s.Name, strings.Join(settings, "\n")),
		Path: "~/.config/systemd/user/" + unit,
		Start: []string{
			"systemctl --user daemon-reload",
			"systemctl --user enable --now " + unit,
			"loginctl enable-linger   # to keep it running when you log out",
		},
		Restart: "systemctl --user restart " + unit,
		Log:     "journalctl --user -u " + unit,
	}, nil
}

// isPlain reports whether systemd takes path as a working directory or a program.
// It has no way to escape the other characters in those two places.
func isPlain(path string) bool {
	return utf8.ValidString(path) && strings.TrimSpace(path) == path &&
		!strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`"'\$`, r) })
}

// quote writes one word so that systemd reads it back unchanged.
func quote(word string) string {
	var text strings.Builder
	for _, b := range []byte(strings.ReplaceAll(word, "%", "%%")) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&text, `\x%02x`, b)
		} else {
			text.WriteByte(b)
		}
	}
	if word == "" || strings.ContainsAny(text.String(), ` '\;`) {
		return `"` + text.String() + `"`
	}
	return text.String()
}

// launchd cannot tell one failure from another, so it retries them all, slowly.
const launchdAgent = xml.Header + `<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>WorkingDirectory</key><string>%s</string>
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>60</integer>
  <key>StandardOutPath</key><string>%[5]s</string>
  <key>StandardErrorPath</key><string>%[5]s</string>
</dict>
</plist>
`

// Launchd returns a launch agent. It fails if a path holds what XML cannot.
func Launchd(s Service) (_ File, err error) {
	escape := func(value string) string {
		var text strings.Builder
		_ = xml.EscapeText(&text, []byte(value)) // a Builder does not fail
		if replacement := string(utf8.RuneError); strings.Count(text.String(), replacement) != strings.Count(value, replacement) {
			err = fmt.Errorf("a launchd file cannot hold %q: rename it, with no control characters", value)
		}
		return text.String()
	}
	var arguments, variables strings.Builder
	for _, word := range s.Command {
		fmt.Fprintf(&arguments, "    <string>%s</string>\n", escape(word))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&variables, "    <key>%s</key><string>%s</string>\n", escape(name), escape(s.Env[name]))
	}
	label := "hostmcp." + s.Name
	plist, log := "~/Library/LaunchAgents/"+label+".plist", path.Join(s.Home, "Library/Logs", label+".log")
	text := fmt.Sprintf(launchdAgent, label, escape(s.Dir), &arguments, &variables, escape(log))
	return File{
		Text: text, Path: plist,
		Start:   []string{"launchctl bootstrap gui/$(id -u) " + plist},
		Restart: "launchctl kickstart -k gui/$(id -u)/" + label,
		Log:     "tail " + shell.Quote(log),
	}, err
}
