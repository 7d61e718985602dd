package programs

// machinePrograms describe the hardware, the kernel and its settings.
var machinePrograms = byName(map[list]*program{
	"arch getenforce logname lsmod users": {},

	"findmnt": {
		switches: "-A -b -D -f -J -l -n -P -r -R -s -u --all --bytes --df --first-only --json --list --noheadings --pairs --raw --submounts --fstab --real",
		values:   "-M -o -O -S -t -T --mountpoint --output --options --source --types --target",
		operands: text,
	},
	"getconf":     {switches: "-a", operands: text},
	"ipcs":        {switches: "-a -l -m -q -s -u"},
	"locale":      {switches: "-a"},
	"lsb_release": {switches: "-a -c -d -i -r -s --all --codename --description --id --release --short"},
	"lsmem":       {switches: "-a -b -J"},
	"lsns":        {switches: "-J -l -n", values: "-o -p -t"},
	"lspci":       {switches: "-D -k -m -n -t -v", values: "-d -s"},
	"lsusb":       {switches: "-t -v"},
	"mount":       {switches: "-l", values: "-t --types"},
	"mpstat":      {switches: "-A -u", values: "-I -P", operands: text},
	"sar":         {switches: "-A -b -B -d -h -p -q -r -S -u -w -W", limited: map[string]rule{"-n": plainWord, "-P": plainWord}, operands: text},
	"sestatus":    {switches: "-b -v"},
	"swapon":      {switches: "-s --summary --bytes --noheadings", optional: "--show", needs: "-s --summary --show"},
	"sysctl": {
		switches: "-a -b -e -n -N --all --binary --ignore --values --names",
		each:     new(matching(`\w[\w-]*([./][\w-]+)*`, "the name of a setting, with no value")),
		operands: text,
	},
})
