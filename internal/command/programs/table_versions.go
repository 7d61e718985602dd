package programs

import (
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// versionPrograms may do anything, but are harmless when asked for their version.
//
// Left out are those that first load settings from the working directory, which
// can choose what runs: go, cargo, rustc, npm, yarn, pnpm, mvn and gradle.
var versionPrograms = byName(map[list]*program{
	`bash ldd gcc g++ cc clang make cmake psql postgres pg_dump mysql mysqld mariadb mongod sqlite3
		redis-cli rsync vim containerd runc`: only("--version"),
	"node nodejs perl php ruby redis-server": only("-v", "--version"),
	"python python3 pip pip3":                only("--version", "-V"),
	"java javac":                             only("-version", "--version"),
	"nginx":                                  only("-v", "-V"),
	"httpd apache2 haproxy":                  only("-v"),
	"ssh tmux":                               only("-V"),
	"caddy":                                  only("version"),
})

// only is a program that is harmless with exactly these arguments.
func only(forms ...string) *program {
	return &program{scanner: func(in *invocation) error {
		matches := func(form string) bool { return slices.Equal(in.words[1:], shell.Literals(strings.Fields(form))) }
		if !slices.ContainsFunc(forms, matches) {
			accepted := in.name + " " + strings.Join(forms, ", "+in.name+" ")
			return refuse("use "+accepted, "%s: known to be read-only only as %s", in.name, accepted)
		}
		return nil
	}}
}

// byName makes a table from rows that each serve several programs.
func byName(rows map[list]*program) map[string]*program {
	table := map[string]*program{}
	for names, p := range rows {
		for name := range strings.FieldsSeq(string(names)) {
			table[name] = p
		}
	}
	return table
}
