package sshconfig

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/sshtest"
)

func write(t testing.TB, file, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

const sample = `# comment
Host web1	web2 # tabs and a comment
	HostName=10.0.0.1
	PORT = 2201
	User "first one"
Host *.lab !secret.lab
  ProxyJump ops@gate:2200
Host direct.lab
  ProxyJump none
Host db?
  HostName db.internal
  Include DIR/db/*.conf
  Port 2203
Match host db.internal
  User matched
Match originalhost other,cache !host other
  Port 2204
Host *
  User fallback
  Port 2299
`

func lookUp(file, home, name string) (Host, error) {
	return Local{Home: home}.Lookup(file, Query{Name: name, Alias: name})
}

func account(t *testing.T) Local {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return Local{Home: me.HomeDir, User: me.Username}
}

// resolved returns what "ssh -G" prints, by keyword.
func resolved(t *testing.T, file string, env []string, args ...string) map[string][]string {
	t.Helper()
	out, ok := sshtest.Client(t, "ssh", file, env, append([]string{"-G", "-T"}, args...)...)
	if !ok {
		t.Fatalf("ssh -G %s: %s", args, out)
	}
	values := map[string][]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[key] = append(values[key], value)
	}
	return values
}

// agree checks that we read text as ssh does, for q.Alias.
func agree(t *testing.T, text string, q Query) {
	t.Helper()
	local, args := account(t), []string{q.Alias}
	if q.User != "" {
		args = []string{"-l", q.User, q.Alias}
	}
	q.Name, q.DefaultUser = cmp.Or(q.Name, q.Alias), local.User
	file := write(t, filepath.Join(t.TempDir(), "config"), strings.ReplaceAll(text, "ME", local.User)+"\nHost *\n IdentityFile none\n")
	ssh := resolved(t, file, nil, args...)
	first := func(key string) string { return cmp.Or(ssh[key]...) }
	want := Host{
		HostName: first("hostname"), User: first("user"), IdentityFiles: ssh["identityfile"], CertificateFiles: ssh["certificatefile"],
		IdentitiesOnly: first("identitiesonly") == "yes", HostKeyAlias: first("hostkeyalias"), StrictHostKey: first("stricthostkeychecking") == "true",
		ProxyJump: first("proxyjump"), ProxyCommand: first("proxycommand") != "",
	}
	want.Port, _ = strconv.Atoi(first("port"))
	got, err := local.Lookup(file, q)
	got.Port, got.User = cmp.Or(got.Port, 22), cmp.Or(got.User, local.User)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v in\n%s\n got %+v, %v\n ssh %+v", q, text, got, err, want)
	}
}

func TestAgreesWithOpenSSH(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "db/1.conf"), "Host db1\r\n Port 2202\r\nHost web1 cache\n ProxyJump never\n")
	for _, name := range []string{"web1", "web2", "a.lab", "secret.lab", "direct.lab", "db", "db1", "db2", "db10", "cache", "other"} {
		agree(t, strings.ReplaceAll(sample, "DIR", dir), Query{Alias: name})
	}
	for _, text := range []string{
		"StrictHostKeyChecking true\nIdentitiesOnly true",
		"stricthostkeychecking=TRUE\r\nIDENTITIESONLY Yes\r",
		"StrictHostKeyChecking False\nStrictHostKeyChecking yes\nIdentitiesOnly false",
		"StrictHostKeyChecking accept-new", "StrictHostKeyChecking off",
		"ProxyJump None\nProxyJump j", "ProxyCommand NONE", "Port ssh", "Port +23",
		"HostName %h.Example.TEST\nHostKeyAlias Nick", "HostName fe80::1%%Eth0",
		"CertificateFile /a\nCertificateFile /b\nCertificateFile /a\nMatch final\nCertificateFile /c",
		"Match final all\nUser late\nHost web\nPort 1",
		"Match Final\nUser late\nHostName late\nHost web\nUser early",
		"Host real\nPort 1\nHost web\nHostName Real\nMatch final originalhost web host real\nUser late",
		"Match canonical all\nPort 1", "Match !final\nUser early\nMatch canonical\nPort 1",
		"CanonicalizeHostname yes\nHostName 127.0.0.1\nMatch canonical\nPort 1",
		"Host real\nPort 1\nHost web\nHostName real\nHost other\nInclude " + write(t, filepath.Join(dir, "final"), "Match final\n"),
		"Match user ME localuser ME\nPort 1", "Match !localuser ME\nPort 1", "User Ops\nMatch user ops\nPort 1",
		"Match host=WEB\nPort 1", "Match host = a,web user =ME\nPort 1", "Match host *,!web\nPort 1", "Match !all\nPort 1",
		"Host we[b] {web} web,a\nPort 1", "Host # web\nPort 1",
	} {
		agree(t, text, Query{Alias: "web"})
	}
	agree(t, "Match user ops\nPort 1\nHost *\nUser other", Query{Alias: "web", User: "ops"})
	for _, text := range []string{
		"Host * !bastion\nProxyJump bastion",
		"Match host *,!bastion\nProxyJump bastion",
		"Match originalhost *,!bastion\nProxyJump bastion",
		"Host bastion\nHostName real\nMatch !host real\nProxyJump bastion",
	} {
		agree(t, text, Query{Name: "gw", Alias: "bastion"})
	}
}

