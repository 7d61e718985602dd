package programs

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

func TestFilters(t *testing.T) {
	entries := []string{".env", "a.js", "a.key", "b.js", "lib/"}
	for text, want := range map[string]string{
		"grep -r x .":                                       "",
		"grep -r x . --include='*.js'":                      ".env a.key",
		"grep -r x . --include=*.js":                        ".env a.key",
		"grep -R x . -l --include '*.js'":                   ".env a.key",
		"rgrep x --include=*.{js,key}":                      ".env",
		"grep -r x . --exclude=.env":                        ".env",
		"grep -r --exclude-dir=lib --include='*.[jt]s' x":   ".env a.key lib/",
		"grep -r --include='*.js' --exclude='a*' x":         ".env a.js a.key",
		"grep -r --exclude='a*' --include='*.js' x":         "a.key",
		"grep -r --exclude='?' --include='*.js' x":          "",
		"grep -r --include='a*' x .":                        ".env b.js",
		"grep -r --include='a*' x app":                      "", // BSD matches app/.env
		"grep -r --include='[!a]*.js' x":                    "",
		"grep -r --exclude='[^a]*' x":                       "",
		"grep -r --exclude=*.key --exclude-dir=l* x":        "",
		"grep -r --exclude-from=f --include='*.js' x":       "",
		"grep -r x . -- --exclude=.env":                     "",
		"rg -g '*.js' -g '!lib' x":                          ".env a.key lib/",
		"rg -g '!lib' -g 'l*' x":                            "",
		"rg -g '*.js' -g '#a' x":                            "",
		"diff a b":                                          "lib/",
		"diff -r -x .env -x lib a b":                        ".env lib/",
		"diff -r -x .env a b/.env":                          "",
		"grep -r x . -e --exclude=.env":                     "",
		"grep -r x . --exclude=.env --include='.[a-z]nv' y": "",
	} {
		script, err := shell.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		operands, err := InspectWords(script.Commands[0].Words)
		skipped := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
			name, isDir := strings.CutSuffix(entry, "/")
			return slices.ContainsFunc(operands, func(o Operand) bool { return o.Recursive && !o.Filter.Skips(name, isDir) })
		})
		if got := strings.Join(skipped, " "); err != nil || got != want {
			t.Errorf("%s skips %q, %v; want %q", text, got, err, want)
		}
	}
}

// A glob cannot be taken for more than one rule, and one in doubt never skips.
func FuzzFilter(f *testing.F) {
	f.Add("*.js", "a.js")
	f.Add("a/-*", "b")
	f.Fuzz(func(t *testing.T, glob, name string) {
		name = strings.ReplaceAll(name, "/", "")
		matched, _ := path.Match(glob, name)
		if Include(glob).Skips(name, false) && matched || Exclude(glob).Skips(name, false) && !matched && name != "" ||
			(Include(glob)+Exclude(glob)).Skips(name, true) || ExcludeDir(glob).Skips(name, false) {
			t.Fatalf("%q skips %q", glob, name)
		}
	})
}
