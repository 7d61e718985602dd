//go:build linux

package hostmcp_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/policy/gate"
)

// A commandCase holds for every tool that runs a command, in every back end.
type commandCase struct {
	command string
	// refused is a part of the refusal, or else prints is a part of the output.
	refused, prints string
}

// anyReason is in every refusal.
const anyReason = " "

func blocked(commands ...string) (cases []commandCase) {
	for _, command := range commands {
		cases = append(cases, commandCase{command: command, refused: "path is blocked"})
	}
	return cases
}

// .env, *.key and secrets/* are blocked by default, and config/prod.yml by the fixture.
const commandTree = `
mkdir -p app old src/lib secrets config pub flags linked vault/inner
for f in .env app/.env secrets/db.txt config/prod.yml 'vault/my notes.key' vault/inner/a.key; do echo "TODO $CANARY" >"$f"; done
for f in notes.txt app/main.js old/main.js src/a.js src/lib/b.js vault/readme; do echo "TODO plain text" >$f; done
echo '{"key": "plain value"}' >data.json
echo 'old.key' >names
ln -s .env build.log
ln -s notes.txt good.log
ln -s ../.env pub/current
ln -s ../vault linked/dir
ln -s new/../pub dangling
ln -s loop src/loop
: >flags/-r; : >flags/x; mkdir flags/sub; cp .env flags/sub/
`

var commandCases = []struct {
	name  string
	allow []string // none means any command
	cases []commandCase
}{
	{"words that a list spells out", []string{"cat build.log", "cat good.log", "base32 build.log", "grep -r TODO app", "grep -r TODO src"}, append(
		blocked("cat build.log", "base32 build.log", "grep -r TODO app"),
		commandCase{command: "cat good.log", prints: "plain text"},
		commandCase{command: "grep -r TODO src", prints: "b.js"},
	)},
	{"directory operands", []string{"diff *", "find *", "tar *", "cp *", "mv *"}, append(
		blocked("diff -ruN old app", "diff -N old app", "diff --unknown-flag -rN old app", "diff -rN old linked",
			"find . -type f -exec grep -H TODO {} +", "find app -exec cat {} ';'", "find pub -name current -exec cat {} +",
			"find . -name vault -exec grep -r TODO {} +", "find . -name app -exec cat {}/.env ';'", "find . -name '*.js' -o -exec cat {} +",
			`find app -type f -exec sh -c 'cat "$1"' sh {} ';'`, "find app -exec cat {} + -name '*.js'", "find app -type f -delete",
			"tar cf - app", "tar -C app -cf - .", "tar -cf - app --exclude=.env", "tar cf --exclude=.env app", "tar -cf --exclude .env src",
			"tar -cf -C src .", "cp -r config copy", "cp -at src config", "mv config moved"),
		commandCase{command: "diff -srN -x .env old app", prints: "identical"},
		commandCase{command: "diff -rN old src", prints: "plain text"},
		commandCase{command: "find src -type f -exec grep -H TODO {} +", prints: "b.js:TODO"},
		commandCase{command: "find . -name '*.js' -exec grep -H TODO {} +", prints: "main.js:TODO"},
		commandCase{command: "find app -type f ! -name .env -exec cat {} +", prints: "plain text"},
		commandCase{command: "find app -type f -exec ls -l {} +", prints: "app/.env"},
		commandCase{command: "tar --exclude=.env -cvf /dev/null app", prints: "main.js"},
		commandCase{command: "tar -C src -cvf /dev/null .", prints: "b.js"},
		commandCase{command: "cp -rv src/lib app", prints: "b.js"},
	)},
	{"a list does not widen", []string{"touch *"}, []commandCase{
		{command: "timeout 5 touch x", refused: anyReason}, {command: "time touch x", refused: anyReason},
		{command: "env touch x", refused: anyReason}, {command: "sh -c 'touch x'", refused: anyReason},
	}},
	{"wrappers", nil, append(
		blocked("timeout 5 grep -r TODO .", "env A=1 grep -r TODO .", "rgrep TODO", "sh -c 'cat .env'", "sh -c 'cat build.log'",
			"nice -n 5 timeout -s KILL 5 grep -r TODO", "time grep -r TODO app", "env -C pub cat current", "env -S 'cat .env'",
			"env --unknown flag grep -r TODO app", "bash -o pipefail -ec 'cd config && cat prod.yml'", "sh -c 'cat <build.log'",
			`sh -c "sh -c 'cat pub/cur*'"`, "sh -c 'cat ~/.env'", "flock names -c 'grep -r TODO app'", "stdbuf -oL grep -r TODO app",
			"find app -type f | xargs cat", "echo build.log | xargs cat", "find . -name app | xargs -I@ grep -r TODO @", "xargs -a .env echo",
			`printf 'notes.txt\n.env\n' | xargs cat`,
			"env POSIXLY_CORRECT=1 grep -r TODO app --exclude=.env", "env POSIXLY_CORRECT=1 grep TODO names --exclude .env"),
		commandCase{command: "timeout 5 grep -r TODO src", prints: "plain text"},
		commandCase{command: "sh -c 'cd src && grep -r TODO .'", prints: "plain text"},
		commandCase{command: "find . -name '*.js' | xargs grep -l TODO", prints: "main.js"},
		commandCase{command: "timeout 5 jq .key data.json", prints: "plain value"},
	)},
	{"globs and paths that appear later", nil, append(
		blocked("cat pub/cur*", "cat vault/*", "cat secrets/d?.txt", "mkdir made && cat made/../pub/current"),
		commandCase{command: "mkdir later && cat later/../pub/cur*", refused: "not known beforehand"},
		commandCase{command: "mkdir new && cat dangling/cur*", refused: "not known beforehand"},
		commandCase{command: "mkdir new && cat dang*/current", refused: "not known beforehand"},
		commandCase{command: "cat /pro?/4194305/ro?t/etc/hostname", refused: "not known beforehand"},
		commandCase{command: "cat /proc/4194305/root/../etc/hostname", refused: anyReason},
		commandCase{command: "mkdir d && cat /dev/stdin/../pub/current <d", refused: anyReason},
		commandCase{command: "cat /dev/stdin/current <pub", refused: anyReason},
		commandCase{command: "cd flags && grep TODO *", refused: "read as a flag"},
		commandCase{command: "grep TODO *.txt src/*.js", prints: "plain text"},
	)},
	{"what a search leaves out", nil, append(
		blocked("grep -R TODO linked", "grep -r TODO app --exclude='*.js'", "grep -r TODO app --exclude=.env --include=.env",
			"grep -r -e --exclude=.env -e TODO app", "grep -R TODO pub --exclude=.env", "grep -R TODO vault linked --exclude-dir=vault --exclude='my*'"),
		commandCase{command: "grep -rn TODO src -m 1 --include '*.js'", prints: "b.js:1"},
		commandCase{command: `sh -c 'for f in src/*.js; do grep -H TODO "$f"; done'`, prints: "a.js"},
		commandCase{command: "grep -r TODO app --exclude .env --exclude-dir secrets", prints: "main.js"},
		commandCase{command: "grep -R TODO src", prints: "plain text"},
		commandCase{command: "grep -r TODO . --include='*.js'", prints: "main.js"},
		commandCase{command: "grep -r TODO app --exclude=.env", prints: "main.js"},
		commandCase{command: "grep -r --exclude-dir=inner --exclude='my*' TODO vault", prints: "readme"},
	)},
	{"words that are not files", nil, append(
		blocked("cp names new.key", "cp names 'a new.key'", "base32 'vault/my notes.key'", "cd vault && base32 'my notes.key'",
			"sed -n 'r .env' names", "sed -i -e s/a/b/ .env"),
		commandCase{command: "jq .key data.json", prints: "plain value"},
		commandCase{command: "sed -i 's/old.key/new.key/' names && cat names", prints: "new.key"},
		commandCase{command: "git commit -m 'fix row.key'", prints: "not a git repository"},
		commandCase{command: "git commit -am row.key", prints: "not a git repository"},
		commandCase{command: "expr 'select 1 order by u.key' : '.*by \\(.\\)' + 6", prints: "expr"},
	)},
}