func TestIncludesOfOtherHostsStopNothing(t *testing.T) {
	dir := t.TempDir()
	common, own := write(t, filepath.Join(dir, "common"), "Port 1\n"), write(t, filepath.Join(dir, "own"), "Port 2\n")
	for _, others := range []string{
		strings.Repeat("Host other\nInclude "+common+"\n", maxFiles+1),
		"Host other\nInclude " + write(t, filepath.Join(dir, "large"), strings.Repeat("# comment\n", maxFileBytes/8)),
		"Host other\nInclude " + dir + "/[",
	} {
		agree(t, others+"\nHost web\nInclude "+own, Query{Alias: "web"})
	}
	loop := write(t, filepath.Join(dir, "loop"), "Host other\nInclude loop loop\nInclude loop\nHost web\nPort 2")
	if got, err := lookUp(loop, "", "web"); err != nil || got.Port != 2 {
		t.Errorf("beside a loop: got %+v, %v", got, err)
	}
}

// "ProxyJump none" is left out: Debian's ssh 9.2 lets a later ProxyCommand win over
// it, although its manual says that the first of the two wins.
func TestRandomConfigsAgreeWithOpenSSH(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{
		"Host a", "Host b", "Host * !a", "Host ? c", "Match all", "Match final", "Match final host b", "Match canonical", "Match !final",
		"Match host a,c", "Match !host b", "Match originalhost a", "Match user u", "Match !user ME",
		"HostName b", "HostName %hb", "Port 1", "Port 2", "User u", "User v", "ProxyJump j", "ProxyCommand none", "ProxyCommand p",
		"IdentityFile /k", "IdentityFile /l", "IdentitiesOnly true", "StrictHostKeyChecking Yes",
	}
	for range 40 {
		var text strings.Builder
		for range 12 {
			text.WriteString(lines[random.IntN(len(lines))] + "\n")
		}
		agree(t, text.String(), Query{Alias: "a"})
	}
}

// ssh itself stops at a BOM.
func TestConfigAsEditorsSaveIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	for form, text := range sshtest.SavedForms(t, "Host other\n Port 1\n\nHost web\n User ops\n") {
		got, err := lookUp(write(t, file, text), "", "web")
		if want := (Host{HostName: "web", User: "ops"}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", form, got, err)
		}
	}
}

// "ssh -G" expands IdentityAgent, which takes the same tokens as the other paths.
func TestExpansionAgreesWithOpenSSH(t *testing.T) {
	local, file := account(t), filepath.Join(t.TempDir(), "config")
	local.Getenv = func(name string) string { return map[string]string{"V": "/v/%h"}[name] }
	env := []string{"V=/v/%h"}
	for _, alias := range []string{"", "nick"} {
		login := Login{Name: "web", HostName: "real", KeyAlias: alias, User: "ops", Port: 2222}
		args := []string{"-o", "HostName=real", "-l", "ops", "-p", "2222", "web"}
		if alias != "" {
			args = append([]string{"-o", "HostKeyAlias=" + alias}, args...)
		}
		for _, text := range []string{"/%%h-%C-%d-%h-%i-%k-%L-%l-%n-%p-%r-%u", "${V}/a${V}$V", "~/%h", "~" + local.User + "/a"} {
			want := resolved(t, write(t, file, "IdentityAgent "+text), env, args...)["identityagent"][0]
			if got, err := local.Expand(text, login); err != nil || got != want {
				t.Errorf("%s: got %q, %v; ssh has %q", text, got, err, want)
			}
		}
	}
	for text, want := range map[string]string{"${UNSET}/a": "UNSET is not set", "/${V": "lacks its }", "/%z": "%z is not a token", "/a%": "not a token"} {
		_, accepted := sshtest.Client(t, "ssh", write(t, file, "IdentityAgent "+text), env, "-G", "web")
		if _, err := local.Expand(text, Login{}); accepted || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q; ssh accepts it: %v", text, err, want, accepted)
		}
	}
}

func TestIncludesStayInTheGivenHome(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".ssh/more/a"), "Host WEB\n IdentityFile ~/a\n IdentitiesOnly yes\n")
	write(t, filepath.Join(home, "my file"), "IdentityFile '/b c'\nMatch exec \"touch x\"\n IdentityFile /never\n")
	file := write(t, filepath.Join(home, ".ssh/config"), "\ufeffInclude more/* missing \"~/my file\"\n")
	got, err := lookUp(file, home, "web")
	if want := (Host{HostName: "web", IdentityFiles: []string{"~/a", "/b c"}, IdentitiesOnly: true}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"Include config":                      "files are included",
		"\nPort 70000":                        `config:2: "70000" is not a port`,
		"StrictHostKeyChecking on":            "use one of yes, no",
		"IdentitiesOnly 1":                    "use one of yes, no",
		"Match\nPort 1":                       "config:1: match has no argument",
		"Host\nPort 1":                        "config:1: host has no argument",
		"Match host\nPort 1":                  `"host" has no argument`,
		"Match exec true\nHostName x":         "cannot evaluate",
		"Match host web !exec x\nProxyJump j": "cannot evaluate",
	} {
		_, err := lookUp(write(t, filepath.Join(t.TempDir(), "config"), text), "", "web")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzSplitLine(f *testing.F) {
	for line := range strings.Lines(sample) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		key, args := splitLine(line)
		if key == "" {
			return
		}
		words := []string{"key"}
		for _, arg := range args {
			words = append(words, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg)+`"`)
		}
		if _, again := splitLine(strings.Join(words, " ")); !reflect.DeepEqual(again, args) {
			t.Errorf("%q gives %q, but quoted again %q", line, args, again)
		}
		if plain := strings.NewReplacer("%", "%%", "$", "", "~", "").Replace(line); plain != "" {
			if got, err := (Local{}).Expand(plain, Login{}); err != nil || strings.ReplaceAll(got, "%", "%%") != plain {
				t.Errorf("%q is expanded to %q, %v", plain, got, err)
			}
		}
		_, _ = Local{}.Expand("/"+line, Login{}) // must not panic
		var r reader
		if m, _ := r.matchCriteria(args); m < yes || m > no {
			t.Errorf("Match %q gives %d", args, m)
		}
	})
}
