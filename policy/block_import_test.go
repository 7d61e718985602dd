//go:build unix

package policy

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

// importingConfig writes a workspace that is kept, awkwardly, in .../build/shop.
func importingConfig(t testing.TB, files map[string]string) BlockerConfig {
	t.Helper()
	cfg := defaultBlockerConfig()
	cfg.Workspace, cfg.Home, cfg.Global = filepath.Join(t.TempDir(), "build", "shop"), "/home/me", nil
	cfg.Import.Enabled, cfg.Import.Claude.MaxDepth, cfg.Import.Gemini.MaxDepth = true, 1, 1
	for name, text := range files {
		file := filepath.Join(cfg.Workspace, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return cfg
}

func claudeDenying(patterns ...string) map[string]string {
	return map[string]string{".claude/settings.json": "{\"permissions\": {\"deny\": [\n\"Read(" + strings.Join(patterns, ")\",\n\"Read(") + ")\"]}}"}
}

func readIn(container string, mounts ...Mount) Request {
	return Request{Action: FileRead, Target: container, Mounts: mounts}
}

func TestImportedRuleFollowsMounts(t *testing.T) {
	cfg := importingConfig(t, claudeDenying("api/config/prod.yml", "api/certs/**"))
	b, w := mustBlocker(t, cfg), cfg.Workspace
	wantBlocked(t, b.Check, readIn("x", Mount{w + "/api", "/srv"}), "/srv/config/prod.yml /proc/1/root/srv/certs/a", "/srv/config/dev.yml /config/prod.yml /srv2/config/prod.yml")
	wantBlocked(t, b.Check, readIn("x", Mount{filepath.Dir(w), "/"}), "/shop/api/config/prod.yml", "/api/config/prod.yml")
	wantBlocked(t, b.Check, readIn("x", Mount{w + "/api/config/prod.yml", "/etc/app.yml"}), "/etc/app.yml", "/etc")
	wantBlocked(t, b.Check, readIn("x", Mount{w + "/api/certs/live", "/tls"}), "/tls /tls/a", "/")
	wantBlocked(t, b.Check, readIn("x", Mount{"/host_mnt" + w, "/w"}), "/w/api/config/prod.yml", "/w/web/config/prod.yml")
	wantBlocked(t, b.Check, readIn("x", Mount{w + "2/api", "/srv"}), "", "/srv/config/prod.yml")
	wantBlocked(t, b.Check, readIn("api"), "/app/config/prod.yml", "/app/prod.yml")
	wantBlocked(t, b.Check, Request{Action: HostExec}, "api/config/prod.yml", "config/prod.yml")
	wantBlocked(t, b.Check, Request{Action: SSHRead, Target: "api"}, "", "/config/prod.yml "+w+"/api/config/prod.yml")

	want := BlockedPath{
		Container: "x", Pattern: "/srv/config/prod.yml", Reason: "claude_code_settings_deny",
		Source: Source{File: ".claude/settings.json", Line: 2}, Original: "Read(api/config/prod.yml)",
	}
	if got := b.Rules("x", []Mount{{w + "/api", "/srv"}}); !slices.Contains(got, want) {
		t.Errorf("Rules = %+v, want %+v among them", got, want)
	}
}

func TestImportedRuleFollowsLinks(t *testing.T) {
	cfg := importingConfig(t, claudeDenying("api/prod.yml", "current/prod.yml"))
	actual, link := cfg.Workspace, filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(actual, link), os.Symlink(".claude", actual+"/current")); err != nil {
		t.Fatal(err)
	}
	actual, _ = filepath.EvalSymlinks(actual)
	cfg.Workspace = link
	b := mustBlocker(t, cfg)
	for _, source := range []string{actual, link} {
		wantBlocked(t, b.Check, readIn("x", Mount{source, "/w"}), "/w/api/prod.yml /w/current/prod.yml", "/w/api/dev.yml")
	}
	wantBlocked(t, b.Check, readIn("x", Mount{actual, "/w"}), "/w/.claude/prod.yml", "")
}

func TestImportedClaudeForms(t *testing.T) {
	cfg := importingConfig(t, claudeDenying("**/vault/**", "./.env", "secrets/**", "/x", "//y", "~/z", "/tmp/**", "/var/**"))
	b := mustBlocker(t, cfg)
	wantBlocked(t, b.Check, readIn("c", Mount{cfg.Workspace, "/w"}, Mount{"/home/me", "/me"}, Mount{"/y", "/m"}),
		"/a/b/vault/c /a/b/.env /a/b/secrets/c /w/x /x /y /m/a /me/z /root/z /home/node/z", "/w/a/x /w/y /w/z /w/README.md")
}

func TestImportedMountsByName(t *testing.T) {
	cfg := importingConfig(t, map[string]string{".devcontainer/docker-compose.yml": `
services:
  dev:
    volumes: ["..:/workspace", "/dev/null:/workspace/shop-api/db.yml", "/dev/null:/workspace/ios/Info.plist"]
    tmpfs: [/tmp, /workspace/shop-api/data]
`})
	cfg.Containers = []string{"shop-*"}
	b := mustBlocker(t, cfg)
	wantBlocked(t, b.Check, readIn("shop-api"), "/db.yml /app/db.yml /data/a /a/Info.plist", "/tmp/a")
	wantBlocked(t, b.Check, readIn("shop-web"), "/a/Info.plist", "/db.yml /data/a")
	wantBlocked(t, b.Check, readIn("shop-web", Mount{cfg.Workspace + "/shop-api", "/srv"}), "/srv/db.yml /srv/data/a", "/srv/a")
	if !slices.ContainsFunc(b.Rules("", nil), func(r BlockedPath) bool {
		return r.Container == "shop-api" && r.Pattern == "/db.yml" && r.Reason == "volume_mount_to_dev_null" && r.Original == "/workspace/shop-api/db.yml"
	}) {
		t.Errorf("Rules = %+v", b.Rules("", nil))
	}
}

func TestImportedIgnoreFiles(t *testing.T) {
	cfg := importingConfig(t, map[string]string{
		".aiexclude":     "/var/\nbuild/\n*.log\n*.txt\n!keep.txt\n!/docs/a.txt\n!both.txt\n!.env\n.idea/*\n!.idea/copyright\n",
		".geminiignore":  "both.txt",
		"web/.aiexclude": "/local.js\n!*.log",
	})
	cfg.Global, cfg.Except = []string{".env"}, []string{"/var/log/**"}
	b := mustBlocker(t, cfg)
	req := readIn("c", Mount{cfg.Workspace, "/w"})
	wantBlocked(t, b.Check, req,
		"/w/var/a /app/build/a /w/web/a.log /w/a.txt /w/both.txt /w/.env /w/web/local.js /w/build/keep.txt /var/log/.env /w/.idea/a /var/log/../a.log",
		"/var/a /w/a/var/a /w/build /w/keep.txt /app/keep.txt /w/docs/a.txt /w/local.js /var/log/app.log /w/README.md /w/.idea/copyright/a")
	req.Action = FileList
	wantBlocked(t, b.Check, req, "/w/var /w/build", "/w /var /w/.idea")
	wantBlocked(t, b.Check, Request{Action: HostExec}, "var/a build/a", "README.md")
}

func TestImportedNamesSpareTheSystemsDirectories(t *testing.T) {
	files := claudeDenying("opt/**", "**/etc/shadow", "//srv/**")
	files[".aiexclude"] = "var/**\ntmp/\n[Bb]in\n**/etc/*\nsecrets/\n*.log\n"
	files[".geminiignore"] = "run/**\n!keep\n"
	files["compose.yaml"] = "services: {c: {volumes: ['.:/c'], tmpfs: /c/usr}}"
	cfg := importingConfig(t, files)
	b := mustBlocker(t, cfg)
	req := readIn("c", Mount{"/var/log", "/logs"})
	wantBlocked(t, b.Check, req,
		"/app/var/a /var/var/a /tmp/tmp/a /var/tmp/a /secrets/a /var/log/app.log /etc/shadow /srv/a /app/opt/a /app/run/a/b /app/usr/a",
		"/var/a /var/log/syslog /tmp/a /bin/sh /etc/hosts /opt/a /run/a/b /usr/a /logs/syslog")
	wantBlocked(t, b.Check, readIn("c", Mount{cfg.Workspace + "/var", "/var"}, Mount{cfg.Workspace + "/tmp", "/tmp"}), "/var/a /tmp/a", "/opt/a")
	wantBlocked(t, b.Check, Request{Action: HostLog}, "var/a tmp/a", "/var/log/syslog README.md")
	req.Action = FileList
	wantBlocked(t, b.Check, req, "/app/var /app/tmp", "/ /var /tmp")

	if hint := b.Check(Request{Action: FileRead, Path: "/var/log/app.log"}).hint(); !strings.Contains(hint, "blocked_paths.except") {
		t.Errorf("an imported rule has the hint %q", hint)
	}
	if hint := b.Check(Request{Action: FileRead, Path: "/run/secrets/a"}).hint(); strings.Contains(hint, "except") {
		t.Errorf("a rule that cannot be lifted has the hint %q", hint)
	}
}

func TestImportedEditRulesForbidOnlyChanges(t *testing.T) {
	cfg := importingConfig(t, map[string]string{
		".claude/settings.json": `{"permissions": {"deny": ["Edit(go.mod)"]}, "sandbox": {"filesystem": {"denyWrite": ["db/schema"]}}}`,
	})
	b, req := mustBlocker(t, cfg), readIn("c", Mount{cfg.Workspace, "/w"})
	wantBlocked(t, b.Check, req, "", "/w/go.mod /w/db/schema/a")
	for _, req.Action = range []Action{FileWrite, FileDelete} {
		wantBlocked(t, b.Check, req, "/w/go.mod /w/db/schema /w/db/schema/a", "/w/go.sum /w/db/a")
	}

	unreadable := mustBlocker(t, importingConfig(t, claudeDenying("go.mod"))).Imported()
	if slices.Contains(b.Imported(), unreadable[0]) {
		t.Errorf("turning Read into Edit keeps the line %s", unreadable[0])
	}
}

func TestOnlyAListedFileStopsTheLoad(t *testing.T) {
	unusable := "/dev/null:/workspace/" + strings.Repeat("a", 2000)
	for _, text := range []string{"services: [", "services: {a: {volumes: ['" + unusable + "']}}"} {
		cfg := importingConfig(t, map[string]string{"compose.yaml": text})
		if warnings := fmt.Sprint(mustBlocker(t, cfg).Warnings()); !strings.Contains(warnings, "compose.yaml:1: not imported") {
			t.Errorf("%.20q gave the warnings %s", text, warnings)
		}
		cfg.Import.ScanFiles = append(cfg.Import.ScanFiles, "./compose.yaml")
		if _, err := NewPathBlocker(cfg); err == nil {
			t.Errorf("%.20q loads when it is listed", text)
		}
		cfg.Import.ScanFiles = []string{"other.yaml"}
		if warnings := mustBlocker(t, cfg).Warnings(); len(warnings) > 0 {
			t.Errorf("a file that the list leaves out was read: %v", warnings)
		}
	}
}

// Trust records hold these lines, and a project that loses one does not start.
func TestImportedKeepsTheLinesOfStoredTrustRecords(t *testing.T) {
	cfg := importingConfig(t, map[string]string{
		".aiexclude":                       "var/**\ntmp/\n",
		".claude/settings.json":            `{"permissions": {"deny": ["Read(etc/**)", "Edit(etc/**)"]}, "sandbox": 1}`,
		".devcontainer/docker-compose.yml": "services: {dev: {tmpfs: [/workspace/var]}}",
		"compose.yaml":                     "services: {dev: {volumes: ['./api:/workspace']}}",
	})
	lines := mustBlocker(t, cfg).Imported()
	for _, stored := range []string{
		`".aiexclude" blocks "tmp/"`,
		`".aiexclude" blocks "var/**"`,
		`".claude/settings.json" blocks "etc/**"`,
		`".claude/settings.json" blocks "**" in container etc`,
		`".devcontainer/docker-compose.yml" blocks "/var" in container workspace`,
		`".devcontainer/docker-compose.yml" blocks "var"`,
		`".devcontainer/docker-compose.yml" blocks "var" in container workspace`,
		`".devcontainer/docker-compose.yml" blocks "var" in directory "."`,
	} {
		if !slices.Contains(lines, stored) {
			t.Errorf("%s is not among %q", stored, lines)
		}
	}
}

// A directory that is named after a container narrows a mask's rule to that container.
func TestImportedLosesALineWhenAMaskIsNarrowed(t *testing.T) {
	masking := func(target string) *PathBlocker {
		cfg := importingConfig(t, map[string]string{"compose.yaml": "services: {a: {volumes: ['/dev/null:" + target + "']}}"})
		cfg.Containers = []string{"api"}
		return mustBlocker(t, cfg)
	}
	wide, narrow := masking("/app/prod.yml"), masking("/api/app/prod.yml")
	wantBlocked(t, wide.Check, readIn("db"), "/srv/prod.yml", "")
	wantBlocked(t, narrow.Check, readIn("db"), "", "/srv/prod.yml")
	if !slices.ContainsFunc(wide.Imported(), func(line string) bool { return !slices.Contains(narrow.Imported(), line) }) {
		t.Errorf("%q holds all of %q", narrow.Imported(), wide.Imported())
	}
}

func TestImportIsBounded(t *testing.T) {
	line := strings.Repeat("{a,b}", 6) + strings.Repeat("/a", 400)
	cfg := importingConfig(t, map[string]string{".aiexclude": strings.Repeat(line+"\n", 20)})
	if _, err := NewPathBlocker(cfg); err == nil || !strings.Contains(err.Error(), ".aiexclude:10: ") {
		t.Errorf("got %v", err)
	}
}

var (
	someIgnoreLine = rapid.Custom(func(t *rapid.T) string {
		name := rapid.SampledFrom([]string{"a", "b", "*", "*.k", "a*", "?", "[ab].k"})
		shape := rapid.SampledFrom([]string{"X", "X/", "/X", "/X/", "/X/Y", "X/a", "**/X", "/X/**", "/X/**/Y", "**/X/Y"}).Draw(t, "shape")
		return rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "negation") + strings.NewReplacer("X", name.Draw(t, "x"), "Y", name.Draw(t, "y")).Replace(shape)
	})
	someFiles = strings.Fields("a b c a.k a/a a/b a/a.k b/a b/b.k c/a c/c a/a/a a/b/a.k a/c/b b/a/b c/a/a.k c/c/c a/b/c/a")
)

