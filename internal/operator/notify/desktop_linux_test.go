package notify

import (
	"bufio"
	"html"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// A desktop takes notifications, as GNOME or KDE would.
type desktop chan shown

type shown struct {
	app, title, body string
	actions          []string
}

func (desktop) GetServerInformation() (name, vendor, version, spec string, _ *dbus.Error) {
	return "test", "test", "1", "1.2", nil
}

func (d desktop) Notify(app string, _ uint32, _, title, body string, actions []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	d <- shown{app, title, body, actions}
	return 1, nil
}

// newDesktop starts a private session bus that can start no service.
func newDesktop(t *testing.T) (_ desktop, address string) {
	for _, program := range []string{"dbus-daemon", "notify-send"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Skip(t, "%s is not installed", program)
		}
	}
	dir := testenv.ShortDir(t)
	script(t, dir+"/bus.conf", `<busconfig><listen>unix:path=`+dir+`/bus</listen><policy context="default">`+
		`<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>`)
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--config-file="+dir+"/bus.conf", "--print-address")
	out, err := daemon.StdoutPipe()
	must(t, err)
	must(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	address = strings.TrimSpace(line)
	bus, err := dbus.Connect(address, dbus.WithContext(t.Context()))
	must(t, err)
	d := make(desktop, 1)
	must(t, bus.Export(d, "/org/freedesktop/Notifications", "org.freedesktop.Notifications"))
	_, err = bus.RequestName("org.freedesktop.Notifications", 0)
	must(t, err)
	return d, address
}

func TestTheDesktopGetsTextAsText(t *testing.T) {
	d, address := newDesktop(t)
	opts := options()
	opts.Host = Host{Workspace: t.TempDir(), Environ: []string{"PATH=" + os.Getenv("PATH"), "DBUS_SESSION_BUS_ADDRESS=" + address, "LC_ALL=C"}}
	for _, text := range []string{
		"df -h", `<a href="https://example.com">x</a> &amp;`, `\074b\076 \n \033 \`, "--action=yes=Approve", "é 日本 \u202e \x1b[2J \xff \x00", opts.Host.Workspace,
	} {
		q := question()
		q.Requests[0].Script = text
		m := opts.message(q, 0)
		must(t, opts.Host.showOnDesktop(t.Context(), m))
		got := <-d
		if got.app != "hostmcp" || got.title != m.Title || html.UnescapeString(got.body) != m.Text || strings.ContainsAny(got.body, "<>") || len(got.actions) > 0 {
			t.Errorf("for %q the desktop got %q, want the text %q", text, got, m.Text)
		}
	}
}
