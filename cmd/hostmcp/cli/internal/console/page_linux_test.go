package console_test

import (
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/browsertest"
	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/servetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// TestInBrowser shares one browser among its cases, each of which has its own servers and console.
func TestInBrowser(t *testing.T) {
	browser := browsertest.Start(t)
	for name, test := range map[string]func(*testing.T, *browsertest.Browser){
		"answers":            testAnswers,
		"grants and jobs":    testGrantsAndJobs,
		"always":             testAlways,
		"a container":        testAContainer,
		"activity":           testActivity,
		"review":             testReview,
		"long history":       testLongHistory,
		"early clicks":       testEarlyClicks,
		"an older server":    testAnOlderServer,
		"sessions":           testSessions,
		"opening a browser":  testOpeningABrowser,
		"markup from agents": testMarkupFromAnAgent,
		"markup everywhere":  testMarkupInEveryField,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}

func testAnswers(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	tab := browser.Open(t, m.console().link)
	tab.WaitText(".empty", "No server is running")
	shop, blog := m.serve("shop"), m.serve("blog")
	tab.WaitText("#status", "2 servers")
	tab.WaitText(".empty", "Nothing is waiting")

	first := run(t, shop, "echo first")
	tab.WaitText(".question", "echo first")
	second := run(t, blog, "echo second")
	waitTitle(t, tab, "(2) hostmcp")
	tab.WaitText(".always", "is not offered") // an ask rule would still ask
	contains(t, tab.Text(".always .quoted"), "echo first")
	contains(t, tab.Text(".question"), "echo first", "host.exec", shop.Workspace, "it prints", "servetest")
	tab.Click(".approve")
	if answer := first(); answer.IsError || !strings.Contains(answer.Text, "first") {
		t.Errorf("the approved call got %+v", answer)
	}

	tab.WaitText(".question", "echo second")
	tab.WaitText(".always", "is not offered")
	tab.Type("duse the 2 logs")
	tab.Wait("!document.querySelector('.deny[aria-disabled]')")
	tab.Type("\n")
	if answer := second(); !answer.IsError || !strings.Contains(answer.Text, "who said: use the 2 logs") {
		t.Errorf("the denied call got %+v", answer)
	}
	tab.WaitText(".empty", "Nothing is waiting")
	waitTitle(t, tab, "hostmcp")

	tab.Type("4")
	tab.WaitText(".call:has(.is-success)", "approved by")
	tab.WaitText(".call:has(.is-denied)", "use the 2 logs")
	if rows := tab.Text(".call .tool"); rows != "exec_host_command\nexec_host_command" {
		t.Errorf("two calls have the rows:\n%s", rows)
	}
}

func testAlways(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	shop := m.serve("shop")
	file := filepath.Join(shop.Workspace, "hostmcp.yaml")
	before := read(t, file)
	tab := browser.Open(t, m.console().link)
	asked := run(t, shop, "uname -s")
	tab.Click(".offer")
	tab.WaitText(".always .added", "uname")
	if read(t, file) != before {
		t.Error("showing the rule changed the config")
	}
	tab.Click(".always .accept")
	contains(t, asked().Text, "Linux")
	contains(t, read(t, file), "uname")
	checkRunsUnasked(t, shop, "uname -s")
	waitTitle(t, tab, "hostmcp")
}

// checkRunsUnasked waits for the server to load a rule about uname, and runs a command under it.
func checkRunsUnasked(t *testing.T, server *servetest.Server, command string) {
	t.Helper()
	testenv.Eventually(t, "the rule to be loaded", func() bool {
		return strings.Contains(call(t, server, "get_security_policy", servetest.Args{})().Text, "uname")
	})
	contains(t, run(t, server, command)().Text, "Linux")
}

func testGrantsAndJobs(t *testing.T, browser *browsertest.Browser) {
	m, began := newMachine(t), time.Now()
	shop := m.serve("shop")
	tab := browser.Open(t, m.console().link)
	asked := run(t, shop, "echo again")
	tab.WaitText(".question", "echo again")
	tab.Eval("document.querySelector('.question select').value = 15", nil)
	tab.Click(".approve")
	asked()
	if answer := run(t, shop, "echo again")(); answer.IsError {
		t.Errorf("a repeat under the grant got %+v", answer)
	}

	tab.Click("[href='#running']")
	tab.WaitText("#grants", "any number of runs")
	contains(t, tab.Text("#grants"), "echo again")
	var minutes float64
	tab.Eval("(Date.parse(document.querySelector('#grants time').dateTime) - performance.timeOrigin) / 60_000", &minutes)
	if minutes < 15 || minutes > 15+time.Since(began).Minutes() {
		t.Errorf("the grant ends %.1f minutes after the page was opened", minutes)
	}
	contains(t, tab.Text("#servers"), shop.Workspace, shop.URL, shop.AuditFile)
	tab.Click("#grants button")
	tab.Wait("!document.querySelector('#grants li')")
	run(t, shop, "echo again")
	waitTitle(t, tab, "(1) hostmcp")

	sleeping := run(t, shop, "sleep 3000")
	tab.WaitText("#jobs", "sleep 3000")
	tab.Click("#jobs button")
	contains(t, sleeping().Text, "by the person on the host")
	tab.Wait("!document.querySelector('#jobs li')")
}

const containerConfig = `server: {wait_seconds: 300, auth: {enabled: true}}
docker: {agent_tools: true}
security:
  allowed_containers: ["shop-*"]
  permissions: {write: true}
  unlisted: ask
  rules:
    - {effect: ask, action: file.write, reason: "it changes the running app"}
`

func testAContainer(t *testing.T, browser *browsertest.Browser) {
	api := enginetest.Start(t, enginetest.Options{Name: "shop-api", Files: map[string]string{"/app/config.yml": "database:\n  host: db\n  port: 54320\n  pool: 10\n"}})
	m := newMachine(t)
	shop := servetest.Start(t, servetest.Options{Config: containerConfig, StateDir: m.state, Token: true})
	tab := browser.Open(t, m.console().link)
	const edited = "database:\n  host: db\n  port: 5432\n  pool: 10\n"
	asked := call(t, shop, "docker_write_file", servetest.Args{"container": api.Name, "path": "/app/config.yml", "content": edited})
	tab.WaitText(".line.removed", "-  port: 54320")
	if added := tab.Text(".line.added > *"); added != "\n3\n+  port: 5432" {
		t.Errorf("the added line and its numbers are %q", added)
	}
	contains(t, tab.Text(".request"), "file.write", api.Name, "/app/config.yml")
	tab.Click(".approve")
	if answer := asked(); answer.IsError || api.Sh("cat /app/config.yml") != edited {
		t.Errorf("the approved write got %+v", answer)
	}

	asked = call(t, shop, "docker_interactive_exec", servetest.Args{"container": api.Name, "command": "cat"})
	tab.WaitText(".caution", "It is interactive")
	tab.Click(".approve")
	asked()
	tab.Type("3")
	tab.WaitText("#jobs", api.Name)
	tab.Click("#jobs button")
	tab.Wait("!document.querySelector('#jobs li')")
}

func testActivity(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	shop, blog := m.serve("shop"), m.serve("blog")
	tab := browser.Open(t, m.console().link)
	tab.Click("[href='#activity']")
	tab.WaitText(".empty", "No activity yet")
	run(t, shop, "pwd")()
	tab.WaitText(".call:has(.is-success)", "pwd")
	run(t, blog, "sleep soon")()
	tab.WaitText(".call:first-child:has(.is-error)", "exit code 1")

	tab.Type("j\n")
	tab.WaitText(".records", "tool_call")
	contains(t, tab.Text(".records"), "tool_start", `{"command":"sleep soon"`)

	choose := func(name, value string) {
		tab.Eval("{ const e = document.querySelector('[name="+name+"]'); e.value = '"+value+"'; e.dispatchEvent(new Event('input', {bubbles: true})) }", nil)
	}
	choose("project", shop.Workspace)
	tab.WaitText("#range", "1 to 1 of 1.")
	contains(t, tab.Text(".call"), "pwd", "shop")
	choose("result", "error")
	tab.WaitText(".empty", "No call matches")
	tab.Click(".empty button")
	tab.WaitText("#range", "1 to 2 of 2.")
	tab.Type("/SOON")
	tab.WaitText("#range", "1 to 1 of 1.")
	contains(t, tab.Text(".call"), "sleep soon")
}

func testReview(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	shop := m.serve("shop")
	tab := browser.Open(t, m.console().link)
	tab.Click("[href='#review']")
	tab.WaitText(".empty", "Nothing to review")

	script := filepath.Join(shop.Workspace, ".sandbox", "host-tools", "greet.sh")
	write(t, script, "#!/bin/bash\n# Greets\necho one\n")
	tab.WaitText(".change", "echo one")
	write(t, script, "#!/bin/bash\n# Greets\necho two\n")
	tab.WaitText(".notice", "no longer what you were reading")
	tab.Click(".notice button")
	tab.WaitText(".change", "echo two")
	tab.Click(".change .approve")
	tab.WaitText(".empty", "Nothing to review")
	contains(t, call(t, shop, "run_host_tool", servetest.Args{"name": "greet.sh"})().Text, "two")

	file := filepath.Join(shop.Workspace, "hostmcp.yaml")
	write(t, file, strings.Replace(read(t, file), `"pwd"`, `"uname"`, 1))
	tab.WaitText(".line.added", `command: "uname"`)
	contains(t, tab.Text(".line.removed"), `command: "pwd"`)
	tab.Click(".change .approve")
	tab.WaitText(".empty", "Nothing to review")
	checkRunsUnasked(t, shop, "uname")

	write(t, file, "security: [")
	tab.WaitText(".change", "This cannot be accepted")
	if buttons := tab.Text(".change button"); buttons != "" {
		t.Errorf("a broken config offers %q", buttons)
	}
}

// testEarlyClicks presses the mouse where Approve is, just as the next question takes that place.
func testEarlyClicks(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	shop := m.serve("shop")
	tab := browser.Open(t, m.console().link)
	run(t, shop, "echo one")
	tab.WaitText(".question", "echo one")
	second := run(t, shop, "echo two")
	waitTitle(t, tab, "(2) hostmcp")
	tab.WaitText(".always", "is not offered")

	// The press is made in the page, since one from outside could come late on a busy machine.
	tab.Eval(`new MutationObserver((_, observer) => {
		const approve = document.querySelector('.approve');
		if (!approve?.closest('.question').innerText.includes('echo two')) return;
		observer.disconnect();
		approve.click();
		approve.dispatchEvent(new PointerEvent('pointerdown'));
		window.pressed = approve;
	}).observe(document.body, {subtree: true, childList: true})`, nil)
	tab.Click(".approve")
	tab.Wait("window.pressed && !pressed.matches('[aria-disabled]')")
	var inside bool
	tab.Eval("pressed.click(), document.activeElement.matches('button')", &inside) // the release of that press
	if inside {
		t.Error("after an answer, the focus is on a button")
	}

	tab.Wait("!document.querySelector('.guarded[aria-disabled]')")
	var rests bool
	tab.Eval("(async () => { pressed.closest('footer').before(document.createElement('p')); await null; return pressed.matches('[aria-disabled]') })()", &rests)
	if !rests {
		t.Error("a button that has just moved can be pressed")
	}
	tab.Click(".deny")
	if answer := second(); !answer.IsError {
		t.Errorf("an early click approved the call: %+v", answer)
	}

	run(t, shop, "echo three")
	tab.WaitText(".question", "echo three")
	shop.Stop()
	tab.WaitText(".notice", "no longer waiting")
	if buttons := tab.Text(".guarded"); buttons != "" {
		t.Errorf("a question that has gone offers %q", buttons)
	}
}

// testAnOlderServer stands in for the first release, which lists questions and takes an answer without its reason.
func testAnOlderServer(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	must(t, os.Mkdir(filepath.Join(m.state, "approvals"), 0o700))
	listener, err := net.Listen("unix", filepath.Join(m.state, "approvals", "old.sock"))
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var req struct{ ID string }
			_ = json.NewDecoder(conn).Decode(&req)
			_, _ = io.WriteString(conn, map[string]string{"": `{"v":1,"questions":[{"id":"q","caller":"local"}]}`, "q": `{"v":1,"answered":true}`}[req.ID])
			_ = conn.Close()
		}
	}()
	tab := browser.Open(t, m.console().link)
	tab.WaitText(".always", "restart it")
	tab.Type("dnot today")
	contains(t, toastAfterClick(tab, ".deny"), "Denied: the answer counts, but its reason was dropped")
	tab.WaitText(".empty", "Nothing is waiting")
	tab.Type("3")
	tab.WaitText("#servers", "An older hostmcp")
}

