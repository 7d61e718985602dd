package reach

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

func of(t interface{ Fatal(...any) }, text string) []Reach {
	script, err := shell.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	reaches, err := Of(script.Commands)
	if err != nil {
		t.Fatal(err)
	}
	return reaches
}

// trees describes the directories that text reads whole, and whether each read opens .env.
func trees(t *testing.T, text string) string {
	var found []string
	for _, r := range of(t, text) {
		for _, f := range r.Files {
			if f.Recursive && strings.Contains(" . src ~/app app/src ", " "+f.Path+" ") {
				found = append(found, f.Path+map[bool]string{true: "-env"}[f.Filter.Skips(".env", false)])
			}
		}
	}
	slices.Sort(found)
	return strings.Join(slices.Compact(found), " ")
}

func TestTrees(t *testing.T) {
	for text, want := range map[string]string{
		"grep --unknown x src":                                                "",
		"grep --unknown -r x src":                                             ". src",
		"grep --directories=recurse x src":                                    ". src",
		`grep -r "$PATTERN" src`:                                              "src",
		`grep -c x "$FILE"`:                                                   "",
		"git grep --untracked x src":                                          "src",
		"git grep --untracked -e x":                                           ".",
		"find src -iname '*.MD' -exec grep -o x {} +":                         "src-env",
		"find src -iname '.ENV' -delete":                                      "src",
		"find src '(' -name '*.js' -o -name '*.md' ')' -delete":               "src-env",
		"find src '(' -name '*.js' -o -type f ')' -delete":                    "src",
		"find src '(' -delete -o -type d ')' -name '*.js'":                    "src",
		"find src ! '(' -name '*.js' ')' -delete":                             "src",
		"find src -name a -o -name '*.js' , -delete":                          "src",
		"find src -path src/vendor -prune -o -name '*.js' -print | xargs cat": "src-env",
		"find src -path 'src/*' -prune -o -name '*.js' | xargs cat":           "src",
		"find src -name a -printf '%h/.env' | xargs cat":                      "src",
		"env -C ~/app rgrep x":                                                "~/app",
		"sh -c 'cd app && grep -r x src'":                                     "app/src",
		"cp -r src .":                                                         "src",
		"cp src/a .":                                                          "",
		"mv a .":                                                              "",
		"tar xf a.tar -C src":                                                 "",
		"tar czf a.tgz --exclude .env src":                                    "src-env",
		"tar -C app -cf a.tar src":                                            "app/src",
		"tar cCf src - a":                                                     "src",
		"rsync -av --exclude .env src remote:":                                "src-env",
		"rsync -av -e --exclude=.env src remote:":                             "src",
		"rsync -a --include=* --exclude=.env src to":                          "src",
		"find src -name '*.js' | sort | xargs wc -l":                          "src-env",
		"find src -type f | xargs ls -l":                                      "",
		"find src -type d -exec chmod 755 {} +":                               "src-env",
		"find src -type d -exec cp -r {} /tmp ';'":                            "src",
		"find src -name '*.js' -execdir cat {} +":                             "src",
		"find src -print -name '*.js' | xargs cat":                            "src",
		"find src -regex -name -type f -exec cat {} +":                        "src",
		"find src ! ! -name .env -delete":                                     "src",
	} {
		if got := trees(t, text); got != want {
			t.Errorf("%s reads %q, want %q", text, got, want)
		}
	}
}

// Whatever stands around a command, it is found, and so are its files.
func TestWrappersHideNothing(t *testing.T) {
	prefixes := []string{
		"sudo -u app", "sudo -nE --", "doas", "env A=1", "env -i -u X", "timeout -s9 5", "nice -n 5", "nice -5", "nohup", "setsid -f",
		"stdbuf -oL", "ionice -c 3", "command", "busybox", "gosu app", "flock -n lock", "time", "sudo --new-flag", "sudo --new-flag value",
	}
	scripts := []string{"sh -c %s", "bash -eo pipefail -c -- %s", "bash +x -c %s", "sh -c +e +o noglob %s", "su - app -c %s", "env -S %s", "flock lock -c %s", "watch %s", "eval %s"}
	wrapped := rapid.Custom(func(t *rapid.T) string {
		text := "grep -r x tree"
		for range rapid.IntRange(1, 4).Draw(t, "depth") {
			if rapid.Bool().Draw(t, "script") {
				text = fmt.Sprintf(rapid.SampledFrom(scripts).Draw(t, "shell"), shell.Quote(text))
			} else {
				text = rapid.SampledFrom(prefixes).Draw(t, "prefix") + " " + text
			}
		}
		return text
	})
	for seed := range 500 {
		text := wrapped.Example(seed)
		r := of(t, text)[0]
		if !slices.ContainsFunc(r.Commands, func(c Command) bool { return c.Words[0].Text == "grep" }) ||
			!slices.ContainsFunc(r.Files, func(f File) bool { return f.Path == "tree" && f.Recursive && !f.Text }) {
			t.Errorf("%s gave %+v", text, r)
		}
	}
}

func FuzzOf(f *testing.F) {
	for _, seed := range []string{
		"sudo -u a env -C b sh -c 'cd c; cat <d'", "find . -name a -exec sh -c 'cat {}' ';' | xargs -I@ tar cf - @", "git -C ~/a show HEAD:b",
		"sed -e 'w a' -i b", "rsync --exclude a b c", "time timeout 1 git log -p -- a", "git grep -e a b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		script, err := shell.Parse(text)
		if err != nil {
			return
		}
		reaches, err := Of(script.Commands)
		for i, c := range script.Commands {
			if len(c.Words) == 0 || err != nil {
				continue
			}
			if !slices.Equal(reaches[i].Commands[0].Words, c.Words) || len(Bare(c.Words)) == 0 {
				t.Errorf("%q: the command itself is lost", text)
			}
			for _, file := range reaches[i].Files {
				if file.Index < 0 || file.Index >= len(c.Words) {
					t.Errorf("%q: %+v belongs to no word", text, file)
				}
			}
		}
	})
}
