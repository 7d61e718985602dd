package programs

import "regexp"

// systemPrograms describe the machine, its users and its processes.
var systemPrograms = map[string]*program{
	"cal": {switches: "-1 -3 -h -j -m -M -s -w -y --monday --sunday --three --year --julian", values: "-A -B -n", operands: text},
	"date": {
		switches: "-u -R --utc --universal --rfc-email --rfc-2822",
		values:   "-d -v --date --rfc-3339",
		optional: "-I --iso-8601",
		files:    "-r --reference",
		each:     new(matching(`(?s)\+.*`, "a format that starts with +; any other operand sets the clock")),
		operands: text,
	},
	"dmesg": {
		switches: `-d -e -H -J -k -P -r -t -T -u -w -W -x --ctime --decode --follow --follow-new --human --json --kernel
			--nopager --notime --raw --reltime --show-delta --userspace`,
		values:   "-f -l -s --facility --level --buffer-size --since --until --time-format",
		optional: "-L --color",
	},
	"free": {
		switches: "-b -k -m -g -h -l -t -v -w --bytes --kilo --mega --giga --kibi --mebi --gibi --human --si --lohi --total --wide",
		values:   "-c -s --count --seconds",
	},
	"hostname": {
		switches: "-a -A -d -f -i -I -s --alias --all-fqdns --domain --fqdn --long --ip-address --all-ip-addresses --short",
	},
	"id":      {switches: "-a -g -G -n -r -u -z -Z --group --groups --name --real --user --zero --context", operands: text},
	"iostat":  {switches: "-c -d -h -k -m -N -p -s -t -x -y -z --human --pretty", values: "-o", operands: text},
	"last":    last,
	"lastb":   last,
	"lastlog": {values: "-b -t -u --before --time --user"},
	"chage":   {switches: "-i -l --iso8601 --list", needs: "-l --list", operands: text},
	"fuser": {
		switches: "-4 -6 -a -m -u -v",
		limited:  map[string]rule{"-n": matching("file|tcp|udp", "file, tcp or udp")},
		each:     new(matching(`[\w./~].*`, "a port such as 80/tcp, or a path")), // so that none can be -k
		operands: text,
	},
	"lsblk": {
		switches: `-a -b -d -D -f -i -J -l -m -n -O -p -P -r -S -s -t --all --bytes --nodeps --discard --fs --ascii --json
			--list --perms --noheadings --output-all --paths --pairs --raw --scsi --inverse --topology`,
		values:   "-e -I -o -x --exclude --include --output --sort",
		operands: text,
	},
	"lsof": {
		switches: "-a -b -l -n -N -P -R -t -U -V -w",
		values:   "-c -d -p -u",
		optional: "-i -s -F",
		each:     new(matching(`[^+].*|\+([dDc]|L\d*)`, "names, +d, +D, +c or +L")),
		operands: text,
	},
	"lscpu":    {switches: "-J --json", optional: "-e -p --extended --parse"},
	"nproc":    {switches: "--all"},
	"printenv": {switches: "-0 --null", operands: text},
	"getent":   {operands: text, finish: verbs("ahosts ahostsv4 ahostsv6 group hosts networks passwd protocols services")},
	"groups":   {operands: text},
	"pgrep": {
		switches: "-a -c -f -i -l -n -o -v -w -x --list-full --count --full --ignore-case --list-name --newest --oldest --inverse --exact",
		values:   "-d -g -G -P -s -t -u -U --delimiter --parent --euid --uid",
		operands: text,
	},
	"pidof":   {switches: "-s -x", values: "-o", operands: text},
	"pidstat": {switches: "-d -h -l -r -t -u -w", values: "-C -p", operands: text},
	"ps":      ps,
	"pstree":  {switches: "-a -A -c -g -h -l -n -p -s -t -T -u -U", operands: text},
	// Outside batch mode, top takes keys that kill processes and save its settings.
	"top": {
		switches: "-1 -b -c -H -i -S",
		values:   "-d -e -E -l -n -o -p -u -U",
		disputed: "-w",
		needs:    "-b -l",
		each:     new(matching(`\d+`, "flags only")), // the value of -w, in one reading
		operands: text,
	},
	"type": {switches: "-a -f -p -P -t", operands: text},
	"uname": {
		switches: `-a -i -m -n -o -p -r -s -v --all --hardware-platform --machine --nodename --operating-system --processor
			--kernel-release --kernel-name --kernel-version`,
	},
	"uptime": {switches: "-p -s --pretty --since"},
	"vmstat": {
		switches: "-a -d -D -f -m -n -s -t -w --active --disk --disk-sum --forks --slabs --one-header --stats --timestamp --wide",
		values:   "-S --unit",
		operands: text,
	},
	"w":       {switches: "-f -h -i -s -u --from --no-header --ip-addr --short --no-current", operands: text},
	"whereis": {switches: "-b -l -m -s -u", operands: text},
	"which":   {switches: "-a -s --all", operands: text},
	"who": {
		switches: "-a -b -d -H -l -m -p -q -r -s -t -T -u -w --all --boot --heading --count --runlevel --users",
		operands: reads,
	},
	"whoami": {},
}

var last = &program{
	switches: "-a -d -F -i -R -w -x --hostlast --dns --fulltimes --ip --nohostname --fullnames --system",
	values:   "-n -p -s -t --limit --present --since --until --time-format",
	files:    "-f --file",
	counts:   regexp.MustCompile(`^-\d+$`),
	operands: text,
}
