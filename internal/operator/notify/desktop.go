package notify

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// toastScript shows a Windows toast under PowerShell's own application ID, since
// Windows drops those of an unregistered one. It has no double quote, which the
// command line would have to escape.
const toastScript = `$ErrorActionPreference = 'Stop'; ` +
	`$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; ` +
	`$xml = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02); ` +
	`$lines = $xml.GetElementsByTagName('text'); ` +
	`$null = $lines.Item(0).AppendChild($xml.CreateTextNode($env:HOSTMCP_TITLE)); ` +
	`$null = $lines.Item(1).AppendChild($xml.CreateTextNode($env:HOSTMCP_TEXT)); ` +
	`$manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe')` +
	`.Show([Windows.UI.Notifications.ToastNotification]::new($xml))`

// desktopCommand returns the program that shows a notification on the system
// goos, and its extra variables. The text is always data, and never part of a script.
func desktopCommand(goos, title, text string) (argv, env []string) {
	switch goos {
	case "darwin":
		return []string{
			"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run",
			"--", title, text,
		}, nil
	case "windows":
		return []string{"powershell.exe", "-NoProfile", "-NonInteractive", "-Command", toastScript},
			[]string{"HOSTMCP_TITLE=" + title, "HOSTMCP_TEXT=" + text}
	}
	// notify-send decodes backslash escapes in the body, so that \074 would become
	// "<", and the desktop then reads markup in it. In the C locale it refuses all but ASCII.
	body := strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
	return []string{"notify-send", "--app-name=hostmcp", "--", title, body}, []string{"LC_ALL=C.UTF-8"}
}

// showOnDesktop judges only the program: were its arguments judged too, the agent
// could stop a notification by naming a file in the workspace.
func (h Host) showOnDesktop(ctx context.Context, m message) error {
	argv, env := desktopCommand(runtime.GOOS, m.Title, m.Text)
	command, err := h.command(argv)
	if err != nil {
		return err
	}
	if runtime.GOOS == "linux" {
		// Many clients start a stdio server without this variable, which leads to the session's bus. A later entry wins.
		command.Env = slices.Insert(command.Env, 0, "XDG_RUNTIME_DIR=/run/user/"+strconv.Itoa(os.Getuid()))
	}
	command.Env = append(command.Env, env...)
	return run(ctx, command)
}
