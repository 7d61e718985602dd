package reach

import (
	"strings"

	"github.com/hostmcp/hostmcp/internal/command/shell"
)

// A wrapper is a program whose arguments hold another command. A flag that is
// not listed is read both ways: with a value, and without.
type wrapper struct {
	switches list // flags with no value
	values   list // flags with a value
	chdir    list // flags whose value is where the command runs
	scripts  list // flags whose value is shell text
	operands int  // words between the flags and the command, such as a duration
	runs     running
}

// running is what a wrapper does with the words after its own.
type running int

const (
	runsWords  running = iota // they are an argv
	runsJoined                // they are joined, and given to a shell
	runsFirst                 // it is a shell, and after -c the first is its script
	runsInput                 // they are an argv, to which it adds what it reads
)

var (
	posixShell = wrapper{switches: "-a -c -e -f -i -l -n -s -u -v -x --login --norc --noprofile --posix", values: "-o +o -O +O", runs: runsFirst}
	sudo       = wrapper{switches: "-A -b -E -H -i -k -n -P -s -S", values: "-C -g -p -u -U --group --user", chdir: "-D --chdir"}
	su         = wrapper{switches: "-l -m -p --login", values: "-g -s -u --shell --user", scripts: "-c --command", operands: 1}
	asUser     = wrapper{operands: 1}
	tini       = wrapper{switches: "-g -s -v"}
)

var wrappers = map[string]wrapper{
	"sh": posixShell, "ash": posixShell, "bash": posixShell, "dash": posixShell, "ksh": posixShell, "mksh": posixShell, "zsh": posixShell,
	"sudo": sudo, "doas": sudo, "su": su, "runuser": su, "gosu": asUser, "su-exec": asUser, "tini": tini, "dumb-init": tini,
	"builtin": {}, "busybox": {}, "nohup": {}, "toybox": {},
	"chrt":    {switches: "-b -f -i -o -r", operands: 1},
	"command": {switches: "-p"},
	"env":     {switches: "-0 -i -v", values: "-u --unset", chdir: "-C --chdir", scripts: "-S --split-string"},
	"eval":    {runs: runsJoined},
	"exec":    {switches: "-c -l", values: "-a"},
	"flock":   {switches: "-n -o -s -u -x", values: "-E -w", scripts: "-c --command", operands: 1},
	"ionice":  {switches: "-t", values: "-c -n"},
	"nice":    {values: "-n --adjustment"},
	"script":  {switches: "-a -e -f -q", scripts: "-c --command", operands: 1},
	"setsid":  {switches: "-c -f -w"},
	"stdbuf":  {values: "-e -i -o"},
	"strace":  {switches: "-c -f -t -T", values: "-e -o -p -s"},
	"taskset": {switches: "-a -c", operands: 1},
	"time":    {switches: "-a -p -v", values: "-f -o"},
	"timeout": {switches: "-v --foreground --preserve-status --verbose", values: "-k -s --kill-after --signal", operands: 1},
	"watch":   {switches: "-b -c -d -e -g -p -t -x", values: "-n --interval", runs: runsJoined},
	"xargs":   {switches: "-0 -p -r -t -x --null --no-run-if-empty", values: "-a -d -E -I -L -n -P -s", runs: runsInput},
}

// A reading is one way to have read a wrapper's first words.
type reading struct {
	next     int // the first word not yet read
	operands int // how many of the wrapper's own have been passed
	dir      string
	script   bool   // a shell was given -c
	replace  string // what xargs puts its input in place of
}

// wrapper follows every reading of c to the command that it would run.
func (a *analysis) wrapper(c call, w wrapper) {
	if len(c.words) > 1 && c.text(0) == "command" && list("-v -V").has(c.text(1)) {
		return // It only looks the name up.
	}
	own := 1 // where the wrapper's own words may end
	seen := map[reading]bool{}
	for todo := []reading{{next: 1, dir: "."}}; len(todo) > 0 && a.err == nil; todo = todo[1:] {
		r := todo[0]
		if own = max(own, r.next); seen[r] || r.next == len(c.words) {
			continue
		}
		if seen[r] = true; len(seen) > shell.MaxWords {
			a.fail("the flags of %s can be read in too many ways", c.text(0))
		}
		switch word := c.text(r.next); {
		case word == "--", word == "-":
		case isFlag(word), w.runs == runsFirst && strings.HasPrefix(word, "+"):
			todo = append(todo, a.flag(c, w, r)...)
			continue
		case r.operands < w.operands:
			r.operands++
		case w.runs == runsWords && strings.Contains(word, "="):
			name, _, _ := strings.Cut(word, "=")
			a.setsVariables(name)
		default:
			a.start(c.within(r.dir), w, r)
			continue
		}
		r.next++
		todo = append(todo, r)
	}
	a.add(c, habit{text: w.scripts}.classify(c, guesses(c, 1, own))...)
}

// maxBundle is how many unknown letters of one word are each read as a flag with a value.
const maxBundle = 8

// flag returns the readings that go on from the flag, or bundle of flags, at r.
func (a *analysis) flag(c call, w wrapper, r reading) (next []reading) {
	word := c.text(r.next)
	withValue := func(name, value string, joined bool) {
		r := r
		if !joined {
			if r.next++; r.next == len(c.words) {
				return
			}
			value = c.text(r.next)
		}
		switch {
		case w.chdir.has(name):
			r.dir = c.dir(r.next, value)
		case w.scripts.has(name):
			a.script(c.within(r.dir), r.next, value)
		case name == "-u" || name == "--user": // runuser then takes no user as an operand
			r.operands = w.operands
		case w.runs == runsInput && value != "" && list("-I -i -J --replace").has(name):
			r.replace = value
		}
		r.next++
		next = append(next, r)
	}
	if name, value, joined := strings.Cut(word, "="); strings.HasPrefix(word, "--") {
		if joined || !w.switches.has(name) {
			withValue(name, value, joined)
		}
		if joined || w.takesValue(name) {
			return next
		}
	} else {
		for i := 1; i < len(word); i++ {
			name := word[:1] + word[i:i+1]
			if r.script = r.script || name == "-c"; w.switches.has(name) {
				continue
			}
			if withValue(name, word[i+1:], i+1 < len(word)); w.takesValue(name) || len(next) > maxBundle {
				return next
			}
		}
	}
	r.next++
	return append(next, r)
}

func (w wrapper) takesValue(flag string) bool {
	return w.values.has(flag) || w.chdir.has(flag) || w.scripts.has(flag)
}

// start looks into what a wrapper runs, in a reading that has passed its own words.
func (a *analysis) start(c call, w wrapper, r reading) {
	switch {
	case w.runs == runsWords:
		a.add(c, guesses(c, r.next, r.next+1)...)
		a.command(c.from(r.next))
	case w.runs == runsInput:
		a.fromInput = max(a.fromInput, a.commandOnNames(c.from(r.next), r.replace))
	case w.runs == runsJoined:
		a.script(c, r.next, strings.Join(c.from(r.next).argv(), " "))
	case r.script:
		a.script(c, r.next, c.text(r.next))
		a.add(c, habit{}.classify(c, guesses(c, r.next+1, len(c.words)))...)
	default:
		a.add(c, habit{}.classify(c, guesses(c, r.next, len(c.words)))...)
	}
}
