package programs

import "regexp"

// servicePrograms ask systemd and Docker about what they run.
var servicePrograms = map[string]*program{
	"systemctl": {
		switches: `-a -l -q -r --all --full --quiet --recursive --failed --user --system --no-pager --no-legend --plain
			--value --reverse --after --before --show-types --no-ask-password`,
		values:   "-n -o -p -P -t --lines --output --property --type --state",
		operands: text, finish: finishSystemctl,
	},
	"journalctl": {
		switches: `-a -e -f -k -l -m -q -r -x -N --all --pager-end --follow --dmesg --full --merge --quiet --reverse --catalog
			--fields --no-pager --no-full --no-hostname --no-tail --utc --system --user --list-boots --disk-usage --show-cursor`,
		values: `-c -F -g -o -p -S -t -u -U --cursor --after-cursor --field --grep --output --output-fields --priority
			--facility --since --until --identifier --unit --user-unit`,
		optional: "-b -n --boot --lines --case-sensitive",
		counts:   regexp.MustCompile(`^-\d+$`), // as in -b -1
		operands: text,
	},
	// No flag may choose another engine or configuration.
	"docker": {
		switches: "-v",
		subcommands: map[string]*program{
			"diff":    {operands: text},
			"images":  dockerList,
			"info":    dockerInspect,
			"inspect": dockerInspect,
			"logs":    dockerLogs,
			"port":    {operands: text},
			"ps":      dockerList,
			"stats":   {switches: "-a --all --no-stream --no-trunc", values: "--format", operands: text},
			// The engine hands these words to ps, on its own host.
			"top":       {order: first, operands: text, finish: finishDockerTop},
			"version":   dockerInspect,
			"container": dockerObject,
			"image":     dockerObject,
			"network":   dockerObject,
			"volume":    dockerObject,
			"compose":   compose(map[string]*program{"config": composeConfig, "logs": composeLogs, "ps": composePs}),
			"system":    {subcommands: map[string]*program{"df": {switches: "-v --verbose", values: "--format"}}},
		},
	},
}

const systemctlQueries list = `is-active is-enabled is-failed is-system-running list-dependencies list-services
	list-sockets list-timers list-unit-files list-units show status`

func finishSystemctl(in *invocation) error {
	if len(in.args) > 0 && !systemctlQueries.has(in.args[0].Text) {
		return refuse("use one of "+systemctlQueries.String(), "systemctl: subcommand %q is not known to be read-only", in.args[0].Text)
	}
	return nil
}

var (
	dockerList = &program{
		switches: "-a -l -q -s --all --latest --quiet --size --no-trunc --digests",
		values:   "-f -n --filter --format --last",
		operands: text,
	}
	dockerInspect = &program{switches: "-s -v --size --verbose", values: "-f --format --type", operands: text}
	dockerLogs    = &program{switches: "-f -t --follow --timestamps --details", values: "-n --tail --since --until", operands: text}
	dockerObject  = &program{subcommands: map[string]*program{"ls": dockerList, "list": dockerList, "inspect": dockerInspect}}

	composePs = &program{
		switches: "-a -q --all --quiet --services --no-trunc",
		values:   "--filter --format --status",
		operands: text,
	}
	composeLogs = &program{
		switches: "-f -t --follow --timestamps --no-color --no-log-prefix",
		values:   "-n --tail --since --until",
		operands: text,
	}
	composeConfig = &program{
		switches: "-q --quiet --services --volumes --images --profiles --no-interpolate --no-normalize",
		values:   "--format",
		operands: text,
	}
)

func compose(subcommands map[string]*program) *program {
	return &program{values: "-p --project-name --profile", files: "-f --file --env-file", subcommands: subcommands}
}

func finishDockerTop(in *invocation) error {
	if _, err := in.claim(); err != nil || len(in.args) == 0 {
		return err
	}
	_, err := systemPrograms["ps"].inspect(in.words[in.args[0].index-1:])
	in.args = nil
	return err
}