// blockedByIgnoreFile returns which of someFiles the lines block in a container.
func blockedByIgnoreFile(t *rapid.T, cfg BlockerConfig, lines []string) (blocked, identities []string) {
	if err := os.WriteFile(cfg.Workspace+"/.aiexclude", []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	b, err := NewPathBlocker(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range someFiles {
		if b.Check(Request{Action: FileRead, Path: "/mounted/" + file, Mounts: []Mount{{cfg.Workspace, "/mounted"}}}) != nil {
			blocked = append(blocked, file)
		}
	}
	return blocked, b.Imported()
}

func TestIgnoreFileAgreesWithGit(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	testenv.Home(t)
	cfg := importingConfig(t, map[string]string{".aiexclude": ""})
	if out, err := exec.Command("git", "init", cfg.Workspace).CombinedOutput(); err != nil {
		testenv.Skip(t, "needs git: %v: %s", err, out)
	}
	rapid.Check(t, func(t *rapid.T) {
		// "**/*/a" holds everywhere, and so also at the mount's own directory.
		lines := rapid.SliceOfN(someIgnoreLine.Filter(func(s string) bool { return !strings.Contains(s, "**/*/") }), 1, 6).Draw(t, "lines")
		got, _ := blockedByIgnoreFile(t, cfg, lines)
		git := exec.Command("git", append([]string{"-C", cfg.Workspace, "-c", "core.excludesFile=.aiexclude", "check-ignore"}, someFiles...)...)
		out, _ := git.Output() // exits 1 when nothing is ignored
		if want := strings.Fields(string(out)); !slices.Equal(got, want) {
			t.Fatalf("blocked %q, git ignores %q", got, want)
		}
	})
}

func TestLooseningLosesAnImportedLine(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	cfg := importingConfig(t, map[string]string{".aiexclude": ""})
	subset := func(a, b []string) bool {
		return !slices.ContainsFunc(a, func(s string) bool { return !slices.Contains(b, s) })
	}
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(someIgnoreLine, 1, 8).Draw(t, "lines")
		blockedBefore, before := blockedByIgnoreFile(t, cfg, lines)
		added, at := someIgnoreLine.Draw(t, "added"), rapid.IntRange(0, len(lines)).Draw(t, "at")
		blockedAfter, after := blockedByIgnoreFile(t, cfg, slices.Insert(lines, at, added))
		if subset(before, after) && !subset(blockedBefore, blockedAfter) || subset(after, before) && !subset(blockedAfter, blockedBefore) {
			t.Fatalf("a file was opened with no line lost: %q, %q", before, after)
		}
		if added[0] != '!' && !subset(before, after) {
			t.Fatalf("tightening lost a line: %q, %q", before, after)
		}
	})
}

