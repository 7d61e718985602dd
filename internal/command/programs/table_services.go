package programs

import "regexp"

// servicePrograms ask systemd and cron about what they run.
var servicePrograms = map[string]*program{
	"systemctl": {
		switches: `-a -l -q -r --all --full --quiet --recursive --failed --user --system --no-pager --no-legend --plain
			--value --reverse --after --before --show-types --no-ask-password`,
		values:   "-n -o -p -P -t --lines --output --property --type --state",
		operands: text, finish: verbs(systemctlQueries),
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
	"hostnamectl": {switches: "--static --transient --pretty", optional: "--json", operands: text, single: true, finish: verbs("status hostname")},
	"localectl":   {switches: "--no-pager", operands: text, finish: verbs("status list-locales")},
	"loginctl": {
		switches: "-a -l --all --full --no-legend --no-pager --value",
		values:   "-p --property",
		operands: text, finish: verbs("list-sessions list-users session-status show-session show-user user-status"),
	},
	"networkctl":      {switches: "-a -l --all --full --no-legend --no-pager", operands: text, finish: verbs("list status")},
	"resolvectl":      {switches: "--no-pager", operands: text, finish: verbs("query statistics status")},
	"systemd-analyze": {switches: "--no-pager", operands: text, finish: verbs("blame critical-chain time")},
	"timedatectl": {
		switches: "-a --all --no-pager --value",
		values:   "-p --property",
		operands: text, finish: verbs("list-timezones show show-timesync status timesync-status"),
	},
	"crontab": {switches: "-l", limited: map[string]rule{"-u": matching(`\w[\w.-]*`, "the name of a user")}, needs: "-l"},
}

const systemctlQueries list = `cat get-default is-active is-enabled is-failed is-system-running list-automounts
	list-dependencies list-jobs list-paths list-services list-sockets list-timers list-unit-files list-units show status`
