package programs

import (
	"slices"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/shell"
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