func TestImportedDependsOnTheFilesAlone(t *testing.T) {
	cfg := importingConfig(t, map[string]string{
		".devcontainer/docker-compose.yml": "services: {dev: {volumes: ['/dev/null:/workspace/api/.npmrc']}}",
	})
	before := mustBlocker(t, cfg).Imported()
	cfg.Containers = []string{"api"}
	if after := mustBlocker(t, cfg).Imported(); len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("allowing a container changed the list from %q to %q", before, after)
	}
}

func TestRetainTakesNewRulesAndLosesNone(t *testing.T) {
	cfg := importingConfig(t, map[string]string{".aiexclude": "*.old\n!open.old\n"})
	cfg.Retain = mustBlocker(t, cfg)
	if again := mustBlocker(t, cfg); len(again.rules) != len(cfg.Retain.rules) {
		t.Error("rules were retained though none was lost")
	}
	if err := os.WriteFile(filepath.Join(cfg.Workspace, ".aiexclude"), []byte("*.new\n!a.old\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	b := mustBlocker(t, cfg)
	wantBlocked(t, b.Check, Request{Action: HostExec}, "a.old b.old a.new", "open.old a.txt")
	for _, line := range cfg.Retain.Imported() {
		if !slices.Contains(b.Imported(), line) {
			t.Errorf("Imported lacks %s", line)
		}
	}
}
