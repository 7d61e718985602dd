package programs

import "strings"

// packagePrograms say what is installed.
var packagePrograms = map[string]*program{
	"dpkg": {
		switches: dpkgQueries + " --audit --get-selections --print-architecture --print-foreign-architectures --no-pager",
		needs:    dpkgQueries + " --audit --get-selections --print-architecture --print-foreign-architectures --version",
		order:    first, operands: text,
	},
	"dpkg-query": {switches: dpkgQueries + " -W --show --no-pager", values: "-f --showformat", order: first, operands: text},
	"apt": {
		switches: "-a -q --installed --upgradable --upgradeable --manual-installed --all-versions --names-only --quiet",
		each:     &aptName, operands: text, finish: verbs("depends list policy rdepends search show"),
	},
	"apt-cache": {
		switches: "-n -q --installed --names-only --quiet",
		each:     &aptName, operands: text, finish: verbs("depends madison pkgnames policy rdepends search show showpkg stats"),
	},
	"apt-mark": {each: &aptName, operands: text, finish: verbs("showauto showhold showmanual")},
	"apk": {subcommands: map[string]*program{
		"":     {},
		"info": {switches: "-a -d -e -L -R -s -v -W --all --installed --contents --depends --size --who-owns", operands: text},
		"list": {switches: "-I -u --installed --upgradable", operands: text},
	}},
	"rpm": {
		switches: `-q -a -c -d -f -i -l -R -v --query --all --configfiles --docfiles --file --info --list --requires --provides
			--whatprovides --whatrequires --changelog --scripts --last --quiet`,
		limited: map[string]rule{"--qf": rpmFormat, "--queryformat": rpmFormat},
		// rpm expands macros in an operand, and opens one that ends in .rpm.
		each:     new(matching(`[\w/*][\w./+*:-]*`, "the name of an installed package or file").but(`\.rpm$`)),
		operands: text, finish: finishRpm,
	},
}

const dpkgQueries list = "-l -L -s -S -p --list --listfiles --status --search --print-avail"

var (
	aptName   = matching(`[^/]+`, "the name of a package, not of a file").but(`\.(d?deb|dsc|changes)$|^\.`)
	rpmFormat = matching(`([^%]|%-?\d*\{\w+(:date)?\})*`, "a format of plain tags, such as %{NAME}")
)

func finishRpm(in *invocation) error {
	// Until it has seen -q, rpm takes -i for --install.
	if len(in.words) < 2 || !strings.HasPrefix(in.words[1].Text, "-q") && !list("--query --version").has(in.words[1].Text) {
		return refuse("start with -q", "rpm: only a query is known to be read-only")
	}
	for _, a := range in.args {
		if err := in.unexpanded(a); err != nil {
			return err
		}
	}
	return nil
}
