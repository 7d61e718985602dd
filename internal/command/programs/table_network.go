package programs

import "slices"

// networkPrograms describe the network, or ask other hosts questions.
var networkPrograms = map[string]*program{
	"curl": {
		switches: `-4 -6 -f -g -G -i -I -k -L -N -q -s -S -v -# --ipv4 --ipv6 --fail --fail-with-body --globoff --get --include
			--head --insecure --location --no-buffer --disable --silent --show-error --verbose --progress-bar
			--no-progress-meter --compressed --http1.0 --http1.1 --http2 --tlsv1.2 --tlsv1.3 --path-as-is --retry-connrefused`,
		values: "-m --max-time --connect-timeout --max-redirs --max-filesize --retry --retry-delay --retry-max-time --resolve --noproxy",
		files:  "--cacert",
		limited: map[string]rule{
			"-X": getOrHead, "--request": getOrHead,
			"-o": noFile, "--output": noFile, "-D": noFile, "--dump-header": noFile,
			"-H": header, "--header": header,
			"-A": oneLine, "--user-agent": oneLine, "-e": oneLine, "--referer": oneLine,
			"-u": oneLine, "--user": oneLine, "-r": oneLine, "--range": oneLine,
			"-b": cookie, "--cookie": cookie,
			"-w": writeOut, "--write-out": writeOut,
			"--url": webAddress,
		},
		operands: text, each: &webAddress,
	},
	"wget": {
		switches: "-4 -6 -q -S -v --quiet --server-response --verbose --no-verbose --spider --no-check-certificate --no-hsts --no-proxy",
		values:   "-t -T --tries --timeout --connect-timeout --read-timeout --max-redirect",
		limited: map[string]rule{
			"-O": noFile, "--output-document": noFile,
			"-U": oneLine, "--user-agent": oneLine, "--header": header,
			"-n": matching("v", "-nv"),
		},
		needs:    "-O --output-document --spider",
		operands: text, each: &webAddress,
	},
	"dig":  {switches: "-4 -6 -m -r -u -v", values: "-c -p -q -t -x", style: whole, operands: text},
	"host": {switches: "-4 -6 -a -C -d -r -s -T -U -v -w", values: "-c -N -p -R -t -W", operands: text},
	"nslookup": {
		switches: "-debug -nodebug -recurse -norecurse -vc",
		optional: "-type -query -querytype -q -class -port -timeout -retry",
		style:    whole, operands: text,
	},
	"ping":       {switches: "-4 -6 -D -n -O -q -v", values: "-c -i -I -M -s -t -w -W", operands: text},
	"tracepath":  {switches: "-4 -6 -b -n", values: "-l -m -p", operands: text},
	"traceroute": {switches: "-4 -6 -A -F -I -n -T -U -v", values: "-f -i -m -p -q -s -w", operands: text},
	"netstat": {
		switches: `-4 -6 -a -c -e -g -i -l -n -o -p -r -s -t -u -v -w -W -x --all --extend --groups --interfaces --listening
			--numeric --program --programs --route --statistics --tcp --udp --timers --wide --unix --inet --inet6`,
		operands: text,
	},
	"ss": {
		switches: `-0 -4 -6 -a -e -H -i -l -m -n -o -O -p -r -s -S -t -u -w -x -Z --all --extended --no-header --info
			--listening --memory --numeric --options --oneline --processes --resolve --summary --tcp --udp --raw --unix --ipv4 --ipv6`,
		values:   "-A -f --query --family",
		operands: text,
	},
	"ifconfig":       {switches: "-a -s -v", style: whole, order: first, operands: text, single: true},
	"arp":            {switches: "-a -e -n", values: "-i"},
	"ethtool":        {switches: "-g -i -k -S", style: whole, order: first, operands: text, single: true},
	"route":          {switches: "-4 -6 -e -n"},
	"iptables":       iptables,
	"ip6tables":      iptables,
	"iptables-save":  iptablesSave,
	"ip6tables-save": iptablesSave,
	// nft joins its words and parses them as a script.
	"nft": {switches: "-a -j -n -s -t", each: new(matching(`\w[\w-]*`, "plain names")), order: first, operands: text, finish: verbs("list")},
	"ufw": only("status", "status numbered", "status verbose"),
	"ip": {
		switches: `-0 -4 -6 -br -brief -c -color -d -details -h -human -j -json -o -oneline -p -pretty -r -resolve
			-s -stats -statistics -V --brief --color --details --json --oneline --pretty --stats`,
		values: "-f -family",
		style:  whole, order: first, operands: text, finish: finishIP,
	},
}

var (
	iptables = &program{
		switches: "-L -S -n -v -w -x --list --list-rules --numeric --verbose --wait --exact --line-numbers",
		// In -Lt the t is the name of a chain, so the next word is a flag.
		limited:  map[string]rule{"-t": plainWord, "--table": plainWord},
		needs:    "-L -S --list --list-rules --version",
		operands: text,
	}
	iptablesSave = &program{switches: "-c --counters", values: "-t --table"}
)

var (
	plainWord = matching(`\w[\w,]*`, "a plain name")
	getOrHead = matching("GET|HEAD", "GET or HEAD")
	noFile    = matching("-|/dev/null", "- to print it, or /dev/null")
	oneLine   = matching(`[^\r\n]*`, "one line of text")
	cookie    = matching(`[^\r\n]*=[^\r\n]*`, "NAME=VALUE, not a file").but("^@")
	header    = matching(`[\w-]+[:;][^\r\n]*`, "one NAME: VALUE that leaves the method alone").but(`(?i)^[\w-]*method`)
	writeOut  = matching(`(?s).*`, "a format with no @file and no %output").but(`^@|%output`)
	// With no scheme, curl picks a protocol by the start of the host's name.
	webAddress = matching(`(?i:https?)://\S+|\w[\w.-]*(:\d+)?(/\S*)?`, "an http:// or https:// address").
			but(`(?i)^(dict|ftp|imap|ldap|pop3|smtp)\.`)
)

type ipQuery struct{ objects, verbs list }

// ipQueries are the objects of ip, and the verbs that only show them. ip takes
// any prefix of a verb, so each is spelled out: "ip link s" means set.
var ipQueries = []ipQuery{
	{"a ad addr address", "s sh show l ls list lst"},
	{"l li link", "sh show l ls list lst"},
	{"r ro route", "s sh show l ls list lst g get"},
	{"n ne neigh neighbor neighbour", "s sh show l ls list lst get"},
	{"ru rule maddr maddress mroute tunnel netns", "show list"},
}

func finishIP(in *invocation) error {
	if len(in.args) == 0 {
		return nil
	}
	i := slices.IndexFunc(ipQueries, func(q ipQuery) bool { return q.objects.has(in.args[0].Text) })
	if i < 0 {
		return refuse("use addr, link, route, neigh or rule", "ip: object %q is not known to be read-only", in.args[0].Text)
	}
	if len(in.args) > 1 && !ipQueries[i].verbs.has(in.args[1].Text) {
		return refuse("use show or list", "ip %s: %q is not known to be read-only", in.args[0].Text, in.args[1].Text)
	}
	return nil
}
