package programs

import (
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// Verifier returns nil if argv is a configuration test that may follow a write
// to file, an absolute path. Any other result is a [*UsageError]. A test may name
// no other file, because its errors would quote that file.
func Verifier(argv []string, file string) error {
	if len(argv) == 0 {
		return refuse("name a configuration test, such as nginx -t", "verify_cmd is empty")
	}
	file = path.Clean(file)
	table := verifiers(file)
	p, ok := table[phpVersion.ReplaceAllString(argv[0], "$1")]
	if !ok {
		return refuse("use one of "+strings.Join(slices.Sorted(maps.Keys(table)), ", "), "verify_cmd: %q is not a known configuration test", argv[0])
	}
	operands, err := p.inspect(shell.Literals(argv))
	if usage := (*UsageError)(nil); errors.As(err, &usage) {
		return refuse(usage.Hint, "verify_cmd: %s", usage.Reason)
	}
	for _, operand := range operands {
		if operand.Path != file {
			return refuse("name "+file+", or no file", "verify_cmd: %q is not the file being written", operand.Path)
		}
	}
	return err
}

var phpVersion = regexp.MustCompile(`^(php|php-fpm)[78][\d.]*$`)

// verifiers is the table of configuration tests for a file.
func verifiers(file string) map[string]*program {
	above := ancestors(file)
	nginx := &program{
		switches: "-t -T -q", needs: "-t -T",
		limited: map[string]rule{
			// A fragment is tested through the main file that includes it.
			"-c": matching(regexp.QuoteMeta(strings.ToValidUTF8(file, "?"))+"|"+above+`/nginx\.conf`, "the file being written, or an nginx.conf above it"),
			"-p": matching(above+"/?", "a directory above the file being written"),
			"-e": matching("stderr|/dev/null|/dev/stderr", "stderr or /dev/null"),
		},
	}
	wordpress := &program{
		switches: "--allow-root --quiet",
		optional: "--type --format",
		limited:  map[string]rule{"--path": nginx.limited["-p"]},
		each:     &settingName, operands: text,
	}
	docker := &program{values: composeProject, files: composeFiles, subcommands: map[string]*program{"config": composeConfig}}
	table := map[string]*program{
		"nginx": nginx, "/usr/sbin/nginx": nginx,
		"docker-compose": docker, "docker": subcommand("compose", docker),
		"wp": subcommand("config", subcommand("get", wordpress)),
	}
	maps.Copy(table, plainVerifiers)
	return table
}

// ancestors is a pattern for the directories above file, other than the root.
func ancestors(file string) string {
	dirs := []string{`[^\s\S]`} // matches nothing
	for dir := path.Dir(strings.ToValidUTF8(file, "?")); len(dir) > 1 && len(dirs) <= maxAncestors; dir = path.Dir(dir) {
		dirs = append(dirs, regexp.QuoteMeta(dir))
	}
	return "(?:" + strings.Join(dirs, "|") + ")"
}

const maxAncestors = 8

func subcommand(name string, p *program) *program {
	return &program{subcommands: map[string]*program{name: p}}
}

var plainVerifiers = map[string]*program{
	"apachectl":  apachectl,
	"apache2ctl": apachectl,
	"httpd":      {switches: "-t", files: "-f", needs: "-t"},
	"caddy":      subcommand("validate", &program{values: "--adapter", files: "-c --config"}),
	"haproxy":    {switches: "-c -q -V", files: "-f", needs: "-c", style: whole},
	"traefik":    subcommand("healthcheck", &program{files: "--configFile --configfile"}),

	"php":     {switches: "-l -n", needs: "-l", order: first, operands: reads, single: true},
	"php-fpm": {switches: "-t --test", files: "-y --fpm-config", needs: "-t --test"},

	"sshd":              sshd,
	"/usr/sbin/sshd":    sshd,
	"visudo":            {switches: "-c -q -s --check --quiet --strict", files: "-f --file", needs: "-c --check", order: first, operands: reads},
	"crontab":           {files: "-T", needs: "-T"},
	"systemd-analyze":   subcommand("verify", &program{operands: reads}),
	"nft":               {switches: "-c --check", files: "-f --file", needs: "-c --check"},
	"iptables-restore":  iptablesRestore,
	"ip6tables-restore": iptablesRestore,

	"postfix":         subcommand("check", &program{}),
	"postconf":        {switches: "-d -f -h -n -x -M -P", each: &settingName, operands: text},
	"named-checkconf": {switches: "-j -l -z", order: first, operands: reads},
	"named-checkzone": {switches: "-d -j -q", order: first, operands: reads, finish: skipZone},

	"jq":      {switches: "-c -e -r -M -S --compact-output --exit-status --raw-output --sort-keys", operands: reads, finish: finishQuery},
	"yq":      {switches: "-e -r -M --exit-status", operands: reads, finish: finishQuery},
	"python":  jsonTool,
	"python3": jsonTool,
}

var (
	apachectl = &program{
		switches: "-t", files: "-f", operands: text,
		each: new(matching("configtest", "configtest or -t")),
		finish: func(in *invocation) error {
			if !in.has("-t") && (len(in.args) == 0 || len(in.words) > 2) {
				return refuse("use configtest or -t", "%s: this form is not a configuration test", in.name)
			}
			return nil
		},
	}
	sshd            = &program{switches: "-t -q", files: "-f", needs: "-t"}
	iptablesRestore = &program{switches: "-t --test", needs: "-t --test", order: first, operands: reads}
	// A second file would be written to.
	jsonTool = &program{
		limited: map[string]rule{"-m": matching(`json\.tool`, "json.tool")}, needs: "-m",
		order: first, operands: reads, single: true,
		finish: func(in *invocation) error {
			if len(in.flags) > 1 { // the module would get the others, and read them its own way
				return refuse("use -m json.tool FILE", "%s: this form is not a configuration test", in.name)
			}
			return nil
		},
	}

	settingName = matching(`[\w./]+`, "the name of a setting")
	// A freer filter could load other files, or print the environment.
	plainFilter = matching(`\.|empty|true|type|length|keys|(\.\w+|\.?\[\d*\])+`, "., empty, or a plain path such as .a.b")
)

func skipZone(in *invocation) error {
	_, err := in.claim()
	return err
}

func finishQuery(in *invocation) error {
	isYq := in.name == "yq"
	if isYq && len(in.args) > 0 && list("e eval").has(in.args[0].Text) {
		in.args = in.args[1:]
	}
	if isYq && len(in.args) == 1 {
		return nil // yq needs no filter
	}
	filter, err := in.claim()
	// yq takes a filter such as ".env" for a file, if there is one by that name.
	if !plainFilter.accepts(filter) || isYq && filter != "." && filter[0] == '.' {
		return refuse("use "+plainFilter.wants+"; yq takes no path", "%s: the filter %q is not a plain check", in.name, filter)
	}
	return err
}
