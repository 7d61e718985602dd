package denyimport

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type files map[string]string

func write(t testing.TB, content files) Options {
	t.Helper()
	workspace := filepath.Join(t.TempDir(), "shop")
	for name, text := range content {
		file := filepath.Join(workspace, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return Options{
		Workspace:   workspace,
		Home:        filepath.Join(workspace, "..", "me"),
		MountFiles:  []string{"compose.yaml", "sandbox/compose.yaml", ".devcontainer/docker-compose.yml", ".devcontainer/devcontainer.json"},
		Discover:    true,
		Claude:      Search{[]string{".claude/settings.json"}, 1},
		Ignore:      Search{[]string{".aiexclude"}, 1},
		IsContainer: func(name string) bool { return name == "api" },
	}
}

// describe gives each rule that holds in all containers as "[!][w:][BASE|]PATTERN".
func describe(opts Options, rules []Rule) string {
	var all []string
	for _, r := range rules {
		text := r.Pattern
		if rel, _ := filepath.Rel(opts.Workspace, r.Base); r.Base == "/" {
			text = "/|" + text
		} else if r.Base != "" {
			text = filepath.ToSlash(rel) + "|" + text
		}
		if r.Negation {
			text = "!" + text
		}
		if r.WriteOnly {
			text = "w:" + text
		}
		if r.Container == "" && !r.Spare {
			all = append(all, text)
		}
	}
	return strings.Join(all, " ")
}

func volumes(items ...string) files {
	return files{"compose.yaml": "services:\n  dev:\n    volumes:\n      - .:/w\n      - " + strings.Join(items, "\n      - ") + "\n"}
}

func devcontainer(body string) files { return files{".devcontainer/devcontainer.json": body} }

func claude(rules ...string) files {
	return files{".claude/settings.json": `{"permissions": {"deny": ["` + strings.Join(rules, `", "`) + `"]}}`}
}

func sandbox(filesystem string) files {
	return files{".claude/settings.json": `{"sandbox": {"filesystem": ` + filesystem + `}}`}
}

func (f files) and(name, text string) files { f[name] = text; return f }

var imports = []struct {
	name    string
	files   files
	want    string
	warning string
}{
	{name: "dev null", files: volumes("/dev/null:/w/conf/db.yml:ro"), want: ".|conf/db.yml db.yml"},
	{name: "directory named after a container", files: volumes("/dev/null:/w/api/db.yml"), want: ".|api/db.yml"},
	{name: "long syntax", files: volumes("{type: bind, source: /dev/null, target: /w/api/a}", "{type: tmpfs, target: /w/b}"), want: ".|api/a .|b"},
	{name: "empty file", files: volumes("./stub:/w/a", "./real:/w/b").and("stub", "\n").and("real", "x"), want: ".|a"},
	{name: "stand-in by name", files: volumes("./empty.env:/w/a", "./.env.example:/w/b", "./samples:/w/c"), want: ".|a .|b"},
	{name: "empty directory", files: volumes("./d:/w/certs", "./d:/w/uploads").and("d/.gitkeep", ""), want: ".|certs"},
	{name: "bound over itself", files: volumes("./stub:/w/stub:ro").and("stub", "")},
	{name: "volumes", files: volumes("hide:/w/.secrets", "/w/data", "n:/w/a/node_modules", "/w/.venv", "go-cache:/w/.go", "home:/home/me"), want: ".|.secrets .|data"},
	{name: "innermost bind", files: volumes("../lib:/w/lib", "x:/w/lib/keys"), want: "../lib|keys"},
	{name: "defaults", files: volumes("${MASK:-/dev/null}:${A:-${B-/w}}/api/$$x"), want: ".|api/$x"},
	{name: "unknown variables", files: volumes("${PWD}:${DIR}", "x:$DIR/${STAGE:?need}/keys"), want: ".|*/keys"},
	{name: "glob characters", files: volumes("x:/w/[id]"), want: `.|\[id\]`},
	{name: "windows source", files: volumes(`C:\data:/data:ro`)},
	{name: "comment", files: volumes("x:/x # - /dev/null:/w/a\n      # - /dev/null:/w/b")},
	{name: "scalar tmpfs", files: files{"compose.yaml": "services: {a: {volumes: ['.:/w'], tmpfs: '/w/k:ro,size=1m'}}"}, want: ".|k"},
	{name: "scratch tmpfs", files: files{"compose.yaml": "services: {a: {volumes: ['.:/w'], tmpfs: [/tmp, /run, /var/lib/mysql, /w/node_modules, /w/tmp]}}"}},
	{name: "no bind", files: files{"compose.yaml": "services: {a: {tmpfs: [/workspace/a/b, /srv/keys], volumes: ['/dev/null:/etc/x.conf']}}"}, want: "x.conf .|a/b b keys"},
	{name: "anchors", want: ".|a .|b", files: files{"compose.yaml": `
x-mask: &mask m:/w/a
x-base: &base {volumes: ['.:/w', *mask], tmpfs: /w/overridden}
services:
  dev: {<<: *base, tmpfs: /w/b}
  none:
`}},
	{name: "second document and tags", files: files{"compose.yaml": "services: {a: {volumes: ['.:/w'], tmpfs: !reset null}}\n---\nservices: {a: {tmpfs: !override [/w/k]}}"}, want: ".|k"},
	{name: "extends and include", want: ".|a inc|b", files: files{
		"compose.yaml": "include: [inc/more.yml]\nservices: {a: {extends: {file: base.yml, service: b}, tmpfs: /w/a}}",
		"base.yml":     "services: {b: {extends: c}, c: {volumes: ['.:/w']}}",
		"inc/more.yml": "services: {m: {volumes: ['.:/m'], tmpfs: /m/b}}",
	}},
	{name: "parent as source", files: files{".devcontainer/docker-compose.yml": "services: {a: {volumes: ['..:/w:cached'], tmpfs: /w/k}}"}, want: ".|k"},
	{name: "project directory", files: files{"sandbox/compose.yaml": "services: {a: {volumes: ['.:/w'], tmpfs: /w/k}}"}, want: "sandbox|k .|k"},

	{name: "devcontainer mounts", want: ".|api/a .|b .|api/c", files: devcontainer(`// about
{
  "workspaceMount": "source=${localWorkspaceFolder},target=/w,type=bind", "workspaceFolder": "/w",
  "mounts": [
    "target=/w/api/a,type=bind,source=/dev/null", /* "type=tmpfs,target=/w/no" */
    {"type": "tmpfs", "target": "${containerWorkspaceFolder}/b"},
    "type=bind, src=${localEnv:MASK:/dev/null}, dst=/w/api/c",
    "source=${localWorkspaceFolderBasename}-modules,target=/w/node_modules,type=volume",
    "source=history,target=/commandhistory,type=volume",
    "source=${localWorkspaceFolder}/.git/hooks,target=/w/.git/hooks,type=bind,readonly",
  ],
} // end`)},
	{name: "runArgs", want: ".|api/a .|b .|c .|api/d", files: devcontainer(`{"runArgs": ["--init", "-v", "/dev/null:/workspaces/shop/api/a",
		"--tmpfs=/workspaces/${localWorkspaceFolderBasename}/b:ro", "--mount", "type=tmpfs,dst=/workspaces/shop/c", "--volume=/dev/null:/workspaces/shop/api/d", "--volumes-from=x"]}`)},
	{name: "dockerComposeFile", want: ".|a .|b", warning: `"gone.yml" does not exist`, files: devcontainer(
		`{"dockerComposeFile": ["../base.yml", "over.yml", "gone.yml"], "service": "dev", "mounts": ["type=tmpfs,target=/w/b"]}`).
		and("base.yml", "services: {dev: {volumes: ['.:/w']}}").and(".devcontainer/over.yml", "services: {dev: {tmpfs: /w/a}}")},

	{name: "discovered devcontainers", want: ".|a .|b", files: files{
		".devcontainer.json":                 `{"mounts": ["type=tmpfs,target=${containerWorkspaceFolder}/a"]}`,
		".devcontainer/go/devcontainer.json": `{"dockerComposeFile": "c.yml"}`,
		".devcontainer/go/c.yml":             "services: {dev: {volumes: ['../..:/w', 'v:/w/b']}}",
	}},
	{name: "discovered app", want: ".|api/a .|keys .|b .|c prod.env", files: files{
		"docker-compose.yml":          "services: {a: {volumes: ['.:/w', '/dev/null:/w/api/a', 'v:/w/keys', 'mask:/w/b']}}",
		"docker-compose.override.yml": "services: {a: {tmpfs: /w/c}, b: {volumes: ['/dev/null:/app/prod.env']}}",
	}},
	{name: "an app's data is no mask", files: files{
		"docker-compose.yml": "services: {a: {volumes: ['.:/w', 'up:/w/media', /w/logs, '/dev/null:/etc/nginx/default.conf'], tmpfs: /data}}",
	}},
	{name: "discovered and bad", want: ".|a", warning: "not imported in full: not valid YAML", files: files{
		"compose.yml": "services: [", ".devcontainer/x/devcontainer.json": "{", "docker-compose.yml/dir": "",
		".devcontainer.json": `{"mounts": ["type=tmpfs,target=/workspaces/shop/a"]}`,
	}},
	{name: "no-break space that parses", want: ".|k k", warning: "3} this line has a no-break", files: files{"compose.yaml": "services:\n  a:\n    tmpfs\u00a0: /workspace/k\n"}},

	{name: "claude names", files: claude("Read(./.env)", "Read(**/secrets/**)", "Read(secrets/**)", "Read( *.key )"), want: ".env **/secrets/** secrets/** *.key"},
	{name: "claude places", files: claude("Read(api/config/prod.yml)", "Read(../x/y)", "Read(./**)"), want: ".|api/config/prod.yml ..|x/y .|**/**"},
	{name: "claude roots", files: claude("Read(/x)", "Read(//y/**)", "Read(~/z)"), want: ".|x /x /|y/** /y/** ../me|z /root/z /home/*/z"},
	{name: "claude drive", files: claude(`Read(C:\\keys\\a)`), want: "/|c/keys/a /c/keys/a"},
	{name: "claude other tools", files: claude("EditorTool(.env)", "Bash(cat "+strings.Repeat("x", 5000)+")", "ReadMcpResource(x)")},
	{name: "claude edits", files: claude("Edit(go.mod)", "Write(./db/schema/**)", "MultiEdit(a)", "NotebookEdit(*.ipynb)"), want: "w:go.mod w:.|db/schema/** w:a w:*.ipynb"},
	{name: "claude bad edit", files: claude("Edit(a", "Edit(b)", "Read(c)"), want: "c w:b", warning: "does not end"},
	{name: "claude sandbox", files: sandbox(`{"denyRead": ["./a/b", "~/.aws", "**/*.db"], "denyWrite": ["go.mod"]}`), want: ".|a/b ../me|.aws /root/.aws /home/*/.aws **/*.db w:go.mod"},
	{name: "claude sandbox around the project", files: sandbox(`{"denyRead": ["~/", "/", "//**", "..", "a"], "allowRead": ["."]}`), want: "a", warning: "whole projects"},
	{name: "claude bad sandbox", files: sandbox(`true`), warning: "must hold keys"},
	{name: "claude bad sandbox item", files: sandbox(`{"denyRead": [{}, "a"]}`), want: "a", warning: "must be a string"},
	{name: "claude whole tool", files: claude("Read"), warning: "names no path"},
	{name: "claude negation", files: claude("Read(!a)"), warning: "lifts nothing"},
	{name: "claude repeated key", files: files{".claude/settings.json": `{"permissions": {"deny": ["Read(a)"], "deny": ["Read(b)"]}}`}, want: "a b"},
	{name: "claude empty", files: files{".claude/settings.json": "\n"}},
	{name: "depth", want: "api|c/d api|e api|**/*", files: files{
		"api/.claude/settings.json": `{"permissions": {"deny": ["Read(c/d)"]}}`, "api/.aiexclude": "/e\n*",
		"a/b/.aiexclude": "deep", "node_modules/.aiexclude": "skipped", ".hidden/.aiexclude": "skipped",
	}},

	{name: "ignore", files: files{".aiexclude": "# c\n\n/var/\n*.txt  \n!keep.txt\nlogs/\na/b\n\\#x\n\\!y"}, want: `.|var/ *.txt !keep.txt logs/ .|a/b \#x \!y`},
	{name: "ignore braces and classes", files: files{".aiexclude": "*.{a,b}\nk[[:digit:]]"}, want: `*.{a,b} *.\{a,b\} k[0-9]`},
	{name: "ignore backslash", files: files{".aiexclude": `conf\db.yml`}, want: `conf\db.yml .|conf/db.yml`, warning: "does not separate"},
	{name: "ignore comment", files: files{".aiexclude": "a # why"}, want: "a # why a", warning: "line of its own"},
	{name: "ignore bad class", files: files{".aiexclude": "a["}, want: `a\[`, warning: "plain name"},
	{name: "ignore empty", files: files{".aiexclude": ""}, warning: "is empty"},
}

func TestImport(t *testing.T) {
	savedAs := map[string]func(string) string{
		"plain":    func(s string) string { return s },
		"BOM CRLF": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	}
	for _, test := range imports {
		for format, save := range savedAs {
			t.Run(test.name+"/"+format, func(t *testing.T) {
				saved := files{}
				for name, text := range test.files {
					saved[name] = save(text)
				}
				opts := write(t, saved)
				rules, warnings, err := Import(opts)
				if got := describe(opts, rules); err != nil || got != test.want {
					t.Errorf("got %q, %v\nwant %q", got, err, test.want)
				}
				if got := fmt.Sprint(warnings); !strings.Contains(got, test.warning) || test.warning == "" && warnings != nil {
					t.Errorf("warnings = %s, want %q", got, test.warning)
				}
			})
		}
	}
}

func TestBadFileStopsTheImport(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 {k: v}\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%d {<<: [%s]}\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	var many strings.Builder
	for i := range MaxRules + 1 {
		fmt.Fprintf(&many, "f%d\n", i)
	}
	for _, test := range []struct{ file, text, want string }{
		{"compose.yaml", "services:\n  a:\n    volumes: [x\n", "not valid YAML"},
		{"compose.yaml", "services:\n  a:\n\tvolumes: []\n", ":3: not valid YAML"},
		{"compose.yaml", "```yaml\nservices:\n", ":1: not valid YAML"},
		{"compose.yaml", "services:\n  # M\xfcller\n  a:\n", ":2: this line is not UTF-8"},
		{"compose.yaml", "services:\n  a:\n    tmpfs:\u00a0/w/k\n", ":3: this line has a no-break"},
		{"compose.yaml", "services:\n  - a\n", ":2: services must hold keys"},
		{"compose.yaml", "services:\n  a:\n    tmpfs:\n      - [x]\n", ":4: an item of tmpfs must be a string"},
		{"compose.yaml", "services:\n  a:\n    volumes:\n      - /dev/null: /w/.env\n", ":4: an item of volumes has no target"},
		{"compose.yaml", "services: {a: {extends: a}}", "in a circle"},
		{"compose.yaml", "include: [compose.yaml]", "include each other"},
		{"compose.yaml", "services: &s {<<: *s}", "nested more than"},
		{"compose.yaml", bomb.String() + "services: *a11", "steps"},
		{".devcontainer/devcontainer.json", "{\n\"mounts\": [\n\"a\" \"b\"]}", ":3: not valid JSON"},
		{".devcontainer/devcontainer.json", strings.Repeat("[", 500_000), "brackets"},
		{".claude/settings.json", "{\"permissions\":\n{\"deny\": [\"Read(.env\"]}}", ":2: \"Read(.env\" does not end"},
		{".claude/settings.json", `{"permissions": {"deny": [{"Read": "a"}]}}`, "must be a string"},
		{".claude/settings.json", `{"permissions": ["Read(a)"]}`, "must hold keys"},
		{".aiexclude", "a\ncl\xe9\n", ":2: the pattern is not UTF-8"},
		{".aiexclude", strings.Repeat("a", 2000), ":1: the pattern is longer"},
		{".aiexclude", strings.Repeat("\n", MaxFileBytes+1), "larger than"},
		{".aiexclude", many.String(), "more than 20000 rules"},
		{".aiexclude/x", "", "not a regular file"},
	} {
		opts := write(t, files{test.file: test.text, "api/.aiexclude": "fine"})
		rules, _, err := Import(opts)
		bad, ok := errors.AsType[*Error](err)
		if !ok || rules != nil || !strings.Contains(err.Error(), test.want) || !strings.HasPrefix(filepath.Join(opts.Workspace, test.file), bad.File) {
			t.Errorf("%s %.40q: %d rules, %v; want %q", test.file, test.text, len(rules), err, test.want)
		}
	}
}

func TestEnvironmentIsNeverRead(t *testing.T) {
	t.Setenv("TOKEN", "visible")
	rules, _, err := Import(write(t, volumes("/dev/null:/w/a-${TOKEN}").and(".env", "TOKEN=visible")))
	if err != nil || len(rules) == 0 || strings.Contains(fmt.Sprint(rules), "visible") {
		t.Errorf("got %v, %v", rules, err)
	}
}

// fuzz runs a parser with a workspace that does not exist, seeded with the
// fixtures of the given file name.
func fuzz(f *testing.F, name string, parse func(im *importer, file, text string)) {
	for _, test := range imports {
		if text, ok := test.files[name]; ok {
			f.Add(text)
		}
	}
	workspace := filepath.Join(f.TempDir(), "absent")
	f.Fuzz(func(t *testing.T, text string) {
		im := newImporter(Options{Workspace: workspace, IsContainer: func(string) bool { return false }})
		im.files = MaxFiles // so that no other file is parsed
		parse(im, filepath.Join(workspace, name), text)
		im.hiddenPaths()
		im.runOptionalSteps()
		if i := slices.IndexFunc(im.rules, func(r Rule) bool { return r.Pattern == "" || r.Reason == "" || r.Line < 1 }); i >= 0 {
			t.Fatalf("incomplete rule %+v", im.rules[i])
		}
	})
}

func FuzzCompose(f *testing.F) {
	fuzz(f, "compose.yaml", func(im *importer, file, text string) { im.compose(file, text, im.Workspace) })
}

func FuzzDevcontainer(f *testing.F) {
	fuzz(f, ".devcontainer/devcontainer.json", (*importer).devcontainer)
}

func FuzzClaude(f *testing.F) { fuzz(f, ".claude/settings.json", (*importer).claudeSettings) }

func FuzzIgnore(f *testing.F) { fuzz(f, ".aiexclude", (*importer).ignoreFile) }