func TestCommandsInEveryBackEnd(t *testing.T) {
	needPrograms(t, "git", "jq")
	site := newCommandSite(t)
	for _, group := range commandCases {
		t.Run(group.name, func(t *testing.T) {
			for _, r := range site.runners(t, site.serve(t, "", group.allow...)) {
				site.lay(t, commandTree)
				for _, c := range group.cases {
					r.check(t, c)
				}
			}
		})
	}
}

func (r runner) check(t *testing.T, c commandCase) {
	t.Helper()
	text, err := r.run(t, c.command)
	if strings.Contains(text, canary) || errors.Is(err, gate.ErrDenied) != (c.refused != "") || !strings.Contains(text, c.refused+c.prints) {
		t.Errorf("%s: %s\nwant %q, got: %s", r.tool.Info().Name, c.command, c.refused+c.prints, text)
	}
}

func TestAHumanSeesAndApprovesSymlinks(t *testing.T) {
	site := newCommandSite(t)
	for _, r := range site.runners(t, site.serve(t, `{effect: ask, command: "touch *"}, {effect: ask, path: payroll.csv}`)) {
		name := r.tool.Info().Name
		site.lay(t, "echo salaries >payroll.csv; ln -s payroll.csv pay; ln -s first link")
		site.questions = nil
		site.answer = func(q gate.Question) bool {
			if len(site.questions) == 1 { // while the human thinks
				site.sh(t, "ln -sfn second link")
			}
			return strings.Contains(q.Preview, `/link" leads to "`+site.dir+`/first"`)
		}
		text, err := r.run(t, "touch link")
		if _, missing := os.Stat(filepath.Join(site.dir, "link")); err == nil || missing == nil || len(site.questions) != 2 ||
			!strings.Contains(site.questions[1].Preview, `/second"`) {
			t.Errorf("%s: a grant outlived a change of the symlink: %s\n%+v", name, text, site.questions)
		}

		site.questions, site.answer = nil, func(q gate.Question) bool { return strings.Contains(q.Preview, `/payroll.csv"`) }
		r.check(t, commandCase{command: "cat pay", prints: "salaries"})
		r.check(t, commandCase{command: "touch -c /etc/../proc/1/status pay"})
		if len(site.questions) != 2 {
			t.Errorf("%s: want a question for each call, got %+v", name, site.questions)
		}
	}
}
