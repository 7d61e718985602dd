package sshconfig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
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

func TestAgreesWithOpenSSH(t *testing.T) {
	ssh, dir := sshtest.Program(t, "ssh"), t.TempDir()
	write(t, filepath.Join(dir, "db/1.conf"), "Host db1\r\n Port 2202\r\nHost web1 cache\n ProxyJump never\n")
	file := write(t, filepath.Join(dir, "config"), strings.ReplaceAll(sample, "DIR", dir))
	for _, name := range []string{"web1", "web2", "a.lab", "secret.lab", "direct.lab", "db1", "db2", "db10", "cache", "other"} {
		out, err := exec.Command(ssh, "-G", "-F", file, name).Output()
		if err != nil {
			t.Fatalf("ssh -G %s: %v", name, err)
		}
		want := map[string]string{}
		for line := range strings.Lines(string(out)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			want[key] = value
		}
		got, err := Lookup(file, "", name)
		if got.HostName == "" {
			got.HostName = name
		}
		if err != nil || got.HostName != want["hostname"] || fmt.Sprint(got.Port) != want["port"] || got.User != want["user"] || got.ProxyJump != want["proxyjump"] {
			t.Errorf("%s: got %+v, %v; ssh has %s@%s:%s via %q", name, got, err, want["user"], want["hostname"], want["port"], want["proxyjump"])
		}
	}
}

func TestIncludesStayInTheGivenHome(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".ssh/more/a"), "Host WEB\n IdentityFile ~/a\n IdentitiesOnly yes\n")
	write(t, filepath.Join(home, "my file"), "IdentityFile '/b c'\nMatch exec \"touch x\"\n IdentityFile /never\n")
	file := write(t, filepath.Join(home, ".ssh/config"), "\ufeffInclude more/* missing \"~/my file\"\n")
	got, err := Lookup(file, home, "web")
	if want := (Host{IdentityFiles: []string{"~/a", "/b c"}, IdentitiesOnly: true}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"Include config":                      "files are included",
		"\nPort 70000":                        `config:2: "70000" is not a port`,
		"Match exec true\nHostName x":         "cannot evaluate",
		"Match host web !exec x\nProxyJump j": "cannot evaluate",
	} {
		_, err := Lookup(write(t, filepath.Join(t.TempDir(), "config"), text), "", "web")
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
		r := reader{names: []string{"web"}, first: map[string]string{}}
		if m := r.matchCriteria(args); m < yes || m > no {
			t.Errorf("Match %q gives %d", args, m)
		}
	})
}