func testSessions(t *testing.T, browser *browsertest.Browser) {
	m := newMachine(t)
	console := m.console()
	address, err := url.Parse(console.link)
	must(t, err)
	tab := browser.Open(t, console.link)
	tab.WaitText(".empty", "No server is running")
	var traces string
	tab.Eval("location.hash + document.cookie + Object.keys(localStorage)", &traces)
	if traces != "" {
		t.Errorf("signing in left %q", traces)
	}
	tab.Reload()
	tab.WaitText(".empty", "No server is running")

	other := browser.Open(t, "http://"+address.Host)
	other.WaitText("#signed-out", "not signed in")
	other.Go(console.link)
	other.WaitText("#signed-out", "This link has expired or has been used")
	other.Go(console.newLink())
	other.WaitText(".empty", "No server is running")

	console.stop()
	tab.WaitText("#disconnected", "Disconnected")
	waitTitle(t, tab, "Disconnected · hostmcp")
	m.console("--port", address.Port())
	tab.WaitText("#signed-out", "This session has expired")
	if shown := tab.Text("main, #disconnected"); shown != "" {
		t.Errorf("an expired tab shows:\n%s", shown)
	}
}

func testOpeningABrowser(t *testing.T, browser *browsertest.Browser) {
	m, bin := newMachine(t), testenv.ShortDir(t)
	log := filepath.Join(bin, "arguments")
	write(t, filepath.Join(bin, "xdg-open"), "#!/bin/sh\necho \"$@\" >"+log+".new && mv "+log+".new "+log+"\n")
	cmd := m.command()
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	_, code, _ := strings.Cut(start(t, cmd).link, "#code=")
	testenv.Eventually(t, "the opener to run", func() bool {
		_, err := os.Stat(log)
		return err == nil
	})

	page := strings.TrimSpace(read(t, log))
	info, err := os.Stat(page)
	must(t, err)
	if strings.Contains(page, code) || !strings.HasPrefix(page, m.state) || info.Mode() != 0o600 {
		t.Errorf("the opener was given %s, of mode %s", page, info.Mode())
	}
	browser.Open(t, "file://"+page).WaitText(".empty", "No server is running")
	if _, err := os.Stat(page); err == nil {
		t.Error("the page with the used code is still there")
	}
}
